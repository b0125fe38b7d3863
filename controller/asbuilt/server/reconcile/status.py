"""Telling the cluster how a Stack stands: conditions, Events, metrics and the log."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from asbuilt.api.freeze import Freeze
from asbuilt.api.reasons import ConditionType, ReadyReason
from asbuilt.api.resource import StackResource, condition_in
from asbuilt.core.objects import Manifest, StackId
from asbuilt.instances.metrics import Metrics
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.server.reconcile import rollback
from asbuilt.server.reconcile.commits import refusal_of
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.verdict import Verdict, listed
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.runtime.conditions import condition, record_event, stamp
from asbuilt.stacks import windows

_MOST_CLAIMS = 1000


class StatusWriter:
    """`refusal(project)` is what the forge last said to a comment that it did not take.

    `notifying(stack)` is the condition of its receivers, once they have been checked.
    """

    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        metrics: Metrics,
        refusal: Callable[[str], str],
        notifying: Callable[[StackId], Manifest | None] = lambda _: None,
    ) -> None:
        self._cluster, self._namespace = cluster, namespace
        self._metrics, self._refusal, self._notifying = metrics, refusal, notifying

    def write(self, state: StackState, repository: Repository | None) -> StackState:
        """Writes only what has changed."""
        if state.verdict is None:
            return state
        stack, verdict = state.stack, _in_view_of(state.verdict, state, repository)
        self._measure(state, verdict)
        conditions = list(self._conditions(verdict, repository))
        earlier = condition_in(state.status, ConditionType.NOTIFYING)
        if stack.receivers and (notifying := self._notifying(stack.id) or earlier):
            conditions.append(dict(notifying))
        notes, attempt = state.notifications, state.attempt.model_dump()
        news = stamp(conditions, state.status, state.judged)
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
            "notifications": notes and notes.model_dump(mode="json", by_alias=True),
            "attempt": attempt if any(attempt.values()) else None,
            "rollback": state.rollback and state.rollback.model_dump(by_alias=True),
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
        for each in news:
            self._announce(stack, each, verdict)
        return replace(state, status=status)

    def event(self, stack: StackResource, reason: str, message: str, *, trouble: bool) -> None:
        record_event(self._cluster, stack.ref, stack.uid, reason, message, trouble=trouble)

    def _conditions(self, verdict: Verdict, repository: Repository | None) -> Iterator[Manifest]:
        yield condition(ConditionType.READY, verdict.ready, verdict.reason, verdict.message)
        if verdict.stalled or verdict.reconciling:
            kind = ConditionType.STALLED if verdict.stalled else ConditionType.RECONCILING
            yield condition(kind, True, verdict.reason, verdict.message)
        if verdict.deferred:
            yield condition(ConditionType.DELETES_DEFERRED, True, "OwnerUnknown", verdict.deferred)
        if repository and repository.forge:
            error = str(repository.listed.error or self._refusal(repository.project))
            reason = ReadyReason.FORGE_UNAVAILABLE if error else "Connected"
            message = error or "pull requests get comments"
            yield condition(ConditionType.COMMENTING, not error, reason, message)

    def _announce(self, stack: StackResource, told: Manifest, verdict: Verdict) -> None:
        kind, said = told["type"], (told["reason"], told["message"])
        telling = kind in (ConditionType.COMMENTING, ConditionType.NOTIFYING)
        mute = telling and told["status"] == "False"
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
            rolled_back=state.rollback is not None,
            window_closed=bool(state.closed),
            delayed=verdict.reason is ReadyReason.WINDOW_CLOSED,
        )
        if not isinstance(spec := stack.parsed, str):
            where, ends = spec.source, Freeze.of(stack).ends if spec.suspend else None
            self._metrics.set_stack(stack.id, pinned=bool(spec.pin), suspended_until=ends)
            self._metrics.set_stack(
                stack.id, url=where.url, path=where.path, apply=spec.apply, suspended=spec.suspend
            )


def _rolled_back(verdict: Verdict, state: StackState) -> Verdict:
    """With the head's plan, for `resume` to show."""
    if state.unverified:
        verdict = replace(verdict, message=f"{state.unverified.why}; {verdict.message}")
    if verdict.reason is ReadyReason.ROLLED_BACK and state.unpinned and not verdict.deferred:
        return replace(verdict, pending=state.unpinned.pending)
    return verdict


def _in_view_of(verdict: Verdict, state: StackState, repository: Repository | None) -> Verdict:
    if isinstance(spec := state.stack.parsed, str):
        return verdict
    if verdict.reason is ReadyReason.SUSPENDED and (freeze := Freeze.of(state.stack)) != Freeze():
        verdict = replace(verdict, message=f"suspended {freeze}; {verdict.message}")
    if (wrong := windows.problem(spec.windows)) and wrong not in verdict.message:
        verdict = replace(verdict, message=f"{verdict.message}; {wrong}")
    elif verdict.reason is ReadyReason.HELD and state.closed:
        passes = f"{state.closed}, but an approved plan does not wait for that"
        verdict = replace(verdict, message=f"{passes}; {verdict.message}")
    if state.troubles:
        verdict = replace(verdict, message=f"{listed(state.troubles)}; {verdict.message}")
    if state.rollback:
        return _rolled_back(rollback.in_view(verdict, state.rollback), state)
    settled = (ReadyReason.APPLIED, ReadyReason.DRIFTED, ReadyReason.SUSPENDED)
    if verdict.reason is not ReadyReason.UNVERIFIED and (refusal := refusal_of(state, repository)):
        if refusal.stalled and verdict.reason in settled[:2]:
            return replace(refusal, deferred=verdict.deferred, drifted=verdict.drifted)
        # It may not be at its last verified commit yet, so it is not said to stay there.
        said = state.unverified.why if refusal.stalled and state.unverified else refusal.message
        verdict = replace(verdict, message=f"{verdict.message}; {said}")
    if (unpinned := state.unpinned) and verdict.reason in settled:
        message = f"{verdict.message}; {unpinned.message}"
        pending = verdict.pending if verdict.deferred else unpinned.pending
        return replace(verdict, message=message, pending=pending)
    fixed = spec.pin or (spec.source.ref and spec.source.ref.commit)
    if fixed or not (verdict.ready and repository and (error := repository.fetched.error)):
        return verdict
    # Healing goes on from the mirror while Git is away, but nobody knows if that is current.
    return replace(verdict, reason=ReadyReason.SOURCE_UNAVAILABLE, message=str(error), ready=False)
