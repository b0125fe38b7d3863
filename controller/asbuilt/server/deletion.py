"""`deletionPolicy: destroy`, and the finalizer that gives it time."""

from asbuilt.api.resource import StackResource
from asbuilt.api.stack import FINALIZER, ApplyMode
from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.core.objects import NAMESPACE, ObjectRef, dig
from asbuilt.plan.planner import PlanOptions, plan_destroy
from asbuilt.record import store
from asbuilt.report import impact
from asbuilt.server import applying, status
from asbuilt.server.moves import Inquiry
from asbuilt.server.shared import Shared
from asbuilt.server.tracked import Tracked
from asbuilt.server.verdict import Reason, Verdict, listed


def match_finalizer(shared: Shared, stack: StackResource) -> None:
    """Only a Stack that has something to do when it is deleted carries one."""
    _set_finalizer(shared, stack, present=stack.spec.deletion_policy == "destroy")


def finalize(shared: Shared, tracked: Tracked, stack: StackResource) -> Verdict | None:
    if FINALIZER not in stack.finalizers:
        return None
    if why := _why_left(shared, stack):
        status.event(shared, stack, "Orphaned", f"its objects are left: {why}", calm=True)
    else:
        try:
            if not _destroy(shared, tracked, stack):
                return None
        except AsbuiltError as error:
            way_out = "to let the Stack go and leave its objects, set `deletionPolicy: orphan`"
            raise AsbuiltError(f"{error}; {way_out}") from error
    _set_finalizer(shared, stack, present=False)
    return None


def _why_left(shared: Shared, stack: StackResource) -> str:
    spec = stack.parsed
    if isinstance(spec, str) or spec.deletion_policy != "destroy":
        return "the policy is not `destroy`"
    if spec.suspend or spec.apply is ApplyMode.NEVER:
        return "the Stack is suspended, or never applied"
    # The account and the record go with the namespace, so to wait for them would wedge it.
    namespace = shared.cluster.get(ObjectRef(*NAMESPACE, "", stack.id.namespace))
    if dig(namespace, "metadata", "deletionTimestamp"):
        return "the namespace is being deleted, which takes all that is in it"
    return ""


def _destroy(shared: Shared, tracked: Tracked, stack: StackResource) -> bool:
    """False if it was cancelled."""
    shared.accounts.check_exists(stack)
    cluster = shared.accounts.of(stack)
    if not store.stored_version(cluster, stack.id):
        return True
    options = PlanOptions(
        cluster_name=shared.settings.cluster_name,
        wanted_elsewhere=Inquiry(shared, tracked).wanted_elsewhere,
    )
    planned = plan_destroy(cluster, stack.id, options)
    if planned.plan.errors:
        raise AsbuiltError(listed(tuple(map(str, planned.plan.errors))))
    doing = Verdict(Reason.DESTROYING, impact.counts(planned.plan))
    outcome = applying.run(shared, tracked, stack, planned, doing)
    if outcome.failures and not outcome.cancelled:
        raise TemporaryError(listed(tuple(each.message for each in outcome.failures)))
    return not outcome.cancelled


def _set_finalizer(shared: Shared, stack: StackResource, *, present: bool) -> None:
    if (FINALIZER in stack.finalizers) == present or not (live := shared.cluster.get(stack.ref)):
        return
    metadata = live["metadata"]
    others = [each for each in metadata.get("finalizers") or () if each != FINALIZER]
    finalizers = [*others, FINALIZER] if present else others
    if metadata["uid"] == stack.uid:
        patch = {"resourceVersion": metadata["resourceVersion"], "finalizers": finalizers}
        shared.cluster.patch(stack.ref, {"metadata": patch})
