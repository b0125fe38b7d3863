"""A pull request: its plan while it is open, and its outcome after the merge."""
