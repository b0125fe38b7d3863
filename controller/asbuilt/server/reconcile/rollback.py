"""`onFailure: rollback`: how one begins, what holds it, and what is said of it. Pure.

`commits.py` chooses the commit, and ends the rollback when there is something new to try.
"""

from collections.abc import Iterator
from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.stack import RETRY
from asbuilt.api.stack_status import Attempt, Rollback
from asbuilt.core.hashing import digest
from asbuilt.core.objects import JOB
from asbuilt.plan.model import Action
from asbuilt.plan.risks.codes import Risk
from asbuilt.report.escape import clip
from asbuilt.report.impact import short
from asbuilt.report.outcome import Stage, rollback_details
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile.decision import Decision, News
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.tasks import ApplyTask
from asbuilt.server.reconcile.verdict import Verdict, listed
from asbuilt.stacks.model import StackPlan

_MOST_PROBLEMS, _MOST_CHARACTERS, _MOST_CREATED = 5, 1000, 1000
_OF_EXISTING = (Action.ADOPT, Action.UPDATE, Action.REPLACE)
_LOSSES = (Risk.DATA_LOSS, Risk.CASCADE, Risk.MAY_REPLACE)
# An edit of these cannot mend a rollout, so it is no reason to try the failed commit again.
_STEERING = {
    "apply", "approvers", "deletion_policy", "depends_on", "drift", "forge", "interval", "notify",
    "review", "suspend", "verify_images", "windows",
}  # fmt: skip


def settings_of(stack: StackResource) -> str:
    spec = stack.spec.model_dump(mode="json", exclude=_STEERING, exclude_defaults=True)
    where = {key: spec["source"].get(key) for key in ("url", "ref", "path")}
    return digest([spec | {"source": where}, stack.annotations.get(RETRY, "")])[:16]


def attempting(state: StackState, planned: StackPlan) -> Attempt:
    """Notes what a change creates. Of a stack's objects, only those are a rollback's to delete."""
    if state.rollback or not state.applied.revision:
        return state.attempt
    changes, entries = planned.plan.objects, planned.record.entries
    new = {"/".join(c.ref) for c in changes if c.action is Action.CREATE and not c.drift}
    # Someone else can have made what an earlier try was about to create.
    found = (c.ref for c in changes if c.action in _OF_EXISTING)
    taken = {"/".join(ref) for ref in found if not (ref in entries and entries[ref].uid)}
    created = sorted({*state.attempt.created, *new} - taken)[:_MOST_CREATED]
    return state.attempt.model_copy(update={"created": created})


def begin(state: StackState, task: ApplyTask, problems: tuple[str, ...], now: float) -> Decision:
    rollback = Rollback.model_construct(
        failed_revision=task.planned.rendering.revision,
        revision=task.way_back,
        settings=settings_of(task.stack),
        problems=[clip(each, _MOST_CHARACTERS) for each in problems[:_MOST_PROBLEMS]],
        hooks=state.attempt.hooks,
    )
    state = replace(state, rollback=rollback, ahead=task.planned.rendering.files, approval=None)
    state = replace(state, failure=None, reapplies=state.reapplies.reset())
    verdict = Verdict(ReadyReason.APPLY_FAILED, "the rollback is being planned", stalled=True)
    news = News(Stage.FAILED, task.reviews, (*problems, f"it goes back to {short(task.way_back)}"))
    return Decision(state.settled(verdict, now).replanning(now), news, withdraw_approval=True)


def hold_reasons(state: StackState, planned: StackPlan) -> Iterator[str]:
    """In place of the gate: nobody has reviewed a rollback, and nobody is there to watch it."""
    plan = planned.plan
    for change in plan.objects:
        if change.action is Action.REPLACE and change.ref.type != JOB:
            yield f"{change.ref} would be replaced"
    yield from (each.message for each in plan.warnings if each.code in _LOSSES)
    # The failed change may have taken it over, from another Stack or from whoever made it.
    for ref in sorted(planned.deletes - (planned.dropped - planned.unreviewed)):
        if "/".join(ref) not in state.attempt.created:
            yield f"{ref} would be deleted, and the failed change is not known to have created it"


def retold(before: StackState, decision: Decision) -> Decision:
    """What would be said of any other change, put as it is for a rollback."""
    state, news, rollback = decision.state, decision.news, before.rollback
    if rollback is None or news is None:
        return decision
    if news.stage is Stage.APPLIED:
        return _finished(before, decision, rollback, news)
    if rollback.done or news.stage is Stage.APPLYING:
        return replace(decision, news=replace(news, reviews=Reviews()))
    how = "is held" if news.stage is Stage.HELD else "failed too"
    own = (f"the rollback to {short(rollback.revision)} {how}: {each}" for each in news.details)
    details = (*own, *rollback_details(rollback.problems, rollback.hooks))
    return Decision(state, replace(news, details=details), decision.withdraw_approval)


def in_view(verdict: Verdict, rollback: Rollback) -> Verdict:
    """Whatever else is said of the Stack, it is not at the commit that Git asks for."""
    if verdict.reason is ReadyReason.ROLLED_BACK:
        return verdict
    message = f"{_story(rollback)}: {verdict.message}; {_cause(rollback)}"
    return replace(verdict, message=message, ready=False)


def _finished(before: StackState, decision: Decision, rollback: Rollback, news: News) -> Decision:
    state = replace(decision.state, rollback=rollback.model_copy(update={"done": True}))
    assert state.rollback
    if (verdict := state.verdict) and verdict.ready:
        way_out = "the next commit that touches it is tried, and `asbuilt resume` retries this one"
        message = f"{_story(state.rollback)}; {way_out}; {_cause(rollback)}"
        verdict = replace(verdict, reason=ReadyReason.ROLLED_BACK, message=message)
        state = replace(state, verdict=replace(verdict, ready=False, stalled=True))
    if rollback.done:
        return replace(decision, state=state)
    details = rollback_details(rollback.problems, rollback.hooks)
    approver = before.approval.by if before.approval else ""
    told = News(Stage.ROLLED_BACK, news.reviews, details, approver=approver)
    return replace(decision, state=state, news=told)


def _story(rollback: Rollback) -> str:
    how = "was rolled back" if rollback.done else "is to be rolled back"
    return f"{short(rollback.failed_revision)} failed, and {how} to {short(rollback.revision)}"


def _cause(rollback: Rollback) -> str:
    return listed(rollback_details(rollback.problems, rollback.hooks), _MOST_PROBLEMS + 1)
