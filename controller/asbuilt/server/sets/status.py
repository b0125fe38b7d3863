"""Telling the cluster how a set stands."""

from collections.abc import Sequence
from dataclasses import replace

from asbuilt.api.reasons import ConditionType, ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.core.objects import Manifest
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.server.runtime.conditions import condition, printable, record_event, stamp
from asbuilt.server.sets.decide import SetDecision
from asbuilt.server.sets.state import SetState

_MOST_PROBLEMS = 100
_MOST_PROBLEM_CHARACTERS = 1000


def write_status(
    cluster: Cluster,
    state: SetState,
    verdict: Verdict,
    decision: SetDecision | None,
    own: Sequence[StackResource],
) -> SetState:
    """Writes only what has changed. With no decision, what the last one said still stands."""
    owner, said = state.owner, (verdict.reason, verdict.message)
    conditions = [condition(ConditionType.READY, verdict.ready, *said)]
    if not verdict.ready:
        kind = ConditionType.STALLED if verdict.stalled else ConditionType.RECONCILING
        conditions.append(condition(kind, True, *said))
    news = stamp(conditions, state.status, owner.generation)
    status = {
        "observedGeneration": owner.generation,
        "conditions": conditions,
        "stacks": len(own),
        "readyStacks": sum(each.ready for each in own),
        "previews": list(state.previews) or None,
    } | (_findings(state, verdict, decision) if decision else {})
    if all(state.status.get(key) == value for key, value in status.items()):
        return state
    try:
        patch = {"metadata": {"uid": owner.uid}, "status": status}
        cluster.patch(owner.ref, patch, subresource="status")
    except ApiError as error:
        if error.code != 404:
            raise
        return state
    if conditions[0] in news and verdict.reason is not ReadyReason.APPLYING:
        record_event(cluster, owner.ref, owner.uid, *said, trouble=verdict.reason.is_trouble)
    return replace(state, status=state.status | status)


def _findings(state: SetState, verdict: Verdict, decision: SetDecision) -> Manifest:
    problems = decision.problems[:_MOST_PROBLEMS]
    pending = decision.removals.pending
    found: Manifest = {
        "problems": [printable(each, _MOST_PROBLEM_CHARACTERS) for each in problems] or None,
        "pending": pending and pending.model_dump(),
        "kept": list(decision.removals.kept) or None,
    }
    if state.listing and verdict.ready and not decision.removals.staying:
        found["appliedRevision"] = state.listing.revision or None
    return found
