"""Leaves out of a plan the deletes of objects that another stack may want."""

from collections.abc import Callable
from dataclasses import replace

from asbuilt.core.errors import Notice
from asbuilt.core.objects import CRD, NAMESPACE, ObjectRef
from asbuilt.plan.planner import PlanOptions
from asbuilt.stacks.claims import Answer, Answers
from asbuilt.stacks.model import StackPlan


def deferring(
    make: Callable[[PlanOptions], StackPlan], options: PlanOptions, answers: Answers
) -> StackPlan:
    """Plans once more without the deletes of objects that another stack may want."""
    whole = make(options)
    if answers.awaited:
        whole = replace(whole, awaited=answers.name(answers.awaited))
    if not (doubts := _doubts(whole, answers)):
        return whole

    def because(ref: ObjectRef) -> str:
        if ref.type in (NAMESPACE, CRD):
            return f"{ref} is not deleted yet, since it could take along what is deferred"
        return _doubt(ref, answers)

    rest = make(replace(options, deferred_because=because))
    return replace(rest, deferred=(*doubts.values(),), with_deletes=whole, awaited=whole.awaited)


def with_doubts(found: StackPlan, answers: Answers) -> StackPlan:
    """These deletes are shown, since an answer may let them through with no further comment."""
    notices = (Notice("delete-deferred", each) for each in _doubts(found, answers).values())
    return replace(found, plan=replace(found.plan, warnings=(*found.plan.warnings, *notices)))


def _doubts(found: StackPlan, answers: Answers) -> dict[ObjectRef, str]:
    if found.plan.foreign or found.plan.access.limited:  # the other tool waits for nobody
        return {}
    recorded = sorted(found.deletes & found.record.entries.keys())
    return {ref: why for ref in recorded if (why := _doubt(ref, answers))}


def _doubt(ref: ObjectRef, answers: Answers) -> str:
    answer, other = answers.wanted(ref)
    if answer is not Answer.UNKNOWN:
        return ""
    return f"the delete of {ref} waits until it is known whether {answers.name(other)} wants it"
