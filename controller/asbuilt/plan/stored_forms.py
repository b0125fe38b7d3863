"""An object as the server would store it, for a plan that may not ask. Pure.

It covers pod templates, where one byte decides whether pods restart, and the common kinds around
them. Kubernetes cannot change a template's defaults, since that would roll every workload.
"""

import math
import re
from collections.abc import Callable, Iterable
from fractions import Fraction

from asbuilt.core import fieldpath, quantity
from asbuilt.core.objects import Json, Manifest, ObjectRef, dig
from asbuilt.plan.defaults import TEMPLATES

_QUANTITIES = frozenset({"limits", "requests", "overhead", "hard"})
_LONE_QUANTITIES = frozenset({"sizeLimit", "divisor", "averageValue"})
# Maps whose keys are the user's, and in which an empty text is a value.
_OPEN_MAPS = frozenset({
    "annotations", "binaryData", "data", "labels", "matchLabels", "nodeSelector", "options",
    "parameters", "volumeAttributes",
})  # fmt: skip
# Go drops a zero, false or empty text unless its field is a pointer. Most texts are not pointers,
# and most numbers and booleans are.
_DROPPED_AT_ZERO = frozenset({
    "failureThreshold", "hostIPC", "hostNetwork", "hostPID", "hostPort", "initialDelaySeconds",
    "minReadySeconds", "nodePort", "paused", "periodSeconds", "publishNotReadyAddresses",
    "readOnly", "stdin", "stdinOnce", "successThreshold", "targetPort", "timeoutSeconds", "tty",
})  # fmt: skip
_KEPT_WHEN_EMPTY = frozenset({"apiGroup", "runtimeClassName", "service", "storageClassName"})
_PROBE = {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}
_FILE_MODE = 0o644
_RETAIN = {"whenDeleted": "Retain", "whenScaled": "Retain"}


def as_stored(manifest: Manifest) -> Manifest:
    """What is malformed stays as it is, for the server to refuse. So does a custom resource."""
    ref = ObjectRef.of(manifest)
    if not ref.built_in or ref.kind == "CustomResourceDefinition":
        return manifest
    kept = {k: v for k, v in manifest["metadata"].items() if k == "managedFields"}
    result: Manifest = _encoded(fieldpath.drop(manifest, ("metadata", "managedFields")))
    result["metadata"] |= kept
    for holder in TEMPLATES:
        for pod in _maps(dig(result, *holder, "spec")):
            _pod(pod)
            _fill(dig(result, *holder), metadata={})
    if ref.kind == "Namespace":
        _fill(result["metadata"], labels={})
        _fill(result["metadata"]["labels"], **{"kubernetes.io/metadata.name": ref.name})
    if ref.kind == "Secret":
        _fill(result, type="Opaque")
    for subject in _maps(result.get("subjects")):
        _fill(subject, **({} if subject.get("kind") == "ServiceAccount" else _RBAC))
        if not subject.get("apiGroup"):
            subject.pop("apiGroup", None)
    for spec in _maps(result.get("spec")) if ref.kind in _SPECS else ():
        _SPECS[ref.kind](spec)
    return result


def spelt(value: Json, *, to_milli: bool = False) -> Json:
    """A quantity in the server's spelling, which keeps its family of units: `1024Mi` is `1Gi`."""
    text, amount = str(value).strip(), quantity.parse(value)
    if amount is None or isinstance(value, bool):
        return value
    step = Fraction(1, 1000 if to_milli else 10**9)
    amount = math.ceil(amount / step) * step
    if not amount:
        return "0"
    if text.endswith("i") and amount.denominator == 1 and abs(amount) >= 1024:
        power = max(n for n in range(7) if amount % 1024**n == 0)
        return f"{amount // 1024**power}{('', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei')[power]}"
    power = max(n for n in range(-3, 7) if amount % Fraction(1000) ** n == 0)
    unit = "num kMGTPE"[power + 3].strip()
    if power and re.search("[eE][-+]?[0-9]", text):
        unit = f"e{3 * power}"
    return f"{amount / Fraction(1000) ** power}{unit}"


