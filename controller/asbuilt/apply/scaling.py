"""Makes a Deployment give up exactly the pods that the plan named."""

from collections.abc import Callable, Collection, Iterable
from functools import partial

from asbuilt.apply.model import PlanOutdatedError
from asbuilt.apply.session import Session
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import DEPLOYMENT, Manifest, ObjectRef, annotations, dig
from asbuilt.core.readiness import READY, Readiness, State, lags
from asbuilt.instances.model import DELETION_COST
from asbuilt.instances.read import Reader
from asbuilt.kube.errors import ApiError
from asbuilt.plan.fates import leaving_rank, runs, template
from asbuilt.plan.model import Fate, WorkloadChange

_LOWEST_COST = str(-(2**31) + 1)


def picks_pods(change: WorkloadChange) -> bool:
    some_go = any(each.fate is Fate.REMOVED for each in change.instances)
    return change.ref.type == DEPLOYMENT and some_go and bool(change.size_after)


def scale_down(
    session: Session, live: Manifest, change: WorkloadChange, write: Callable[[], Manifest]
) -> Manifest:
    leaving = {each.uid for each in change.instances if each.fate is Fate.REMOVED}
    pods = _verify(session, live, change, leaving)
    session.journal.set_picked(pods, picked=True)
    session.journal.save()
    try:
        for ref in pods:
            _set_cost(session, ref, _LOWEST_COST)
        _verify(session, live, change, leaving)
        stored = write()
    except PlanOutdatedError:
        clear_costs(session, pods)
        raise
    # A value known after apply can have changed the template too, and that rollout is not awaited.
    rolls = not runs(template(live), stored)
    session.require(change.component, {change.ref: stored}, partial(_has_shrunk, rolls))
    clear_costs(session, pods)
    return stored


def clear_costs(session: Session, pods: Iterable[ObjectRef]) -> None:
    for ref in pods:
        pod = session.cluster.get(ref)
        staying = pod is not None and "deletionTimestamp" not in pod["metadata"]
        if staying and annotations(pod).get(DELETION_COST) == _LOWEST_COST:
            _set_cost(session, ref, None)
        session.journal.set_picked([ref], picked=False)


def _verify(
    session: Session, live: Manifest, change: WorkloadChange, leaving: Collection[str]
) -> list[ObjectRef]:
    """A cost only breaks ties: Kubernetes would take an unready pod before a ready one."""
    owned = Reader(session.cluster).of([live])[change.ref]
    pods = [each for each in owned if not (each.terminating or each.finished)]
    going = [each for each in pods if each.uid in leaving]
    staying = [each for each in pods if each.uid not in leaving]
    same_pods = {each.uid for each in pods} == {each.uid for each in change.instances}
    if not same_pods or max(map(leaving_rank, going)) > min(map(leaving_rank, staying)):
        raise PlanOutdatedError(f"the instances of {change.ref} have changed")
    return [each.ref for each in going]


def _set_cost(session: Session, ref: ObjectRef, cost: str | None) -> None:
    try:
        session.cluster.patch(ref, {"metadata": {"annotations": {DELETION_COST: cost}}})
    except ApiError as error:
        if error.code != 404:
            raise AsbuiltError(f"cannot pick {ref} for the scale-down: {error}") from error


def _has_shrunk(rolls: bool, _ref: ObjectRef, live: Manifest | None) -> Readiness:
    status = dig(live, "status") or {}
    old = status.get("replicas", 0) - (status.get("updatedReplicas", 0) if rolls else 0)
    if live is None or (
        not lags(live, status.get("observedGeneration", 0)) and old <= live["spec"]["replicas"]
    ):
        return READY
    return Readiness(State.PROGRESSING, "the picked pods have not left yet")
