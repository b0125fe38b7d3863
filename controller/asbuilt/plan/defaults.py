"""Fields that the control plane fills in, where a plain apply would fight it or lose to it."""

import base64
from collections.abc import Iterator

from asbuilt.core import fieldpath, marks
from asbuilt.core.fieldpath import MISSING, FieldPath
from asbuilt.core.objects import (
    CRD,
    HPA,
    JOB,
    PVC,
    SERVICE,
    SERVICE_ACCOUNT,
    Json,
    Kind,
    Manifest,
    ObjectRef,
    annotations,
    dig,
    labels,
    version_of,
)
from asbuilt.plan import ownership, services

TEMPLATES = (("spec", "template"), ("spec", "jobTemplate", "spec", "template"))
_CLUSTER_ROLE = Kind("rbac.authorization.k8s.io", "ClusterRole")
_BEYOND_V1 = {
    "autoscaling.alpha.kubernetes.io/behavior": "{}",
    "autoscaling.alpha.kubernetes.io/metrics": "[]",
}
_NETWORK_POLICY = Kind("networking.k8s.io", "NetworkPolicy")


def placeholder_bundles(manifest: Manifest) -> Iterator[FieldPath]:
    """A dummy CA in Git would overwrite the real one that an injector puts there."""
    ref = ObjectRef.of(manifest)
    holders: list[FieldPath] = []
    if ref.type == CRD:
        holders = [("spec", "conversion", "webhook", "clientConfig")]
    elif ref.group == "apiregistration.k8s.io":
        holders = [("spec",)]
    elif ref.group == "admissionregistration.k8s.io" and type(manifest.get("webhooks")) is list:
        names = (fieldpath.Match("name", str(dig(each, "name"))) for each in manifest["webhooks"])
        holders = [("webhooks", name, "clientConfig") for name in names]
    for holder in holders:
        bundle = fieldpath.get(manifest, (*holder, "caBundle"))
        if bundle is not MISSING and not _is_pem(bundle):
            yield (*holder, "caBundle")


def filled_by_others(manifest: Manifest) -> Iterator[FieldPath]:
    """Empty values where the control plane puts its own, which they would fight for ever."""
    kind = ObjectRef.of(manifest).type
    paths: list[FieldPath] = []
    if kind == _CLUSTER_ROLE and manifest.get("aggregationRule"):
        yield ("rules",)
    elif kind == PVC:
        paths = [("spec", "volumeName")]
    elif kind == SERVICE:
        paths = [("spec", name) for name in services.ALLOCATED]
        paths += [("spec", "ports", at, "nodePort") for at in range(len(services.ports(manifest)))]
    elif kind == SERVICE_ACCOUNT:
        paths = [("secrets",), ("imagePullSecrets",)]
    yield from (path for path in paths if fieldpath.get(manifest, path) in ("", 0, []))


def outlived(live: Manifest, body: Manifest) -> Iterator[tuple[FieldPath, Json]]:
    """Values to send, where a default from an earlier write would undo what Git now says."""
    ref = ObjectRef.of(body)
    if ref.type == _NETWORK_POLICY and isinstance(spec := body.get("spec"), dict):
        # Egress rules that are added later would not be enforced.
        path: FieldPath = ("spec", "policyTypes")
        if not spec.get("policyTypes") and _is_up_to_us(live, path):
            yield path, ["Ingress", "Egress"] if spec.get("egress") else ["Ingress"]
    if ref.type == HPA and version_of(body) == "v1":  # what it still has from a time as v2
        for key, empty in _BEYOND_V1.items():
            if key in annotations(live).keys() - annotations(body):
                yield ("metadata", "annotations", key), empty
    for template in TEMPLATES if ref.built_in else ():
        # The server restores each of these two from the other.
        name, alias = (
            (*template, "spec", each) for each in ("serviceAccountName", "serviceAccount")
        )
        unset = isinstance(dig(body, *template, "spec"), dict) and not (
            dig(body, *name) or dig(body, *alias)
        )
        if unset and dig(live, *name) and _is_up_to_us(live, name) and _is_up_to_us(live, alias):
            yield from ((name, ""), (alias, ""))


def leftover_sources(merged: Manifest, body: Manifest) -> Iterator[FieldPath]:
    """A volume with no source got `emptyDir` by default, which nobody owns and no apply removes."""
    for template in TEMPLATES if ObjectRef.of(body).built_in else ():
        for volume in dig(body, *template, "spec", "volumes") or ():
            if volume.keys() - {"name"} and "emptyDir" not in volume:
                which = fieldpath.Match("name", str(volume.get("name")))
                path: FieldPath = (*template, "spec", "volumes", which, "emptyDir")
                if fieldpath.get(merged, path) == {}:
                    yield path


def with_inherited_labels(pruned: Manifest, merged: Manifest) -> Manifest:
    """A Job with no labels got its template's at creation, which was not its creator's doing."""
    own = labels(merged)
    if own and ObjectRef.of(merged).type == JOB and own == labels(merged["spec"]["template"]):
        return pruned | {"metadata": pruned["metadata"] | {"labels": own}}
    return pruned


def _is_up_to_us(live: Manifest, path: FieldPath) -> bool:
    manager = ownership.manager_of(live, path)
    return manager in ("", marks.MANAGER) or ownership.is_predecessor(manager, live)


def _is_pem(bundle: Json) -> bool:
    try:
        return b"-----BEGIN" in base64.b64decode(bundle)
    except (ValueError, TypeError):
        return False
