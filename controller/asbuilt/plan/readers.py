"""Pods outside the stack's own workloads that read configuration which the plan changes."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from asbuilt.core.errors import Notice
from asbuilt.core.objects import JOB, WORKLOADS, Manifest, ObjectRef
from asbuilt.instances.model import Instance, may_own_pods
from asbuilt.instances.read import Reader
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import configuration
from asbuilt.plan.configuration import Configs
from asbuilt.plan.forecast import bystanders
from asbuilt.plan.model import Fate, WorkloadChange


def assess(
    cluster: Cluster, reader: Reader, configs: Configs, covered: Collection[ObjectRef]
) -> Iterator[WorkloadChange | Notice]:
    """`covered` are the owners whose pods have their fates already."""
    moving = {ref: each for ref, each in configs.items() if each.may_differ}
    for namespace in sorted({ref.namespace for ref in moving}):
        try:
            owners = _by_owner(reader, namespace, moving, covered)
        except ApiError as error:
            if error.code != 403:
                raise
            message = f"pods in {namespace} that read changed configuration may be missing"
            yield Notice("pods-not-visible", f"{message}: they cannot be read")
            continue
        for ref, pods in sorted(owners.items()):
            live = _read(cluster, ref) if ref.type in WORKLOADS else None
            if (change := bystanders(ref, live, pods, moving)).effect is not Fate.KEPT:
                yield change


def _by_owner(
    reader: Reader, namespace: str, configs: Configs, covered: Collection[ObjectRef]
) -> dict[ObjectRef, list[Instance]]:
    owners = defaultdict(list)
    for pod in reader.in_namespace(namespace):
        reads = any(configuration.consumed(pod.reads, namespace, configs))
        if reads and not (pod.terminating or pod.finished):
            chain = [pod.ref, *filter(may_own_pods, reader.lineage(pod))]
            # A Job's pod ends by itself, and the next one reads the new values.
            if not any(each in covered or each.type == JOB for each in chain):
                owners[chain[-1]].append(pod)
    return owners


def _read(cluster: Cluster, ref: ObjectRef) -> Manifest | None:
    try:
        return cluster.get(ref)
    except ApiError as error:
        if error.code != 403:
            raise
        return None
