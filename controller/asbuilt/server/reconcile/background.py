"""Runs Stacks' tasks beside their jobs, and posts each result to its Stack's inbox."""

import threading

from asbuilt.api.reasons import ReadyReason
from asbuilt.apply.model import PlanOutdatedError
from asbuilt.core.objects import StackId
from asbuilt.server.reconcile.applying import Applying
from asbuilt.server.reconcile.planning import Planning
from asbuilt.server.reconcile.tasks import (
    ApplyTask,
    Message,
    PlanBegan,
    Result,
    Task,
    TaskFailed,
)
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.server.runtime.inbox import CancelToken, Inboxes
from asbuilt.server.runtime.queue import Clock, Queues

SLOW_PLAN_SECONDS = 10.0
_APPLY_PATIENCE_SECONDS = 2.0


class Background:
    """Plans and applies each have their own workers. An apply gives its up when it first waits."""

    def __init__(
        self,
        planning: Planning,
        applying: Applying,
        inboxes: Inboxes[StackId, Message],
        queues: Queues,
        workers: int,
        clock: Clock,
    ) -> None:
        self._planning, self._applying = planning, applying
        self._inboxes, self._clock = inboxes, clock
        self._lock = threading.Lock()
        self._due: dict[StackId, tuple[Task, CancelToken]] = {}  # those that wait for a worker
        self._later: dict[StackId, tuple[Task, CancelToken]] = {}  # and those that wait for them
        self._plans = queues.create("plan", self._run, lane_of, workers, SLOW_PLAN_SECONDS)
        self._applies = queues.create("apply", self._run, lane_of, workers, _APPLY_PATIENCE_SECONDS)

    def start(self, task: Task, token: CancelToken, *, urgent: bool = True) -> None:
        """A Stack has one task at a time. One that is not urgent lets all others go first."""
        with self._lock:
            self._later[task.stack.id] = task, token
            if urgent or not self._due:
                self._enqueue(task.stack.id)

    def hurry(self, stack: StackId) -> None:
        """Makes its task urgent."""
        with self._lock:
            if stack in self._later:
                self._enqueue(stack)

    def _enqueue(self, stack: StackId) -> None:
        task, _ = self._due[stack] = self._later.pop(stack)
        (self._applies if isinstance(task, ApplyTask) else self._plans).add(stack)

    def _run(self, stack: StackId) -> None:
        with self._lock:
            task, token = self._due.pop(stack)
            if self._later and not self._due:
                self._enqueue(next(iter(self._later)))
        result: Result
        try:
            if isinstance(task, ApplyTask):
                result = self._applying.run(
                    task,
                    token,
                    lambda: self._applies.step_aside(stack, 0),
                    lambda progress: self._inboxes.post(stack, progress),
                )
            else:
                self._inboxes.post(stack, PlanBegan(self._clock()), after=SLOW_PLAN_SECONDS)
                result = self._planning.run(task)
        except PlanOutdatedError as error:
            result = TaskFailed(Verdict(ReadyReason.WAITING, str(error)))
        except Exception as error:
            applying = isinstance(task, ApplyTask)
            reason = ReadyReason.APPLY_FAILED if applying else ReadyReason.PLAN_FAILED
            result = TaskFailed(Verdict.of_error(error, reason))
        self._inboxes.post(stack, result)


def lane_of(stack: StackId) -> str:
    """Namespaces take turns."""
    return stack.namespace
