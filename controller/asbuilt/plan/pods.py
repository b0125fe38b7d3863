"""The pod that a controller would make from a template, and the resources that it counts for."""

from collections import defaultdict
from fractions import Fraction

from asbuilt.core.objects import (
    CRON_JOB,
    DAEMON_SET,
    DEPLOYMENT,
    JOB,
    REPLICA_SET,
    STATEFUL_SET,
    WORKLOADS,
    Json,
    Manifest,
    ObjectRef,
    dig,
    labels,
)
from asbuilt.core.quantity import by_value
from asbuilt.instances.model import REPLICATION_CONTROLLER
from asbuilt.plan.replacements import claim_templates

Amounts = dict[str, Fraction]

_MAKERS = WORKLOADS | {REPLICA_SET, REPLICATION_CONTROLLER, JOB, CRON_JOB}
# Policies may tell a controller's pod from a bare one by its owner and these labels.
_OWNERS = {DEPLOYMENT: REPLICA_SET, CRON_JOB: JOB}
_REVISION_LABELS = {
    DEPLOYMENT: "pod-template-hash",
    STATEFUL_SET: "controller-revision-hash",
    DAEMON_SET: "controller-revision-hash",
}
_NO_UID = "00000000-0000-0000-0000-000000000000"


def template_of(manifest: Manifest | None) -> Manifest | None:
    if manifest is None or (kind := ObjectRef.of(manifest).type) not in _MAKERS:
        return None
    holder = dig(manifest, "spec", "jobTemplate") if kind == CRON_JOB else manifest
    template = dig(holder, "spec", "template")
    return template if isinstance(dig(template, "spec"), dict) else None


def pod_of(manifest: Manifest) -> Manifest | None:
    """Its name is always the same, so that a refusal reads the same in every plan."""
    if (template := template_of(manifest)) is None:
        return None
    ref, spec = ObjectRef.of(manifest), template["spec"]
    name = f"{ref.name[:50].rstrip('.-')}-preview"
    own = {_REVISION_LABELS[ref.type]: "preview"} if ref.type in _REVISION_LABELS else {}
    if ref.type == STATEFUL_SET:
        own["statefulset.kubernetes.io/pod-name"] = name
        claims = sorted(claim_templates(manifest))
        volumes = [
            {"name": each, "persistentVolumeClaim": {"claimName": f"{each}-{name}"}}
            for each in claims
        ]
        volumes += (each for each in maps(spec, "volumes") if each.get("name") not in claims)
        spec = spec | {"volumes": volumes}
    owner = _OWNERS.get(ref.type, ref.type)
    reference = {
        "apiVersion": f"{owner.group}/v1".lstrip("/"),
        "kind": owner.name,
        "name": ref.name,
        "uid": _NO_UID,
        "controller": True,
    }
    metadata = {
        "name": name,
        "generateName": f"{ref.name}-",
        "namespace": ref.namespace,
        "labels": labels(template) | own,
        "annotations": dig(template, "metadata", "annotations") or {},
        "ownerReferences": [reference],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def containers(pod: Manifest) -> list[Manifest]:
    return [*maps(pod["spec"], "initContainers"), *maps(pod["spec"], "containers")]


def asked(holder: Manifest, side: str) -> Amounts:
    """A container's `requests` or `limits`. A limit stands in for a request that is missing."""
    limits = amounts(dig(holder, "resources", "limits"))
    return limits | amounts(dig(holder, "resources", side))


def total(pod: Manifest, side: str) -> Amounts:
    """Init containers run one at a time, beside the sidecars that were started before them."""
    running: Amounts = {}
    peak: Amounts = {}
    for container in maps(pod["spec"], "initContainers"):
        during = added(running, asked(container, side))
        peak = _highest(peak, during)
        if container.get("restartPolicy") == "Always":
            running = during
    running = added(running, *(asked(each, side) for each in maps(pod["spec"], "containers")))
    whole = _highest(peak, running) | amounts(dig(pod["spec"], "resources", side))
    overhead = amounts(pod["spec"].get("overhead"))
    return added(whole, {k: v for k, v in overhead.items() if side == "requests" or k in whole})


def amounts(quantities: Json) -> Amounts:
    """What is no quantity is the server's to refuse."""
    values = by_value(quantities, True) if isinstance(quantities, dict) else {}
    return {name: value for name, value in values.items() if isinstance(value, Fraction)}


def added(*parts: Amounts) -> Amounts:
    result: Amounts = defaultdict(Fraction)
    for part in parts:
        for name, value in part.items():
            result[name] += value
    return dict(result)


def times(part: Amounts, count: int) -> Amounts:
    return {name: value * count for name, value in part.items()}


def spelt(name: str, value: Fraction) -> str:
    in_bytes = "memory" in name or name.endswith("storage") or "hugepages" in name
    for power, unit in ((4, "Ti"), (3, "Gi"), (2, "Mi"), (1, "Ki")):
        if in_bytes and value and value % 1024**power == 0:
            return f"{value // 1024**power}{unit}"
    return str(value) if value.denominator == 1 else f"{round(value * 1000)}m"


def maps(holder: Json, field: str) -> list[Manifest]:
    value = dig(holder, field)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _highest(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: max(value, one.get(name, value)) for name, value in other.items()}
