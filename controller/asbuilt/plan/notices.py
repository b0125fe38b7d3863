"""Warnings about one object."""

from collections.abc import Iterator

from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import Notice
from asbuilt.core.fieldpath import MISSING
from asbuilt.core.objects import (
    CRD,
    JOB,
    PVC,
    SECRET,
    STATEFUL_SET,
    Manifest,
    ObjectRef,
    annotations,
    dig,
    labels,
)
from asbuilt.plan import ownership
from asbuilt.plan.changes import changed_paths
from asbuilt.plan.intent import REPLICAS, Intent
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.plan.objects import Preview
from asbuilt.record.model import Entry


def foreign_owner(live: Manifest) -> Notice | None:
    """One message for a whole release or application, so that it is shown once."""
    marked = labels(live) | annotations(live)
    if release := marked.get("helm.toolkit.fluxcd.io/name"):
        who = f"Flux's HelmRelease {release}"
        way = "suspend it in Flux's Git before you delete it, or Flux uninstalls the release"
    elif release := marked.get("meta.helm.sh/release-name"):
        namespace = marked.get("meta.helm.sh/release-namespace", "NAMESPACE")
        who = f"the Helm release {release}"
        way = (
            "never `helm uninstall`, which deletes them; forget the release with "
            f"`kubectl delete secret -n {namespace} -l owner=helm,name={release}`"
        )
    elif name := marked.get("kustomize.toolkit.fluxcd.io/name"):
        who = f"Flux's Kustomization {name}"
        way = "set `prune: false` and `suspend: true` in Flux's Git before you delete it"
    elif application := _argo_application(live, marked):
        who = f"the Argo CD application {application}"
        way = f"detach it with `argocd app delete {application} --cascade=false`"
    else:
        return None
    return Notice(
        "foreign-owner",
        f"{who} still marks objects of this stack, and could change or delete them: {way}. "
        "Then remove its marks (docs/migrating.md)",
    )


def about(
    intent: Intent, preview: Preview, entry: Entry | None, change: ObjectChange | None
) -> Iterator[Notice]:
    ref, live = intent.item.ref, preview.live
    if live and entry and entry.manifest:
        yield from _left_behind(intent, preview, entry.manifest)
    if change is None:
        return
    yield from intent.notices
    yield from (Notice("server-warning", f"{ref}: {text}") for text in preview.warnings)
    if live is None:
        return
    if live["metadata"].get("deletionTimestamp"):
        held = ", ".join(live["metadata"].get("finalizers") or ()) or "its grace period"
        yield Notice("terminating", f"{ref} is being deleted, and waits for {held}")
    filled_in = live.get("type") == "kubernetes.io/service-account-token"
    if ref.type == SECRET and not (entry and entry.uid) and not filled_in:
        extra = (preview.result.get("data") or {}).keys() - (intent.item.manifest.get("data") or {})
        if extra:
            keys = ", ".join(sorted(extra))
            yield Notice("extra-keys", f"{ref} has keys that Git lacks, and keeps them: {keys}")
    before, after = dig(live, "spec", "replicas"), dig(preview.result, "spec", "replicas")
    if before != after and fieldpath.get(intent.body(live), REPLICAS) is MISSING:
        yield Notice(
            "replicas-default",
            f"{ref} goes from {before} to {after} replicas, because Git no longer sets them; "
            "set them, or `ignore` spec.replicas",
        )
    frozen = ref.type == JOB or live.get("immutable")
    if frozen and intent.item.unknown and change.action is not Action.REPLACE:
        yield Notice("may-replace", f"{ref} is replaced if a value known after apply differs")
    if change.action is Action.REPLACE:
        yield from data_lost(live)
        if ref.type == CRD:
            yield Notice("cascade", f"replacing {ref} deletes all objects of its kind")
        if any(each.path.startswith("spec.volumeClaimTemplates") for each in change.fields):
            message = f"{ref}: claims that already exist do not follow volumeClaimTemplates"
            yield Notice("claims-unchanged", message)
    elif isinstance(before, int) and isinstance(after, int) and after < before:
        yield from _claims_lost(preview.result, "whenScaled")


def data_lost(live: Manifest) -> Iterator[Notice]:
    """What goes for good when this object is deleted or replaced."""
    if (ref := ObjectRef.of(live)).type == PVC:
        yield Notice(
            "data-loss", f"{ref} is deleted, and its data too unless the volume is retained"
        )
    yield from _claims_lost(live, "whenDeleted")


def _claims_lost(workload: Manifest, when: str) -> Iterator[Notice]:
    ref = ObjectRef.of(workload)
    policy = dig(workload, "spec", "persistentVolumeClaimRetentionPolicy", when)
    if ref.type == STATEFUL_SET and policy == "Delete":
        message = f"{ref} has `{when}: Delete`, so the volumes of the instances that go are deleted"
        yield Notice("data-loss", message)


def _left_behind(intent: Intent, preview: Preview, recorded: Manifest) -> Iterator[Notice]:
    for path in changed_paths(recorded, intent.own):
        dropped = fieldpath.get(intent.item.manifest, path) is MISSING
        if dropped and path not in intent.left_alone:
            manager = ownership.manager_of(preview.result, path)
            if manager not in ("", marks.MANAGER):
                yield Notice(
                    "field-left-behind",
                    f"{intent.item.ref}: {fieldpath.show(path)} left Git and stays, because "
                    f"{manager} has set it too",
                )


def _argo_application(live: Manifest, marked: dict[str, str]) -> str | None:
    if tracking := marked.get("argocd.argoproj.io/tracking-id"):
        return tracking.partition(":")[0].replace("_", "/")  # outside Argo CD's own namespace
    if application := marked.get("argocd.argoproj.io/instance"):
        return application
    label = "app.kubernetes.io/instance"  # Argo CD's older mark, which charts use too
    if label in marked and ownership.manager_of(live, ("metadata", "labels", label)).startswith(
        "argocd"
    ):
        return marked[label]
    return None
