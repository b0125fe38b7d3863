"""What the command line does to Stacks."""
