"""Whether all that a plan adds to a namespace fits into a quota. A dry run sees only its part."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from asbuilt.core.errors import Notice, Problem
from asbuilt.core.objects import DEPLOYMENT, POD, Manifest, ObjectRef, dig
from asbuilt.plan import quotas
from asbuilt.plan.model import Fate, WorkloadChange
from asbuilt.plan.pods import Amounts, added, amounts, spelt, times

_SHOWN = 5


class Write(NamedTuple):
    """One object that counts, before and after. The claims of new ordinals are among them."""

    owner: ObjectRef
    plural: str
    before: Manifest | None
    after: Manifest


class Rollout(NamedTuple):
    change: WorkloadChange
    target: Manifest
    pod: Manifest | None  # a new one; None if the workload only shrinks


@dataclass(frozen=True, slots=True)
class Demand:
    """Deletes make no room: they come last, when all else is ready."""

    writes: Sequence[Write] = ()
    rollouts: Sequence[Rollout] = ()
    passing: Mapping[ObjectRef, Manifest] = field(default_factory=dict)  # a pod of each Job
    running: Mapping[str, Manifest] = field(default_factory=dict)  # all pods there are, by UID


def judge(quota: Manifest, demand: Demand) -> Iterator[Problem | Notice]:
    ref, hard = ObjectRef.of(quota), quotas.hard(quota)
    pods = {uid: quotas.usage(quota, pod, "pods") for uid, pod in demand.running.items()}
    before = _used(quota, demand, pods)
    growth: dict[ObjectRef, Amounts] = {}
    for write in demand.writes:
        old = quotas.usage(quota, write.before, write.plural) if write.before else {}
        new = quotas.usage(quota, write.after, write.plural)
        growth[write.owner] = added(growth.get(write.owner, {}), new, times(old, -1))
    for rollout in demand.rollouts:
        owner = rollout.change.ref
        growth[owner] = added(growth.get(owner, {}), _growth(quota, rollout, pods))
    after = added(before, *growth.values())

    def over(usage: Amounts, extra: Amounts) -> list[str]:
        wanted = added(usage, extra)
        return [name for name in sorted(hard) if extra.get(name, 0) > 0 < wanted[name] - hard[name]]

    for name in (exceeded := over(before, added(*growth.values()))):
        who = [str(owner) for owner, part in growth.items() if part.get(name, 0) > 0]
        more = f" and {len(who) - _SHOWN} more" * (len(who) > _SHOWN)
        yield Problem(
            f"{', '.join(who[:_SHOWN])}{more} would exceed the quota: {ref} allows "
            f"{spelt(name, hard[name])} of {name}, and this change needs "
            f"{spelt(name, after[name])} in all. Raise it, or make room in an earlier change"
        )
    if exceeded:
        return
    least = {name: min(before.get(name, Fraction()), value) for name, value in after.items()}
    for owner, pod in demand.passing.items():
        if names := over(least, quotas.usage(quota, pod, "pods")):
            message = f"the pod of {owner} would exceed the quota: {ref} has no room in {names[0]}"
            yield Problem(f"{message}. Raise it, or make room in an earlier change")
    for change, target, _ in demand.rollouts:
        old_pods = (pods.get(i.uid, {}) for i in change.instances if i.fate is Fate.RESTARTED)
        if _must_surge(change, target) and (names := over(after, next(old_pods, {}))):
            yield Notice(
                "no-room-to-roll",
                f"{change.ref} starts a new pod before it stops an old one, and {ref} has no room "
                f"for that in {names[0]}, so the rollout stalls; raise it, or maxUnavailable",
            )


def _used(quota: Manifest, demand: Demand, pods: Mapping[str, Amounts]) -> Amounts:
    """The status lags behind pods, and is empty while the quota is new. Ours is the least then."""
    ours = (
        quotas.usage(quota, each.before, each.plural)
        for each in demand.writes
        if each.before and ObjectRef.of(each.before).type != POD
    )
    status = amounts(dig(quota, "status", "used"))
    counted = {name: value for name, value in status.items() if not quotas.is_about_pods(name)}
    return added(*ours) | counted | added(*pods.values())


def _growth(quota: Manifest, rollout: Rollout, pods: Mapping[str, Amounts]) -> Amounts:
    change = rollout.change
    going = [i.uid for i in change.instances if i.fate in (Fate.RESTARTED, Fate.REMOVED)]
    staying = [i.uid for i in change.instances if i.fate not in (Fate.RESTARTED, Fate.REMOVED)]
    size = (len(change.instances) or 1) if change.size_after is None else change.size_after
    freed = added(*(pods.get(uid, {}) for uid in (*going, *staying[size:])))
    one = quotas.usage(quota, rollout.pod, "pods") if rollout.pod else {}
    return added(times(one, max(size - len(staying), 0)), times(freed, -1))


def _must_surge(change: WorkloadChange, target: Manifest) -> bool:
    if change.ref.type != DEPLOYMENT or change.strategy != "RollingUpdate":
        return False
    limits, size = dig(target, "spec", "strategy", "rollingUpdate") or {}, change.size_after or 0
    if limits.get("maxSurge") in (0, "0%"):
        return False
    allowed = limits.get("maxUnavailable", "25%")
    if isinstance(allowed, str) and allowed[:-1].isdigit():
        allowed = math.floor(size * int(allowed[:-1]) / 100)
    return bool(allowed == 0 and size)
