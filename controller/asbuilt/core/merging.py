"""Laying one JSON value over another."""

from asbuilt.core.objects import Json


def patched(value: Json, patch: Json) -> Json:
    """A JSON merge patch: maps merge, a null removes, and anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    result = dict(value) if isinstance(value, dict) else {}
    for key, item in patch.items():
        if item is None:
            result.pop(key, None)
        else:
            result[key] = patched(result.get(key), item)
    return result
