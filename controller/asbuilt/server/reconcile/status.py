"""Telling the cluster how a Stack stands: conditions, Events, metrics and the log."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from asbuilt.api.reasons import ConditionType, ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.stack import API_VERSION
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import STACK, Manifest
from asbuilt.instances.metrics import Metrics
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.report.escape import clip, visible
from asbuilt.server.reconcile.commits import refusal_of
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.server.repositories.repository import Repository

_MOST_MESSAGE = 4000
_MOST_EVENT_MESSAGE = 1000
_MOST_CLAIMS = 1000
log = logging.getLogger(__name__)


class StatusWriter:
    """`refusal(project)` is what the forge last said to a comment that it did not take."""

    def __init__(
        self, cluster: Cluster, namespace: str, metrics: Metrics, refusal: Callable[[str], str]
    ) -> None:
        self._cluster, self._namespace = cluster, namespace
        self._metrics, self._refusal = metrics, refusal

    def write(self, state: StackState, repository: Repository | None) -> StackState:
        """Writes only what has changed."""
        if state.verdict is None:
            return state
        stack, verdict = state.stack, _in_view_of(state.verdict, state, repository)
        self._measure(state, verdict)
        before = {each["type"]: each for each in state.status.get("conditions") or ()}
        conditions = list(self._conditions(verdict, repository))
        for each in conditions:
            old = before.get(each["type"], {})
            same = old.get("status") == each["status"]
            each["lastTransitionTime"] = old["lastTransitionTime"] if same else _now()
            each["observedGeneration"] = state.judged
        claims = sorted(map("/".join, state.contested or ()))[:_MOST_CLAIMS] or None
        observed = state.status.get("observed") if state.observed is None else state.observed
        status = {
            "observedGeneration": state.judged,
            "conditions": conditions,
            "appliedRevision": state.applied.revision or None,
            "verifiedRevision": state.verified or None,
            "appliedSettings": state.applied.settings or None,
            "cluster": state.cluster.for_status() if state.cluster else None,
            "pending": verdict.pending and verdict.pending.model_dump(),
            "lastSync": state.synced or None,
            "claims": state.status.get("claims") if state.contested is None else claims,
            "observed": list(observed or ()) or None,
            "controller": self._namespace,
        }
        overwritten = stack.status.get("controller") not in (None, self._namespace)
        if not overwritten and all(state.status.get(k) == value for k, value in status.items()):
            return state
        try:
            patch = {"metadata": {"uid": stack.uid}, "status": status}
            self._cluster.patch(stack.ref, patch, subresource="status")
        except ApiError as error:
            if error.code != 404:
                raise
            return state
        for each in conditions:
            old = before.get(each["type"], {})
            if (old.get("reason"), old.get("message")) != (each["reason"], each["message"]):
                self._announce(stack, each, verdict)
        return replace(state, status=status)

    def event(self, stack: StackResource, reason: str, message: str, *, trouble: bool) -> None:
        """Logs something, and puts it where `kubectl describe` shows it."""
        about = {"stack": str(stack.id), "reason": str(reason)}
        log.log(logging.WARNING if trouble else logging.INFO, message, extra=about)
        namespace, name = stack.id
        subject = {"apiVersion": API_VERSION, "kind": STACK.name, "uid": stack.uid}
        prefix = f"{name}."[:58].rstrip(".-") + "-"
        body = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": prefix, "namespace": namespace},
            "involvedObject": subject | {"namespace": namespace, "name": name},
            "type": "Warning" if trouble else "Normal",
            "reason": reason,
            "message": _cut(message, _MOST_EVENT_MESSAGE),
            "source": {"component": "asbuilt"},
            "firstTimestamp": _now(),
            "lastTimestamp": _now(),
            "count": 1,
        }
        try:
            self._cluster.request("POST", f"/api/v1/namespaces/{namespace}/events", body=body)
        except AsbuiltError as error:  # a namespace that is being deleted takes none
            log.debug("cannot record an Event", extra=about | {"error": str(error)})

    def _conditions(self, verdict: Verdict, repository: Repository | None) -> Iterator[Manifest]:
        yield _condition(ConditionType.READY, verdict.ready, verdict.reason, verdict.message)
        if verdict.stalled or verdict.reconciling:
            kind = ConditionType.STALLED if verdict.stalled else ConditionType.RECONCILING
            yield _condition(kind, True, verdict.reason, verdict.message)
        if verdict.deferred:
            yield _condition(ConditionType.DELETES_DEFERRED, True, "OwnerUnknown", verdict.deferred)
        if repository and repository.forge:
            error = str(repository.listed.error or self._refusal(repository.project))
            reason = ReadyReason.FORGE_UNAVAILABLE if error else "Connected"
            message = error or "pull requests get comments"
            yield _condition(ConditionType.COMMENTING, not error, reason, message)

    def _announce(self, stack: StackResource, condition: Manifest, verdict: Verdict) -> None:
        kind, said = condition["type"], (condition["reason"], condition["message"])
        mute = (kind, condition["status"]) == (ConditionType.COMMENTING, "False")
        if kind == ConditionType.READY:
            self.event(stack, *said, trouble=verdict.reason.is_trouble)
        elif mute or kind == ConditionType.DELETES_DEFERRED:
            self.event(stack, *said, trouble=True)

    def _measure(self, state: StackState, verdict: Verdict) -> None:
        stack = state.stack
        self._metrics.set_stack(
            stack.id,
            ready=verdict.ready,
            held=verdict.reason is ReadyReason.HELD,
            drifted=None if verdict.reason is ReadyReason.CLUSTER_UNAVAILABLE else verdict.drifted,
            revision=state.applied.revision,
        )
        if not isinstance(spec := stack.parsed, str):
            where = spec.source
            self._metrics.set_stack(
                stack.id, url=where.url, path=where.path, apply=spec.apply, suspended=spec.suspend
            )


def _in_view_of(verdict: Verdict, state: StackState, repository: Repository | None) -> Verdict:
    if isinstance(spec := state.stack.parsed, str):
        return verdict
    settled = (ReadyReason.APPLIED, ReadyReason.DRIFTED, ReadyReason.SUSPENDED)
    if verdict.reason in settled[:2] and (refusal := refusal_of(state, repository)):
        if refusal.stalled:
            return replace(refusal, deferred=verdict.deferred, drifted=verdict.drifted)
        verdict = replace(verdict, message=f"{verdict.message}; {refusal.message}")
    if (unpinned := state.unpinned) and verdict.reason in settled:
        message = f"{verdict.message}; {unpinned.message}"
        pending = verdict.pending if verdict.deferred else unpinned.pending
        return replace(verdict, message=message, pending=pending)
    fixed = spec.pin or (spec.source.ref and spec.source.ref.commit)
    if fixed or not (verdict.ready and repository and (error := repository.fetched.error)):
        return verdict
    # Healing goes on from the mirror while Git is away, but nobody knows if that is current.
    return replace(verdict, reason=ReadyReason.SOURCE_UNAVAILABLE, message=str(error), ready=False)


def _condition(kind: str, holds: bool, reason: str, message: str) -> Manifest:
    message = _cut(message, _MOST_MESSAGE)
    return {"type": str(kind), "status": str(holds), "reason": str(reason), "message": message}


def _cut(message: str, most: int) -> str:
    """A message can quote a file, and `kubectl describe` prints it as it is."""
    return clip("\n".join(map(visible, message.split("\n"))), most)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
