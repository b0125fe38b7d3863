"""What stands above a pod: its revision, its workload, an operator's resource."""

from collections.abc import Callable
from typing import NamedTuple, Self

import orjson

from asbuilt.core import marks
from asbuilt.core.hashing import digest
from asbuilt.core.objects import (
    CONTROLLER_REVISION,
    DEPLOYMENT,
    REPLICA_SET,
    STATEFUL_SET,
    WORKLOADS,
    Manifest,
    ObjectRef,
    annotations,
    dig,
)
from asbuilt.core.quantity import by_value
from asbuilt.core.templates import bare_template, template_digests
from asbuilt.instances.model import Owner, owners_of

REVISIONS = frozenset({REPLICA_SET, CONTROLLER_REVISION})


class Parent(NamedTuple):
    uid: str
    owners: tuple[Owner, ...] = ()
    mark: str = ""  # the stack that its annotation names; controllers copy these to children
    templates: tuple[str, ...] = ()  # the names that a record may have for a revision's template
    rollout: str = ""  # equal in a workload and in the revision that it is rolling towards
    update_revision: str = ""  # a StatefulSet's own word for that revision, if it is current

    @classmethod
    def of(cls, live: Manifest) -> Self:
        kind, metadata = ObjectRef.of(live).type, live["metadata"]
        template = template_of(live)
        rollout = bare_template(template) if kind in WORKLOADS or kind in REVISIONS else None
        if kind in (DEPLOYMENT, REPLICA_SET):
            # A Deployment keeps its ReplicaSet when `2Gi` becomes `2147483648`; other kinds roll.
            rollout = orjson.loads(orjson.dumps(by_value(rollout), default=str))
        status = (live.get("status") or {}) if kind == STATEFUL_SET else {}
        current = status.get("observedGeneration") == metadata.get("generation")
        return cls(
            metadata["uid"],
            owners_of(live),
            annotations(live).get(marks.STACK, ""),
            template_digests(template) if kind in REVISIONS else (),
            digest(rollout) if rollout else "",
            status.get("updateRevision", "") if current else "",
        )


Lookup = Callable[[Owner], Parent | None]  # an empty UID asks by name alone


def template_of(live: Manifest) -> Manifest:
    """The pod template of a workload, a ReplicaSet or a ControllerRevision."""
    holder = live.get("data") if live["kind"] == CONTROLLER_REVISION.name else live
    template = dig(holder, "spec", "template")
    return template if isinstance(template, dict) else {}
