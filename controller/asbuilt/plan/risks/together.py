"""A stack is judged alone, though the pods that it loses may come back in another. Pure."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from asbuilt.core.errors import Notice
from asbuilt.core.objects import SERVICE, Manifest, ObjectRef, dig
from asbuilt.plan.model import Action, Plan
from asbuilt.plan.replacements import selects
from asbuilt.plan.risks.population import pod_labels


@dataclass(frozen=True, slots=True)
class Shortage(Notice):
    """The risk that a Service or a budget has too few pods."""

    ref: ObjectRef
    selector: Manifest = field(compare=False)
    ends_with: Callable[[int], bool] = field(compare=False)  # whether so many more pods are enough


def judged_together(plan: Plan, plans: Sequence[Plan]) -> Plan:
    """`plans` are those of the same change that are applied with it."""
    if not any(isinstance(each, Shortage) for each in plan.warnings):
        return plan
    others = [e for e in plans if e is not plan and e.cluster == plan.cluster and not e.errors]
    warnings = (
        _beside(each, plan, others) if isinstance(each, Shortage) else each
        for each in plan.warnings
    )
    return replace(plan, warnings=tuple(filter(None, warnings)))


def _beside(risk: Shortage, plan: Plan, others: Sequence[Plan]) -> Notice | None:
    if any(_has_no_need(risk, plan, other) for other in others):
        return None
    gains = [gain for other in others for gain in _gains(risk, plan, other)]
    if not (gains and risk.ends_with(sum(count for _, count in gains))):
        return risk
    sources = " and ".join(source for source, count in gains if count > 0)
    message = (
        f"{risk.ref} loses pods here, and gets those of {sources}; "
        "nothing makes the new ones ready before the old ones stop"
    )
    return Notice("pods-elsewhere", message)


def _has_no_need(risk: Shortage, plan: Plan, other: Plan) -> bool:
    """Whether the other deletes the Service or budget, or points it away from this one's pods."""
    change = next((each for each in other.objects if each.ref == risk.ref), None)
    if change is None or change.action is Action.DELETE:
        return change is not None
    old, new = (dig(each, "spec", "selector") for each in (change.before, change.after))
    if not isinstance(new, dict) or new == old:
        return False
    selector = {"matchLabels": new} if risk.ref.type == SERVICE else new
    ours = filter(None, (pod_labels(each.before) for each in plan.objects))
    return not any(selects(selector, labels) for labels in ours)


def _gains(risk: Shortage, plan: Plan, other: Plan) -> Iterator[tuple[str, int]]:
    """How many more pods each of the other's workloads has than `plan` has reckoned with."""
    written_off = {each.ref for each in plan.workloads}
    sizes = {each.ref: (each.size_before, each.size_after) for each in other.workloads}

    def selected(manifest: Manifest | None, size: int | None) -> int:
        labels = pod_labels(manifest)
        if labels is None or not selects(risk.selector, labels):
            return 0
        return 1 if size is None else size  # as for a new DaemonSet

    for each in other.objects:
        if each.ref.namespace == risk.ref.namespace and each.action is not Action.ORPHAN:
            unchanged = dig(each.after, "spec", "replicas")
            before, after = sizes.get(each.ref, (unchanged, unchanged))
            had = 0 if each.ref in written_off else selected(each.before, before)
            if gain := selected(each.after, after) - had:
                yield f"{each.ref} in {other.deployer or other.stack}", gain