def _encoded(value: Json, name: str = "") -> Json:
    """A deep copy, without what does not survive the server's types."""
    if isinstance(value, list):
        return [_encoded(each) for each in value]
    if not isinstance(value, dict):
        return spelt(value) if name in _LONE_QUANTITIES else value
    if name in _QUANTITIES:
        return {key: spelt(each, to_milli=True) for key, each in value.items()}
    if name in _OPEN_MAPS:
        return dict(value)
    pairs = ((key, _encoded(each, key)) for key, each in value.items())
    return {key: each for key, each in pairs if not _is_dropped(key, each, name)}


def _is_dropped(key: str, value: Json, holder: str) -> bool:
    if value == "":
        return key not in _KEPT_WHEN_EMPTY
    if value == {}:
        return key in _OPEN_MAPS or key in _QUANTITIES
    if value == 0:
        return key in _DROPPED_AT_ZERO and holder != "csi"
    return value is None or value == []


def _pod(pod: Manifest) -> None:
    _fill(pod, dnsPolicy="ClusterFirst", restartPolicy="Always", securityContext={})
    _fill(pod, schedulerName="default-scheduler", terminationGracePeriodSeconds=30)
    if account := pod.get("serviceAccountName") or pod.get("serviceAccount"):
        pod |= {"serviceAccountName": account, "serviceAccount": account}
    for container in _maps(pod.get("initContainers"), pod.get("containers")):
        _container(container)
    for volume in _maps(pod.get("volumes")):
        _volume(volume)


def _container(container: Manifest) -> None:
    _fill(container, imagePullPolicy=pull_policy(container.get("image")), resources={})
    _fill(container, terminationMessagePath="/dev/termination-log", terminationMessagePolicy="File")
    for port in _maps(container.get("ports")):
        _fill(port, protocol="TCP")
    for variable in _maps(container.get("env")):
        _reference(variable.get("valueFrom"))
    probes = _maps(*(container.get(f"{n}Probe") for n in ("liveness", "readiness", "startup")))
    for probe in probes:
        _fill(probe, **_PROBE)
        _fill(probe.get("grpc"), service="")
    for handler in _maps(
        probes, *(dig(container, "lifecycle", n) for n in ("postStart", "preStop"))
    ):
        _fill(handler.get("httpGet"), path="/", scheme="HTTP")


def _volume(volume: Manifest) -> None:
    if volume.keys() == {"name"}:
        volume["emptyDir"] = {}
    for name in ("configMap", "downwardAPI", "projected", "secret"):
        _fill(volume.get(name), defaultMode=_FILE_MODE)
    _fill(volume.get("hostPath"), type="")
    _fill(volume.get("image"), pullPolicy=pull_policy(dig(volume, "image", "reference")))
    for claim in _maps(dig(volume, "ephemeral", "volumeClaimTemplate")):
        _fill(claim, metadata={})
        _claim(claim.get("spec"))
    for source in _maps(volume, dig(volume, "projected", "sources")):
        _fill(source.get("serviceAccountToken"), expirationSeconds=3600)
        for item in _maps(dig(source, "downwardAPI", "items")):
            _reference(item)


def _reference(holder: Json) -> None:
    _fill(dig(holder, "fieldRef"), apiVersion="v1")
    _fill(dig(holder, "resourceFieldRef"), divisor="0")
    _fill(dig(holder, "fileKeyRef"), optional=False)


def pull_policy(image: Json) -> str:
    name, pinned, _ = str(image).partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or not (tag or pinned) else "IfNotPresent"


def _deployment(spec: Manifest) -> None:
    _fill(spec, replicas=1, revisionHistoryLimit=10, progressDeadlineSeconds=600)
    _strategy(spec, "strategy", maxSurge="25%", maxUnavailable="25%")


def _daemon_set(spec: Manifest) -> None:
    _fill(spec, revisionHistoryLimit=10)
    _strategy(spec, "updateStrategy", maxSurge=0, maxUnavailable=1)


