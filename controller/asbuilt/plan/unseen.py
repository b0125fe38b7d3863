"""What can be said of a workload whose pods were only assumed. Pure."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from asbuilt.core.errors import Notice
from asbuilt.core.objects import HPA, NAMESPACE, POD, WORKLOADS, Manifest, ObjectRef, dig
from asbuilt.plan import fates, replacements, stand_ins
from asbuilt.plan.deployer import Tool
from asbuilt.plan.model import GENERATED, Action, Fate, Plan, WorkloadChange
from asbuilt.plan.objects import Step
from asbuilt.plan.steps import scale_target
from asbuilt.render.desired import DesiredObject

_EMPTIED = "it is deleted, with whatever runs in it"


def without_assumed_pods(
    plan: Plan, steps: Mapping[ObjectRef, Step], base: Mapping[ObjectRef, DesiredObject]
) -> Plan:
    """No made-up pod stays in the plan, and no effect that holds only for the made-up ones."""
    before = {scale_target(i.manifest): i.manifest for r, i in base.items() if r.type == HPA}
    after = {
        scale_target(s.item.manifest): s.item.manifest for r, s in steps.items() if r.type == HPA
    }
    unread = set(plan.unread)

    def told(change: WorkloadChange) -> WorkloadChange:
        ref = change.ref
        if ref not in unread or not all(stand_ins.is_assumed(i.uid) for i in change.instances):
            return change
        was = base[ref].manifest if ref in base else None
        return _told(change, steps.get(ref), was, (before.get(ref), after.get(ref)))

    workloads = [*map(told, plan.workloads)]
    # An autoscaler's new limits reach a workload whatever size it was assumed to have.
    rescaled = {
        r for r in before | after if dig(before.get(r), "spec") != dig(after.get(r), "spec")
    }
    for ref in sorted((rescaled & unread & steps.keys()) - {each.ref for each in workloads}):
        workloads.append(told(WorkloadChange(steps[ref].item.component, ref, None, None)))
    workloads += (
        WorkloadChange(
            each.component, each.ref, None, 0, (_EMPTIED,), effect=Fate.UNKNOWN, pods_seen=False
        )
        for each in plan.objects
        if each.ref in unread and each.ref.type == NAMESPACE and each.action is Action.DELETE
    )

    def named(ref: ObjectRef) -> ObjectRef:
        """The base's render had a placeholder for what the real name is made from."""
        made_up = ref in base and ("metadata", "name") in base[ref].unknown
        return ref._replace(name=f"{ref.name.rpartition('-')[0]}-{GENERATED}") if made_up else ref

    unseen = {each.component for each in workloads if not each.pods_seen}
    return replace(
        plan,
        objects=tuple(replace(each, ref=named(each.ref)) for each in plan.objects),
        unread=tuple(map(named, plan.unread)),
        workloads=tuple(workloads),
        rollouts=tuple(each for each in plan.rollouts if each.ref not in unread),
        hooks=tuple(replace(h, instances=()) if h.component in unseen else h for h in plan.hooks),
        warnings=(*plan.warnings, *_may_fail(steps.values())),
    )


def _told(
    change: WorkloadChange,
    step: Step | None,
    was: Manifest | None,
    autoscalers: tuple[Manifest | None, Manifest | None],
) -> WorkloadChange:
    change = replace(change, instances=(), pods_seen=False, under_way=False)
    if change.ref.type == POD or was is None:
        return change
    if change.ref.type not in WORKLOADS:  # it may have no pods at all
        return replace(change, size_before=None, effect=Fate.UNKNOWN)
    old, new = (dig(each, "spec") for each in autoscalers)
    sized = isinstance(dig(was, "spec", "replicas"), int) and not old
    if not sized:
        change = replace(change, size_before=None)
    if step is None or step.live is None:
        return change
    asked = dig(step.item.manifest, "spec", "replicas")
    if new or (asked is None and not sized):
        change = replace(change, size_after=None)
    doubt = _doubt_about_template(change, step, step.live)
    open_size = None in (change.size_before, change.size_after) and change.size_after != 0
    resized = old != new or asked != dig(was, "spec", "replicas")
    # One placeholder can stand for two values.
    resized |= bool(step.change and any(f.path == "spec.replicas" for f in step.change.fields))
    if open_size and resized and change.effect is not Fate.RESTARTED:
        doubt = doubt or "its size changes, and how many instances run is not known"
    if not doubt:
        return change
    return replace(change, effect=Fate.UNKNOWN, because=(*change.because, doubt))


def _doubt_about_template(change: WorkloadChange, step: Step, live: Manifest) -> str:
    target = step.preview.result
    retemplated = not fates.runs(fates.template(live), target)
    replaced = step.action is Action.REPLACE
    may_adopt = replacements.keeps_pods(live, target) and (
        not step.intent.rules or _is_by_anyone(step)
    )
    if change.size_after == 0 or (replaced and not may_adopt):
        return ""
    if replaced:  # the successor lacks what others added, such as a `kubectl rollout restart`
        rolls = retemplated and not (fates.held_back(live) or fates.held_back(target))
        return "" if rolls else "its pods stay only if its successor adopts them as they are"
    if retemplated and not fates.held_back(live):
        return ""
    pods = stand_ins.pods_of(live)
    if any(fates.held_back(live, pod) and not fates.held_back(target, pod) for pod in pods):
        return "its rollout is no longer held back, and its pods may be of an older template"
    return ""


def _may_fail(steps: Collection[Step]) -> list[Notice]:
    return [
        Notice(
            "may-fail",
            f"{step.ref} cannot change in place. asbuilt replaces it; kubectl, Helm, Flux and "
            "Argo CD fail unless they are told to force it",
        )
        for step in steps
        if step.action is Action.REPLACE and _is_by_anyone(step)
    ]


def _is_by_anyone(step: Step) -> bool:
    """Whether nothing tells which tool writes it."""
    rules = step.intent.rules
    return bool(rules and rules.tool is Tool.OTHER and rules.force)
