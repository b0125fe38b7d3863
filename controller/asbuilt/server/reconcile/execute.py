"""All that a Stack's job changes outside its own state, but for the status and the tasks."""

from collections.abc import Callable
from dataclasses import replace

from asbuilt.api.resource import StackResource
from asbuilt.api.stack import FINALIZER, ApplyMode
from asbuilt.core.objects import NAMESPACE, SECRET, STACK, ObjectRef, StackId, dig
from asbuilt.core.signers import Signers
from asbuilt.instances.fleet import Instances
from asbuilt.instances.metrics import Metrics
from asbuilt.kube.cluster import Cluster
from asbuilt.record.store import head_of
from asbuilt.report.outcome import Coverage, Outcome, Stage, plan_lines
from asbuilt.report.text import text
from asbuilt.review.model import PullKey
from asbuilt.server.reconcile.attaching import attach
from asbuilt.server.reconcile.decision import Decision, News
from asbuilt.server.reconcile.finalize import why_orphaned
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.status import StatusWriter
from asbuilt.server.reconcile.tasks import PlanMade
from asbuilt.server.repositories.polling import Polling
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.repositories.signers import read_signers
from asbuilt.server.runtime.approvals import withdraw_approval
from asbuilt.server.runtime.queue import Clock
from asbuilt.server.targets.all_watches import AllWatches
from asbuilt.server.targets.clusters import Locator
from asbuilt.stacks.claims import Claim, Claims
from asbuilt.stacks.definition import StackDefinition, home_of
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.planner import Access

Tell = Callable[[PullKey, Outcome, bool], None]


