"""The job for one Stack. It takes its inbox, moves the state on, reports, and starts a task.

look ─▶ PlanTask ─▶ decide ─▶ ApplyTask ─▶ conclude
"""

import logging
import math
from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.stack import FINALIZER
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import StackId
from asbuilt.report import impact
from asbuilt.server.reconcile.background import SLOW_PLAN_SECONDS, Background
from asbuilt.server.reconcile.calendar import Calendar
from asbuilt.server.reconcile.commits import commits_of, taking
from asbuilt.server.reconcile.conclude import troubled
from asbuilt.server.reconcile.execute import Executor
from asbuilt.server.reconcile.results import Results
from asbuilt.server.reconcile.state import StackState, StackStates
from asbuilt.server.reconcile.status import StatusWriter
from asbuilt.server.reconcile.tasks import (
    ApplyEnded,
    ApplyTask,
    Message,
    PlanTask,
    Result,
    Task,
    Wake,
)
from asbuilt.server.reconcile.verdict import Verdict, blame
from asbuilt.server.repositories.polling import Polling
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.runtime.inbox import Inboxes
from asbuilt.server.runtime.queue import Clock
from asbuilt.server.targets.stacks import StackIndex
from asbuilt.stacks.claims import Answer

_STATUS_RETRY_SECONDS = 2.0
log = logging.getLogger(__name__)


class StackJob:
    def __init__(
        self,
        stacks: StackIndex,
        states: StackStates,
        inboxes: Inboxes[StackId, Message],
        repositories: Repositories,
        polling: Polling,
        results: Results,
        executor: Executor,
        background: Background,
        status: StatusWriter,
        calendar: Calendar,
        clock: Clock,
    ) -> None:
        self._stacks, self._states, self._inboxes = stacks, states, inboxes
        self._repositories, self._polling = repositories, polling
        self._results, self._executor, self._background = results, executor, background
        self._status, self._calendar, self._clock = status, calendar, clock

    def run(self, key: StackId) -> float | None:
        mail = self._inboxes.take(key)  # before anything is read, so that no later change is lost
        stack, before, now = self._stacks.own(key), self._states.get(key), self._clock()
        result = next((each for each in mail.messages if isinstance(each, Result)), None)
        if before and (stack is None or stack.uid != before.stack.uid):
            if before.task and result is None:
                return None  # it has been cancelled, and its end brings us back
            self._executor.forget(key)
            self._states.publish(key, None)
            before = result = None
        if stack is None:
            self._inboxes.forget(key)
            return None

        state = (before or self._executor.adopt(stack)).receiving(stack, mail.messages, now)
        state, wait = self._calendar.consult(state, now)
        running = None if result else state.task
        if running and before and state.troubles != before.troubles:
            state = self._executor.carry_out(troubled(state))
        state = self._advance(state, result, now)
        wake_at = min(
            _slow_at(state), now + wait, state.replan_at if state.replan_at > now else math.inf
        )
        try:
            state = self._status.write(state, self._repositories.of(key))
        except AsbuiltError as error:
            log.warning("cannot write the status", extra={"stack": str(key), "error": str(error)})
            wake_at = min(wake_at, self._clock() + _STATUS_RETRY_SECONDS)
        finally:
            if self._has_missed_window(state, running):
                state, wake_at = replace(state, task=None).replanning(now), now
            self._states.publish(key, state)
            if state.task and state.task is not running:
                self._background.start(state.task, mail.token, urgent=not _is_echo(state, result))
            elif state.task and (Wake.FETCHED in mail.messages or _has_more_to_do(state)):
                self._background.hurry(key)
        return None if wake_at == math.inf else wake_at - self._clock()

    def _advance(self, state: StackState, result: Result | None, now: float) -> StackState:
        try:
            if result and (task := state.task):
                state = replace(state, task=None, troubles=())
                state = self._results.take(state, task, result, now)
            if state.task:
                return self._supervise(state, now)
            if state.answers and state.answers.outdated():
                state = state.replanning(now)
            return (
                self._look_at_deleted(state, now)
                if state.stack.deleting
                else self._look(state, now)
            )
        except Exception as error:
            failed = ReadyReason.DESTROY_FAILED if state.stack.deleting else ReadyReason.PLAN_FAILED
            verdict = Verdict.of_error(error, failed)
            state = replace(state, replan_at=math.inf, looked_at=None, error=verdict.message)
            before, generation = state, state.stack.generation
            state = replace(state.set_back(verdict, now), judged=generation)
            if verdict.reason in (ReadyReason.UNVERIFIED, ReadyReason.INVALID_SETTINGS):
                state = self._results.refused(before, state)
            self._polling.repair(self._repositories.of(state.stack.id))
            if self._has_fetched_for_sync(state):
                state = replace(state, sync=state.sync._replace(asked_at=None), rerender=True)
            return state.answering()

    def _look(self, state: StackState, now: float) -> StackState:
        """Starts a plan, unless nothing that the Stack depends on has moved."""
        stack, repository = state.stack, self._repositories.of(state.stack.id)
        synced = self._has_fetched_for_sync(state)
        self._fetch_for_sync(state)
        if state.replan_at > now and not synced:
            if repository is None or state.looked_at is None:
                return state  # the last look failed early: its retry or a fetch brings a new one
            commits = commits_of(state, repository)
            ended = state.rollback and not commits.instead_of
            if commits[:3] == (*state.looked_at, state.unverified) and not ended:
                return state
            plain = not (state.setback or stack.spec.pin or state.unverified or commits.unverified)
            rendering = state.rendering if plain and not state.rollback else None
            if rendering and not rendering.touched(repository.clone, commits.revision):
                return self._executor.passed(taking(state, commits).passing(*commits[:2]))

        with blame(ReadyReason.INVALID_SETTINGS):
            repository = self._executor.attach(stack)
            state = replace(state, signers=self._executor.signers(stack))
        if repository.fetched.tried_at is None:
            return state.replanning(now)  # the first fetch brings us back
        if self._has_fetched_for_sync(state):
            state = replace(state, sync=state.sync._replace(asked_at=None), rerender=True)
        commits = commits_of(state, repository)
        state = taking(state, commits)
        task = PlanTask(
            stack, commits.revision, commits.head, state.applied.revision, state.rendering,
            not state.rerender, state.located, commits.unverified, state.rollback,
        )  # fmt: skip
        return replace(state.starting(task), rerender=False)

    def _look_at_deleted(self, state: StackState, now: float) -> StackState:
        stack, asked = state.stack, state.sync.asked_at is not None
        if FINALIZER not in stack.finalizers or (state.replan_at > now and not asked):
            return state
        state = replace(state, sync=state.sync._replace(asked_at=None), replan_at=math.inf)
        return state if self._executor.let_go(stack) else state.starting(PlanTask(stack))

    def _supervise(self, state: StackState, now: float) -> StackState:
        """While a task runs."""
        task = state.task
        self._fetch_for_sync(state)  # which may bring the fix for an apply that hangs
        if isinstance(task, ApplyTask):
            if self._results.is_superseded(state, task.planned) or _is_claimed(state, task):
                self._inboxes.cancel(state.stack.id)
        elif task and now >= _slow_at(state):
            what = "its destroy" if task.stack.deleting else impact.short(task.revision)
            message = f"planning {what} takes unusually long, so the state is not known"
            verdict = Verdict(ReadyReason.PLANNING, message)
            return replace(state, verdict=verdict, judged=task.stack.generation)
        return state

    def _has_missed_window(self, state: StackState, running: Task | None) -> bool:
        """Git or the API server can hang between the look at the time and the start of an apply."""
        starting = isinstance(state.task, ApplyTask) and state.task is not running
        return starting and not state.closed and self._calendar.is_closed(state.stack)

    def _fetch_for_sync(self, state: StackState) -> None:
        repository, asked = self._repositories.of(state.stack.id), state.sync.asked_at is not None
        if repository and asked and not self._has_fetched_for_sync(state):
            self._polling.poll(repository, state.stack.id)

    def _has_fetched_for_sync(self, state: StackState) -> bool:
        repository, asked_at = self._repositories.of(state.stack.id), state.sync.asked_at
        tried_at = repository.fetched.tried_at if repository else asked_at
        return asked_at is not None and tried_at is not None and tried_at >= asked_at


