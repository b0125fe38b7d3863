"""Which decisions are events for `spec.notify`. Pure functions of values.

A Stack's job comes to the same decision again and again, and so does each new leader. So the
events that still last are noted in the status, in the same write as their messages.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from asbuilt.api.notifications import Change, Event, Noted, Notification, Notifications
from asbuilt.api.reasons import ReadyReason
from asbuilt.core.hashing import digest
from asbuilt.plan.model import Plan
from asbuilt.report import impact, notification
from asbuilt.report.outcome import Stage
from asbuilt.server.reconcile.decision import Decision
from asbuilt.server.reconcile.state import Applied, StackState
from asbuilt.server.reconcile.tasks import ApplyTask

MOST_MESSAGES = 10
_UNPLANNED = (ReadyReason.PLAN_FAILED, ReadyReason.UNVERIFIED, ReadyReason.INVALID_SETTINGS)
_FAILURES = (*_UNPLANNED, ReadyReason.APPLY_FAILED, ReadyReason.DESTROY_FAILED)
_UNKNOWN = "not known"


@dataclass(frozen=True, slots=True)
class Occasion:
    """What a decision was about."""

    plan: Plan | None
    revision: str
    link: str  # to the pull request behind it, or else to the commit
    renders_same: Callable[[str], bool]  # whether the stack is the same at another commit
    cluster: str
    time: float  # of day


class _Found(NamedTuple):
    event: Event
    change: Change
    details: tuple[str, ...] = ()
    about: str = ""
    advice: str = ""


def noting(before: StackState, decision: Decision, occasion: Occasion) -> Decision:
    """With a message for each event that the decision begins."""
    state = decision.state
    if not (state.stack.receivers or state.notifications):
        return decision
    notes = state.notifications or Notifications()
    change = _change_under_way(state, notes.change, occasion)
    noted, messages = {each.event: each for each in notes.noted}, notes.messages
    for found in _events(before, decision, change, occasion):
        to = [name for name, events in state.stack.receivers.items() if found.event in events]
        if to and not _is_noted(found, noted.get(found.event), state, occasion):
            number = messages[-1].number + 1 if messages else 1
            messages = [*messages, _message(number, found, to, state, occasion)][-MOST_MESSAGES:]
            noted[found.event] = Noted(
                event=found.event,
                revision=found.change.revision,
                generation=state.stack.generation,
                about=found.about,
            )
    over = set(_ended(decision, occasion))
    lasting = [each for event, each in noted.items() if event not in over]
    change = None if _is_finished(decision) and not state.rollback else change
    notes = Notifications(change=change, noted=lasting, messages=messages)
    return replace(decision, state=replace(state, notifications=notes))


def _change_under_way(state: StackState, known: Change | None, on: Occasion) -> Change | None:
    """It is kept from the first plan: a retry, or a new leader, plans only what is left of it."""
    task = state.task
    if not isinstance(task, ApplyTask) or state.rollback or state.stack.deleting:
        return known
    plan, rendering = task.planned.plan, task.planned.rendering
    if plan.empty or state.applied == Applied(rendering.revision, rendering.settings):
        return known
    return known if known and on.renders_same(known.revision) else _change(on)


def _change(on: Occasion) -> Change:
    effect = f"{impact.headline(on.plan)}; {impact.counts(on.plan)}" if on.plan else _UNKNOWN
    return Change(revision=on.revision, impact=effect, link=on.link)


def _events(
    before: StackState, decision: Decision, change: Change | None, on: Occasion
) -> Iterator[_Found]:
    state, news, stack = decision.state, decision.news, decision.state.stack
    verdict = state.verdict if state.verdict is not before.verdict else None
    reason, told = verdict and verdict.reason, news.details if news else ()
    own = change if change and on.renders_same(change.revision) else _change(on)
    status = f"See: asbuilt status --stack {stack.id.name} -n {stack.id.namespace}"

    if (news and news.stage is Stage.FAILED) or (
        verdict and verdict.stalled and reason in _FAILURES and _deploys(state)
    ):
        details = told or ((verdict.message,) if verdict else ())
        # A commit that cannot be planned has no files to go by, so its error stands for it.
        about = digest(details)[:16] if reason in _UNPLANNED else ""
        yield _Found(Event.FAILED, own, details, about, status)
    elif (refused := state.unverified) and _is_stopped_by(refused.commit, state, on):
        nothing = Change(revision=refused.commit, impact="nothing is applied", link="")
        yield _Found(Event.FAILED, nothing, (refused.why,), refused.commit, status)

    if verdict and reason is ReadyReason.HELD and verdict.pending:
        code = verdict.pending.digest
        advice = f"To approve: asbuilt approve --stack {stack.id.name} -n {stack.id.namespace}"
        details = told or (verdict.message.partition("; `asbuilt approve")[0],)
        yield _Found(Event.HELD, _change(on), details, code, f"{advice} --digest {code}")
    if (undone := state.rollback) and reason is ReadyReason.ROLLED_BACK:
        failed = (change or _change(on)).model_copy(update={"revision": undone.failed_revision})
        details = (f"it is back at {impact.short(undone.revision)}", *(told or undone.problems))
        about = digest([undone.failed_revision, undone.settings])[:16]
        yield _Found(Event.ROLLED_BACK, failed, details, about, status)
    if change and _is_finished(decision) and not state.rollback and own is change:
        yield _Found(Event.APPLIED, change, told)
    # Of the repairs in a fight with another controller, only the first is an event.
    repairs = isinstance(state.task, ApplyTask) and state.heals.failures <= 1
    if on.plan and on.plan.only_drift and (repairs or reason is ReadyReason.DRIFTED):
        names = tuple(str(each.ref) for each in on.plan.objects)
        advice = "It is being repaired." if state.task else "It is only reported, not repaired."
        yield _Found(Event.DRIFTED, _change(on), names, digest(names)[:16], advice)


def _is_stopped_by(refused: str, state: StackState, on: Occasion) -> bool:
    """Only one failure is noted at a time, so this one waits until any other has ended."""
    if state.failure or state.setback or state.task or state.stack.deleting or not _deploys(state):
        return False
    return refused.startswith(state.stack.spec.pin or "") and not on.renders_same(refused)


def _deploys(state: StackState) -> bool:
    return state.stack.deleting or (state.stack.applies and not state.stack.spec.suspend)


def _is_finished(decision: Decision) -> bool:
    return bool(decision.news and decision.news.stage is Stage.APPLIED)


def _is_noted(found: _Found, noted: Noted | None, state: StackState, on: Occasion) -> bool:
    if noted is None:
        return False
    if found.about and found.about == noted.about:
        return True
    # The words of a failure differ from one try to the next.
    same = found.change.revision == noted.revision or (
        found.change.revision == on.revision and on.renders_same(noted.revision)
    )
    return found.event is Event.FAILED and same and noted.generation == state.stack.generation


def _ended(decision: Decision, on: Occasion) -> Iterator[Event]:
    """Those that are new events when they happen again."""
    state = decision.state
    yield Event.APPLIED
    if on.plan and on.plan.empty:
        yield Event.DRIFTED
    if _is_finished(decision):
        yield Event.HELD
        refused = state.unverified and not on.renders_same(state.unverified.commit)
        if not (state.rollback or refused):
            yield from (Event.FAILED, Event.ROLLED_BACK)


def _message(
    number: int, found: _Found, to: list[str], state: StackState, on: Occasion
) -> Notification:
    change = found.change
    return Notification(
        number=number,
        time=int(on.time),
        event=found.event,
        title=notification.title(found.event, state.stack.id, change.revision, on.cluster),
        body=notification.body(change.impact, found.details, found.advice, change.link),
        to=to,
    )
