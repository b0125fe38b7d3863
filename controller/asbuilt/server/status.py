"""Telling the cluster how a Stack stands: conditions, Events, metrics and the log."""

import logging
from dataclasses import replace
from datetime import UTC, datetime

from asbuilt.api.resource import StackResource
from asbuilt.api.stack import API_VERSION
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import STACK, Json, Manifest
from asbuilt.kube.errors import ApiError
from asbuilt.server.repositories.repository import Source
from asbuilt.server.shared import Shared
from asbuilt.server.tracked import Tracked
from asbuilt.server.verdict import UNDER_WAY, Reason, Verdict

_MOST_MESSAGE = 4000
_MOST_EVENT_MESSAGE = 1000
_CALM = UNDER_WAY | {Reason.APPLIED, Reason.OBSERVING, Reason.SUSPENDED}
log = logging.getLogger(__name__)


def report(shared: Shared, tracked: Tracked, stack: StackResource, *, synced: bool = False) -> None:
    """Publish `tracked.verdict`, which was reached for `stack`. Writes only what has changed."""
    assert tracked.verdict
    source = shared.sources.of(stack.id)
    verdict = _in_view_of(tracked.verdict, stack, source)
    before = {each["type"]: each for each in tracked.status.get("conditions") or ()}
    conditions = [_condition("Ready", verdict.ready, verdict.reason, verdict.message)]
    if verdict.stalled or verdict.reconciling:
        kind = "Stalled" if verdict.stalled else "Reconciling"
        conditions.append(_condition(kind, True, verdict.reason, verdict.message))
    if source and source.forge:
        conditions.append(_commenting(source))
    for each in conditions:
        old = before.get(each["type"], {})
        same = old.get("status") == each["status"]
        each["lastTransitionTime"] = old["lastTransitionTime"] if same else _now()
        each["observedGeneration"] = stack.generation
    status = {
        "observedGeneration": stack.generation,
        "conditions": conditions,
        "appliedRevision": tracked.applied_revision or None,
        "appliedSettings": tracked.applied_settings or None,
        "pending": verdict.pending and verdict.pending.model_dump(),
        "lastSync": (stack.sync if synced else tracked.status.get("lastSync")) or None,
    }
    _measure(shared, tracked, stack, verdict)
    if all(tracked.status.get(key) == value for key, value in status.items()):
        return
    try:
        patch = {"metadata": {"uid": stack.uid}, "status": status}
        shared.cluster.patch(stack.ref, patch, subresource="status")
    except ApiError as error:
        if error.code == 404:
            return
        raise
    tracked.status = status
    if _differs(before.get("Ready"), conditions[0]):
        event(shared, stack, verdict.reason, verdict.message, calm=verdict.reason in _CALM)
    last = conditions[-1]
    muted = (last["type"], last["status"]) == ("Commenting", "False")
    if muted and _differs(before.get("Commenting"), last):
        event(shared, stack, last["reason"], last["message"], calm=False)


def event(shared: Shared, stack: StackResource, reason: str, message: str, *, calm: bool) -> None:
    """Log something, and put it where `kubectl describe` shows it."""
    about = {"stack": str(stack.id), "reason": str(reason)}
    log.log(logging.INFO if calm else logging.WARNING, message, extra=about)
    namespace, name = stack.id
    subject = {"apiVersion": API_VERSION, "kind": STACK.name, "uid": stack.uid}
    body = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{name}."[:58].rstrip(".-") + "-", "namespace": namespace},
        "involvedObject": subject | {"namespace": namespace, "name": name},
        "type": "Normal" if calm else "Warning",
        "reason": reason,
        "message": _cut(message, _MOST_EVENT_MESSAGE),
        "source": {"component": "asbuilt"},
        "firstTimestamp": _now(),
        "lastTimestamp": _now(),
        "count": 1,
    }
    try:
        shared.cluster.request("POST", f"/api/v1/namespaces/{namespace}/events", body=body)
    except AsbuiltError as error:  # a namespace that is being deleted takes none
        log.debug("cannot record an Event", extra=about | {"error": str(error)})


def _in_view_of(verdict: Verdict, stack: StackResource, source: Source | None) -> Verdict:
    """Healing goes on from the mirror while Git is away, but nobody knows if that is current."""
    if not (verdict.ready and source and source.git_error) or isinstance(stack.parsed, str):
        return verdict
    if stack.spec.pin or (stack.spec.source.ref and stack.spec.source.ref.commit):
        return verdict
    message = str(source.git_error)
    return replace(verdict, reason=Reason.SOURCE_UNAVAILABLE, message=message, ready=False)


def _commenting(source: Source) -> Manifest:
    if error := source.forge_error or source.refusal:
        return _condition("Commenting", False, Reason.FORGE_UNAVAILABLE, str(error))
    return _condition("Commenting", True, "Connected", "pull requests get comments")


def _measure(shared: Shared, tracked: Tracked, stack: StackResource, verdict: Verdict) -> None:
    shared.metrics.set_stack(
        stack.id,
        ready=verdict.ready,
        held=verdict.reason is Reason.HELD,
        drifted=verdict.drifted,
        revision=tracked.applied_revision,
    )
    if not isinstance(spec := stack.parsed, str):
        where = spec.source
        shared.metrics.set_stack(
            stack.id, url=where.url, path=where.path, apply=spec.apply, suspended=spec.suspend
        )


def _condition(kind: str, holds: bool, reason: str, message: str) -> Manifest:
    message = _cut(message, _MOST_MESSAGE)
    return {"type": kind, "status": str(holds), "reason": str(reason), "message": message}


def _differs(old: Json, new: Manifest) -> bool:
    return not old or (old["reason"], old.get("message")) != (new["reason"], new["message"])


def _cut(message: str, most: int) -> str:
    message = message.encode(errors="replace").decode()
    return message if len(message) <= most else message[: most - 1] + "…"


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
