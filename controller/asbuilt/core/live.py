"""Live objects without the server's and the built-in controllers' bookkeeping."""

from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json, Manifest

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

SERVER_METADATA = frozenset({
    "creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation",
    "managedFields", "resourceVersion", "selfLink", "uid",
})  # fmt: skip
BOOKKEEPING_ANNOTATIONS = frozenset({
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
})  # fmt: skip


def substance(live: Manifest, *, without: frozenset[str] = frozenset({LAST_APPLIED})) -> Manifest:
    """What someone could have asked for. By default kubectl's copy of the object goes too."""
    metadata = {k: v for k, v in live["metadata"].items() if k not in SERVER_METADATA}
    annotations = {
        key: value
        for key, value in (metadata.pop("annotations", None) or {}).items()
        if key not in BOOKKEEPING_ANNOTATIONS and key not in without
    }
    if annotations:
        metadata["annotations"] = annotations
    rest = live | {"metadata": metadata}
    rest.pop("status", None)
    return rest


def age_order(version: str) -> tuple[int, str]:
    """Resource versions of one kind grow, and compare as the numbers that they spell."""
    return len(version), version


def live_digest(live: Manifest) -> str:
    """Moves with anything that could change an apply's result. Never show it: it covers data."""
    metadata = live["metadata"]
    owners: list[Json] = sorted(
        (
            (entry.get("manager", ""), entry["operation"], entry.get("subresource", ""),
             entry["apiVersion"], entry.get("fieldsV1"))
            for entry in metadata.get("managedFields") or ()
            if entry.get("subresource") != "status"
        ),
        key=lambda owner: owner[:4],
    )  # fmt: skip
    form = substance(live, without=frozenset())
    return digest([form, owners, metadata.get("uid"), metadata.get("deletionTimestamp")])
