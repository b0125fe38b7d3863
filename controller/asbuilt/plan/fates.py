"""What Kubernetes will do to each pod of a workload. Pure: values in, fates out.

A fate comes from the pod's own revision against the target template, never from the object's
diff. Reverting a stuck rollout keeps the old pods; unpausing restarts them with no diff at all.
"""

from collections.abc import Sequence
from typing import NamedTuple

from asbuilt.core.objects import (
    DAEMON_SET,
    STATEFUL_SET,
    Manifest,
    ObjectRef,
    annotations,
    dig,
)
from asbuilt.core.quantity import by_value
from asbuilt.core.templates import bare_template
from asbuilt.instances.model import Instance
from asbuilt.plan.model import Fate

_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
_PLACEMENT = ("affinity", "nodeName", "nodeSelector", "tolerations")


class Pod(NamedTuple):
    instance: Instance
    template: Manifest | None  # its own revision's, if that still exists
    respelt: bool = False  # that revision is from before an upgrade that changed templates' bytes


def template(workload: Manifest) -> Manifest:
    return bare_template(dig(workload, "spec", "template") or {})


def runs(pod_template: Manifest | None, workload: Manifest) -> bool:
    """StatefulSets compare bytes; the other controllers compare quantities by value."""
    target = template(workload)
    if pod_template == target:
        return True
    by_bytes = workload["kind"] == STATEFUL_SET.name
    return not by_bytes and bool(by_value(pod_template) == by_value(target))


def is_current(pod: Pod, live: Manifest, target: Manifest) -> bool:
    """Whether the pod's controller takes it for one of the target's.

    A DaemonSet forgives other bytes for the same template only while its generation stays. A
    StatefulSet forgives those of an older server, and only in its newest revision.
    """
    kind = ObjectRef.of(target).type
    if kind == STATEFUL_SET and pod.respelt:
        newest = pod.instance.revision == dig(live, "status", "updateRevision")
        return newest and pod.template == template(live) == template(target)
    if kind != DAEMON_SET or (pod.template == template(target) and not pod.respelt):
        return runs(pod.template, target)
    latest = pod.instance.template_generation == annotations(live).get(_TEMPLATE_GENERATION, "")
    return latest and runs(template(live), target)


def size(workload: Manifest) -> int | None:
    if ObjectRef.of(workload).type == DAEMON_SET:
        wanted = dig(workload, "status", "desiredNumberScheduled")
    else:
        wanted = workload.get("spec", {}).get("replicas", 1)
    return wanted if isinstance(wanted, int) else None


def strategy(workload: Manifest) -> str:
    spec = workload.get("spec")
    return str(
        dig(spec, "strategy", "type") or dig(spec, "updateStrategy", "type") or "RollingUpdate"
    )


class Hold(NamedTuple):
    field: str
    words: str


def held_back(workload: Manifest, instance: Instance | None = None) -> Hold | None:
    """What keeps a new template from this pod (or from all pods), if anything does."""
    spec = workload.get("spec") or {}
    if spec.get("paused"):
        return Hold("spec.paused", "the Deployment is paused")
    if strategy(workload) == "OnDelete":
        return Hold("spec.updateStrategy.type", "the update strategy is OnDelete")
    partition = dig(spec, "updateStrategy", "rollingUpdate", "partition") or 0
    last = max((size(workload) or 0) - 1, 0)
    place = (instance.ordinal or 0) - _first_ordinal(workload) if instance else last
    if partition and place < partition:
        return Hold("spec.updateStrategy.rollingUpdate.partition", f"the partition is {partition}")
    return None


def moves_between_nodes(live: Manifest, target: Manifest) -> bool:
    before, after = template(live)["spec"], template(target)["spec"]
    return any(dig(before, name) != dig(after, name) for name in _PLACEMENT)


def decide(
    live: Manifest, target: Manifest, pods: Sequence[Pod], wanted: int | None, *, pick: bool
) -> list[Fate]:
    """`wanted` is the size afterwards. With `pick`, we choose who leaves a settled Deployment."""
    fates = [
        Fate.KEPT
        if is_current(pod, live, target)
        else (Fate.STALE if held_back(target, pod.instance) else Fate.RESTARTED)
        for pod in pods
    ]
    kind = ObjectRef.of(target).type
    if kind == DAEMON_SET:
        evicts = moves_between_nodes(live, target)
        return [Fate.CANDIDATE if evicts and fate is Fate.STALE else fate for fate in fates]
    if wanted is None:
        return [fate if fate is Fate.RESTARTED else Fate.UNKNOWN for fate in fates]
    if wanted == 0:
        return [Fate.REMOVED] * len(pods)
    if kind == STATEFUL_SET:
        return [
            fate if pod.instance.ordinal in ordinals(target, wanted) else Fate.REMOVED
            for pod, fate in zip(pods, fates, strict=True)
        ]
    return _shrink_deployment(live, target, pods, fates, wanted, pick)


def ordinals(stateful_set: Manifest, count: int) -> range:
    return range(_first_ordinal(stateful_set), _first_ordinal(stateful_set) + count)


def leaving_rank(instance: Instance) -> tuple[bool, int, bool]:
    """A ReplicaSet removes pods of a lower rank first, whatever their deletion cost."""
    phase = {"Pending": 0, "Unknown": 1}.get(instance.phase, 2)
    return instance.scheduled, phase, instance.ready


def _shrink_deployment(
    live: Manifest,
    target: Manifest,
    pods: Sequence[Pod],
    fates: list[Fate],
    wanted: int,
    pick: bool,
) -> list[Fate]:
    current = size(live) or 0
    staying = [pod for pod, fate in zip(pods, fates, strict=True) if fate is not Fate.RESTARTED]
    mixed = len({pod.instance.revision for pod in pods}) > 1
    if mixed:
        # With several ReplicaSets, a new size is spread over all of them in proportion. While
        # paused, that happens again for a new surge, and drops the surplus of a finished rollout.
        resized = wanted != current
        reshaped = live["spec"].get("strategy") != target["spec"].get("strategy")
        paused = bool(target["spec"].get("paused"))
        shrinks = wanted < current or (resized and reshaped) or (paused and len(pods) > wanted)
    else:
        shrinks = len(staying) > wanted
    if not shrinks:
        return fates
    settled = not mixed and len(pods) == current and len(staying) == len(pods)
    if not (pick and settled):
        return [fate if fate is Fate.RESTARTED else Fate.CANDIDATE for fate in fates]
    order = sorted(
        (pod.instance for pod in pods),
        key=lambda each: (leaving_rank(each), each.deletion_cost, -each.created, each.pod),
    )
    leaving = {instance.uid for instance in order[: current - wanted]}
    return [
        Fate.REMOVED if pod.instance.uid in leaving else fate
        for pod, fate in zip(pods, fates, strict=True)
    ]


def _first_ordinal(workload: Manifest) -> int:
    return int(dig(workload, "spec", "ordinals", "start") or 0)
