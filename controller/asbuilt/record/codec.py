"""The stored form of a record: format 1, which every later release must open."""

import base64
import zlib
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import orjson

from asbuilt.core.objects import Json, ObjectRef, StackId
from asbuilt.record.model import ComponentState, Entry, Provenance, Record, Release, Unconfirmed

if TYPE_CHECKING:
    from pydantic_core import SchemaValidator

FORMAT = 1
_ADDED = frozenset({"chart", "details", "hooks", "replacing", "unreviewed"})


@dataclass(frozen=True, slots=True)
class _Document:
    stack: StackId
    key: str
    revision: str
    entries: tuple[Entry, ...]
    components: tuple[ComponentState, ...]
    history: tuple[Release, ...]
    picked: tuple[ObjectRef, ...]
    unconfirmed: tuple[Unconfirmed, ...] = ()


def pack(record: Record) -> bytes:
    document = {
        "stack": record.stack,
        "key": base64.b64encode(record.key).decode(),
        "revision": record.revision,
        "entries": list(map(_stored, record.entries.values())),
        "components": list(map(_stored, record.components.values())),
        "history": list(map(_stored, record.history)),
        "picked": record.picked,
    }
    if record.unconfirmed:
        document["unconfirmed"] = list(record.unconfirmed.values())
    return zlib.compress(orjson.dumps(document, default=list), level=2)


def unpack(packed: bytes, version: str) -> Record:
    """Raises ValueError if the bytes are no record."""
    try:
        stored = orjson.loads(zlib.decompress(packed))
        known = {name: stored[name] for name in _Document.__match_args__ if name in stored}
        document = _validator().validate_python(known)
        key = base64.b64decode(document.key)
    except (zlib.error, TypeError, ValueError):
        # Not chained: pydantic quotes what it read, which can hold a secret.
        raise ValueError("its content cannot be read") from None
    return Record(
        stack=document.stack,
        key=key,
        revision=document.revision,
        entries={entry.ref: entry for entry in document.entries},
        components={state.name: state for state in document.components},
        history=document.history,
        picked=document.picked,
        version=version,
        unconfirmed={each.ref: each for each in document.unconfirmed},
    )


@cache
def _validator() -> "SchemaValidator":
    from asbuilt.record.validation import validator  # not every command reads a record

    return validator(_Document)


def _stored(value: Entry | ComponentState | Release | Provenance) -> Json:
    """A field that format 1 began without is there only while it is set."""
    stored = {
        name: each
        for name in value.__match_args__
        if (each := getattr(value, name)) is not None or name not in _ADDED
    }
    if isinstance(value, Entry):
        stored["templates"] = list(map(_stored, value.templates))
    return stored
