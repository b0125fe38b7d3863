"""The ways in which Argo CD lays one map over another."""

from asbuilt.core.merging import patched
from asbuilt.core.objects import Json

__all__ = ["completed", "overlaid", "patched"]


def overlaid(weak: Json, strong: Json) -> Json:
    """Maps merge, and anything else in `strong` replaces."""
    if not (isinstance(weak, dict) and isinstance(strong, dict)):
        return strong
    return weak | {key: overlaid(weak.get(key), item) for key, item in strong.items()}


def completed(own: Json, defaults: Json) -> Json:
    """`defaults` fill in whatever `own` lacks or leaves empty."""
    if not (isinstance(own, dict) and isinstance(defaults, dict)):
        return own or defaults
    return own | {key: completed(own.get(key), item) for key, item in defaults.items()}
