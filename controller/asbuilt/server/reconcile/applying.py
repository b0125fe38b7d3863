"""The task that applies a plan."""

import time
from collections.abc import Callable
from typing import Protocol

from asbuilt.apply.model import ApplyOptions, Event, Outcome, Phase, PlanOutdatedError
from asbuilt.apply.run import Apply
from asbuilt.core.durations import seconds
from asbuilt.instances.fleet import Instances
from asbuilt.instances.metrics import Metrics, Step
from asbuilt.kube.cluster import Cluster
from asbuilt.server.reconcile.attribution import attribution
from asbuilt.server.reconcile.tasks import ApplyEnded, ApplyTask
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.runtime.inbox import CancelToken
from asbuilt.server.runtime.leader import Term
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
    ) -> None:
        self._new_run, self._access, self._locator, self._term = new_run, access, locator, term
        self._repositories, self._fleet, self._metrics = repositories, fleet, metrics

    def run(self, task: ApplyTask, token: CancelToken, on_wait: Callable[[], None]) -> ApplyEnded:
        if token.cancelled:
            return ApplyEnded(Outcome(cancelled=True))
        stack, term, plan = task.stack, self._term, task.planned.plan

        def on_event(event: Event) -> None:
            if event.phase is Phase.WAITING:
                on_wait()

        repository = self._repositories.of(stack.id)
        options = ApplyOptions(
            wait=task.wait,
            timeout=seconds(stack.spec.timeout),
            pull_requests=tuple(each.key.number for each in task.reviews.pulls if not each.removed),
            holder=term.holder,
            # It stopped writing when it lost the leader's Lease, which we have already waited for.
            known_dead=lambda holder: holder == term.predecessor,
            on_event=on_event,
            on_record=lambda record: self._fleet.track(stack.id, record),
            unreviewed=task.unreviewed,
            by=attribution(task, repository.clone.mirror if repository else None),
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
        is_new = plan.revision != task.planned.record.revision and not stack.spec.pin
        if outcome.ok and is_new and repository and not (plan.empty or stack.deleting):
            committed = repository.clone.mirror.commit_time(plan.revision)
            self._metrics.commit_to_ready(stack.id, time.time() - committed)
        return ApplyEnded(outcome)
