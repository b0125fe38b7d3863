"""What follows from the course and the end of an apply. Pure functions of values."""

from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.apply.model import Outcome
from asbuilt.report.outcome import Stage
from asbuilt.server.reconcile import rollback
from asbuilt.server.reconcile.decide import LONGEST_PAUSE_SECONDS
from asbuilt.server.reconcile.decision import Decision, News, finished
from asbuilt.server.reconcile.state import FailedApply, StackState
from asbuilt.server.reconcile.tasks import ApplyTask
from asbuilt.server.reconcile.verdict import Verdict, listed


def troubled(state: StackState) -> Decision:
    """When what is wrong with the pods of a running apply has changed."""
    if state.rollback or not isinstance(task := state.task, ApplyTask):
        return Decision(state)
    return Decision(state, News(Stage.APPLYING, task.reviews, state.troubles))


def conclude(state: StackState, task: ApplyTask, outcome: Outcome, now: float) -> Decision:
    return rollback.retold(state, _conclude(state, task, outcome, now))


def _conclude(state: StackState, task: ApplyTask, outcome: Outcome, now: float) -> Decision:
    planned = task.planned
    if outcome.cancelled:
        return Decision(state.replanning(now), final=False)
    if not outcome.ok:
        problems = tuple(f"{each.component}: {each.message}" for each in outcome.failures)
        if task.way_back:
            return rollback.begin(state, task, problems, now)
        failure = FailedApply(planned.rendering.identity, listed(problems))
        reapplies = state.reapplies.failed(now, LONGEST_PAUSE_SECONDS)
        state = replace(state, failure=failure, reapplies=reapplies).replanning(reapplies.until)
        verdict = Verdict(ReadyReason.APPLY_FAILED, failure.message, stalled=True)
        return Decision(state.settled(verdict, now), News(Stage.FAILED, task.reviews, problems))
    count = len(planned.objects)
    message = f"{'1 object is' if count == 1 else f'{count:,} objects are'} applied and ready"
    verdict = Verdict(ReadyReason.APPLIED, "; ".join((message, *planned.deferred[:1])), ready=True)
    if not task.wait and state.verdict:
        verdict = state.verdict
        state = state.replanning(now)  # the next look says whether it is ready
    elif planned.deferred and not planned.plan.empty:
        state = state.replanning(now)  # for a plan of the deferred deletes alone
    return finished(state, planned, task.reviews, verdict, now)
