"""What outlives an object that is replaced: a StatefulSet's pods, and values that Git lacks."""

from collections.abc import Mapping
from dataclasses import replace

from asbuilt.core import fieldpath
from asbuilt.core.fieldpath import MISSING
from asbuilt.core.objects import STATEFUL_SET, Json, Manifest, ObjectRef, dig, labels
from asbuilt.plan.intent import Intent


def keeps_pods(live: Manifest, target: Manifest) -> bool:
    """Whether the successor can adopt the pods. A pod's host name and volumes cannot change."""
    if ObjectRef.of(live).type != STATEFUL_SET:
        return False
    same = all(
        (dig(live, "spec", name) or None) == (dig(target, "spec", name) or None)
        for name in ("selector", "serviceName")
    )
    return same and claim_templates(target) <= claim_templates(live)


def leaves_pods(live: Manifest) -> bool:
    """Whether it is being deleted in the way that leaves its pods running."""
    metadata = live["metadata"]
    return "deletionTimestamp" in metadata and "orphan" in (metadata.get("finalizers") or ())


def can_adopt(stateful_set: Manifest, pod: Manifest) -> bool:
    spec, name = stateful_set["spec"], pod["metadata"]["name"]
    claims = {dig(v, "persistentVolumeClaim", "claimName") for v in pod["spec"].get("volumes", ())}
    return (
        selects(spec.get("selector") or {}, labels(pod))
        and (spec.get("serviceName") or None) == pod["spec"].get("subdomain")
        and {f"{template}-{name}" for template in claim_templates(stateful_set)} <= claims
    )


def claim_templates(workload: Manifest | None) -> set[str]:
    templates = dig(workload, "spec", "volumeClaimTemplates") or ()
    return {str(dig(each, "metadata", "name")) for each in templates}


def retention(workload: Manifest | None, when: str) -> str:
    return dig(workload, "spec", "persistentVolumeClaimRetentionPolicy", when) or "Retain"


def inheritance(intent: Intent, live: Manifest) -> dict[str, Json]:
    """What only the live object knows, such as a chart's random values or an autoscaler's size."""
    values = ((path, fieldpath.get(live, path)) for path in _kept_paths(intent))
    return {fieldpath.show(path): value for path, value in values if value is not MISSING}


def inheriting(intent: Intent, values: Mapping[str, Json]) -> Intent:
    """For a successor that a killed apply did not get to create."""
    manifest = intent.item.manifest
    for path in (path for path in _kept_paths(intent) if path not in intent.item.rewritten):
        if fieldpath.show(path) in values and fieldpath.get(manifest, path[:-1]) is not MISSING:
            manifest = fieldpath.put(manifest, path, values[fieldpath.show(path)])
    return replace(intent, item=replace(intent.item, manifest=manifest))


def _kept_paths(intent: Intent) -> tuple[fieldpath.FieldPath, ...]:
    return (*intent.item.unstable, *intent.left_alone)


def selects(selector: Manifest, found: Mapping[str, str]) -> bool:
    def holds(term: Manifest) -> bool:
        if term.get("operator") in ("In", "NotIn"):
            listed = found.get(term["key"]) in term.get("values", ())
            return listed if term["operator"] == "In" else not listed
        return (term.get("key") in found) == (term.get("operator") == "Exists")

    equal = (selector.get("matchLabels") or {}).items() <= found.items()
    return equal and all(map(holds, selector.get("matchExpressions") or ()))
