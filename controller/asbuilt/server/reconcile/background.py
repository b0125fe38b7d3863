"""Runs Stacks' tasks beside their jobs, and posts each result to its Stack's inbox."""

import functools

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
        self._due: dict[tuple[StackId, bool], tuple[Task, CancelToken]] = {}
        plan, apply = (functools.partial(self._run, applies=each) for each in (False, True))
        self._plans = queues.create("plan", plan, lane_of, workers, SLOW_PLAN_SECONDS)
        self._applies = queues.create("apply", apply, lane_of, workers, _APPLY_PATIENCE_SECONDS)

    def start(self, task: Task, token: CancelToken, *, urgent: bool = True) -> None:
        """A Stack has one task at a time. One that is not urgent lets other Stacks' go first."""
        applies = isinstance(task, ApplyTask)
        self._due[task.stack.id, applies] = task, token
        (self._applies if applies else self._plans).add(task.stack.id, urgent=urgent)

    def hurry(self, stack: StackId) -> None:
        """Makes its plan urgent, if that has yet to begin."""
        if (stack, False) in self._due:
            self._plans.add(stack)

    def _run(self, stack: StackId, *, applies: bool) -> None:
        if (due := self._due.pop((stack, applies), None)) is None:
            return  # it was hurried just as it began
        task, token = due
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
