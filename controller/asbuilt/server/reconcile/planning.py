"""The task that plans a Stack, and finds out what was reviewed. It writes nothing."""

from collections.abc import Callable
from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.set_resource import MADE_AFTER
from asbuilt.api.stack import ApplyMode
from asbuilt.core.errors import InputError, TemporaryError
from asbuilt.core.objects import StackId
from asbuilt.instances.metrics import Metrics, Step
from asbuilt.review.arrivals import arrivals
from asbuilt.review.gate import Reviews
from asbuilt.review.merges import Span
from asbuilt.review.store import ReviewStore
from asbuilt.server.reconcile.keepers import Keepers
from asbuilt.server.reconcile.tasks import PlanMade, PlanTask, RenderFailed
from asbuilt.server.reconcile.verdict import blame
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.targets.clusters import Locator
from asbuilt.stacks.claims import Answers
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.failures import describe
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.planner import Prepared, StackPlanner


class Planning:
    def __init__(
        self,
        planner: StackPlanner,
        locator: Locator,
        repositories: Repositories,
        reviews: ReviewStore,
        ask: Callable[[StackId], Answers],
        metrics: Metrics,
        keepers: Keepers,
    ) -> None:
        self._keepers = keepers
        self._planner, self._repositories, self._reviews = planner, repositories, reviews
        self._locator, self._ask, self._metrics = locator, ask, metrics

    def run(self, task: PlanTask) -> PlanMade | RenderFailed:
        stack, definition = task.stack.id, StackDefinition.of(task.stack)
        with blame(ReadyReason.INVALID_SETTINGS):
            cluster = self._locator.locate(stack, definition.target)
        made = self._plan(replace(task, reuse=task.reuse and task.located == cluster), definition)
        if self._locator.locate(stack, definition.target) != cluster:
            raise TemporaryError("the kubeconfig has changed during the plan")
        return replace(made, cluster=cluster) if isinstance(made, PlanMade) else made

    def _plan(self, task: PlanTask, definition: StackDefinition) -> PlanMade | RenderFailed:
        stack = task.stack
        answers = self._ask(stack.id)
        if stack.deleting:
            destroy = self._planner.plan_destroy(definition, answers)
            return PlanMade(destroy, answers, self._keepers.removal_of(stack.id))
        repository = self._repositories.of(stack.id)
        assert repository, "its job detaches a Stack only between tasks"
        with blame(ReadyReason.INVALID_SETTINGS):
            prepared = self._planner.prepare(definition)
        try:
            with self._metrics.step(Step.PLAN, stack.id):
                planned = self._planner.plan(
                    prepared,
                    repository.clone,
                    task.revision,
                    answers,
                    task.earlier,
                    reuse=task.reuse,
                )
        except InputError as error:

            def touches(paths: tuple[str, ...]) -> bool:
                known = task.earlier and task.earlier.files.touches(paths)
                return known or definition.is_under(paths)

            return RenderFailed(str(error), self._find_reviews(task, repository, touches))
        if planned.plan.errors:
            self._metrics.failed(Step.PLAN, stack.id)
        files, recorded = planned.rendering.files, planned.record.revision
        reviews = self._find_reviews(task, repository, files.touches, recorded)
        behind = stack.spec.pin or task.rollback
        unpinned = self._unpinned(task, repository, prepared) if behind else ""
        commented = self._reviews.of_project(repository.project).values()
        merges = tuple(arrivals(planned, repository.clone, commented)) if definition.expand else ()
        made = PlanMade(planned, answers, reviews, unpinned, merges)
        if task.unverified and not stack.spec.pin:
            beyond = replace(
                task, revision=task.unverified.commit, applied=task.revision, rollback=None
            )
            return replace(made, refused=self._find_reviews(beyond, repository, files.touches))
        return made

    def _find_reviews(
        self,
        task: PlanTask,
        repository: Repository,
        touches: Callable[[tuple[str, ...]], bool],
        recorded: str = "",
    ) -> Reviews:
        """`recorded` stands in where a leader ended between a first apply and its status."""
        stack, spec = task.stack.id, task.stack.spec
        if spec.apply is ApplyMode.NEVER or spec.suspend or spec.preview:
            return Reviews()
        if task.rollback:
            return self._failed_merges(task, repository, touches)
        if repository.merges is None or spec.pin:
            return Reviews(unreviewed=task.revision != task.applied)
        applied = task.applied or recorded or task.stack.annotations.get(MADE_AFTER, "")
        stored = self._reviews.of_project(repository.project)
        span = Span(stack, repository.branch_of(spec), applied, task.revision, touches)
        try:
            found = repository.merges.since(span, stored)
        except Exception as error:
            return Reviews(unknown=describe(error))
        found = replace(found, awaits=self._keepers.awaited(task.stack, task.revision, found))
        if task.applied:
            # A leader can end between an apply and its status, and a reset then undo that apply.
            reset = recorded and task.applied == task.revision
            if reset and not repository.clone.has_ancestor(task.revision, recorded):
                return replace(found, unreviewed=True)
            return found
        # The record may be far older than the Stack, which owes those merges no outcome.
        pulls = tuple(each for each in found.pulls if each.key.number in stored or not recorded)
        return replace(found, pulls=pulls, unreviewed=True)

    def _failed_merges(
        self, task: PlanTask, repository: Repository, touches: Callable[[tuple[str, ...]], bool]
    ) -> Reviews:
        """Only so that they can be told. A rollback waits for no review, and for no forge."""
        if task.rollback is None or task.rollback.done:
            return Reviews()
        failed = replace(task, revision=task.rollback.failed_revision, rollback=None)
        pulls = self._find_reviews(failed, repository, touches).pulls
        return Reviews(tuple(replace(each, shown=None) for each in pulls if not each.removed))

    def _unpinned(self, task: PlanTask, repository: Repository, stack: Prepared) -> StackPlan | str:
        """What `resume` would do. What it would want is claimed too."""
        if task.unverified and task.unverified.commit == task.head:
            return task.unverified.why
        try:
            head = task.head or repository.head_of(task.stack.spec)
            return self._planner.plan(stack, repository.clone, head, self._ask(task.stack.id))
        except Exception as error:
            return describe(error)
