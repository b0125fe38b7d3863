"""Keeps secret values, and unkeyed hashes of them, out of plans and the record."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product

from asbuilt.core import fieldpath, podspec
from asbuilt.core.fieldpath import MISSING, FieldPath, Match
from asbuilt.core.hashing import keyed_digest
from asbuilt.core.objects import SECRET, Json, Manifest, ObjectRef, annotations, dig
from asbuilt.plan import defaults, quoting
from asbuilt.plan.model import HIDDEN, HIDDEN_AFTER, HIDDEN_BEFORE
from asbuilt.record.model import Entry
from asbuilt.render.desired import DesiredObject

_HASH = re.compile(r"[0-9a-f]{16,}")
# A checksum or a copy of a Secret, perhaps of values that it no longer has.
_TRACE = re.compile(r'[0-9a-f]{32,}|"(data|stringData)":')


def secret_paths(manifest: Manifest | None) -> Iterator[FieldPath]:
    """A Secret's values, and the checksums that charts put on pods that read a Secret."""
    if manifest is None:
        return
    if ObjectRef.of(manifest).type == SECRET:
        yield from (("data", key) for key in manifest.get("data") or ())
        notes = annotations(manifest).items()
        yield from (("metadata", "annotations", k) for k, v in notes if _TRACE.search(str(v)))
    for holder, section in product(defaults.TEMPLATES, ("annotations", "labels")):
        template = dig(manifest, *holder)
        found = dig(template, "metadata", section)
        for key, value in found.items() if isinstance(found, dict) else ():
            looks_hashed = _HASH.fullmatch(str(value)) and not key.startswith("asbuilt.dev/")
            named_so = section == "annotations" or re.search("checksum|hash|secret", key.lower())
            if looks_hashed and named_so and _reads_a_secret(template):
                yield (*holder, "metadata", section, key)


def hidden_values(
    item: DesiredObject | None, live: Manifest | None = None, entry: Entry | None = None
) -> set[str]:
    """What stands in an object's hidden fields, to be and as it is, for cleaning messages."""
    paths = [*item.sensitive, *item.unstable] if item else []
    if not (paths or (entry and entry.hidden)):
        return set()
    # A hook's entry hides all of it, for want of knowing better.
    earlier = map(fieldpath.parse, entry.hidden if entry and not entry.hook else ())
    values = quoting.values_at(item.manifest if item else None, paths)
    return values | quoting.values_at(live, [*paths, *earlier])


def digested(manifest: Manifest, paths: Iterable[FieldPath], key: bytes) -> Manifest:
    """For the record, which only has to tell whether these values changed."""
    for path in paths:
        if (value := fieldpath.get(manifest, path)) is not MISSING:
            manifest = fieldpath.put(manifest, path, keyed_digest(key, value))
    return manifest


def masked(
    before: Manifest | None,
    after: Manifest | None,
    paths: Iterable[FieldPath],
    secrets: Iterable[str],
) -> tuple[Manifest | None, Manifest | None]:
    """Both sides of a diff, which still differ exactly where they did."""
    secrets = list(secrets)
    sides = [side for side in (before, after) if side]
    if sides and ObjectRef.of(sides[0]).type == SECRET:  # tools copy values into annotations
        secrets += [value for side in sides for value in quoting.secret_values(side)]
    hidden = {*paths, *secret_paths(before), *secret_paths(after)}
    forms = quoting.spellings(secrets)
    hidden |= {path for side in sides for path in _mentions(side, forms, ())}
    old, new = before, after
    for path in sorted(hidden, key=len, reverse=True):
        was, now = fieldpath.get(before, path), fieldpath.get(after, path)
        plain = was == now or MISSING in (was, now)
        if was is not MISSING:
            old = fieldpath.put(old, path, HIDDEN if plain else HIDDEN_BEFORE)
        if now is not MISSING:
            new = fieldpath.put(new, path, HIDDEN if plain else HIDDEN_AFTER)
    return old, new


def hidden_paths(shown: Json, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Where `masked` has put a word in the place of a value."""
    if shown in (HIDDEN, HIDDEN_BEFORE, HIDDEN_AFTER):
        yield path
    elif isinstance(shown, dict):
        for key, each in shown.items():
            yield from hidden_paths(each, (*path, key))
    elif isinstance(shown, list):
        names = [dig(each, "name") for each in shown]
        counts = Counter(name for name in names if isinstance(name, str) and name != HIDDEN)
        for at, name in enumerate(names):
            unique = isinstance(name, str) and counts[name] == 1
            yield from hidden_paths(shown[at], (*path, Match("name", name) if unique else at))


def _reads_a_secret(template: Manifest) -> bool:
    return any(read.kind == SECRET for read in podspec.reads(template.get("spec")))


def _mentions(value: Json, forms: list[str], path: FieldPath) -> Iterator[FieldPath]:
    if not forms or path in (("metadata", "name"), ("metadata", "namespace"), ("kind",)):
        return
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _mentions(each, forms, (*path, key))
    elif isinstance(value, list):
        for at, each in enumerate(value):
            yield from _mentions(each, forms, (*path, at))
    elif isinstance(value, str) and any(form in value for form in forms):
        yield path
