"""The values that a comment showed, as digests that a fresh plan's values can be held against."""

from collections.abc import Iterator

from asbuilt.core import fieldpath
from asbuilt.core.fieldpath import MISSING, FieldPath, Match
from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json
from asbuilt.plan.model import GENERATED, UNKNOWN
from asbuilt.plan.shown_draws import OF_INPUTS

Parts = dict[str, str]  # by field path: a digest of the value, or _ANY

_ANY = "?"


def parts_of(path: FieldPath, value: Json, fingerprint: str = "") -> Iterator[tuple[str, str]]:
    """One digest for a value, or several around those parts of it that are not known yet."""
    if fingerprint.startswith(OF_INPUTS):
        yield fieldpath.show(path), _digest(value, fingerprint)
    elif is_open(value):
        yield fieldpath.show(path), _ANY
    elif any(map(is_open, _leaves(value))):
        for segment, child in _children(value):
            yield from parts_of((*path, segment), child)
    else:
        yield fieldpath.show(path), _digest(value, fingerprint)


def matches(parts: Parts, path: FieldPath, value: Json, fingerprint: str = "") -> bool:
    above = (fieldpath.show(path[:length]) for length in range(len(path) + 1))
    if fingerprint.startswith(OF_INPUTS) and parts.get(fieldpath.show(path), _ANY) != _ANY:
        return parts[fieldpath.show(path)] == _digest(value, fingerprint)
    if is_open(value) or any(parts.get(each) == _ANY for each in above):
        return True
    if known := parts.get(fieldpath.show(path)):
        return known == _digest(value, fingerprint) or any(map(is_open, _leaves(value)))
    children = list(_children(value))
    return bool(children) and all(
        matches(parts, (*path, segment), child) for segment, child in children
    )


def same_shape(parts: Parts, path: FieldPath, value: Json, fingerprint: str = "") -> bool:
    """What `matches` overlooks: a part that was shown and is gone, or has become random."""
    if any(isinstance(leaf, str) and UNKNOWN in leaf for leaf in _leaves(value)):
        return True  # it may yet turn out as shown
    if fingerprint.startswith(OF_INPUTS) and fieldpath.show(path) in parts:
        return True
    for text, known in parts.items():
        below = parse(text)
        if known != _ANY and below[: len(path)] == path:
            found = fieldpath.get(value, below[len(path) :])
            if found is MISSING or GENERATED in _leaves(found):
                return False
    return True


def touches(parts: Parts, path: FieldPath) -> bool:
    return any(fieldpath.overlaps(parse(each), path) for each in parts)


def is_open(value: Json) -> bool:
    return isinstance(value, str) and (UNKNOWN in value or value == GENERATED)


def parse(path: str) -> FieldPath:
    """The empty path is the whole object."""
    return fieldpath.parse(path) if path else ()


def _children(value: Json) -> Iterator[tuple[fieldpath.Segment, Json]]:
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        names = [item.get("name") if isinstance(item, dict) else None for item in value]
        named = all(isinstance(name, str) and not is_open(name) for name in names)
        named = named and len(set(names)) == len(names)
        for index, item in enumerate(value):
            yield Match("name", item["name"]) if named else index, item


def _leaves(value: Json) -> Iterator[Json]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value


def _digest(value: Json, fingerprint: str) -> str:
    return digest([value, fingerprint])[:16]
