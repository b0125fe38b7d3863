"""The objects that a blueprint's groups and hooks become."""

from typing import TYPE_CHECKING

from asbuilt import moved

if not TYPE_CHECKING:  # or a misspelt import from here would pass the type check
    __getattr__ = moved.forwarding(__name__)
