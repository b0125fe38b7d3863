"""Gives an object its final name and namespace, and refuses what may not be rendered."""

import re

from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import InputError, Problem
from asbuilt.core.hashing import digest
from asbuilt.core.live import LAST_APPLIED, SERVER_METADATA
from asbuilt.core.objects import LEASE, SECRET, STACK, Manifest, ObjectRef, StackId, annotations
from asbuilt.render.hooks import is_hook
from asbuilt.render.scopes import Scopes

DNS_LABEL = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")

_TEXT = str | None
_NO_PATH_SEGMENT = re.compile(r"[/%\x00-\x1f]|^\.\.?$")


def identified(manifest: Manifest, namespace: str, scopes: Scopes) -> Manifest:
    """Also drops what only a server writes, so that exported objects can be used as they are."""
    metadata = {k: v for k, v in manifest["metadata"].items() if k not in SERVER_METADATA}
    result = manifest | {"metadata": metadata}
    result.pop("status", None)
    name = metadata.get("name")
    if manifest["kind"] == SECRET.name and isinstance(name, str) and len(name.split()) > 1:
        # The rest may be one of its values, so the name is not repeated.
        raise InputError("a Secret's name is one word; check the indentation of the line below it")
    if complaints := _metadata_complaints(metadata):
        subject = f"{manifest['kind']} {name}" if isinstance(name, str) else manifest["kind"]
        raise InputError(Problem(f"{subject}: {complaint}") for complaint in complaints)
    if LAST_APPLIED in annotations(result):
        metadata["annotations"] = fieldpath.drop(metadata["annotations"], (LAST_APPLIED,))
    if not metadata.get("name"):
        metadata["name"] = _generated_name(result)
        del metadata["generateName"]
    if scopes.namespaced(ObjectRef.of(result)):
        metadata["namespace"] = metadata.get("namespace") or namespace
    else:
        metadata.pop("namespace", None)
    return result


def check_allowed(ref: ObjectRef, stack: StackId) -> None:
    if ref.type in (SECRET, LEASE) and ref.name.startswith(marks.INTERNAL_PREFIX):
        raise InputError(f"names that start with {marks.INTERNAL_PREFIX!r} are asbuilt's own")
    if ref.type == STACK and (ref.namespace, ref.name) == stack:
        raise InputError("a stack cannot manage its own Stack; move it to another stack")


def _metadata_complaints(metadata: Manifest) -> list[str]:
    complaints = [
        f"metadata.{key} must be a string; put it in quotes"
        for key in ("name", "generateName", "namespace")
        if not isinstance(metadata.get(key), _TEXT)
    ]
    if not complaints and _NO_PATH_SEGMENT.search(metadata.get("name") or ""):
        complaints.append("metadata.name may not hold /, % or control characters")
    if not complaints and not DNS_LABEL.fullmatch(metadata.get("namespace") or "default"):
        complaints.append("metadata.namespace takes up to 63 lower-case letters, digits and -")
    for section in ("labels", "annotations"):
        entries = metadata.get(section)
        if isinstance(entries, dict):
            complaints += (
                f"{fieldpath.show(('metadata', section, key))} must be a string; put it in quotes"
                for key, value in entries.items()
                if not isinstance(value, _TEXT)
            )
        elif entries is not None:
            complaints.append(f"metadata.{section} must be a map")
    return complaints


def _generated_name(manifest: Manifest) -> str:
    prefix = manifest["metadata"].get("generateName")
    if not prefix:
        raise InputError(f"this {manifest['kind']} has no metadata.name; add it")
    if not is_hook(manifest):
        raise InputError(
            f"{manifest['kind']} {prefix}: generateName would make a new object at every apply; "
            "give it a name, or make it a hook"
        )
    when = {key: value for key, value in annotations(manifest).items() if "hook" in key}
    wave = annotations(manifest).get("argocd.argoproj.io/sync-wave")
    return f"{prefix[:58]}{digest([when, wave])[:5]}"
