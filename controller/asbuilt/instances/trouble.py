"""Why the pods of a rollout do not get ready, in Kubernetes' own words."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from asbuilt.core.objects import STATEFUL_SET, Kind, Manifest, ObjectRef, StackId
from asbuilt.core.readiness import condition
from asbuilt.instances.members import Claim, Roster
from asbuilt.instances.model import Instance
from asbuilt.instances.read import Reader
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError

_EVENT = Kind("", "Event")
_STARTING = ("Pending", "ContainerCreating")
_HARMLESS = (*_STARTING, "NotReady", "SchedulingGated")
_MOST_ASKED = 3  # pods of one workload whose Events are read


class Trouble(NamedTuple):
    workload: ObjectRef
    pod: Instance | None  # None if none can be made, as over a quota
    why: str  # a reason in one word, then perhaps ": " and more
    outdated: bool = False  # the pod has an earlier template

    @property
    def reason(self) -> str:
        return self.why.partition(":")[0]

    @property
    def restarts(self) -> int:
        return self.pod.restarts if self.pod else 0

    def __str__(self) -> str:
        subject = f"pod {self.pod.pod}" if self.pod else "no pod can be made"
        count = f" (restarts: {self.restarts})" * bool(self.restarts)
        return f"{self.workload}: {subject}: {self.why}{count}"


def troubles_of(
    cluster: Cluster,
    owners: Sequence[Manifest],
    are_well: Callable[[str], bool] = lambda _namespace: False,
) -> list[Trouble]:
    """Pods that are on their way out are left out: a change may well be what mends them."""
    reader, found = Reader(cluster, may_be_in_trouble), list[Trouble]()
    well = set(filter(are_well, {ObjectRef.of(live).namespace for live in owners}))
    pods = reader.of([live for live in owners if ObjectRef.of(live).namespace not in well])
    for live in owners:
        ref = ObjectRef.of(live)
        if (refusal := condition(live, "ReplicaFailure")).get("status") == "True":
            found.append(Trouble(ref, None, _words(refusal)))
        whys = dict(_suspects(cluster, pods.get(ref, ())))
        roster = Roster([Claim(StackId("", ""), ref, "", live["metadata"]["uid"])])
        for pod, place in roster.members(whys, reader.lookup):
            # A StatefulSet can wait for ever for a broken pod that it has yet to replace.
            if place.up_to_date or place.workload.type == STATEFUL_SET:
                found.append(Trouble(ref, pod, whys[pod], outdated=not place.up_to_date))
    return found


def in_words(troubles: Sequence[Trouble]) -> tuple[str, ...]:
    """One line for each workload and reason."""
    groups: dict[tuple[ObjectRef, str], list[Trouble]] = {}
    for each in troubles:
        groups.setdefault((each.workload, each.reason), []).append(each)
    return tuple(
        f"{first}" + f", and {len(rest):,} more like it" * bool(rest)
        for first, *rest in groups.values()
    )


def why_unready(cluster: Cluster, pod: Instance) -> str:
    """A volume that cannot be mounted, as for a missing ConfigMap, shows only in the Events."""
    if not (pod.scheduled and pod.state in _STARTING):
        return pod.trouble
    try:
        events = list(cluster.items(_EVENT, pod.namespace, fields=f"involvedObject.uid={pod.uid}"))
    except ApiError as error:
        if error.code != 403:
            raise
        return pod.trouble
    own = (each for each in events if each.get("reason") not in ("FailedScheduling", "Scheduled"))
    last = max(own, key=lambda each: int(each["metadata"]["resourceVersion"]), default={})
    return _words(last) if last.get("type") == "Warning" else pod.trouble


def may_be_in_trouble(pod: Instance) -> bool:
    only_warming_up = pod.state == "NotReady" and not pod.restarts
    return not (pod.ready or pod.terminating or pod.finished or only_warming_up)


def _suspects(cluster: Cluster, pods: Sequence[Instance]) -> Iterator[tuple[Instance, str]]:
    unready = [pod for pod in pods if not (pod.ready or pod.terminating or pod.finished)]
    starting = [pod for pod in unready if pod.state in _STARTING]
    asked = sorted(starting, key=lambda pod: pod.created)[:_MOST_ASKED]
    for pod in unready:
        why = why_unready(cluster, pod) if pod in asked else pod.trouble
        if pod.restarts or why.partition(":")[0] not in _HARMLESS:
            yield pod, why


def _words(cause: Manifest) -> str:
    return ": ".join(filter(None, (cause.get("reason") or "Failed", cause.get("message"))))
