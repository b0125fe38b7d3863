"""What happens to recorded objects that are no longer desired. When in doubt, they stay."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from asbuilt.core import marks, order, parallel, podspec
from asbuilt.core.errors import Notice, Problem
from asbuilt.core.objects import (
    CONFIG_MAP,
    CRD,
    JOB,
    LEASE,
    NAMESPACE,
    PV,
    PVC,
    SECRET,
    SERVICE_ACCOUNT,
    Kind,
    Manifest,
    ObjectRef,
    StackId,
    annotations,
    dig,
    labels,
)
from asbuilt.instances.model import Instance
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import changes, defaults, masking, notices, other_tools, ownership, refusals
from asbuilt.plan.gather import LiveObjects
from asbuilt.plan.model import TAKEN_OVER, Action
from asbuilt.plan.objects import Removal, Step
from asbuilt.plan.schemas import defined_kind
from asbuilt.record.model import Entry, Record

USED_BY_PODS = frozenset({CONFIG_MAP, SECRET, SERVICE_ACCOUNT, PVC})
_HOLDS_MORE = {
    NAMESPACE: "a Namespace takes all that is in it",
    CRD: "a CRD takes all its objects",
    PVC: "it holds data",
    PV: "it holds data",
}
_PRUNE = ("metadata", "annotations", marks.PRUNE)
_IN_EVERY_NAMESPACE = {("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")}


def kept_because(live: Manifest, desired: Manifest | None = None) -> str:
    """Why an object is orphaned, and never deleted or replaced; empty if it may go."""
    verdict = _by_marks(live, desired)
    return _HOLDS_MORE.get(ObjectRef.of(live).type, "") if verdict is None else verdict


def marked_because(live: Manifest) -> str:
    """Like `kept_because`, where someone has asked for it in so many words."""
    return _by_marks(live, None) or ""


def _by_marks(live: Manifest, desired: Manifest | None) -> str | None:
    said = labels(live) | annotations(live)
    if desired is not None:
        if said.get(marks.PRUNE) == "true" and ownership.manager_of(live, _PRUNE) == marks.MANAGER:
            del said[marks.PRUNE]  # Git gave the consent, and may be taking it back
        said |= labels(desired) | annotations(desired)
    if mark := other_tools.hands_off(live):
        return f"it is marked {mark}"
    if (choice := said.get(marks.PRUNE)) is not None:  # a misspelt "false" must not delete
        return "" if choice == "true" else f"it is annotated {marks.PRUNE}: {choice}"
    options = (
        (said.get("argocd.argoproj.io/sync-options") or "").replace(" ", "").lower().split(",")
    )
    if (said.get("helm.sh/resource-policy") or "").strip().lower() == "keep":
        return "it carries Helm's mark to keep it"
    if {"prune=false", "prune=confirm", "delete=false", "delete=confirm"} & set(options):
        return "it carries Argo CD's mark to keep it"
    if (said.get("kustomize.toolkit.fluxcd.io/prune") or "").lower() == "disabled":
        return "it carries Flux's mark to keep it"
    return None


def is_ours(stack: StackId, live: Manifest) -> bool:
    return annotations(live).get(marks.STACK) == str(stack)


def will_delete(record: Record, live: Manifest) -> bool:
    """Whether this object goes if it is not desired."""
    recorded = ObjectRef.of(live) in record.entries
    return recorded and is_ours(record.stack, live) and not kept_because(live)


def plan_removals(
    cluster: Cluster,
    record: Record,
    entries: Sequence[Entry],
    staying: Mapping[ObjectRef, str],
    secrecy: changes.Secrecy,
    wanted_elsewhere: Callable[[ObjectRef], bool],
    deferred_because: Callable[[ObjectRef], str] = lambda _: "",
    read_only: LiveObjects | None = None,
) -> list[Removal]:
    """In the order of deletion. `staying` has the UID, if any, of all that the stack keeps.

    With `read_only`, the objects come from there, and the server is asked for no dry run.
    """
    live = read_only or LiveObjects(cluster)
    live.read((entry.ref, "") for entry in entries)
    kept_uids = set(staying.values())

    def one(entry: Entry) -> Removal:
        found = live[entry.ref]
        # One object can have two names, when its kind is served by two API groups.
        if not found or not is_ours(record.stack, found) or found["metadata"]["uid"] in kept_uids:
            return Removal(entry)
        why = TAKEN_OVER if wanted_elsewhere(entry.ref) else kept_because(found)
        warnings = list(notices.deleted(found, entry))
        if not why and entry.ref.type in (NAMESPACE, CRD):
            try:
                why, warnings = _cascade(cluster, record, found, staying, wanted_elsewhere)
            except ApiError as error:
                why = "" if read_only else f"what would go with it cannot be listed ({error})"
                message = f"deleting {entry.ref} also deletes all that it holds, which is not known"
                warnings = [Notice("cascade", message)]
        if why:
            return Removal(
                entry, found, changes.describe_removal(entry, found, Action.ORPHAN, why, secrecy)
            )
        if doubt := deferred_because(entry.ref):
            return Removal(entry, found, notices=(Notice("delete-deferred", doubt),))
        note = "it is already being deleted" if found["metadata"].get("deletionTimestamp") else ""
        change = changes.describe_removal(entry, found, Action.DELETE, note, secrecy)
        removal = Removal(entry, found, change, tuple(warnings))
        if read_only:
            return removal
        try:
            cluster.delete(entry.ref, dry_run=True)
        except ApiError as error:
            if refusals.is_outage(error):
                raise
            hidden = masking.hidden_values(None, found, entry)
            reason = refusals.explain(error, found, secrecy.values | hidden)
            message = f"{entry.ref} cannot be deleted: {reason}"
            if "webhook" in reason and len(entries) > 1:  # it may only insist on an order
                return replace(removal, notices=(*warnings, Notice("delete-refused", message)))
            way_out = refusals.way_out(error)
            way_out += f'; lift that, or annotate it `{marks.PRUNE}: "false"` to leave it be'
            return replace(removal, error=Problem(message + way_out))
        return removal

    position = {name: at for at, name in enumerate(record.components)}
    return parallel.each(
        one, sorted(entries, key=lambda e: (rank(e, position), e.ref), reverse=True)
    )


def rank(entry: Entry, position: Mapping[str, int]) -> tuple[bool, int, int, int]:
    """Objects of one rank are deleted together, the highest rank first."""
    stage = order.stage(entry.ref)
    return stage != order.FOUNDATION, position.get(entry.component, -1), entry.wave, stage


def spare_what_is_used(
    removals: Iterable[Removal],
    steps: Iterable[Step],
    pods_in: Callable[[str], Iterable[Instance]],
    going: Collection[str],
    *,
    foreign: bool = False,
) -> list[Removal]:
    """Keep what pods will still use after the apply: those that stay, and those that start.

    Another tool deletes it all the same, so with `foreign` there is only a warning.
    """
    removals = list(removals)
    namespaces = {
        each.entry.ref.namespace
        for each in removals
        if each.action is Action.DELETE and each.entry.ref.type in USED_BY_PODS
    }
    users: dict[ObjectRef, str] = {}
    for namespace in namespaces:
        users |= users_among(pod for pod in pods_in(namespace) if pod.uid not in going)
    for step in steps if namespaces else ():
        result = step.preview.result
        starts_pods = dig(result, "spec", "replicas") != 0 and step.ref.type != JOB
        if step.ref.namespace in namespaces and starts_pods:
            for template in defaults.TEMPLATES:
                for read in podspec.reads(dig(result, *template, "spec")):
                    users[read.ref(step.ref.namespace)] = str(step.ref)

    def spared(removal: Removal) -> Removal:
        ref = removal.entry.ref
        if removal.action is not Action.DELETE or ref not in users:
            return removal
        if foreign:
            message = f"{ref} is deleted while {users[ref]} uses it, so new pods may not start"
            return replace(removal, notices=(*removal.notices, Notice("deleted-in-use", message)))
        message = f"{ref} left the blueprint, and stays for as long as {users[ref]} uses it"
        return Removal(removal.entry, removal.live, notices=(Notice("still-in-use", message),))

    return list(map(spared, removals))


def users_among(pods: Iterable[Instance]) -> dict[ObjectRef, str]:
    return {
        read.ref(pod.namespace): str(pod.ref)
        for pod in pods
        if not (pod.terminating or pod.finished)
        for read in pod.reads
    }


def _cascade(
    cluster: Cluster,
    record: Record,
    live: Manifest,
    staying: Collection[ObjectRef],
    wanted_elsewhere: Callable[[ObjectRef], bool],
) -> tuple[str, list[Notice]]:
    """Why a Namespace or CRD stays in spite of its annotation, or what goes with it."""
    ref = ObjectRef.of(live)
    if ref.type == CRD:
        kinds, namespace = {defined_kind(live)}, ""
    else:
        served = (each for each in cluster.discovery.resources() if "list" in each.verbs)
        kinds = {each.kind for each in served if each.namespaced and each.kind.name != "Event"}
        namespace = ref.name
    if namespace == record.stack.namespace:
        return "it holds the stack's record", []
    if any(each.type in kinds and namespace in ("", each.namespace) for each in staying):
        return "the stack still has objects in it", []

    def contents(kind: Kind) -> list[Manifest]:
        return list(cluster.items(kind, namespace)) if cluster.discovery.resource(kind) else []

    inside = [item for found in parallel.each(contents, sorted(kinds)) for item in found]
    refs = {ObjectRef.of(item): item for item in inside}
    if any(r.type in (SECRET, LEASE) and marks.INTERNAL in labels(i) for r, i in refs.items()):
        return "it holds another stack's record, or the controller", []
    for each, item in refs.items():
        ours = is_ours(record.stack, item) and each in record.entries
        stays = ours and (kept_because(item) or wanted_elsewhere(each))
        if stays or (each.type == PVC and marked_because(item)):
            return f"it would take along {each}, which is to stay", []
    others = Counter(
        each.kind
        for each, item in refs.items()
        if not (each in record.entries and is_ours(record.stack, item))
        and not item["metadata"].get("ownerReferences")
        and (each.kind, each.name) not in _IN_EVERY_NAMESPACE
    )
    listing = ", ".join(f"{count} {kind}" for kind, count in sorted(others.items()))
    return "", [Notice("cascade", f"deleting {ref} also deletes {listing}")] if others else []