class Executor:
    """`tell(pull, outcome, done)` and `request_replan(stack)` only add to inboxes."""

    def __init__(
        self,
        cluster: Cluster,
        access: Access,
        locator: Locator,
        repositories: Repositories,
        polling: Polling,
        claims: Claims,
        watches: AllWatches,
        status: StatusWriter,
        fleet: Instances,
        metrics: Metrics,
        tell: Tell,
        request_replan: Callable[[StackId], None],
        clock: Clock,
    ) -> None:
        self._cluster, self._access, self._status = cluster, access, status
        self._repositories, self._polling, self._locator = repositories, polling, locator
        self._claims, self._watches, self._fleet, self._metrics = claims, watches, fleet, metrics
        self._tell, self._request_replan, self._clock = tell, request_replan, clock

    def adopt(self, stack: StackResource) -> StackState:
        """For a Stack that this leader has not looked at yet. Its status has its claims."""
        refs = (each.split("/", 3) for each in stack.status.get("claims") or ())
        wanted = frozenset(ObjectRef(*parts) for parts in refs if len(parts) == 4)
        self._claims.publish(stack.id, Claim(wanted))
        return StackState.of(stack)

    def attach(self, stack: StackResource) -> Repository:
        """Reads the Stack's credential, and gives the repository that it opens."""
        spec, definition = stack.spec, StackDefinition.of(stack)
        self._set_finalizer(stack, present=spec.deletion_policy == "destroy")
        name = spec.source.secret_ref.name if spec.source.secret_ref else ""
        keys = spec.source.verify.secret_ref.name if spec.source.verify else ""
        names = filter(None, (name, keys, definition.target.kubeconfig, *definition.secrets))
        refs = [ObjectRef(*SECRET, stack.id.namespace, each) for each in names]
        self._watches.follow(
            (stack.id, "settings"),
            {None: {home_of(stack).account_ref, definition.target.account_ref, *refs}},
            lambda: self._request_replan(stack.id),
            since=self._clock(),
        )
        return attach(stack, self._access, self._repositories, self._polling)

    def signers(self, stack: StackResource) -> Signers:
        if not (verify := stack.spec.source.verify):
            return Signers()
        return read_signers(self._access, home_of(stack), verify)

    def planned(self, state: StackState, made: PlanMade, began: float) -> None:
        """Has the claims, the watches and the metrics follow a new plan."""
        stack, planned = state.stack, made.planned
        self._claims.listen(stack.id, wanted=bool(made.answers))
        if planned is None or stack.deleting:
            return
        head = made.unpinned if stack.spec.pin or state.rollback else planned
        wanted = planned.wanted | (head.wanted if isinstance(head, StackPlan) else frozenset())
        rendering = head.rendering if isinstance(head, StackPlan) else None
        record = planned.record
        removes = _removed_stacks(stack, planned)
        self._claims.publish(
            stack.id,
            Claim(
                wanted, frozenset(record.entries), rendering, stack.uid, removes, planned.takes_from
            ),
        )
        owned = (ref for ref, entry in record.entries.items() if not entry.hook)
        awaited = {ref: exists for each in made.arrivals for ref, exists in each.seen.items()}
        for each in made.arrivals:
            self._tell(each.key, each.outcome, each.done)
        if refused := state.unverified:
            self._spread(state, News(Stage.FAILED, made.refused, (refused.why,)), refused.commit)
        followed = {*planned.objects, *awaited, *owned, *record.unconfirmed, head_of(record.stack)}
        self._watches.follow(
            (stack.id, "objects"),
            {stack.id: followed},
            lambda: self._request_replan(stack.id),
            since=began,
            with_status=planned.output_sources,
            existing=planned.existing.union(filter(awaited.get, awaited)),
        )
        observed = None
        if stack.spec.apply is ApplyMode.NEVER:  # only those that its own account has seen
            observed = {ref: planned.objects[ref] for ref in planned.existing}
        self._fleet.track(stack.id, record if record.version else None, observed)
        last = next((each for each in reversed(record.history) if each.outcome == "applied"), None)
        self._metrics.set_stack(stack.id, last_applied=last.time if last else None)

    def not_planned(self, stack: StackResource) -> None:
        """Even a plan that failed may have shown the others that it is not in their cluster."""
        claim = self._claims.of(stack.id)
        self._claims.publish(stack.id, claim and replace(claim, removes=frozenset()))

    def passed(self, state: StackState) -> StackState:
        """After a commit that left the stack as it was."""
        if claim := self._claims.of(state.stack.id):
            self._claims.publish(state.stack.id, replace(claim, rendering=state.rendering))
        return state

    def carry_out(self, decision: Decision) -> StackState:
        state = decision.state
        if decision.news:
            self._spread(state, decision.news)
        if decision.withdraw_approval:
            stack = state.stack
            withdraw_approval(self._cluster, stack.ref, stack.approved, stack.approver)
        if decision.release:
            self._set_finalizer(state.stack, present=False)
        return state

    def let_go(self, stack: StackResource) -> bool:
        """Frees a Stack that is being deleted, unless its objects are to be destroyed first."""
        namespace = self._cluster.get(ObjectRef(*NAMESPACE, "", stack.id.namespace))
        going = bool(dig(namespace, "metadata", "deletionTimestamp"))
        if why := why_orphaned(stack, namespace_is_going=going):
            self._status.event(stack, "Orphaned", f"its objects are left: {why}", trouble=False)
            self._set_finalizer(stack, present=False)
        return bool(why)

    def forget(self, stack: StackId) -> None:
        self._repositories.detach(stack)
        self._claims.listen(stack, wanted=False)
        self._claims.publish(stack, None)
        self._watches.forget((stack, "settings"))
        self._watches.forget((stack, "objects"))
        self._locator.release(stack)
        self._metrics.forget(stack)

    def _spread(self, state: StackState, news: News, revision: str = "") -> None:
        stack, done = state.stack, news.stage is Stage.APPLIED
        revision = revision or (state.rollback.failed_revision if state.rollback else "")
        revision = revision or (state.looked_at[0] if state.looked_at else "")
        # What a chart looked up in the cluster is not for all who can read the repository.
        showable = news.plan and not stack.spec.helm_lookup
        for pull in news.reviews.pulls:
            outcome = Outcome(
                stack.id, news.stage, revision, news.details[:50], news.digest, pull.head,
                pull.coverage, approver=news.approver,
            )  # fmt: skip
            if pull.removed and done:
                why = ("it is no longer on the branch",)
                outcome = replace(outcome, stage=Stage.SKIPPED, details=why)
            elif news.plan and showable and pull.coverage is not Coverage.MERGED_HEAD:
                outcome = replace(outcome, plan=plan_lines(text(news.plan)))
            self._tell(pull.key, outcome, done)

    def _set_finalizer(self, stack: StackResource, *, present: bool) -> None:
        """Only a Stack that has something to do when it is deleted carries one."""
        if (FINALIZER in stack.finalizers) == present or not (live := self._cluster.get(stack.ref)):
            return
        metadata = live["metadata"]
        others = [each for each in metadata.get("finalizers") or () if each != FINALIZER]
        if metadata["uid"] == stack.uid:
            finalizers = [*others, FINALIZER] if present else others
            patch = {"resourceVersion": metadata["resourceVersion"], "finalizers": finalizers}
            self._cluster.patch(stack.ref, {"metadata": patch})


def _removed_stacks(parent: StackResource, planned: StackPlan) -> frozenset[ObjectRef]:
    """Deferred deletes count: a Stack whose folder has gone would keep its own delete waiting."""
    whole, spec = planned.with_deletes or planned, parent.spec
    if not parent.applies or spec.suspend or spec.cluster or whole.plan.errors:
        return frozenset()
    return frozenset(ref for ref in whole.deletes if ref.type == STACK)