def _slow_at(state: StackState) -> float:
    """When a plan that is still running starts to show in the status."""
    said = state.verdict and state.verdict.reason is ReadyReason.PLANNING
    if said or state.plan_began is None or not isinstance(state.task, PlanTask):
        return math.inf
    routine = state.task.revision == state.applied.revision
    return state.plan_began + max(SLOW_PLAN_SECONDS * (3 if routine else 1), 3 * state.plan_seconds)


def _is_echo(state: StackState, result: Result | None) -> bool:
    """Whether the task only looks again at what has just got ready, and nobody waits for that."""
    if not (isinstance(result, ApplyEnded) and isinstance(state.task, PlanTask)):
        return False
    same = (state.task.revision, state.stack.generation) == (state.applied.revision, state.judged)
    awaited = state.answers or state.contested or state.spares or state.synced != state.sync.token
    return bool(same and state.verdict and state.verdict.ready and not awaited)


def _has_more_to_do(state: StackState) -> bool:
    return state.replan_at < math.inf or state.sync.asked_at is not None


def _is_claimed(state: StackState, task: ApplyTask) -> bool:
    """Whether another Stack has come to want something that this apply has yet to delete."""
    if not (state.answers and task.planned.deletes):
        return False
    now = state.answers.afresh()
    return any(now.wanted(ref).answer is Answer.YES for ref in task.planned.deletes)
