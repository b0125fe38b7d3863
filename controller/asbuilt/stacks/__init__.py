"""Stack definitions, planning one, and what stacks are to each other."""
