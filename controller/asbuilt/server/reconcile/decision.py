"""What `decide`, `conclude` and the finalizer's functions return."""

from dataclasses import dataclass, replace

from asbuilt.api.stack_status import Attempt
from asbuilt.plan.model import Plan
from asbuilt.report.outcome import Stage
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile.state import Applied, StackState
from asbuilt.server.reconcile.verdict import Verdict, listed, pending
from asbuilt.stacks.model import StackPlan


@dataclass(frozen=True, slots=True)
class News:
    """For the pull requests in `reviews`."""

    stage: Stage
    reviews: Reviews
    details: tuple[str, ...] = ()
    digest: str = ""
    approver: str = ""
    plan: Plan | None = None


@dataclass(frozen=True, slots=True)
class Decision:
    state: StackState  # a new `task` in it is started
    news: News | None = None
    # An approval is good for one apply. Left there, it would let the same change pass next month.
    withdraw_approval: bool = False
    release: bool = False  # a Stack that is being deleted may go
    final: bool = True  # or else another look follows at once, which is to answer a `sync`


def finished(
    state: StackState, planned: StackPlan, reviews: Reviews, verdict: Verdict, now: float
) -> Decision:
    """The Stack is at the plan's revision."""
    applied = Applied(planned.rendering.revision, planned.rendering.settings)
    state = replace(
        state, applied=applied, failure=None, approval=None, reapplies=state.reapplies.reset()
    )
    state = replace(state, attempt=Attempt()).reaching(applied.revision)
    state = state.settled(deferring(verdict, planned), now)
    return Decision(state, News(Stage.APPLIED, reviews, planned.deferred), withdraw_approval=True)


def deferring(verdict: Verdict, planned: StackPlan) -> Verdict:
    """Says which deletes wait. Once nothing else is pending, an approval lets them through."""
    if planned.with_deletes is None:
        return verdict
    stack = planned.plan.stack
    way_out = f"mend that Stack, or run `asbuilt approve --stack {stack.name} -n {stack.namespace}`"
    approvable = verdict.pending or pending(planned.with_deletes.plan)
    return replace(verdict, deferred=f"{listed(planned.deferred)}; {way_out}", pending=approvable)
