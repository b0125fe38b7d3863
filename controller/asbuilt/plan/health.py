"""Readiness, where the object alone does not tell."""

from collections import Counter
from typing import NamedTuple

from asbuilt.core import fieldpath
from asbuilt.core.objects import JOB, PVC, Kind, Manifest, ObjectRef, dig
from asbuilt.core.readiness import READY, Readiness, readiness
from asbuilt.instances.trouble import in_words, troubles_of
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import quoting
from asbuilt.plan.gather import LiveObjects
from asbuilt.record.model import Record

_STORAGE_CLASS = Kind("storage.k8s.io", "StorageClass")


def judge(cluster: Cluster, live: Manifest) -> Readiness:
    """A claim that is bound only for its first pod is left to that pod's workload."""
    verdict = readiness(live)
    if verdict.ready:
        return verdict
    name = dig(live, "spec", "storageClassName")
    pending = (
        dig(live, "status", "phase") == "Pending" and "deletionTimestamp" not in live["metadata"]
    )
    if ObjectRef.of(live).type != PVC or not (name and pending):
        return verdict
    try:
        mode = dig(cluster.get(ObjectRef(*_STORAGE_CLASS, "", name)), "volumeBindingMode")
    except ApiError as error:
        if error.code != 403:
            raise
        return READY  # a namespace's admin cannot tell
    return READY if mode == "WaitForFirstConsumer" else verdict


class ComponentHealth(NamedTuple):
    name: str
    objects: int
    problems: list[str]


def of_components(cluster: Cluster, record: Record) -> list[ComponentHealth]:
    entries = [each for each in record.entries.values() if not (each.hook or each.dropped)]
    live = LiveObjects(cluster)
    live.read((entry.ref, "") for entry in entries)
    problems: dict[str, list[str]] = {name: [] for name in record.components}
    for entry in entries:
        troubles: list[str] = []
        if found := live[entry.ref]:
            hidden = list(quoting.values_at(found, map(fieldpath.parse, entry.hidden)))
            if message := quoting.scrub(judge(cluster, found).message, hidden):
                troubles = [quoting.scrub(each, hidden) for each in _troubles(cluster, found)]
        else:
            message = "" if entry.manifest and vanishes(entry.manifest) else "it does not exist"
        if message:
            problems[entry.component] += (f"{entry.ref}: {message}", *troubles)
    for name, state in record.components.items():
        if state.rounds:
            problems[name].append("its hooks have not all run")
    counts = Counter(entry.component for entry in entries)
    return [ComponentHealth(name, counts[name], found) for name, found in problems.items()]


def _troubles(cluster: Cluster, live: Manifest) -> tuple[str, ...]:
    try:
        return in_words(troubles_of(cluster, [live]))
    except ApiError as error:
        if error.code != 403:
            raise
        return (f"{ObjectRef.of(live)}: this account may not read its pods",)


def vanishes(manifest: Manifest) -> bool:
    """Whether the control plane removes it once it has run, so that its absence is no drift."""
    ref = ObjectRef.of(manifest)
    if ref.type == JOB:
        return dig(manifest, "spec", "ttlSecondsAfterFinished") is not None
    if manifest.get("type") == "bootstrap.kubernetes.io/token":
        return dig(manifest, "data", "expiration") is not None
    return ref.built_in and ref.kind in ("CertificateSigningRequest", "Event")
