"""What a comment says beside a plan: that the Stack is new or renamed, and what it waits for."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from asbuilt.api.freeze import Freeze
from asbuilt.api.resource import StackResource
from asbuilt.api.stack import ApplyMode
from asbuilt.core.objects import StackId
from asbuilt.plan.model import Action, Plan
from asbuilt.plan.risks.together import judged_together
from asbuilt.report.impact import short
from asbuilt.report.section import Obstacle, Section
from asbuilt.review.affected import Candidate
from asbuilt.review.family import Family, Found
from asbuilt.review.life import Event
from asbuilt.review.needs import Needs
from asbuilt.stacks import windows

_REMARKS = {Event.ADDED: "new", Event.REMOVED: "removed"}


def remarked(
    sections: Mapping[StackId, Section],
    candidates: Mapping[StackId, Found],
    family: Family,
    now: float,
) -> dict[StackId, Section]:
    events = {stack: each.life.event for stack, each in candidates.items() if each.life}
    remarks = {stack: _REMARKS.get(event, "") for stack, event in events.items()}
    for old, new in _renames(sections, events):
        remarks |= {old: f"renamed to {new.name}", new: f"renamed from {old.name}"}
    found, needs = {}, Needs(candidates, sections.keys(), family)
    for stack, section in sections.items():
        candidate, plan = candidates.get(stack), section.plan
        obstacles = section.obstacles
        if isinstance(candidate, Candidate) and (after := candidate.stack) and plan:
            if events.get(stack) is Event.REMOVED:
                obstacles += tuple(_closed(after, now)) if plan.actions[Action.DELETE] else ()
            elif not plan.empty:
                obstacles += tuple(_in_the_way(after, family.lookup(stack) or after, now))
                obstacles += tuple(needs.obstacles(after))
            elif stack in events and windows.problem(after.spec.windows):
                obstacles += tuple(_closed(after, now))  # it would stop every later change
        if plan and events.get(stack) is Event.REMOVED:
            plan = replace(plan, warnings=(*plan.warnings, *needs.stranded_by(stack)))
        remark = remarks.get(stack, "")
        found[stack] = replace(section, plan=plan, obstacles=obstacles, remark=remark)
    at_once = [each.plan for each in found.values() if each.plan and not each.obstacles]
    return {
        stack: replace(each, plan=each.plan and judged_together(each.plan, at_once))
        for stack, each in found.items()
    }


def _renames(
    sections: Mapping[StackId, Section], events: Mapping[StackId, Event]
) -> Iterator[tuple[StackId, StackId]]:
    """A new Stack that takes over objects from one that goes, where that pairs them off."""

    def plans(event: Event) -> list[Plan]:
        stacks = (sections.get(stack) for stack, each in events.items() if each is event)
        return [each.plan for each in stacks if each and each.plan]

    owners = {(p.cluster, c.ref): p.stack for p in plans(Event.REMOVED) for c in p.objects}
    pairs = {
        (owners[plan.cluster, change.ref], plan.stack)
        for plan in plans(Event.ADDED)
        for change in plan.objects
        if change.action is not Action.CREATE and (plan.cluster, change.ref) in owners
    }
    for pair in sorted(pairs):
        if sum(not set(pair).isdisjoint(other) for other in pairs) == 1:
            yield pair


def _closed(stack: StackResource, now: float) -> Iterator[Obstacle]:
    if closure := windows.closure(stack.spec.windows, now):
        yield Obstacle("outside its window", closure.why)


def _in_the_way(stack: StackResource, live: StackResource, now: float) -> Iterator[Obstacle]:
    """What keeps the controller from applying a merge at once. `stack` is as that leaves it."""
    if isinstance(spec := stack.parsed, str) or spec.apply is ApplyMode.NEVER:
        return
    if spec.suspend:
        freeze = Freeze.of(stack if any(Freeze.of(stack)) else live)
        yield Obstacle("suspended", f"nothing is applied {freeze}")
    if spec.pin:
        yield Obstacle("pinned", f"it stays at `{short(spec.pin)}` until `asbuilt resume`")
    yield from _closed(stack, now)
    if rollback := live.status.get("rollback"):
        failed = short(rollback["failedRevision"])
        yield Obstacle("rolled back", f"`{failed}` failed, and what is left of it is tried again")
    if spec.apply is ApplyMode.MANUAL:
        yield Obstacle("applied by hand", "the merge waits for `asbuilt approve`")
