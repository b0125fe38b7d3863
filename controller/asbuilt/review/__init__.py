"""A pull request: the stacks that it affects, its comment, and the gate."""
