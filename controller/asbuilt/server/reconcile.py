"""One look at a Stack: find its commit, plan it if anything has moved, and report."""

import logging
import time
from dataclasses import replace

from asbuilt.api.resource import StackResource
from asbuilt.api.stack import ApplyMode
from asbuilt.core.errors import AsbuiltError, InputError
from asbuilt.core.objects import SECRET, ObjectRef, StackId
from asbuilt.kube.errors import ApiError
from asbuilt.plan.planner import Planned
from asbuilt.record.store import head_of
from asbuilt.report import impact
from asbuilt.server import deletion, status
from asbuilt.server.delivery import Delivery
from asbuilt.server.moves import Inquiry
from asbuilt.server.planning import Workbench, objects_of
from asbuilt.server.repositories.repository import WEBHOOK_SECRET, Source
from asbuilt.server.shared import Shared
from asbuilt.server.targets.accounts import account_of, data_of
from asbuilt.server.tracked import Look, Tracked
from asbuilt.server.verdict import Reason, SetbackError, Verdict, blame, pending

_PATIENCE_SECONDS = 15.0  # after this, a look that hangs no longer counts against the workers
_LEAST_RETRY_CEILING_SECONDS = 5.0
log = logging.getLogger(__name__)


def reconcile(shared: Shared, stack_id: StackId) -> None:
    if (tracked := shared.stacks.get(stack_id)) is None:
        _forget(shared, stack_id)
        return
    shared.stack_queue.step_aside(stack_id, _PATIENCE_SECONDS)
    if stale := tracked.stale:  # cleared before anything is read, so that no later change is lost
        tracked.stale = False
    stack, source = tracked.declared, shared.sources.of(stack_id)
    synced = source is None or source.fetched_at >= tracked.sync_asked_at
    stale |= stack.generation != tracked.status.get("observedGeneration")
    stale |= synced and tracked.owes_sync
    longest_retry = max(stack.interval, _LEAST_RETRY_CEILING_SECONDS)
    tracked.looking = True
    try:
        verdict = _examine(shared, tracked, stack, stale=stale)
        tracked.retries.forgive()
    except SetbackError as setback:
        verdict, tracked.stale = setback.verdict, True
        shared.sources.repair(source)
        shared.stack_queue.add(stack_id, after=tracked.retries.fail(longest_retry))
    except Exception:
        tracked.stale = True
        raise
    if tracked.render_error and verdict != tracked.verdict:
        shared.reconsider_pulls(stack_id)
    tracked.verdict, tracked.looking = verdict or tracked.verdict, False
    if verdict is None or shared.stopping.is_set():
        return
    try:
        status.report(shared, tracked, stack, synced=synced)
    except AsbuiltError as error:
        log.warning("cannot write the status", extra={"stack": str(stack_id), "error": str(error)})
        shared.stack_queue.add(stack_id, after=_LEAST_RETRY_CEILING_SECONDS)


def _examine(
    shared: Shared, tracked: Tracked, stack: StackResource, *, stale: bool
) -> Verdict | None:
    """None if there is nothing to say yet."""
    if stack.deleting:
        with blame(Reason.DESTROY_FAILED):
            return deletion.finalize(shared, tracked, stack)
    source = shared.sources.of(stack.id)
    if stale or source is None:
        with blame(Reason.INVALID_SETTINGS):
            deletion.match_finalizer(shared, stack)
            source = _attach(shared, tracked, stack)
    if not source.fetched_at:
        tracked.stale = True
        return None  # the first fetch wakes it
    with blame(Reason.SOURCE_UNAVAILABLE):
        revision = source.target_of(stack.spec)
        look = tracked.look
        if (
            look
            and tracked.verdict
            and not (stale or stack.spec.pin or look.touched(source, revision))
        ):
            if tracked.applied_revision == look.revision and not stack.spec.suspend:
                tracked.applied_revision = revision
            tracked.look = replace(look, revision=revision)
            return tracked.verdict
    with blame(Reason.INVALID_SETTINGS):
        bench = Workbench.prepare(shared, stack, source)
    with blame(Reason.PLAN_FAILED):
        verdict = _plan_and_deliver(tracked, bench, revision)
    return _with_unpinned_plan(tracked, bench, verdict) if stack.spec.pin else verdict


