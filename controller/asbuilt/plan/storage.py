"""Reads the claims that a plan could lose. It names them, or sees to it that they stay."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from asbuilt.core import marks, parallel
from asbuilt.core.errors import Notice, Problem
from asbuilt.core.objects import CRD, NAMESPACE, PVC, STATEFUL_SET, Manifest, ObjectRef
from asbuilt.instances.model import Owner, owners_of
from asbuilt.instances.read import Reader
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.plan import losses, removals, replacements
from asbuilt.plan.losses import Cause, Doom
from asbuilt.plan.model import Action, WorkloadChange
from asbuilt.plan.objects import Removal, Step
from asbuilt.plan.unread_pods import may_run_pods


@dataclass
class Storage:
    notices: list[Notice] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    # Deleted StatefulSets that have to give up their claims first.
    releasing: set[ObjectRef] = field(default_factory=set)


def assess(
    cluster: Cluster,
    reader: Reader,
    steps: Mapping[ObjectRef, Step],
    going: Sequence[Removal],
    workloads: Sequence[WorkloadChange],
    *,
    protects: bool = True,
) -> Storage:
    """Without `protects`, another tool does the deleting, and nothing keeps a claim from it."""
    parts: list[Step | Removal] = [*steps.values(), *going]
    doom, ending = Doom(), {}
    for part in parts:
        if part.live and part.action in (Action.DELETE, Action.REPLACE):
            doom.add_object(part.live, part.action)
            ending[ObjectRef.of(part.live)] = part.live
    for change in workloads:
        step = steps.get(change.ref)
        doom.add_pods(change, step.preview.result if step else None)
    for ref, pods in reader.of([live for ref, live in ending.items() if not ref.built_in]).items():
        used = (read.ref(pod.namespace) for pod in pods for read in pod.reads if read.kind == PVC)
        doom.add_users(ref, used)

    scopes = {_scope(cause.culprit) for cause in (*doom.causes, *doom.by_claim.values())}
    scopes |= {ref.namespace for ref in ending if ref.type == STATEFUL_SET}
    listed = dict(zip(scopes, parallel.each(lambda s: _claims(cluster, s), [*scopes]), strict=True))
    claims = {ObjectRef.of(each): each for found in listed.values() for each in found or ()}

    @cache
    def parents(owner: Owner) -> Sequence[Owner]:
        return _owners(cluster, owner) if ending else ()

    lost = {ref: cause for ref, each in claims.items() if (cause := doom.of(each, parents))}
    lost |= {r: cause for r, cause in doom.by_claim.items() if listed.get(r.namespace) is None}
    storage = _protect(lost, claims, steps) if protects else Storage()
    named = {ref: cause for ref, cause in lost.items() if cause.culprit not in storage.releasing}
    storage.notices += losses.notices(named)
    storage.notices += _left_unused(steps, ending, claims.keys() - named.keys())
    for ref, live in ending.items():
        if listed.get(_scope(ref), ()) is None:
            _unseen(storage, live, steps.get(ref))
    return storage


def _protect(
    lost: Mapping[ObjectRef, Cause],
    claims: Mapping[ObjectRef, Manifest],
    steps: Mapping[ObjectRef, Step],
) -> Storage:
    """A claim that is marked to stay, or that the stack still wants, never goes with its owner."""
    storage = Storage()
    for ref, cause in lost.items():
        if not (cause.deletes and cause.certain and ref in claims) or cause.culprit == ref:
            continue
        why = "the stack still has it" if ref in steps else removals.marked_because(claims[ref])
        if why and cause.culprit.type == STATEFUL_SET:
            storage.releasing.add(cause.culprit)
        elif why:
            message = (
                f"{ref} would be deleted because {cause.words}, and has to stay because {why}. "
                f'Remove its owner reference, or annotate {cause.culprit} `{marks.PRUNE}: "false"`'
            )
            storage.errors.append(Problem(message))
    return storage


def _left_unused(
    steps: Mapping[ObjectRef, Step], ending: Mapping[ObjectRef, Manifest], staying: set[ObjectRef]
) -> Iterator[Notice]:
    """After a rename nothing is deleted, and yet the pods find their data gone."""
    fresh = [
        ref
        for ref, step in steps.items()
        if step.action in (Action.CREATE, Action.REPLACE)
        and replacements.claim_templates(step.preview.result)
        - replacements.claim_templates(step.live)
    ]
    for ref, live in ending.items() if fresh else ():
        kept = replacements.claim_templates(steps[ref].preview.result if ref in steps else None)
        stems = {f"{each}-{ref.name}" for each in replacements.claim_templates(live) - kept}
        here = (each.name for each in staying if each.namespace == ref.namespace)
        if names := sorted(name for name in here if name.rpartition("-")[0] in stems):
            yield Notice(
                "claims-unused",
                f"{', '.join(names)} of {ref} will stay unused, while {fresh[0]} gets new, empty "
                "claims; if this is a rename, keep the old name or copy the data",
            )


def _unseen(storage: Storage, live: Manifest, step: Step | None) -> None:
    """For an object that goes, where this account may not list claims."""
    ref = ObjectRef.of(live)
    owns_claims = replacements.retention(live, "whenDeleted") == "Delete"
    if step and ref.type == STATEFUL_SET:
        if (
            owns_claims
            and not step.unread
            and not replacements.keeps_pods(live, step.preview.result)
        ):
            message = (
                f"{ref} cannot be replaced safely: it has `whenDeleted: Delete`, and this account "
                "may not list its claims to keep them. Allow it to list and patch claims"
            )
            storage.errors.append(Problem(message, step.item.origin))
        return
    message = f"claims that belong to {ref} may be deleted with it: they cannot be listed"
    if (owns_claims and replacements.claim_templates(live)) or ref.type in (CRD, NAMESPACE):
        storage.notices.append(Notice("data-loss", message))
    elif replacements.claim_templates(live) or (not ref.built_in and may_run_pods(ref)):
        storage.notices.append(Notice("risk-unchecked", message))  # nothing says that it has any


def _scope(ref: ObjectRef) -> str:
    return ref.name if ref.type == NAMESPACE else ref.namespace


def _claims(cluster: Cluster, namespace: str) -> list[Manifest] | None:
    try:
        return list(cluster.items(PVC, namespace))
    except ApiError as error:
        if error.code != 403:
            raise
        return None


def _owners(cluster: Cluster, owner: Owner) -> Sequence[Owner]:
    try:
        live = cluster.get(owner.ref)
    except UnknownKindError:
        return ()
    except ApiError as error:
        if error.code != 403:
            raise
        return ()
    return owners_of(live) if live and live["metadata"]["uid"] == owner.uid else ()
