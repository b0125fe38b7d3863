"""Reads what the cluster and the record know of one pod's past."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from asbuilt.core.objects import (
    CONTROLLER_REVISION,
    DEPLOYMENT,
    POD,
    REPLICA_SET,
    WORKLOADS,
    Kind,
    Manifest,
    ObjectRef,
    StackId,
    annotations,
)
from asbuilt.core.templates import bare_template
from asbuilt.instances.members import Place, Roster, claims_of
from asbuilt.instances.model import Instance, Owner, owners_of
from asbuilt.instances.parents import template_of
from asbuilt.instances.read import Reader
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.record.model import Record

_EVENT = Kind("", "Event")
_NUMBER = "deployment.kubernetes.io/revision"


@dataclass(frozen=True, slots=True)
class PodFacts:
    pod: Manifest
    place: Place
    record: Record
    workload: Manifest | None = None  # None unless a Deployment, StatefulSet or DaemonSet has it
    template: Manifest | None = None  # its revision's, while that exists
    previous: Manifest | None = None  # that of the revision before
    events: tuple[Manifest, ...] | None = ()  # None without the right to list them

    @property
    def instance(self) -> Instance:
        return Instance.of(self.pod)


def stack_marked(cluster: Cluster, ref: ObjectRef) -> StackId | None:
    """The stack that a pod's owners name. It may be of another namespace."""
    if (pod := cluster.get(ref)) is None:
        return None
    reader = Reader(cluster)
    owners = (reader.lookup(Owner(each, "")) for each in reader.lineage(Instance.of(pod)))
    mark = next((each.mark for each in owners if each and each.mark), "")
    namespace, _, name = mark.partition("/")
    return StackId(namespace, name) if namespace and name else None


def read_facts(cluster: Cluster, name: str, records: Iterable[Record]) -> PodFacts | None:
    """None if none of these stacks has a pod of that name."""
    reader = Reader(cluster)
    for record in records:
        roster = Roster(claims_of(record.stack, record))
        for namespace in sorted({each or record.stack.namespace for each in roster.namespaces}):
            pod = cluster.get(ObjectRef(*POD, namespace, name))
            found = list(roster.members([Instance.of(pod)], reader.lookup)) if pod else []
            if pod and found:
                return _facts(cluster, pod, found[0].place, record)
    return None


def _facts(cluster: Cluster, pod: Manifest, place: Place, record: Record) -> PodFacts:
    workload = cluster.get(place.workload) if place.workload.type in WORKLOADS else None
    if workload is None:
        return PodFacts(pod, place, record)
    revisions = sorted(_revisions(cluster, workload), key=_number)
    names, own = [each["metadata"]["name"] for each in revisions], Instance.of(pod).revision
    upto = revisions[: names.index(own) + 1] if own in names else []
    template, previous, *_ = (*(bare_template(template_of(r)) for r in upto[:-3:-1]), None, None)
    return PodFacts(pod, place, record, workload, template, previous, _events(cluster, pod))


def _revisions(cluster: Cluster, workload: Manifest) -> Iterator[Manifest]:
    ref, wanted = ObjectRef.of(workload), workload["spec"]["selector"].get("matchLabels") or {}
    kind = REPLICA_SET if ref.type == DEPLOYMENT else CONTROLLER_REVISION
    selector = ",".join(f"{key}={value}" for key, value in wanted.items())
    for each in cluster.items(kind, ref.namespace, labels=selector):
        if any(owner.uid == workload["metadata"]["uid"] for owner in owners_of(each)):
            yield each


def _number(revision: Manifest) -> int:
    number = str(revision.get("revision") or annotations(revision).get(_NUMBER, ""))
    return int(number) if number.isdecimal() else 0


def _events(cluster: Cluster, pod: Manifest) -> tuple[Manifest, ...] | None:
    try:
        return tuple(cluster.items(_EVENT, pod["metadata"]["namespace"]))
    except ApiError as error:
        if error.code != 403:
            raise
        return None
