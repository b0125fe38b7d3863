"""Files that SOPS has encrypted. `stage.py` is the way in."""
