"""An instance: the little that plans, commands and metrics need to know of a pod."""

import re
import sys
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, Self, TypeVar

from asbuilt.core import marks, podspec
from asbuilt.core.objects import (
    CRON_JOB,
    DAEMON_SET,
    JOB,
    POD,
    REPLICA_SET,
    STATEFUL_SET,
    WORKLOADS,
    Kind,
    Manifest,
    ObjectRef,
    annotations,
    dig,
    labels,
)

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
REPLICATION_CONTROLLER = Kind("", "ReplicationController")
_POD_MAKERS = WORKLOADS | {REPLICA_SET, JOB, CRON_JOB, REPLICATION_CONTROLLER, POD}
_NAME_GENERATORS = {REPLICA_SET, DAEMON_SET, JOB, REPLICATION_CONTROLLER}
_SUFFIX = re.compile("[0-9a-z]{5}")
H = TypeVar("H", bound=tuple[object, ...])


class Owner(NamedTuple):
    """An owner reference. `ref` has the owned object's namespace, whatever the owner's scope."""

    ref: ObjectRef
    uid: str


@dataclass(frozen=True, slots=True)
class Instance:
    uid: str
    pod: str
    namespace: str
    id: str
    index: int | None  # None for a logical ID, and for a pod with a name of its own
    ordinal: int | None
    owner: ObjectRef  # its controller; a bare pod is its own
    owners: tuple[Owner, ...] = ()  # every owner reference, the controller first
    revision: str = ""  # the name of its ReplicaSet or ControllerRevision
    template_generation: str = ""  # for a DaemonSet's pod
    node: str = ""
    phase: str = "Pending"
    ready: bool = False
    terminating: bool = False
    deletion_cost: int = 0
    restarts: int = 0
    created: float = 0.0  # times are seconds since the epoch
    started: float | None = None
    ready_since: float | None = None
    reads: tuple[podspec.Read, ...] = ()
    trouble: str = ""  # why it is not ready: a reason in one word, then perhaps ": " and more

    @classmethod
    def of(cls, pod: Manifest) -> Self:
        metadata, spec, status = pod["metadata"], pod.get("spec") or {}, pod.get("status") or {}
        owners = owners_of(pod)
        owner = owners[0].ref if owners else ObjectRef.of(pod)
        conditions = {each["type"]: each for each in status.get("conditions") or ()}
        readiness = conditions.get("Ready", {})
        ready = readiness.get("status") == "True"
        containers = _container_statuses(status)
        cost = annotations(pod).get(DELETION_COST, "0")
        return cls(
            metadata["uid"],
            metadata["name"],
            sys.intern(metadata["namespace"]),
            *_names(pod, owner),
            owner=owner,
            owners=owners,
            revision=sys.intern(_revision(pod, owner)),
            template_generation=sys.intern(labels(pod).get("pod-template-generation", "")),
            node=sys.intern(spec.get("nodeName", "")),
            phase=sys.intern(status.get("phase", "Pending")),
            ready=ready,
            terminating="deletionTimestamp" in metadata,
            deletion_cost=int(cost) if re.fullmatch(r"-?[0-9]+", cost) else 0,
            restarts=sum(each.get("restartCount", 0) for each in containers),
            created=_seconds(metadata.get("creationTimestamp")) or 0.0,
            started=_seconds(status.get("startTime")),
            ready_since=_seconds(readiness.get("lastTransitionTime")) if ready else None,
            reads=_shared(podspec.reads(spec)),
            trouble="" if ready else _trouble(status, conditions, containers),
        )

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(*POD, self.namespace, self.pod)

    @property
    def scheduled(self) -> bool:
        return bool(self.node)

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def state(self) -> str:
        """One word, as `kubectl get pods` would put it."""
        if self.terminating:
            return "Terminating"
        return "Ready" if self.ready else self.trouble.partition(":")[0]

    @property
    def order(self) -> tuple[int, str, str]:
        """Sorts ordinals as numbers, and the rest by id."""
        return (self.ordinal or 0, self.id, self.uid)


