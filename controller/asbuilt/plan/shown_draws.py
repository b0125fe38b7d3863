"""How a plan shows a field that a chart fills at random, and how it tells two such plans apart."""

from asbuilt.core import fieldpath
from asbuilt.core.fieldpath import MISSING, FieldPath
from asbuilt.core.hashing import keyed_digest
from asbuilt.core.objects import Json
from asbuilt.plan.model import GENERATED
from asbuilt.render.desired import DesiredObject, Generated

# Starts the fingerprint of a generated value. The value is not known yet; what goes into it is.
OF_INPUTS = "inputs:"


def label(item: DesiredObject, path: FieldPath, *, secrets: bool) -> Json:
    """Of a list such as `args`, the items with no draw in them can be shown, unless the stack has
    sensitive values."""
    found, value = _at(item, path), fieldpath.get(item.manifest, path)
    if secrets or not (found and isinstance(value, list) and isinstance(found.recipe, list)):
        return GENERATED
    traced = "".join(each if isinstance(each, str) else "?" for each in found.pattern).split("\0")
    return [each if each in found.recipe and each in traced else GENERATED for each in value]


def fingerprint(item: DesiredObject, path: FieldPath, key: bytes) -> str:
    """Empty for a checksum, which only follows other fields."""
    found = _at(item, path)
    if not found or found.unknown or found.recipe is None or "annotations" in path:
        return ""
    return OF_INPUTS + keyed_digest(key, found.recipe)[:16]


def without_draws(manifest: Json, item: DesiredObject) -> Json:
    """The same in every plan, so fit for a digest."""
    for path in item.rewritten:
        if fieldpath.get(manifest, path) is not MISSING:
            manifest = fieldpath.put(manifest, path, GENERATED)
    return manifest


def _at(item: DesiredObject, path: FieldPath) -> Generated | None:
    return next((each for each in item.generated if each.path == path), None)
