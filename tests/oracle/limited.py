"""Judges the read-only and the offline plan of a change: unknown is allowed, false is not."""

from collections import Counter
from typing import NamedTuple

from asbuilt.core.access import AccessLevel
from asbuilt.core.objects import SECRET, WORKLOADS, ObjectRef
from asbuilt.kube.absent import NoCluster
from asbuilt.plan.model import UNKNOWN, Action, Fate, Plan
from asbuilt.plan.planner import PlanOptions, make_plan
from asbuilt.render.renderer import Renderer, Source
from asbuilt.report.text import text
from tests.support.access import viewer


class LimitedPlans(NamedTuple):
    read_only: Plan
    offline: Plan | None  # None where the base is not what runs, which such a plan assumes

    def __str__(self):
        return "\n".join(f"{plan.access}:\n{text(plan)}\n{plan.workloads}" for plan in self if plan)


class LimitedPlanner:
    def __init__(self, cluster, stack):
        self._cluster, self._stack = cluster, stack
        self._viewer = viewer(cluster, stack.namespace)

    def plan(self, base, head):
        at_base = make_plan(self._cluster, self._stack, self._renderer(base)).plan
        drifted = any(each.action is not Action.DELETE for each in at_base.objects)
        return LimitedPlans(
            self._plan(self._viewer, AccessLevel.READ_ONLY, base, head),
            None if drifted else self._plan(NoCluster(), AccessLevel.OFFLINE, base, head),
        )

    def _plan(self, cluster, access, base, head):
        options = PlanOptions("oracle", baseline=self._renderer(base), access=access)
        return make_plan(cluster, self._stack, self._renderer(head), options).plan

    def _renderer(self, folder):
        return Renderer(Source(folder, "."), self._stack)


def check_objects(limited, full):
    """The full plan's writes have been held against the real ones."""
    assert not limited.errors, "it refuses what was applied"
    ours, real = ({c.ref: c for c in plan.objects} for plan in (limited, full))
    for ref in ours.keys() | real.keys():
        said, done = (side[ref].action if ref in side else None for side in (ours, real))
        if said == done or any(_is_open(side.get(ref)) for side in (ours, real)):
            continue
        # Only the record knows what an earlier apply has put off. A name can follow an output.
        deferred = Action.DELETE in (said, done) and ref.kind == "ConfigMap"
        unchanged = done and not real[ref].fields and done is Action.UPDATE
        if not said and limited.access is AccessLevel.OFFLINE:
            # A hook's Job, and the size that an autoscaler has left, which it says it cannot know.
            doubted = any(w.ref == ref and w.effect is Fate.UNKNOWN for w in limited.workloads)
            resized = [each.path for each in real[ref].fields] == ["spec.replicas"]
            deferred |= ref.kind == "Job" or (doubted and resized)
        assert deferred or unchanged, f"{ref}: {limited.access} says {said}, and it was {done}"
    if not any(map(_is_open, (*limited.objects, *full.objects))):
        said, ran = (Counter(hook.ref.name for hook in plan.hooks) for plan in (limited, full))
        if limited.access is AccessLevel.OFFLINE:  # it is told of the instances that really go
            del said["web-before-delete"], ran["web-before-delete"]
        assert said == ran, f"{limited.access} lists the hooks {said}, and {ran} ran"


def check_unknowns(read_only, full):
    """Saying `unknown` of everything would never be false."""
    unread = any(c.ref.type == SECRET for c in read_only.objects)
    drifted = any(c.drift or any(f.drift for f in c.fields) for c in full.objects)
    if Fate.UNKNOWN in read_only.fates:
        assert (
            unread or drifted or Fate.UNKNOWN in full.fates or any(map(_is_open, full.objects))
        ), "read-only says unknown without a cause"


def check_offline(plan, before, after, sizes, *, stalled, outdated):
    """`sizes` has each workload's replicas, before and after. Gives the effects that were said."""
    said = {each.ref: each for each in plan.workloads}
    assert not any(each.instances or each.pods_seen for each in said.values()), "made-up pods"
    for ref in said.keys() | sizes[0].keys():
        change = said.get(ref)
        effect = change.effect if change else Fate.KEPT
        pods = {uid for uid, pod in before.items() if _workload(pod) == (ref.kind, ref.name)}
        gone = pods - after.keys()
        if effect in (Fate.KEPT, Fate.STALE):
            assert not gone, f"pods of {ref} went, and offline said {effect}"
        elif effect is not Fate.UNKNOWN and pods and ref.name not in stalled:
            assert gone, f"no pod of {ref} went, and offline said {effect}"
        if effect is Fate.KEPT:
            assert not any(outdated(before[uid]) for uid in pods), f"{ref} is stale, unannounced"
        for size, real in (
            zip((change.size_before, change.size_after), sizes, strict=True) if change else ()
        ):
            assert size in (None, real.get(ref, 0)) or real.get(ref, 0) is None, f"{ref}: {size}"
    return Counter(f"offline: {each.effect}" for each in said.values())


def sizes_in(cluster, namespace):
    found = (each for kind in WORKLOADS for each in cluster.items(kind, namespace))
    return {ObjectRef.of(each): each["spec"].get("replicas") for each in found}


def _workload(pod):
    [owner] = pod["metadata"]["ownerReferences"]
    if owner["kind"] == "ReplicaSet":
        return "Deployment", owner["name"].rpartition("-")[0]
    return owner["kind"], owner["name"]


def _is_open(change):
    return change is not None and UNKNOWN in str((change.ref, change.fields, change.after))
