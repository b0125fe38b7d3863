"""What a chart's other renders reveal about one of its objects."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from asbuilt.core import fieldpath
from asbuilt.core.fieldpath import MISSING, FieldPath, Match
from asbuilt.core.hashing import canonical
from asbuilt.core.objects import SECRET, Json, Manifest, ObjectRef
from asbuilt.render import patterns, secrets
from asbuilt.render.desired import Generated, Unordered

FOUND = "asbuilt-found-this"  # what a probe's `lookup` gives for any value
NAME: FieldPath = ("metadata", "name")
_IDENTITY = ("name", "namespace")
_SEPARATORS = re.compile(r"[\s,;&|\[\]{}]+")


class Twins(NamedTuple):
    """The object in each other render: None if there is no such render, {} if it lacks it."""

    repeated: Manifest | None = None
    guessed: Manifest | None = None
    masked: Manifest | None = None
    steady: Manifest | None = None
    steady_again: Manifest | None = None
    steady_guessed: Manifest | None = None
    traced: Manifest | None = None
    finding: Manifest | None = None


class Variation(NamedTuple):
    unknown: tuple[FieldPath, ...]
    unstable: tuple[FieldPath, ...]
    sensitive: tuple[FieldPath, ...]
    generated: tuple[Generated, ...]
    unordered: tuple[Unordered, ...]


_NO_TWINS, _STEADY = Twins(), Variation((), (), (), (), ())


def variation(manifest: Manifest, twins: Twins) -> Variation:
    if twins == _NO_TWINS:  # as for every plain manifest
        return _STEADY
    unstable = dict.fromkeys(_reached(manifest, twins.repeated))
    unordered = []
    if twins.steady and twins.traced:
        traced = twins.traced
        for path, loose in _reordered(twins.steady, traced):
            unordered.append(Unordered(path, loose))
            own = fieldpath.get(twins.steady, path)
            traced = fieldpath.put(traced, path, in_order_of(own, fieldpath.get(traced, path)))
        for path in fieldpath.differences(twins.steady, traced):
            value = fieldpath.get(manifest, path)
            if path == NAME or value is MISSING or path in unstable:
                continue
            if is_reordering(manifest, value, fieldpath.get(traced, path)):
                unordered.append(Unordered(path, frozenset()))
            elif not any(fieldpath.overlaps(path, other) for other in unstable):
                unstable[path] = None
        twins = twins._replace(traced=traced)
    guessed = _reached(manifest, twins.guessed)
    return Variation(
        unknown=tuple(path for path in guessed if path not in unstable),
        unstable=tuple(unstable),
        sensitive=_sensitive(manifest, twins.masked),
        generated=tuple(_generated(manifest, path, twins) for path in unstable if path != NAME),
        unordered=tuple(unordered),
    )


def names_a_secret(manifest: Manifest, twins: Twins) -> bool:
    """A name that is random too is replaced by one that is neither."""
    if not twins.masked:
        return False
    own, masked, repeated = (
        [(each or manifest)["metadata"].get(key) for key in _IDENTITY]
        for each in (manifest, twins.masked, twins.repeated)
    )
    return any(a == c != b for a, b, c in zip(own, masked, repeated, strict=True))


def is_reordering(manifest: Manifest, one: Json, other: Json) -> bool:
    """Whether two lists or texts have the same parts. In a text, each keeps to its line."""
    if isinstance(one, list) and isinstance(other, list):
        return sorted(map(canonical, one)) == sorted(map(canonical, other))
    if not (isinstance(one, str) and isinstance(other, str)):
        return False
    if ObjectRef.of(manifest).type == SECRET:
        one, other = (patterns.decoded(text) or text for text in (one, other))
    return _parts(one) == _parts(other)


def in_order_of(model: list[Json], items: list[Json], loose: frozenset[str] | None = None) -> Json:
    """Named `items`, with the `loose` ones changing places to follow `model`. New ones go last."""
    ranks = {_name(each): rank for rank, each in enumerate(model)}
    moving = [each for each in items if loose is None or _name(each) in loose]
    moving.sort(key=lambda each: ranks.get(_name(each), len(model)))
    names, moved = set(map(_name, moving)), iter(moving)
    return [next(moved) if _name(each) in names else each for each in items]


def text_of(value: Json) -> str | None:
    """A list of texts, such as `args`, is one text: an item can move when another is added."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return "\0".join(value)
    return value if isinstance(value, str) else None


