"""A StackSet: listing what it wants, deciding, and making, changing and removing Stacks."""
