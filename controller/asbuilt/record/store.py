"""Records in Secrets: a head that is switched atomically, and parts for what does not fit."""

import base64
import hashlib
from dataclasses import replace

from asbuilt.core import marks
from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.core.hashing import digest
from asbuilt.core.objects import SECRET, Manifest, ObjectRef, StackId
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.record import codec
from asbuilt.record.model import Record, with_all_components

PART_BYTES = 768 * 1024  # a Secret holds 1 MiB
_HEAD_PREFIX = f"{marks.INTERNAL_PREFIX}record."
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class UnreadableRecordError(AsbuiltError):
    """Without its record, asbuilt does not know what a stack owns, and so does nothing."""


def head_of(stack: StackId) -> ObjectRef:
    return ObjectRef(*SECRET, stack.namespace, _HEAD_PREFIX + stack.name)


def stack_of(head: ObjectRef) -> StackId:
    return StackId(head.namespace, head.name.removeprefix(_HEAD_PREFIX))


def stacks(cluster: Cluster, namespace: str = "") -> list[StackId]:
    return sorted(stack_of(ref) for ref in _secrets(cluster, namespace, "record"))


def stored_version(cluster: Cluster, stack: StackId) -> str:
    head = cluster.get(head_of(stack))
    return head["metadata"]["resourceVersion"] if head else ""


def load(cluster: Cluster, stack: StackId) -> Record | None:
    while head := cluster.get(head_of(stack)):
        try:
            return _assemble(cluster, stack, head)
        except ValueError as error:
            # An apply may have switched the head and removed the old parts meanwhile.
            if stored_version(cluster, stack) == head["metadata"]["resourceVersion"]:
                raise UnreadableRecordError(
                    f"the record of {stack}, in {head_of(stack)}, is damaged: {error}. Nothing "
                    "was changed. Restore that Secret, or delete it and apply again (see "
                    "docs/record.md)"
                ) from error
    return None


def save(cluster: Cluster, record: Record) -> Record:
    """Store `record` over the version that it was loaded from, and return it with its new one."""
    stack, packed = record.stack, codec.pack(record)
    checksum = hashlib.sha256(packed).hexdigest()
    first, *rest = (packed[at : at + PART_BYTES] for at in range(0, len(packed), PART_BYTES))
    parts = [_part(stack, checksum, number) for number in range(1, len(rest) + 1)]
    for ref, content in zip(parts, rest, strict=True):
        cluster.apply(_secret(ref, _part_label(stack), record=content))
    head = _secret(
        head_of(stack),
        "record",
        format=b"%d" % codec.FORMAT,
        parts=b"%d" % (len(parts) + 1),
        sha256=checksum.encode(),
        record=first,
    )
    try:
        if record.version:
            head["metadata"]["resourceVersion"] = record.version
        stored = (cluster.update if record.version else cluster.create)(head).body
    except ApiError as error:
        if error.code == 409:
            raise TemporaryError(f"someone else changed {head_of(stack)}; try again") from error
        raise
    for ref in (
        _secrets(cluster, stack.namespace, _part_label(stack)) if parts or record.split else ()
    ):
        if ref not in parts:
            cluster.delete(ref)
    return replace(record, version=stored["metadata"]["resourceVersion"], split=bool(parts))


def delete(cluster: Cluster, record: Record) -> None:
    # An empty record needs no parts, so no head is ever left without them, nor they without it.
    emptied = save(cluster, Record(record.stack, record.key, version=record.version, split=True))
    cluster.delete(head_of(record.stack), resource_version=emptied.version)


def _assemble(cluster: Cluster, stack: StackId, head: Manifest) -> Record:
    stored_format = int(_field(head, "format"))
    if stored_format > codec.FORMAT:
        raise UnreadableRecordError(
            f"the record of {stack}, in {head_of(stack)}, has format {stored_format}, and this "
            f"asbuilt reads up to {codec.FORMAT}. Nothing was changed. Upgrade asbuilt"
        )
    checksum, packed = _field(head, "sha256").decode(), _field(head, "record")
    for number in range(1, int(_field(head, "parts"))):
        ref = _part(stack, checksum, number)
        if (part := cluster.get(ref)) is None:
            raise ValueError(f"{ref} is missing")
        packed += _field(part, "record")
    if hashlib.sha256(packed).hexdigest() != checksum:
        raise ValueError("its checksum does not match")
    record = codec.unpack(packed, head["metadata"]["resourceVersion"])
    if record.stack != stack:
        raise ValueError(f"it is a copy of the record of {record.stack}")
    return replace(with_all_components(record), split=int(_field(head, "parts")) > 1)


def _field(secret: Manifest, key: str) -> bytes:
    if key not in (secret.get("data") or {}):
        raise ValueError(f"it has no key {key!r}")
    return base64.b64decode(secret["data"][key])


def _part(stack: StackId, checksum: str, number: int) -> ObjectRef:
    name = f"{marks.INTERNAL_PREFIX}part.{stack.name}.{checksum[:12]}.{number}"
    return ObjectRef(*SECRET, stack.namespace, name)


def _part_label(stack: StackId) -> str:
    return f"part-{digest(stack.name)[:16]}"  # a name can be too long for a label


def _secret(ref: ObjectRef, label: str, **data: bytes) -> Manifest:
    metadata = {"name": ref.name, "namespace": ref.namespace, "labels": {marks.INTERNAL: label}}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "type": "asbuilt.dev/record",
        "data": {key: base64.b64encode(value).decode() for key, value in data.items()},
    }


def _secrets(cluster: Cluster, namespace: str, label: str) -> list[ObjectRef]:
    listing = cluster.request(
        "GET",
        cluster.path(ObjectRef(*SECRET, namespace, "")),
        query={"labelSelector": f"{marks.INTERNAL}={label}"},
        accept=_METADATA_ONLY,
    ).body
    found = (item["metadata"] for item in listing.get("items") or ())
    return [ObjectRef(*SECRET, each["namespace"], each["name"]) for each in found]