def _stateful_set(spec: Manifest) -> None:
    _fill(spec, replicas=1, revisionHistoryLimit=10, podManagementPolicy="OrderedReady")
    _fill(spec, serviceName="", persistentVolumeClaimRetentionPolicy={})
    _fill(spec["persistentVolumeClaimRetentionPolicy"], **_RETAIN)
    strategy = spec.get("updateStrategy")
    if not dig(strategy, "type") or dig(strategy, "rollingUpdate") is not None:
        _strategy(spec, "updateStrategy", partition=0)
    for claim in _maps(spec.get("volumeClaimTemplates")):
        claim |= {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
        claim["status"] = {"phase": "Pending"}
        _claim(claim.get("spec"))


def _strategy(spec: Manifest, name: str, **rolling: Json) -> None:
    _fill(spec, **{name: {}})
    for strategy in _maps(spec[name]):
        _fill(strategy, type="RollingUpdate")
        if strategy["type"] == "RollingUpdate":
            _fill(strategy, rollingUpdate={})
            _fill(strategy["rollingUpdate"], **rolling)
        else:  # most kinds refuse the leftover, so a deployer has to drop it
            strategy.pop("rollingUpdate", None)


def _claim(spec: Json) -> None:
    _fill(spec, volumeMode="Filesystem", resources={})


def _service(spec: Manifest) -> None:
    _fill(spec, type="ClusterIP", sessionAffinity="None")
    for port in _maps(spec.get("ports")):
        _fill(port, protocol="TCP", targetPort=port.get("port"))


def _cron_job(spec: Manifest) -> None:
    _fill(spec.get("jobTemplate"), metadata={})
    _fill(spec, concurrencyPolicy="Allow", suspend=False)
    _fill(spec, successfulJobsHistoryLimit=3, failedJobsHistoryLimit=1)


def _job(spec: Manifest) -> None:
    _fill(spec, completionMode="NonIndexed", suspend=False)
    _fill(spec, **({} if "parallelism" in spec else {"completions": 1}), parallelism=1)
    _fill(spec, **({} if "backoffLimitPerIndex" in spec else {"backoffLimit": 6}))


def _network_policy(spec: Manifest) -> None:
    _fill(spec, policyTypes=["Ingress", "Egress"] if spec.get("egress") else ["Ingress"])
    for rule in _maps(spec.get("ingress"), spec.get("egress")):
        for port in _maps(rule.get("ports")):
            _fill(port, protocol="TCP")


def _limit_range(spec: Manifest) -> None:
    for limit in _maps(spec.get("limits")):
        for name in limit.keys() - {"type"}:
            limit[name] = _encoded(limit[name], "limits")
        if limit.get("type") == "Container":
            for name, *sources in (("default", "max"), ("defaultRequest", "default", "min")):
                for source in _maps(*map(limit.get, sources)):
                    _fill(limit, **{name: {}})
                    _fill(limit[name], **source)


def _fill(holder: Json, /, **defaults: Json) -> None:
    if isinstance(holder, dict):
        for name, value in defaults.items():
            holder.setdefault(name, value)


def _maps(*values: Json) -> list[Manifest]:
    """The maps among these values, or in those that are lists."""
    lists: Iterable[Json] = (each if isinstance(each, list) else [each] for each in values)
    return [each for found in lists for each in found if isinstance(each, dict)]


_RBAC = {"apiGroup": "rbac.authorization.k8s.io"}
_SPECS: dict[str, Callable[[Manifest], None]] = {
    "CronJob": _cron_job,
    "DaemonSet": _daemon_set,
    "Deployment": _deployment,
    "HorizontalPodAutoscaler": lambda spec: _fill(spec, minReplicas=1),
    "Job": _job,
    "LimitRange": _limit_range,
    "NetworkPolicy": _network_policy,
    "PersistentVolumeClaim": _claim,
    "Pod": _pod,
    "Service": _service,
    "StatefulSet": _stateful_set,
}
