"""The task that applies a plan."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Protocol

from asbuilt.apply.model import ApplyOptions, Event, Outcome, Phase, PlanOutdatedError
from asbuilt.apply.run import Apply
from asbuilt.core.durations import seconds
from asbuilt.core.objects import StackId
from asbuilt.instances.fleet import Instances
from asbuilt.instances.metrics import Metrics, Step
from asbuilt.kube.cluster import Cluster
from asbuilt.record.model import Record
from asbuilt.server.reconcile.attribution import FROM_GIT, attribution
from asbuilt.server.reconcile.tasks import ApplyEnded, ApplyTask, Progress
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.runtime.inbox import CancelToken
from asbuilt.server.runtime.leader import Term
from asbuilt.server.targets.all_watches import AllWatches
from asbuilt.server.targets.clusters import Locator
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.planner import Access


class Run(Protocol):
    def run(self) -> Outcome: ...

    def cancel(self) -> None: ...


NewRun = Callable[[Cluster, StackPlan, ApplyOptions], Run]


def new_run(cluster: Cluster, planned: StackPlan, options: ApplyOptions) -> Run:
    assert planned.work
    return Apply(cluster, planned.work, options)


class _Reporter:
    """Gathers the events of all components, and tells only what is new."""

    def __init__(self, tell: Callable[[Progress], None]) -> None:
        self._tell, self._told, self._lock = tell, Progress(), threading.Lock()
        self._troubles: dict[str, tuple[str, ...]] = {}

    def note(self, event: Event) -> None:
        with self._lock:
            if event.phase is not Phase.FAILED:  # or it would go unsaid while others still wait
                self._troubles[event.component] = event.troubles
            troubles = tuple(line for _, lines in sorted(self._troubles.items()) for line in lines)
            hooks = (*self._told.hooks, str(event.hook)) if event.hook else self._told.hooks
            if (now := Progress(troubles, hooks)) != self._told:
                self._told = now
                self._tell(now)


class Applying:
    def __init__(
        self,
        new_run: NewRun,
        access: Access,
        locator: Locator,
        term: Term,
        repositories: Repositories,
        fleet: Instances,
        metrics: Metrics,
        watches: AllWatches,
        pods_are_well: Callable[[StackId, str], bool],
    ) -> None:
        self._new_run, self._access, self._locator, self._term = new_run, access, locator, term
        self._repositories, self._fleet, self._metrics = repositories, fleet, metrics
        self._watches, self._pods_are_well = watches, pods_are_well

    def run(
        self,
        task: ApplyTask,
        token: CancelToken,
        on_wait: Callable[[], None],
        on_progress: Callable[[Progress], None],
    ) -> ApplyEnded:
        if token.cancelled:
            return ApplyEnded(Outcome(cancelled=True))
        stack, term, plan = task.stack, self._term, task.planned.plan

        reporter = _Reporter(on_progress)
        pulls = () if task.rollback else task.reviews.pulls  # it applies nothing of theirs

        def on_event(event: Event) -> None:
            reporter.note(event)
            if event.phase is Phase.WAITING:
                on_wait()

        history = task.planned.record.history

        def on_record(record: Record) -> None:
            nonlocal history
            self._fleet.track(stack.id, record)
            if record.history[-1:] != history[-1:]:
                history = record.history
                self._metrics.deploys.count(stack.id, history, committed)

        repository = self._repositories.of(stack.id)
        mirror = repository.clone.mirror if repository else None
        by = attribution(task, mirror)
        committed = mirror.commit_time(plan.revision) if mirror and by.cause in FROM_GIT else None
        options = ApplyOptions(
            wait=task.wait,
            timeout=seconds(stack.spec.timeout),
            pull_requests=tuple(each.key.number for each in pulls if not each.removed),
            holder=term.holder,
            # It stopped writing when it lost the leader's Lease, which we have already waited for.
            known_dead=lambda holder: holder == term.predecessor,
            on_event=on_event,
            on_record=on_record,
            unreviewed=task.unreviewed,
            by=by,
            give_up=bool(task.way_back),
            follow=partial(self._watches.feed, stack.id),
            pods_are_well=partial(self._pods_are_well, stack.id),
        )
        target = StackDefinition.of(stack).target
        cluster = self._access.cluster(target).guarded(term.check)
        if self._locator.locate(stack.id, target) != task.cluster:
            raise PlanOutdatedError("the kubeconfig has changed since the plan")
        run = self._new_run(cluster, task.planned, options)
        token.on_cancel(run.cancel)
        try:
            with self._metrics.step(Step.APPLY, stack.id):
                outcome = run.run()
        finally:
            token.on_cancel(None)
        if outcome.failures and not outcome.cancelled:
            self._metrics.failed(Step.APPLY, stack.id)
        if outcome.ok and committed is not None and not (plan.empty or stack.spec.pin):
            self._metrics.commit_to_ready(stack.id, time.time() - committed)
        return ApplyEnded(outcome)