def _generated(manifest: Manifest, path: FieldPath, twins: Twins) -> Generated:
    def at(twin: Manifest | None) -> Json:
        return fieldpath.get(twin, path) if twin else MISSING

    recipe = at(twins.steady)
    if twins.steady_again is not None and at(twins.steady_again) != recipe:
        recipe = MISSING
    unknown = twins.steady_guessed is not None and at(twins.steady_guessed) != recipe
    if recipe is not MISSING and "annotations" in path and at(twins.finding) is not MISSING:
        recipe = at(twins.finding)  # a checksum covers what `lookup` finds, not what it would draw
    marks = (MISSING, FOUND, secrets.encoded(FOUND))
    return Generated(
        path,
        None if recipe is MISSING else recipe,
        patterns.parse(text_of(at(twins.traced)) or ""),
        unknown=unknown and recipe is not MISSING,
        looked_up=twins.finding is not None and path[0] == "data" and at(twins.finding) in marks,
    )


def _reordered(steady: Json, traced: Json) -> Iterator[tuple[FieldPath, frozenset[str]]]:
    """Lists of named items that follow a map's keys, and the items that do."""
    for path in fieldpath.differences(steady, traced):
        one, other = fieldpath.get(steady, path), fieldpath.get(traced, path)
        if isinstance(one, list) and isinstance(other, list):
            names, others = list(map(_name, one)), list(map(_name, other))
            if "" not in names and sorted(set(names)) == sorted(others) == sorted(names):
                yield path, frozenset(a for a, b in zip(names, others, strict=True) if a != b)
                for inner, loose in _reordered(one, in_order_of(one, other)):
                    yield (*path, *inner), loose


def _reached(manifest: Manifest, twin: Manifest | None) -> tuple[FieldPath, ...]:
    if twin is None:
        return ()
    twin = twin or {key: manifest[key] for key in ("apiVersion", "kind", "metadata")}
    return tuple(fieldpath.differences(manifest, twin))


def _sensitive(manifest: Manifest, masked: Manifest | None) -> tuple[FieldPath, ...]:
    """Where a key or an item's name is reached, it is the whole map or list: a path is shown."""
    if masked is None:
        return ()
    masked = masked or identity_of(manifest)
    paths = []
    for path in fieldpath.differences(manifest, masked):
        one_sided = MISSING in (fieldpath.get(manifest, path), fieldpath.get(masked, path))
        field_of_the_kind = len(path) == 1 or (len(path) == 2 and path[0] == "metadata")
        lifted = one_sided and isinstance(path[-1], str | Match) and not field_of_the_kind
        paths.append(path[:-1] if lifted else path)
    if ObjectRef.of(manifest).type == SECRET:  # its values are hidden anyway, and its keys are not
        paths = [p for p in paths if p[0] != "data" or (len(p) == 1 and "data" in masked)]
    whole = set(paths)
    return tuple(
        path
        for path in dict.fromkeys(paths)
        if not any(path[:n] in whole for n in range(len(path)))
    )


def identity_of(manifest: Manifest) -> Manifest:
    metadata = {k: v for k, v in manifest["metadata"].items() if k in (*_IDENTITY, "generateName")}
    return {"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": metadata}


def _name(item: Json) -> str:
    name = item.get("name") if isinstance(item, dict) else None
    return name if isinstance(name, str) else ""


def _parts(text: str) -> list[list[str]]:
    return sorted(sorted(filter(None, _SEPARATORS.split(line))) for line in text.splitlines())
