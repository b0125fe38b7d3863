"""Checks Secrets here, because the API server's complaints about them quote their values."""

import base64
import re
from collections.abc import Iterator

from asbuilt.blueprint.hints import did_you_mean
from asbuilt.core import fieldpath, limits
from asbuilt.core.errors import InputError, Problem
from asbuilt.core.objects import Json, Manifest

HIDDEN = "(hidden)"

_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")
_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
_FIELDS = ("apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData")
_METADATA = (
    "name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences",
)  # fmt: skip


def settled(secret: Manifest) -> Manifest:
    """With `stringData` moved into `data`: the server cannot tell when a key leaves the former."""
    complaints = list(_stray_lines(secret))
    data: dict[str, str] = {}
    for section in ("data", "stringData"):
        entries = secret.get(section)
        if not isinstance(entries, dict | None):
            complaints.append(f"{section} must be a map of keys to strings")
            continue
        for key, value in (entries or {}).items():
            place = fieldpath.show((section, key))
            if not _KEY.fullmatch(key):
                # A missing space after the colon makes the value part of the key.
                complaints.append(f"a key of {section} has more than letters, digits, -, _ and .")
            elif not isinstance(value, str | None):
                complaints.append(f"{place} must be a string; put it in quotes")
            elif value is not None and section == "stringData":
                data[key] = encoded(value)
            elif value is not None and (canonical := _canonical(value)) is not None:
                data[key] = canonical
            elif value is not None:
                complaints.append(f"{place} is not base64; plain text belongs in stringData")
    if sum(len(value.rstrip("=")) * 3 // 4 for value in data.values()) > limits.MIB:
        complaints.append("it holds more than the 1 MiB that Kubernetes allows")
    if complaints:
        raise InputError(map(Problem, complaints))
    return _with_data(secret, data)


def _stray_lines(secret: Manifest) -> Iterator[str]:
    """A value whose indentation slipped turns up as a key, or runs on from the line above it.
    So these complaints repeat only names that we know."""
    metadata = secret["metadata"]
    for where, holder, known in (("a Secret", secret, _FIELDS), ("metadata", metadata, _METADATA)):
        for key in (key for key in holder if key not in known):
            hint = did_you_mean(key, known) or "; check the indentation of its data"
            yield f"one of its keys is no field of {where}{hint}"
    if not isinstance(kind := secret.get("type") or "", str) or len(kind.split()) > 1:
        yield "type must be one word; check the indentation of the line below it"
    if not isinstance(secret.get("immutable"), bool | None):
        yield "immutable must be true or false"


def settled_loosely(secret: Manifest) -> Manifest:
    """For a render that is only compared: its placeholders need not be valid."""
    data: dict[str, Json] = {}
    for section in ("data", "stringData"):
        entries = secret.get(section)
        for key, value in entries.items() if isinstance(entries, dict) else ():
            if value is not None:
                text = str(value)
                data[key] = encoded(text) if section == "stringData" else _canonical(text) or text
    return _with_data(secret, data)


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _with_data(secret: Manifest, data: dict[str, str]) -> Manifest:
    rest = {key: value for key, value in secret.items() if key not in ("data", "stringData")}
    return rest | {"data": data} if data else rest


def _canonical(text: str) -> str | None:
    compact = text.replace("\n", "").replace("\r", "")
    if len(compact) % 4 or not _BASE64.fullmatch(compact):
        return None
    return base64.b64encode(base64.b64decode(compact)).decode()
