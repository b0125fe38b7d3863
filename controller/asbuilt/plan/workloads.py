"""Finds the workloads that a plan affects, and reads their instances."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat

from asbuilt.core import podspec
from asbuilt.core.errors import Notice
from asbuilt.core.objects import (
    CRON_JOB,
    DEPLOYMENT,
    STATEFUL_SET,
    WORKLOADS,
    Manifest,
    ObjectRef,
    dig,
)
from asbuilt.core.readiness import lags
from asbuilt.instances.model import Instance, may_own_pods
from asbuilt.instances.read import Reader
from asbuilt.plan import configuration, fates, reloader
from asbuilt.plan.fates import Pod
from asbuilt.plan.forecast import Situation, forecast, with_fates
from asbuilt.plan.model import Action, Fate, WorkloadChange
from asbuilt.plan.work import Removal, Step
from asbuilt.render.desired import GroupFacts


@dataclass
class Impact:
    workloads: list[WorkloadChange] = field(default_factory=list)
    rollouts: list[WorkloadChange] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def uids(self, *wanted: Fate) -> set[str]:
        everything = (*self.workloads, *self.rollouts)
        return {i.uid for each in everything for i in each.instances if i.fate in wanted}


def assess(
    reader: Reader,
    steps: Sequence[tuple[Step, Situation]],
    removals: Sequence[Removal],
    groups: Mapping[str, GroupFacts | None],
    adopted: Mapping[ObjectRef, list[Instance]],
) -> Impact:
    """`adopted` has the pods that run already, for StatefulSets that are created."""
    relevant = [(step, situation) for step, situation in steps if _relevant(step, situation)]
    deleted = [r for r in removals if r.action is Action.DELETE and may_own_pods(r.entry.ref)]
    owners = [step.live for step, _ in relevant] + [removal.live for removal in deleted]
    owned = {**reader.of([live for live in owners if live]), **adopted}

    def running(ref: ObjectRef) -> list[Instance]:
        return [each for each in owned.get(ref, ()) if not (each.terminating or each.finished)]

    impact = Impact()
    for step, situation in relevant:
        instances = running(step.ref)
        if step.ref.type not in WORKLOADS:
            impact.workloads += [_other_owner(step, instances)] if instances else []
            continue
        change = forecast(step, situation, [_pod(reader, each, step) for each in instances])
        resized = situation.rescaled and change.size_before != change.size_after
        if step.change or resized or change.effect is not Fate.KEPT:
            impact.workloads.append(change)
            impact.notices += _obstacles(change, step.preview.result, instances)
        elif change.under_way:
            impact.rollouts.append(change)
    for removal in deleted:
        if (instances := running(removal.entry.ref)) or removal.entry.ref.type in WORKLOADS:
            impact.workloads.append(_deletion(removal, instances))
    for change in impact.workloads:
        impact.notices += _identities_lost(change) if groups.get(change.component) else ()
    impact.notices += [
        Notice("pods-not-visible", f"pods that run under {ref} may be missing: it cannot be read")
        for ref in sorted(reader.unfollowed)
    ]
    return impact


def _pod(reader: Reader, instance: Instance, step: Step) -> Pod:
    # A ReplicaSet is written afresh for each request, so only a ControllerRevision can lag.
    by_bytes = step.live if step.ref.type != DEPLOYMENT else None
    respelt = by_bytes is not None and reader.is_respelt(instance, by_bytes)
    return Pod(instance, reader.template(instance), respelt)


def _relevant(step: Step, situation: Situation) -> bool:
    """Whether its pods have to be read at all. Most workloads of a large stack need not be."""
    live = step.live
    if step.error:
        return False
    if step.ref.type not in WORKLOADS:
        fields = step.change.fields if step.change else ()
        reaches_pods = not step.ref.built_in or any(f.path.startswith("spec") for f in fields)
        schedule_only = step.ref.type == CRON_JOB and step.action is Action.UPDATE
        return bool(fields) and reaches_pods and not schedule_only
    if live is None or step.change or situation.rescaled or _is_rolling(live):
        return True
    if not situation.configs:
        return False
    reads = podspec.reads(fates.template(live)["spec"])
    consumed = configuration.consumed(reads, step.ref.namespace, situation.configs)
    return any(consumed) or bool(reloader.followed(live, reads, situation.configs))


def _is_rolling(live: Manifest) -> bool:
    status = live.get("status") or {}
    updated = status.get("updatedReplicas") or status.get("updatedNumberScheduled") or 0
    present = status.get("replicas") or status.get("currentNumberScheduled") or 0
    return updated < present or (present > 0 and lags(live, status.get("observedGeneration")))


def _deletion(removal: Removal, instances: list[Instance]) -> WorkloadChange:
    ref = removal.entry.ref
    return WorkloadChange(
        removal.entry.component,
        ref,
        size_before=fates.size(removal.live)
        if removal.live and ref.type in WORKLOADS
        else len(instances),
        size_after=0,
        because=("it is deleted",),
        instances=with_fates(instances, repeat(Fate.REMOVED)),
        effect=Fate.REMOVED,
    )


def _other_owner(step: Step, instances: list[Instance]) -> WorkloadChange:
    """A Job, a bare Pod or ReplicaSet, or an operator's custom resource."""
    assert step.change is not None
    replaced = step.action is Action.REPLACE
    if replaced:
        because = step.preview.immutable
    elif step.ref.built_in:
        because = tuple(f.path for f in step.change.fields if f.path.startswith("spec"))
    else:
        because = (f"its operator decides, as {configuration.phrase(step.ref)}",)
    fate = Fate.RESTARTED if replaced else Fate.UNKNOWN
    return WorkloadChange(
        step.item.component,
        step.ref,
        size_before=len(instances),
        size_after=None,
        because=because,
        instances=with_fates(instances, repeat(fate)),
        effect=fate,
        strategy="Replace" if replaced else "",
        drift=step.change.drift,
    )


def _obstacles(
    change: WorkloadChange, target: Manifest, instances: list[Instance]
) -> Iterator[Notice]:
    in_order = dig(target, "spec", "podManagementPolicy") == "OrderedReady"
    moving = any(each.fate in (Fate.RESTARTED, Fate.REMOVED) for each in change.instances)
    for each in instances if in_order and moving and change.strategy != "Replace" else ():
        if not each.ready:
            yield Notice(
                "stuck-pod",
                f"{change.ref} goes on only once {each.pod} is ready; if that never happens, free "
                f"it with `kubectl delete pod -n {each.namespace} {each.pod}` after the apply",
            )


def _identities_lost(change: WorkloadChange) -> Iterator[Notice]:
    gone = [each.id for each in change.instances if each.fate is Fate.REMOVED]
    if gone and change.ref.type == STATEFUL_SET:
        message = f"{change.component} loses the stable identity of {', '.join(gone)}"
        yield Notice("identity-lost", message)
