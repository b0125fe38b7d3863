"""The plans of all that one Stack's deployers deploy, as that Stack's one plan. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from asbuilt.core.access import AccessLevel
from asbuilt.core.objects import StackId
from asbuilt.plan.model import Plan
from asbuilt.plan.work import Planned
from asbuilt.record.model import Record
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.rendering import Rendering


def combined(
    cluster: str,
    stack: StackId,
    parts: Sequence[tuple[Plan, Planned | None]],
    rendering: Rendering,
) -> StackPlan:
    """Each deployer is one of its components."""
    plans = tuple(plan for plan, _ in parts if not plan.empty)
    whole = Plan(
        cluster,
        stack,
        rendering.revision,
        objects=tuple(each for plan in plans for each in _named(plan).objects),
        workloads=tuple(each for plan in plans for each in plan.workloads),
        hooks=tuple(each for plan in plans for each in plan.hooks),
        hook_changes=tuple(each for plan in plans for each in plan.hook_changes),
        warnings=tuple(each for plan in plans for each in plan.warnings),
        errors=tuple(each for plan in plans for each in plan.errors),
        foreign=True,
        withheld=min((plan.withheld for plan in plans), default=""),
        access=next((plan.access for plan, _ in parts), AccessLevel.FULL),
        unread=tuple(sorted({ref for plan, _ in parts for ref in plan.unread})),
    )
    steps = [(plan, step) for plan, planned in parts if planned for step in planned.steps]
    return StackPlan(
        whole,
        rendering,
        Record(stack),
        objects={step.ref: plan.stack.name for plan, step in steps},
        existing=frozenset(step.ref for _, step in steps if step.live),
        parts=plans,
    )


def _named(plan: Plan) -> Plan:
    objects = (replace(each, component=plan.stack.name) for each in plan.objects)
    return replace(plan, objects=tuple(objects))