def failed_container(pod: Manifest) -> str | None:
    """The name of the container whose exit failed the pod."""
    for each in _container_statuses(pod.get("status") or {}):
        if dig(each, "state", "terminated", "exitCode"):
            return str(each["name"])
    return None


def may_own_pods(ref: ObjectRef) -> bool:
    return ref.type in _POD_MAKERS or not ref.built_in


def owners_of(live: Manifest) -> tuple[Owner, ...]:
    metadata = live["metadata"]
    namespace = metadata.get("namespace", "")
    return _shared(
        tuple(
            Owner(
                ObjectRef(
                    ref["apiVersion"].rpartition("/")[0], ref["kind"], namespace, ref["name"]
                ),
                ref["uid"],
            )
            for ref in sorted(
                metadata.get("ownerReferences") or (), key=lambda ref: not ref.get("controller")
            )
        )
    )


def _names(pod: Manifest, owner: ObjectRef) -> tuple[str, int | None, int | None]:
    """The id, the index and the ordinal."""
    name: str = pod["metadata"]["name"]
    generated = "generateName" in pod["metadata"] or owner.type in _NAME_GENERATORS
    stem, _, last = name.rpartition("-")
    # A StatefulSet's pods carry a generateName that they do not use. Operators number theirs too.
    numbered = stem == owner.name and (owner.kind == STATEFUL_SET.name or not generated)
    ordinal = int(last) if numbered and last.isdigit() else None
    if ordinal is not None:
        logical = labels(pod).get(marks.LOGICAL_ID)
        return (logical, None, ordinal) if logical else (str(ordinal), ordinal, ordinal)
    if generated and _SUFFIX.fullmatch(suffix := name[-5:]):
        return suffix, int(suffix, 36) + 1, None
    return name, None, None


def _revision(pod: Manifest, owner: ObjectRef) -> str:
    if owner.type == REPLICA_SET:
        return owner.name
    label = labels(pod).get("controller-revision-hash", "")
    if owner.type == DAEMON_SET and label:  # here the label is the hash alone
        return f"{owner.name}-{label}"
    return label if owner.type == STATEFUL_SET else ""


def _container_statuses(status: Manifest) -> list[Manifest]:
    """The last to start come first: a sidecar is killed once a later container has failed."""
    first = status.get("initContainerStatuses") or ()
    return [*(status.get("containerStatuses") or ()), *reversed(first)]


def _trouble(status: Manifest, conditions: dict[str, Manifest], containers: list[Manifest]) -> str:
    phase = status.get("phase", "Pending")
    if phase == "Succeeded":
        return "Completed"
    if status.get("reason"):
        return _explained(status)
    if (scheduling := conditions.get("PodScheduled", {})).get("status") == "False":
        return _explained({"reason": "Unschedulable"} | scheduling)
    for container in containers:
        state = container.get("state") or {}
        waiting = state.get("waiting") or {}
        if waiting.get("reason") not in (None, "PodInitializing"):
            return _explained(waiting)
        # Its termination message is the program's own output, which may hold anything.
        if (ended := state.get("terminated")) and (code := ended.get("exitCode")):
            return f"{ended.get('reason') or 'Error'}: {container['name']} exited with {code}"
    for container in containers:  # a crash loop is seen running too, between two crashes
        ended = dig(container, "lastState", "terminated") or {}
        if (code := ended.get("exitCode")) and not container.get("ready"):
            reason = ended.get("reason") or "Error"
            return f"NotReady: {container['name']} last exited with {code} ({reason})"
    return "NotReady" if phase == "Running" else str(phase)


def _explained(cause: Manifest) -> str:
    return ": ".join(filter(None, (cause["reason"], cause.get("message", "")[:300])))


def _seconds(timestamp: str | None) -> float | None:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else None


def _shared(value: H) -> H:
    """One copy of a value that the pods of a workload have in common."""
    return _first_seen(value)  # type: ignore[return-value]


@lru_cache(maxsize=1024)
def _first_seen(value: tuple[object, ...]) -> tuple[object, ...]:
    return value