def _attach(shared: Shared, tracked: Tracked, stack: StackResource) -> Source:
    spec, namespace = stack.spec, stack.id.namespace
    named = [spec.source.secret_ref, *(each.secret_ref for each in spec.inputs_from)]
    secrets = [ObjectRef(*SECRET, namespace, each.name) for each in named if each]
    shared.signals.follow(
        (stack.id, "settings"),
        [account_of(stack), *secrets],
        lambda: shared.stir(tracked),
        since=time.monotonic(),
    )
    try:
        name = spec.source.secret_ref and spec.source.secret_ref.name
        secret = data_of(shared.accounts.secret(stack, name)) if name else {}
        source = shared.sources.attach(stack, secret)
    except AsbuiltError as error:
        # A credential that has been taken away is used no more.
        if isinstance(error, InputError) or (isinstance(error, ApiError) and error.code == 403):
            shared.sources.detach(stack.id)
        raise
    tracked.webhook_secret = secret.get(WEBHOOK_SECRET, b"")
    return source


def _plan_and_deliver(tracked: Tracked, bench: Workbench, revision: str) -> Verdict | None:
    shared, look, began = bench.shared, tracked.look, time.monotonic()
    reusable = look and look.settings == bench.settings and not tracked.rerender
    delivery = Delivery(tracked, bench, revision)
    inquiry = Inquiry(shared, tracked)
    tree = bench.source.mirror.tree(revision)
    with bench.renderer(tree, reuse=look.renderer if look and reusable else None) as renderer:
        tracked.rerender, reused = False, bool(look and look.renderer is renderer)
        try:
            planned = bench.plan(renderer, tree, revision, inquiry, reused=reused)
        except AsbuiltError as error:
            tracked.rerender = True
            if not isinstance(error, InputError):
                raise
            tracked.render_error = str(error)
            raise delivery.rejected(str(error)) from error
        tracked.plan_seconds = time.monotonic() - began
        tracked.rerender |= bool(planned.plan.errors)
        owes = any(each.live and not each.change for each in planned.removals)
        wanted, recorded = frozenset(objects_of(planned)), frozenset(planned.record.entries)
        tracked.look = Look(revision, bench.settings, renderer, wanted, recorded, owes)
        tracked.render_error = ""
        _follow(shared, tracked, planned, began)
        if not reused:
            shared.reconsider_pulls(bench.stack.id)  # now, since the apply can take long
        if other := inquiry.awaited(bench.source, revision):
            raise SetbackError(Reason.WAITING, _waiting_for(other, bench.stack.id))
        if inquiry.outdated():
            raise SetbackError(Reason.WAITING, "an object is moving between Stacks")
        return delivery.deliver(planned)


def _follow(shared: Shared, tracked: Tracked, planned: Planned, since: float) -> None:
    """Have watches report on the stack's objects, and the metrics on its instances."""
    stack, record, objects = tracked.declared, planned.record, objects_of(planned)
    owned = (ref for ref, entry in record.entries.items() if not entry.hook)
    shared.signals.follow(
        (stack.id, "objects"),
        {*objects, *owned, head_of(stack.id)},
        lambda: shared.stir(tracked),
        since=since,
        with_status=[
            o.source for work in planned.components.values() for o in work.desired.outputs
        ],
    )
    observed = None
    if stack.spec.apply is ApplyMode.NEVER:  # only those that its own account has seen
        steps = (step for work in planned.components.values() for step in work.steps)
        observed = {step.ref: objects[step.ref] for step in steps if step.live}
    shared.fleet.track(stack.id, record if record.version else None, observed)
    last = next((each for each in reversed(record.history) if each.outcome == "applied"), None)
    shared.metrics.set_stack(stack.id, last_applied=last.time if last else None)


def _with_unpinned_plan(
    tracked: Tracked, bench: Workbench, verdict: Verdict | None
) -> Verdict | None:
    """What `resume` would do, for it to show."""
    if not (verdict and verdict.reason in (Reason.APPLIED, Reason.DRIFTED, Reason.SUSPENDED)):
        return verdict
    message = f"{verdict.message}; pinned to {impact.short(bench.stack.spec.pin or '')}"
    try:
        head = bench.source.head_of(bench.stack.spec)
        tree = bench.source.mirror.tree(head)
        with bench.renderer(tree) as renderer:
            plan = bench.plan(renderer, tree, head, Inquiry(bench.shared, tracked)).plan
    except AsbuiltError as error:
        return replace(verdict, message=f"{message}; the head has no plan: {error}", pending=None)
    return replace(verdict, message=message, pending=pending(plan))


def _waiting_for(other: StackId, stack: StackId) -> str:
    whom = f"Stack {other}" if other.namespace == stack.namespace else "another Stack"
    return f"an object may be moving to or from {whom} of this repository, which must render first"


def _forget(shared: Shared, stack: StackId) -> None:
    shared.reconsider_pulls(stack)
    shared.sources.detach(stack)
    shared.signals.forget((stack, "settings"))
    shared.signals.forget((stack, "objects"))
    shared.metrics.forget(stack)
