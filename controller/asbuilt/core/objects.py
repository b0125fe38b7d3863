"""Kubernetes objects as plain JSON, and the names that identify them."""

from functools import lru_cache
from typing import Any, NamedTuple, Self

Json = Any
Manifest = dict[str, Any]


class Kind(NamedTuple):
    group: str
    name: str


_kind = lru_cache(1024)(Kind)  # a plan asks each object's kind dozens of times

CONFIG_MAP = Kind("", "ConfigMap")
NAMESPACE = Kind("", "Namespace")
POD = Kind("", "Pod")
PV = Kind("", "PersistentVolume")
PVC = Kind("", "PersistentVolumeClaim")
SECRET = Kind("", "Secret")
SERVICE = Kind("", "Service")
SERVICE_ACCOUNT = Kind("", "ServiceAccount")
CONTROLLER_REVISION = Kind("apps", "ControllerRevision")
DAEMON_SET = Kind("apps", "DaemonSet")
DEPLOYMENT = Kind("apps", "Deployment")
REPLICA_SET = Kind("apps", "ReplicaSet")
STATEFUL_SET = Kind("apps", "StatefulSet")
CRON_JOB = Kind("batch", "CronJob")
JOB = Kind("batch", "Job")
CRD = Kind("apiextensions.k8s.io", "CustomResourceDefinition")
HPA = Kind("autoscaling", "HorizontalPodAutoscaler")
LEASE = Kind("coordination.k8s.io", "Lease")
STACK = Kind("asbuilt.dev", "Stack")
STACK_SET = Kind("asbuilt.dev", "StackSet")

WORKLOADS = frozenset({DEPLOYMENT, STATEFUL_SET, DAEMON_SET})

_BUILT_IN_GROUPS = frozenset({"", "apps", "autoscaling", "batch", "policy"}) | {
    f"{name}.k8s.io"
    for name in (
        "admissionregistration", "apiextensions", "apiregistration", "certificates",
        "coordination", "discovery", "events", "flowcontrol.apiserver", "networking", "node",
        "rbac.authorization", "resource", "scheduling", "storage",
    )
}  # fmt: skip


class ObjectRef(NamedTuple):
    """An object's identity. The version is no part of it; `namespace` is "" at cluster scope."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        metadata = manifest["metadata"]
        group = manifest["apiVersion"].rpartition("/")[0]
        return cls(group, manifest["kind"], metadata.get("namespace") or "", metadata["name"])

    @property
    def type(self) -> Kind:
        return _kind(self.group, self.kind)

    @property
    def built_in(self) -> bool:
        return self.group in _BUILT_IN_GROUPS

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}"


class StackId(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def dig(value: Json, *keys: str) -> Json:
    """The value under nested keys, or None."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def annotations(manifest: Manifest | None) -> dict[str, str]:
    return dig(manifest, "metadata", "annotations") or {}


def labels(manifest: Manifest | None) -> dict[str, str]:
    return dig(manifest, "metadata", "labels") or {}


def version_of(manifest: Manifest) -> str:
    return str(manifest["apiVersion"]).rpartition("/")[2]
