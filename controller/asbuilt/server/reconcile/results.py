"""Takes a task's result into a Stack's state: gathers what `decide` needs, and has that done."""

from dataclasses import replace
from typing import assert_never

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.stack import ApplyMode
from asbuilt.core.errors import AsbuiltError
from asbuilt.instances.model import may_own_pods
from asbuilt.report import impact
from asbuilt.server.reconcile import finalize, moves
from asbuilt.server.reconcile.commits import commits_of, way_back
from asbuilt.server.reconcile.conclude import conclude
from asbuilt.server.reconcile.decide import decide, reject, without_repair
from asbuilt.server.reconcile.decision import Decision
from asbuilt.server.reconcile.execute import Executor
from asbuilt.server.reconcile.occasions import Occasions
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.tasks import (
    ApplyEnded,
    ApplyTask,
    PlanMade,
    PlanTask,
    RenderFailed,
    Result,
    Task,
    TaskFailed,
)
from asbuilt.server.reconcile.verdict import BlamedError, Verdict, pending
from asbuilt.server.repositories.polling import Polling
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.targets.stacks import StackIndex
from asbuilt.stacks import dependencies
from asbuilt.stacks.claims import Claims
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.model import StackPlan

_MOST_OBSERVED = 3000


class Results:
    def __init__(
        self,
        stacks: StackIndex,
        repositories: Repositories,
        polling: Polling,
        executor: Executor,
        claims: Claims,
        occasions: Occasions,
    ) -> None:
        self._claims, self._occasions = claims, occasions
        self._stacks, self._repositories = stacks, repositories
        self._polling, self._executor = polling, executor

    def take(self, state: StackState, task: Task, result: Result, now: float) -> StackState:
        if isinstance(task, PlanTask) and task.stack.edition != state.stack.edition:
            return replace(state, rerender=True).replanning(now)
        if isinstance(task, PlanTask):
            state = self._learn(state, task, result, now)
        if isinstance(result, PlanMade) and self._is_outdated(state, result):
            return state.replanning(now)
        decision = moves.bound(self._decide(state, task, result, now))
        decision = self._occasions.note(state, task, result, decision)
        after = self._executor.carry_out(decision)
        if after.verdict is not state.verdict:
            after = replace(after, judged=task.stack.generation)
        if state.repairing and not after.task:
            after = replace(after, repairing=False).replanning(now)
        if after.setback:
            self._polling.repair(self._repositories.of(task.stack.id))
        return after.answering() if decision.final and not after.task else after

    def refused(self, before: StackState, after: StackState) -> StackState:
        """For a look that found no verified commit or no usable settings, and began no task."""
        assert after.verdict
        task, result = PlanTask(after.stack), TaskFailed(after.verdict)
        return self._occasions.note(before, task, result, Decision(after)).state

    def is_superseded(self, state: StackState, planned: StackPlan) -> bool:
        """Whether a newer commit touches the stack."""
        stack = state.stack
        if stack.deleting or not (repository := self._repositories.of(stack.id)):
            return False
        try:
            return planned.rendering.touched(
                repository.clone, commits_of(state, repository).revision
            )
        except BlamedError as error:
            return error.verdict.reason is ReadyReason.UNVERIFIED
        except AsbuiltError:
            return False

    def _is_outdated(self, state: StackState, made: PlanMade) -> bool:
        superseded = made.planned and self.is_superseded(state, made.planned)
        return superseded or made.answers.outdated()

    def _learn(self, state: StackState, task: PlanTask, result: Result, now: float) -> StackState:
        """What a plan tells of the stack holds, whatever is then decided."""
        if not isinstance(result, PlanMade):
            error = result.verdict.message if isinstance(result, TaskFailed) else ""
            error = result.message if isinstance(result, RenderFailed) else error
            self._executor.not_planned(task.stack)
            return replace(state, error=error, rerender=True, answers=None)
        began = now if state.plan_began is None else state.plan_began
        state = replace(state, answers=result.answers or None, plan_seconds=now - began, error="")
        state = replace(state, located=result.cluster)
        if (planned := result.planned) and not task.stack.deleting:
            state = replace(
                state,
                rendering=planned.rendering,
                rerender=bool(planned.plan.errors),
                contested=planned.contested,
                observed=_observed(task.stack, planned),
                spares=bool(planned.spared),
                unpinned=_unpinned(task, result.unpinned),
            )
            if repository := self._repositories.of(task.stack.id):
                state = replace(state, way_back=way_back(state, repository, planned.rendering))
            if state.rollback and isinstance(result.unpinned, StackPlan):
                state = replace(state, ahead=result.unpinned.rendering.files)
        self._executor.planned(state, result, began)
        return state

    def _decide(self, state: StackState, task: Task, result: Result, now: float) -> Decision:
        stack = task.stack
        match result:
            case TaskFailed(verdict) if stack.deleting:
                return finalize.failed(state, verdict, now)
            case TaskFailed() | RenderFailed() if state.repairing:
                return without_repair(state, now)
            case TaskFailed(verdict):
                return Decision(state.set_back(verdict, now))
            case RenderFailed(message, reviews):
                assert isinstance(task, PlanTask)
                waits = (
                    self._dependencies(stack, task.revision)
                    if task.revision != task.applied
                    else ""
                )
                return reject(stack.spec, state, (message,), reviews, waits, now)
            case PlanMade(planned, _, reviews) if stack.deleting or planned is None:
                if elsewhere := moves.why_not_destroy(state):
                    return finalize.failed(state, elsewhere, now)
                return finalize.decide_destroy(state, planned, reviews, now)
            case PlanMade(planned, _, reviews):
                assert planned
                waits = self._dependencies(stack, planned.plan.revision)
                state = moves.admit(state, planned)
                held = moves.hold(state, planned, reviews, now)
                return held or decide(stack.spec, state, planned, reviews, waits, now)
            case ApplyEnded(outcome):
                assert isinstance(task, ApplyTask)
                end = finalize.conclude_destroy if stack.deleting else conclude
                return end(state, task, outcome, now)
            case _:
                assert_never(result)

    def _dependencies(self, stack: StackResource, revision: str) -> str:
        repository = self._repositories.of(stack.id)
        default_branch = repository.default_branch if repository else ""

        def concerns(other: StackResource) -> bool:
            at = other.status.get("appliedRevision") or ""
            if (paths := repository.clone.changed(at, revision) if repository else None) is None:
                return True
            read = claim.rendering if (claim := self._claims.of(other.id)) else None
            return read.files.touches(paths) if read else StackDefinition.of(other).is_under(paths)

        return dependencies.obstacle(stack, revision, default_branch, self._stacks.get, concerns)


def _observed(stack: StackResource, planned: StackPlan) -> tuple[str, ...]:
    """Without a record, only this tells `asbuilt instances` where to look."""
    owners = filter(may_own_pods, planned.existing) if stack.spec.apply is ApplyMode.NEVER else ()
    built_in_first = sorted(owners, key=lambda ref: (not ref.built_in, ref))[:_MOST_OBSERVED]
    return tuple("/".join((planned.objects[ref], *ref)) for ref in built_in_first)


def _unpinned(task: PlanTask, head: StackPlan | str) -> Verdict | None:
    """What `resume` would do, for it to show."""
    if not ((pin := task.stack.spec.pin) or task.rollback):
        return None
    message = f"pinned to {impact.short(pin)}" if pin else ""
    if isinstance(head, str):
        return Verdict(ReadyReason.APPLIED, f"{message}; the head has no plan: {head}")
    return Verdict(ReadyReason.APPLIED, message, pending=pending(head.plan))
