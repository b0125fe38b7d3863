"""Disruption budgets that ask for more pods than the plan leaves, for good or for a time."""

from collections.abc import Collection, Iterator

from asbuilt.core.errors import Notice
from asbuilt.core.objects import Json, Kind, Manifest, ObjectRef, dig
from asbuilt.plan.risks.codes import Risk
from asbuilt.plan.risks.downtime import scaled
from asbuilt.plan.risks.population import Population, Selecting, label_map, unchecked
from asbuilt.plan.risks.together import Shortage

BUDGET = Kind("policy", "PodDisruptionBudget")


def that_cannot_hold(pods: Population, down: Collection[ObjectRef]) -> Iterator[Notice]:
    """`down` are the workloads whose instances all stop at once."""
    if not pods.settled:
        return
    fewer = any(each.shrinks or each.loses_labels or each.ref in down for each in pods.changing)
    budgets, doubts = pods.selecting(BUDGET, others=fewer)
    yield from doubts
    for budget in budgets:
        edited = dig(budget.before, "spec") != dig(budget.after, "spec")
        if (edited or fewer) and (found := _judge(budget, pods, down, edited=edited)):
            yield found


def _judge(
    budget: Selecting, pods: Population, down: Collection[ObjectRef], *, edited: bool
) -> Notice | None:
    spec = budget.after.get("spec")
    if (selector := _selector(spec)) is None or (planned := pods.planned(selector)) is None:
        return None
    stopping = {r: m.selected(selector) or 0 for r, m in pods.makers.items() if r in down}
    culprit = max(stopping, key=stopping.__getitem__, default=None)
    dip = stopping[culprit] if culprit else 0
    if planned - dip >= _needed(spec, planned):
        return None
    now, total = pods.now(selector), pods.afterwards(selector)
    if now is None or total is None:
        if not (planned or pods.had(selector)):
            return None
        return unchecked(
            f"{budget.ref} needs more pods than this stack keeps running; "
            "whether it selects others is not known, since pods cannot be read"
        )
    needed = _needed(spec, total)
    asks = f"{budget.ref} needs {needed} available pod{'s' * (needed != 1)}"
    if total < needed and (total < now or (edited and total > 0)):
        return Shortage(
            Risk.BUDGET_CANNOT_HOLD.value,
            f"{asks}, and has only {total} afterwards",
            budget.ref,
            selector,
            lambda more: total + more >= _needed(spec, total + more),
        )
    if dip and total - dip < needed:
        why = f"has {total - dip} while {culprit} restarts; a budget does not slow a rollout"
        return Notice(Risk.BUDGET_CANNOT_HOLD.value, f"{asks}, and {why}")
    return None


def _needed(spec: Json, total: int) -> int:
    if (spared := scaled(dig(spec, "maxUnavailable"), total, up=True)) is not None:
        return max(total - spared, 0)
    return scaled(dig(spec, "minAvailable"), total, up=True) or 0


def _selector(spec: Json) -> Manifest | None:
    """An empty one selects every pod of the namespace, and an absent one none."""
    if not isinstance(selector := dig(spec, "selector"), dict):
        return None
    terms = selector.get("matchExpressions") or []
    if not isinstance(terms, list) or not all(map(_is_term, terms)):
        return None
    return {"matchLabels": label_map(selector.get("matchLabels")), "matchExpressions": terms}


def _is_term(term: Json) -> bool:
    return isinstance(dig(term, "key"), str) and isinstance(term.get("values", []), list)
