"""Where an object cannot be read, what the base renders stands in for it. Pure."""

from collections.abc import Iterator

from asbuilt.core import fieldpath, marks
from asbuilt.core.objects import (
    DAEMON_SET,
    POD,
    STATEFUL_SET,
    WORKLOADS,
    Manifest,
    ObjectRef,
    StackId,
    dig,
)
from asbuilt.instances.model import Instance
from asbuilt.plan import fates
from asbuilt.plan.intent import accepted
from asbuilt.plan.stored_forms import as_stored
from asbuilt.render.desired import DesiredObject

_UID = "unread:"
_MOST_PODS = 1000


def of(item: DesiredObject, owner: StackId | None) -> Manifest:
    """`owner` is the stack, if asbuilt deploys it."""
    manifest = as_stored(accepted(item.manifest, lambda _: None))
    if owner:
        manifest = fieldpath.put(manifest, ("metadata", "annotations", marks.STACK), str(owner))
    result: Manifest = fieldpath.put(manifest, ("metadata", "uid"), f"{_UID}{item.ref!r}")
    return result


def is_stand_in(live: Manifest | None) -> bool:
    return is_assumed(dig(live, "metadata", "uid") or "")


def is_assumed(uid: str) -> bool:
    return uid.startswith(_UID)


def pods_of(owner: Manifest) -> Iterator[Instance]:
    """What runs once the base is rolled out, so that the rules for real pods can be asked."""
    ref, uid = ObjectRef.of(owner), owner["metadata"]["uid"]
    if ref.type == POD:
        yield Instance.of(owner)
        return
    counted = ref.type in WORKLOADS and ref.type != DAEMON_SET
    size = fates.size(owner) if counted else None
    size = 1 if size is None else size  # one that comes from an output is a placeholder
    numbers = fates.ordinals(owner, size) if ref.type == STATEFUL_SET else range(size)
    template = fates.template(owner) if ref.type in WORKLOADS else {"metadata": {}}
    parent = {"apiVersion": owner["apiVersion"], "kind": ref.kind, "name": ref.name, "uid": uid}
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    for number in (*numbers[:-1][:_MOST_PODS], *numbers[-1:]):
        names = {"name": f"{ref.name}-{number}", "namespace": ref.namespace}
        metadata = names | {"uid": f"{uid}/{number}", "ownerReferences": [parent]}
        yield Instance.of(
            template | {"metadata": template["metadata"] | metadata, "status": status}
        )
