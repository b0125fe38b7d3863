"""A Stack: its state, what is decided for it, and carrying that out."""
