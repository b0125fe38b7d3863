"""Deletes an object that is replaced, and keeps its claims, and its pods where that can be."""

from asbuilt.apply.session import Session
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import PVC, STATEFUL_SET, WORKLOADS, Manifest, ObjectRef, dig
from asbuilt.core.readiness import READY, Readiness, State, lags
from asbuilt.instances.model import owners_of
from asbuilt.kube.errors import ApiError
from asbuilt.plan import replacements
from asbuilt.plan.objects import Step


def make_way(session: Session, step: Step, live: Manifest) -> None:
    """Returns once the object is gone. What a kill would lose is on record beforehand."""
    ref, metadata, component = step.ref, live["metadata"], step.item.component
    if "deletionTimestamp" not in metadata:
        session.journal.update_entry(ref, replacing=replacements.inheritance(step.intent, live))
        session.journal.save()
        keeps_pods = replacements.keeps_pods(live, step.preview.result)
        changed = not keeps_pods and release_claims(session, component, live)
        session.cluster.delete(
            ref,
            uid=metadata["uid"],
            resource_version="" if changed else metadata["resourceVersion"],
            propagation="Orphan" if keeps_pods else propagation(ref),
        )
    session.require_gone(component, {ref: live})


def propagation(ref: ObjectRef) -> str:
    """Owners of pods go in the foreground: theirs are gone before a successor makes new ones."""
    owns_pods = ref.type in WORKLOADS or (ref.built_in and ref.kind in ("Job", "CronJob"))
    return "Foreground" if owns_pods else "Background"


def clear_pods(session: Session, step: Step) -> None:
    """Deletes the pods that an unfinished replacement left, and that this one cannot adopt."""
    if step.ref.type != STATEFUL_SET:
        return
    left = {
        each.entry.ref: each.live
        for each in session.planned.removals
        if each.left_by == step.ref and each.live
    }
    for ref, pod in left.items():
        session.cluster.delete(ref, uid=pod["metadata"]["uid"])
    session.require_gone(step.item.component, left)


def release_claims(session: Session, component: str, live: Manifest) -> bool:
    """Ends a StatefulSet's ownership of its claims. True if that took a write to the set."""
    ref, cluster = ObjectRef.of(live), session.cluster
    if ref.type != STATEFUL_SET:
        return False
    owning = replacements.retention(live, "whenDeleted") == "Delete"
    if owning:  # or its controller would put the references back
        patch = {
            "metadata": {"resourceVersion": live["metadata"]["resourceVersion"]},
            "spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}},
        }
        try:
            session.require(component, {ref: cluster.patch(ref, patch).body}, _is_seen)
        except ApiError as error:
            if error.code != 404:  # an earlier try has deleted it
                raise
    # The controller never looks at the claims of ordinals that have gone.
    uid = live["metadata"]["uid"]
    try:
        claims = list(cluster.items(PVC, ref.namespace))
    except ApiError as error:
        if owning or error.code != 403:
            raise AsbuiltError(f"the claims of {ref} cannot be kept: {error}") from error
        return False
    for claim in claims:
        if any(owner.uid == uid for owner in owners_of(claim)):
            _disown(session, ObjectRef.of(claim), uid)
    return owning


def _disown(session: Session, claim: ObjectRef, uid: str) -> None:
    """A strategic patch removes the one reference, whatever else has changed meanwhile."""
    try:
        session.cluster.request(
            "PATCH",
            session.cluster.path(claim),
            body={"metadata": {"ownerReferences": [{"uid": uid, "$patch": "delete"}]}},
            content_type="application/strategic-merge-patch+json",
        )
    except ApiError as error:
        if error.code != 404:
            raise AsbuiltError(f"{claim} cannot be kept, so its owner stays: {error}") from error


def _is_seen(_ref: ObjectRef, live: Manifest | None) -> Readiness:
    if live and lags(live, dig(live, "status", "observedGeneration") or 0):
        return Readiness(State.PROGRESSING, "its controller has not let go of its claims")
    return READY
