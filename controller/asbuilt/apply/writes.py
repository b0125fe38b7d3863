"""Writes one step, and only while the object is as the plan saw it."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from asbuilt.apply import replacing
from asbuilt.apply.model import PlanOutdatedError
from asbuilt.apply.replacing import propagation
from asbuilt.apply.session import Session
from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.core.live import live_digest, substance
from asbuilt.core.objects import WORKLOADS, Manifest, ObjectRef, annotations, version_of
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.plan import admission, fates, masking, ownership, refusals
from asbuilt.plan.changes import changed_paths
from asbuilt.plan.intent import REPLICAS
from asbuilt.plan.model import Action
from asbuilt.plan.prerequisites import NO_DRY_RUNS, wanted_by
from asbuilt.plan.preview import Preview, only_if_absent, pinned, preview
from asbuilt.plan.work import Step

__all__ = ["checked", "create", "patiently", "propagation", "write"]

T = TypeVar("T")
_CONFLICT_TRIES = 20
_SETTLE_SECONDS = 10.0  # for the API server to notice a CRD or a service account
_WEBHOOK_SECONDS = 60.0  # for a webhook's pods to come back


def checked(session: Session, step: Step) -> Step:
    """A step whose dry run had to wait for its prerequisites, now with that dry run."""
    why = step.preview.unchecked
    if why in ("", NO_DRY_RUNS) or (step.live is None and step.ref.built_in):
        return step

    def ask() -> Preview:
        live = session.cluster.get(step.ref, version_of(step.item.manifest))
        _require_same_owner(session, step, live)
        return preview(session.cluster, step.intent, live)

    seen = patiently(session, step.item.manifest, ask, step)
    if seen.immutable:
        raise PlanOutdatedError(f"{step.ref} has turned out to need replacing")
    return replace(step, preview=seen)


def write(session: Session, step: Step) -> Manifest:
    """The object as the server stored it."""

    def attempt() -> Manifest:
        seen = step.preview
        for _ in range(_CONFLICT_TRIES):
            try:
                return _write(session, step, seen)
            except ApiError as error:
                gone = error.code == 404 and seen.rewrite and error.about != "namespaces"
                if not (error.code == 409 or gone or refusals.names_retired_version(error)):
                    raise
                seen = _refreshed(session, step, seen if error.code == 409 else None)
        raise TemporaryError(f"{step.ref} keeps changing, and could not be written; try again")

    if _ends_pods(step):  # the rules may have changed since the plan, or with this very apply
        target, steps = step.preview.result, lambda: session.planned.steps
        patiently(
            session,
            step.item.manifest,
            lambda: admission.require(session.cluster, target, steps),
            step,
        )
    return patiently(session, step.item.manifest, attempt, step)


def create(session: Session, body: Manifest) -> Manifest:
    with session.write_slots:
        stored: Manifest = session.cluster.apply(only_if_absent(body)).body
    return stored


def patiently(
    session: Session, manifest: Manifest, request: Callable[[], T], step: Step | None = None
) -> T:
    """Retries refusals that the control plane gets over by itself, and explains the others."""
    started, pause = time.monotonic(), 0.02
    while True:
        try:
            return request()
        except (ApiError, UnknownKindError) as error:
            now = time.monotonic()
            if now - started >= _patience(error) or now >= session.observer.deadline:
                # With outputs that came after the plan, a step can hold secrets that it lacked.
                late = masking.hidden_values(step.item) if step else set()
                reason = refusals.explain(error, manifest, session.planned.secrets | late)
                raise AsbuiltError(f"{ObjectRef.of(manifest)} was refused: {reason}") from error
        session.observer.cancelled.wait(pause)
        session.observer.check()
        session.cluster.discovery.forget()
        pause = min(pause * 2, 1.0)


def _ends_pods(step: Step) -> bool:
    live, target = step.live, step.preview.result
    if live is None or step.ref.type not in WORKLOADS or fates.size(target) == 0:
        return False
    released = fates.held_back(live) or not fates.runs(fates.template(live), target)
    return step.action is Action.REPLACE or bool(released and not fates.held_back(target))


def _patience(error: ApiError | UnknownKindError) -> float:
    text = str(error)
    if isinstance(error, UnknownKindError) or "failed calling webhook" in text:
        return _WEBHOOK_SECONDS
    # The plan's dry runs passed, so admission has yet to see what this apply wrote or deleted.
    lagging = wanted_by(error) or "field not declared" in text
    route_missing = error.code == 404 and not error.about
    return _SETTLE_SECONDS if route_missing or lagging else 0.0


def _write(session: Session, step: Step, seen: Preview) -> Manifest:
    cluster, live = session.cluster, seen.live
    if live is None or seen.immutable or "deletionTimestamp" in live["metadata"]:
        body = step.intent.body(live if seen.immutable else None)
        if live:
            replacing.make_way(session, step, live)
        replacing.clear_pods(session, step)
        return create(session, body)
    with session.write_slots:
        if seen.rewrite:
            live = cluster.update(pinned(seen.rewrite, live, "resourceVersion")).body
        guards = ("uid",) if seen.rewrite else ("uid", "resourceVersion")
        stored: Manifest = cluster.apply(pinned(step.intent.body(live), live, *guards)).body
        return _release_fields(session, stored) if seen.take_over else stored


def _release_fields(session: Session, stored: Manifest) -> Manifest:
    """Leave the predecessors no field, so that a field which leaves Git leaves the object."""
    ref, version = ObjectRef.of(stored), version_of(stored)
    live: Manifest | None = stored
    while live and ownership.takeover_due(live):
        metadata = {
            "managedFields": ownership.after_takeover(live),
            "resourceVersion": live["metadata"]["resourceVersion"],
        }
        try:
            live = session.cluster.patch(ref, {"metadata": metadata}, version=version).body
            break
        except ApiError as error:
            if error.code != 409:
                raise
        live = session.cluster.get(ref, version)
        if live and substance(live) != substance(stored):
            return stored  # someone has edited it again, which the next plan shows
    return live or stored


def _refreshed(session: Session, step: Step, seen: Preview | None) -> Preview:
    """The preview against the object as it is now, if that does no more than was planned."""
    planned = step.live
    live = session.cluster.get(step.ref, version_of(step.item.manifest))
    _require_same_owner(session, step, live)
    if (
        live
        and seen
        and seen.live
        and not seen.rewrite
        and live_digest(live) == live_digest(seen.live)
    ):
        return replace(seen, live=live)  # only its status moved
    fresh = preview(session.cluster, step.intent, live)
    creating = step.action in (Action.CREATE, Action.REPLACE)
    if creating and (live is None or (planned is None and not fresh.immutable)):
        return fresh
    if not (live and planned) or fresh.immutable != step.preview.immutable:
        raise PlanOutdatedError(f"{step.ref} has changed")
    if "deletionTimestamp" in live["metadata"] and not creating:
        raise PlanOutdatedError(f"{step.ref} has been deleted")
    announced = set(changed_paths(substance(planned), substance(step.preview.result)))
    beyond = set(changed_paths(substance(live), substance(fresh.result))) - announced
    if step.ref.type in WORKLOADS:  # any edit of its spec can change what happens to its pods
        edits = set(fieldpath.differences(planned["spec"], live["spec"], ("spec",)))
        beyond |= edits - ({REPLICAS} & set(step.intent.left_alone))
    if beyond or live["metadata"]["uid"] != planned["metadata"]["uid"]:
        raise PlanOutdatedError(f"{step.ref} has changed")
    return fresh


def _require_same_owner(session: Session, step: Step, live: Manifest | None) -> None:
    if live is None or (owner := annotations(live).get(marks.STACK)) == str(session.stack):
        return
    # A new namespace fills with objects, such as its default service account.
    expected = step.live is not None or bool(step.preview.unchecked)
    if not expected or owner != annotations(step.live).get(marks.STACK):
        raise PlanOutdatedError(f"someone else has made or claimed {step.ref}")
