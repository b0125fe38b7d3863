"""Follows objects that deploy other objects, and makes a stack of each."""
