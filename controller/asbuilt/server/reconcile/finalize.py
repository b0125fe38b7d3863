"""`deletionPolicy: destroy`: what is decided for a Stack that is being deleted. Pure functions."""

from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.stack import ApplyMode
from asbuilt.apply.model import Outcome
from asbuilt.plan.review import differences
from asbuilt.report import impact
from asbuilt.review import gate
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile.decide import delaying, holding, with_approval
from asbuilt.server.reconcile.decision import Decision, deferring
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.tasks import ApplyTask
from asbuilt.server.reconcile.verdict import Verdict, listed
from asbuilt.stacks.model import StackPlan


def why_orphaned(stack: StackResource, *, namespace_is_going: bool) -> str:
    """Empty if its objects are to be destroyed."""
    spec = stack.parsed
    if isinstance(spec, str) or spec.deletion_policy != "destroy":
        return "the policy is not `destroy`"
    if spec.suspend or spec.apply is ApplyMode.NEVER:
        return "the Stack is suspended, or never applied"
    if namespace_is_going and spec.cluster:
        return "the namespace is being deleted, which takes the kubeconfig of their cluster"
    # The account and the record go with the namespace, so to wait for them would wedge it.
    return "the namespace is being deleted, which takes all that is in it" * namespace_is_going


def decide_destroy(
    state: StackState, planned: StackPlan | None, reviews: Reviews, now: float
) -> Decision:
    """`reviews` are those of the merged pull requests that showed the Stack's removal."""
    if planned is None:
        return Decision(state, release=True)
    state, planned = with_approval(state, planned)
    if errors := planned.plan.errors:
        verdict = Verdict(ReadyReason.DESTROY_FAILED, listed(list(map(str, errors))), stalled=True)
        return failed(state, verdict, now)
    if planned.deferred and planned.plan.empty:
        verdict = Verdict(ReadyReason.WAITING, listed(planned.deferred))
        return Decision(state.settled(deferring(verdict, planned), now))
    approved = state.approval and not differences(planned.plan, [state.approval.steps])
    if not approved and (reasons := gate.reasons(planned.plan, reviews, state.stack.spec.review)):
        verdict = holding(planned.plan, reasons).about(planned.plan)
        return Decision(state.settled(verdict, now), withdraw_approval=True)
    if state.closed and not (approved or planned.plan.empty):
        return Decision(state.settled(delaying(planned.plan, state.closed), now))
    verdict = Verdict(ReadyReason.DESTROYING, impact.counts(planned.plan))
    return Decision(replace(state, verdict=verdict, task=ApplyTask(state.stack, planned)))


def conclude_destroy(state: StackState, task: ApplyTask, outcome: Outcome, now: float) -> Decision:
    if outcome.failures and not outcome.cancelled:
        message = listed([each.message for each in outcome.failures])
        return failed(state, Verdict(ReadyReason.DESTROY_FAILED, message), now)
    if outcome.cancelled or task.planned.deferred:
        return Decision(state.replanning(now), final=False)
    return Decision(state, release=True)


def failed(state: StackState, verdict: Verdict, now: float) -> Decision:
    way_out = "to let the Stack go and leave its objects, set `deletionPolicy: orphan`"
    message = f"{verdict.message}; {way_out}"
    verdict = replace(verdict, reason=ReadyReason.DESTROY_FAILED, message=message)
    return Decision(state.set_back(verdict, now))
