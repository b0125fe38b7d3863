"""From a StackSet to the Stacks that it wants. Only `listing` reads anything."""
