"""A Stack that leads to another cluster than it was applied to waits for approval. Pure."""

from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.stack import ApplyMode
from asbuilt.api.stack_status import Pending
from asbuilt.core.hashing import digest
from asbuilt.plan.review import steps
from asbuilt.report.outcome import Stage
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile.decision import Decision, News
from asbuilt.server.reconcile.state import Approval, StackState
from asbuilt.server.reconcile.tasks import ApplyTask
from asbuilt.server.reconcile.verdict import Verdict, pending
from asbuilt.stacks.model import StackPlan


def has_moved(state: StackState, *, recorded: bool) -> bool:
    """`recorded` says that the cluster which it leads to now has its record."""
    old, new = state.cluster, state.located
    if old is None or new is None:
        return False
    if old.secret != new.secret or not old.is_same_cluster(new):
        return True
    # With no UID to go by, only the missing record tells that a cluster has been built anew.
    by_address = bool(new.secret) and not (old.uid and new.uid)
    return by_address and bool(state.applied.settings) and not recorded


def admit(state: StackState, planned: StackPlan) -> StackState:
    """Takes up an approval of the move."""
    if not _is_held(state, planned) or state.stack.approved != _digest(state, planned):
        return state
    approval = Approval(planned.rendering.identity, steps(planned.plan), state.stack.approver)
    applied = state.applied._replace(settings="")  # what follows is a change, and no repair
    return replace(state, cluster=state.located, applied=applied, approval=approval, failure=None)


def hold(state: StackState, planned: StackPlan, reviews: Reviews, now: float) -> Decision | None:
    """Whatever `review` says, and even if the plan is empty: later commits would go there too."""
    if not _is_held(state, planned):
        return None
    stack, plan, code = state.stack.id, planned.plan, _digest(state, planned)
    reason = f"{_change(state)}. What it has deployed so far would be left where it is"
    command = f"asbuilt approve --stack {stack.name} -n {stack.namespace}"
    message = f"{reason}; `{command}` shows the plan, whose digest is {code}"
    shown = found.plan if (found := pending(plan)) else "That cluster matches Git already.\n"
    waiting = Pending(revision=plan.revision, digest=code, plan=shown)
    verdict = Verdict(ReadyReason.HELD, message, stalled=True, pending=waiting)
    news = News(Stage.HELD, reviews, (reason,), digest=code)
    return Decision(state.settled(verdict, now), news, withdraw_approval=True)


def why_not_destroy(state: StackState) -> Verdict | None:
    """A record of the same name in the wrong cluster is not this Stack's to destroy."""
    old, new = state.cluster, state.located
    # No record is what a finished destroy leaves too, so here it is no sign of another cluster.
    if not (old and new) or old.is_same_cluster(new):
        return None
    message = f"{_change(state)}, so nothing is destroyed until it leads back"
    return Verdict(ReadyReason.DESTROY_FAILED, message, stalled=True)


def bound(decision: Decision) -> Decision:
    """An apply goes to the cluster that was planned, and the status names that before it begins."""
    state = decision.state
    observing = state.verdict and state.verdict.reason is ReadyReason.OBSERVING
    if observing and state.located and not state.applied.revision:  # for `asbuilt instances`
        seen = state.located if state.located.secret else None
        return replace(decision, state=replace(state, cluster=seen))
    if not (isinstance(state.task, ApplyTask) and state.located):
        return decision
    task = replace(state.task, cluster=state.located)
    return replace(decision, state=replace(state, task=task, cluster=state.located))


def _is_held(state: StackState, planned: StackPlan) -> bool:
    spec = state.stack.spec
    writes = not (spec.suspend or spec.apply is ApplyMode.NEVER or planned.plan.errors)
    return writes and has_moved(state, recorded=bool(planned.record.version))


def _digest(state: StackState, planned: StackPlan) -> str:
    """A plan's own digest would be the same for any empty cluster."""
    return digest([planned.plan.digest, state.cluster, state.located])[:16]


def _change(state: StackState) -> str:
    if state.cluster == state.located:
        return f"the Stack was applied to {state.cluster}, which now has no record of it"
    return f"the Stack was applied to {state.cluster}, and now leads to {state.located}"
