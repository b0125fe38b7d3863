"""How far another tool has come with a change that is merged. Pure."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from asbuilt.core.objects import ObjectRef
from asbuilt.plan.model import UNKNOWN, Action, ObjectChange, Plan
from asbuilt.plan.work import Planned

_BEHIND = {
    Action.CREATE: "is not there yet",
    Action.UPDATE: "is not updated yet",
    Action.REPLACE: "is not replaced yet",
    Action.DELETE: "is not deleted yet",
}


@dataclass(frozen=True, slots=True)
class Progress:
    behind: Mapping[ObjectRef, str]  # what is not as Git has it, or not ready, in words
    unknown: tuple[str, ...]  # the deployers that cannot be followed
    seen: Mapping[ObjectRef, bool]  # all that was looked for, and whether it exists


def progress(
    parts: Iterable[tuple[Plan, Planned | None]], is_served: Callable[[ObjectRef], bool]
) -> Progress:
    """`parts` are plans from the commit before the change. What is live shows in none of them."""
    behind: dict[ObjectRef, str] = {}
    seen: dict[ObjectRef, bool] = {}
    unknown = []
    for plan, planned in parts:
        unknown += [str(each.ref) for each in plan.workloads if each.unfollowed]
        if planned is None or plan.withheld:
            continue
        seen |= {step.ref: bool(step.live) for step in planned.steps}
        seen |= {each.entry.ref: bool(each.live) for each in planned.removals}
        unready = {each.partition(": ")[0] for each in planned.unready}
        behind |= {ref: "is not ready yet" for ref in seen if str(ref) in unready}
        behind |= {step.ref: "is refused by the cluster" for step in planned.steps if step.error}
        behind |= {
            each.ref: _BEHIND[each.action]
            for each in plan.objects
            if _is_owed(each) and is_served(each.ref)
        }
    return Progress(behind, tuple(unknown), {ref: seen[ref] for ref in seen if is_served(ref)})


def _is_owed(change: ObjectChange) -> bool:
    """Drift is not this change's, and a value that is known after apply never compares equal."""
    if change.drift or change.action not in _BEHIND or UNKNOWN in change.ref.name:
        return False
    telling = (not each.drift and each.after != UNKNOWN for each in change.fields)
    return change.action is not Action.UPDATE or any(telling)
