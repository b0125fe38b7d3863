"""The stored form of a record: format 1, which every later release must open."""

import base64
import zlib
from typing import Any

import orjson

from asbuilt.core.hooks import Hook, Moment
from asbuilt.core.objects import Json, ObjectRef, StackId
from asbuilt.record.model import (
    ChartState,
    ComponentState,
    Entry,
    HookRound,
    Provenance,
    Record,
    RecordedHook,
    Release,
    Unconfirmed,
)

FORMAT = 1
_ADDED = frozenset({"chart", "hooks", "replacing", "unreviewed"})


def pack(record: Record) -> bytes:
    document = {
        "stack": record.stack,
        "key": base64.b64encode(record.key).decode(),
        "revision": record.revision,
        "entries": list(map(_stored, record.entries.values())),
        "components": list(map(_stored, record.components.values())),
        "history": record.history,
        "picked": record.picked,
    }
    if record.unconfirmed:
        document["unconfirmed"] = list(record.unconfirmed.values())
    return zlib.compress(orjson.dumps(document, default=list), level=2)


def unpack(packed: bytes, version: str) -> Record:
    """Raises ValueError if the bytes are no record."""
    try:
        document = orjson.loads(zlib.decompress(packed))
        entries = map(_entry, document["entries"])
        components = map(_component, document["components"])
        unconfirmed = map(_unconfirmed, document.get("unconfirmed", ()))
        return Record(
            stack=StackId(*document["stack"]),
            key=base64.b64decode(document["key"]),
            revision=document["revision"],
            entries={entry.ref: entry for entry in entries},
            components={state.name: state for state in components},
            history=tuple(Release(**_tuples(each)) for each in document["history"]),
            picked=tuple(ObjectRef(*ref) for ref in document["picked"]),
            version=version,
            unconfirmed={each.ref: each for each in unconfirmed},
        )
    except (zlib.error, KeyError, TypeError, AttributeError) as error:
        raise ValueError("its content cannot be read") from error


def _stored(value: Entry | ComponentState) -> Json:
    """A field that format 1 began without is there only while it is set."""
    stored = {name: getattr(value, name) for name in value.__match_args__}
    return {name: each for name, each in stored.items() if each is not None or name not in _ADDED}


def _entry(stored: Json) -> Entry:
    templates = tuple(Provenance(**each) for each in stored["templates"])
    return Entry(**_tuples(stored, ref=ObjectRef(*stored["ref"]), templates=templates))


def _unconfirmed(stored: Json) -> Unconfirmed:
    return Unconfirmed(**_tuples(stored, ref=ObjectRef(*stored["ref"])))


def _component(stored: Json) -> ComponentState:
    hooks = tuple(
        Hook(**_tuples(each, moments=tuple(map(Moment, each["moments"]))))
        for each in stored["delete_hooks"]
    )
    rounds = {name: HookRound(**_tuples(each)) for name, each in stored["rounds"].items()}
    decoded: dict[str, Any] = {"delete_hooks": hooks, "rounds": rounds}
    if "hooks" in stored:
        decoded["hooks"] = tuple(RecordedHook(**_tuples(each)) for each in stored["hooks"])
    if "chart" in stored:
        decoded["chart"] = ChartState(**stored["chart"])
    return ComponentState(**_tuples(stored, **decoded))


def _tuples(stored: Json, **decoded: Any) -> dict[str, Any]:
    return {k: tuple(v) if type(v) is list else v for k, v in stored.items()} | decoded
