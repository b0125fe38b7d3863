"""Warnings about one object."""

from collections.abc import Iterable, Iterator

from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import Notice
from asbuilt.core.fieldpath import MISSING
from asbuilt.core.objects import (
    CRD,
    JOB,
    PV,
    PVC,
    SECRET,
    Manifest,
    ObjectRef,
    annotations,
    dig,
    labels,
)
from asbuilt.instances.model import owners_of
from asbuilt.plan import ownership
from asbuilt.plan.changes import changed_paths
from asbuilt.plan.configuration import data_keys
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
    if live is None or live["metadata"].get("deletionTimestamp"):
        yield from _drawn_again(intent, entry)
    if live is None:
        return
    if entry and (lost := _generated(entry, live) - _keys(preview.result)):
        yield _generated_lost(ref, lost, "loses")
    yield from _storage_changes(live, preview.result)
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
        yield from deleted(live, None)
        if ref.type == CRD:
            yield Notice("cascade", f"replacing {ref} deletes all objects of its kind")
        if any(each.path.startswith("spec.volumeClaimTemplates") for each in change.fields):
            message = f"{ref}: claims that already exist do not follow volumeClaimTemplates"
            yield Notice("claims-unchanged", message)


def deleted(live: Manifest, entry: Entry | None) -> Iterator[Notice]:
    """What goes for good with this object, apart from claims."""
    if (ref := ObjectRef.of(live)).type == PV:
        message = f"{ref}{_bound(live)} is deleted, and its data too unless its policy is Retain"
        yield Notice("data-loss", message)
    if entry and (keys := _generated(entry, live)):
        yield _generated_lost(ref, keys, "is deleted with")


def cached(ref: ObjectRef) -> Notice:
    return Notice(
        "immutable-cached",
        f"{ref} is immutable, and is replaced under the same name. While an old pod uses it, that "
        "node gives the old content to new pods too; give it a new name instead",
    )


def _storage_changes(live: Manifest, result: Manifest) -> Iterator[Notice]:
    """Updates after which Kubernetes deletes data by itself."""
    ref = ObjectRef.of(live)
    if ref.type == PVC:
        before, after = ({each.uid for each in owners_of(side)} for side in (live, result))
        if after and after != before:
            message = f"{ref} gets another owner, and is deleted as soon as that does not exist"
            yield Notice("data-loss", message)
    if ref.type != PV:
        return
    was, now = (dig(side, "spec", "persistentVolumeReclaimPolicy") for side in (live, result))
    if was == "Retain" != now:
        released = dig(live, "status", "phase") == "Released"
        when = "now, since its claim is gone" if released else "when its claim goes"
        yield Notice(
            "data-loss", f"{ref}{_bound(live)} is no longer retained: its data goes {when}"
        )
    if _bound(live) not in ("", _bound(result)):
        yield Notice("data-loss", f"{ref}{_bound(live)} is taken from that claim")


def _bound(volume: Manifest) -> str:
    claim = dig(volume, "spec", "claimRef")
    return f", of the claim {claim.get('namespace')}/{claim.get('name')}," if claim else ""


def _generated(entry: Entry, live: Manifest) -> frozenset[str]:
    """The keys of a Secret that a chart drew at random: the record hides them, and lacks them."""
    if entry.ref.type != SECRET or entry.manifest is None:
        return frozenset()
    return (data_keys(map(fieldpath.parse, entry.hidden)) & _keys(live)) - _keys(entry.manifest)


def _keys(secret: Manifest) -> frozenset[str]:
    return frozenset(secret.get("data") or ())


def _generated_lost(ref: ObjectRef, keys: Iterable[str], verb: str) -> Notice:
    names = ", ".join(sorted(keys))
    return Notice("data-loss", f"{ref} {verb} generated values that Git cannot restore: {names}")


def _drawn_again(intent: Intent, entry: Entry | None) -> Iterator[Notice]:
    ref, keys = intent.item.ref, data_keys(intent.item.unstable)
    if ref.type == SECRET and keys and entry and entry.uid and entry.replacing is None:
        yield Notice(
            "data-loss",
            f"{ref} was deleted, and comes back with new random values in "
            f"{', '.join(sorted(keys))}; restore it first if anything depends on the old ones",
        )


def _left_behind(intent: Intent, preview: Preview, recorded: Manifest) -> Iterator[Notice]:
    for path in changed_paths(recorded, intent.own):
        dropped = fieldpath.get(intent.item.manifest, path) is MISSING
        stays = fieldpath.get(preview.result, path) == fieldpath.get(preview.live, path)
        if dropped and stays and path not in intent.left_alone:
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
