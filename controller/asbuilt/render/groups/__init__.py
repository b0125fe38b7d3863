"""The objects that a blueprint's groups and hooks become."""
