"""Workloads whose instances are all down at once while they restart. Pure."""

import math
from collections.abc import Iterable, Mapping

from asbuilt.core.objects import DAEMON_SET, DEPLOYMENT, WORKLOADS, Json, Manifest, ObjectRef, dig
from asbuilt.plan.model import Fate, WorkloadChange

_ANY_SIZE = 1_000_000  # what takes all of so many down takes all of fewer


def all_down(
    workloads: Iterable[WorkloadChange], targets: Mapping[ObjectRef, Manifest]
) -> dict[ObjectRef, str]:
    found = {}
    for each in workloads:
        if _all_restart(each) and (why := _why(each, targets.get(each.ref))):
            found[each.ref] = f"{each.ref} has no running instance for a time, because {why}"
    return found


def scaled(value: Json, total: int, *, up: bool) -> int | None:
    """A number, or a percentage of `total`, as Kubernetes rounds it."""
    if isinstance(value, str) and value.endswith("%") and value[:-1].isdecimal():
        return (math.ceil if up else math.floor)(total * int(value[:-1]) / 100)
    return value if isinstance(value, int) else None


def _all_restart(change: WorkloadChange) -> bool:
    if change.ref.type not in WORKLOADS or change.effect is not Fate.RESTARTED:
        return False
    if not change.pods_seen:
        return 0 not in (change.size_before, change.size_after)
    fates = {each.fate for each in change.instances}
    return Fate.RESTARTED in fates and fates <= {Fate.RESTARTED, Fate.REMOVED}


def _why(change: WorkloadChange, target: Manifest | None) -> str:
    """`target` is None for a workload that is not the stack's."""
    if change.strategy == "Replace":
        return "it is replaced"
    if change.strategy == "Recreate":
        return "its strategy is Recreate"
    size, kind = change.size_after or _ANY_SIZE, change.ref.type
    field = "strategy" if kind == DEPLOYMENT else "updateStrategy"
    limits = dig(target, "spec", field, "rollingUpdate")
    written = dig(limits, "maxUnavailable")
    allowed = scaled(written, size, up=kind == DAEMON_SET)
    surge = scaled(dig(limits, "maxSurge"), size, up=True)
    if kind == DAEMON_SET and (surge or target is None):
        return ""
    if allowed is not None and allowed >= size > 1:
        return "its maxUnavailable lets all of them go at once"
    stops_first = kind != DEPLOYMENT or bool(allowed) or surge == 0
    return "its only one stops before the next starts" if size == 1 and stops_first else ""
