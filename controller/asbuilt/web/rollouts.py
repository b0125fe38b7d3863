"""A stack's instances by workload and revision."""

from dataclasses import dataclass, field
from typing import NamedTuple

from asbuilt.core.objects import Manifest, ObjectRef, StackId
from asbuilt.core.readiness import State, readiness
from asbuilt.instances.listing import Listing, read_listing
from asbuilt.instances.members import Member, Place
from asbuilt.instances.model import Instance
from asbuilt.instances.parents import template_of
from asbuilt.instances.trouble import why_unready
from asbuilt.kube.watched import WatchedCluster
from asbuilt.record.model import Record
from asbuilt.web.contents import Contents
from asbuilt.web.summary import pods_wanted

_TONES = {
    "Ready": "ok",
    "Terminating": "quiet",
    "Pending": "busy",
    "ContainerCreating": "busy",
    "NotReady": "warn",
    "SchedulingGated": "warn",
}


class Pod(NamedTuple):
    instance: Instance
    state: str  # one word
    why: str

    @property
    def tone(self) -> str:
        return _TONES.get(self.state, "bad")


@dataclass
class Revision:
    name: str
    place: Place
    images: list[str]
    pods: list[Pod] = field(default_factory=list)


@dataclass
class Rollout:
    workload: ObjectRef
    component: str
    wanted: int | None = None  # None for a Job, or an operator's resource
    waits_for: str = ""
    failed: bool = False
    revisions: list[Revision] = field(default_factory=list)  # the current one first

    @property
    def pods(self) -> list[Pod]:
        return [pod for each in self.revisions for pod in each.pods]


def list_instances(cluster: WatchedCluster, stack: StackId, contents: Contents) -> Listing:
    record = contents.record or Record(stack)
    return read_listing(cluster, record, usage=False, observed=contents.observed)


def pod_of(cluster: WatchedCluster, member: Member, contents: Contents) -> Pod:
    instance, place = member
    if instance.ready or instance.terminating:
        return Pod(instance, instance.state, "")
    state, _, why = why_unready(cluster, instance).partition(": ")
    scrub = contents.secrecy.scrubber(place.workload, cluster.get(instance.ref))
    return Pod(instance, state, scrub(why))


def rollouts(cluster: WatchedCluster, members: list[Member], contents: Contents) -> list[Rollout]:
    """A workload without pods is there too."""
    found = {ObjectRef.of(live): _rollout(live, contents) for live in contents.workloads}
    revisions: dict[tuple[ObjectRef, str], Revision] = {}
    for member in members:
        instance, place = member
        if place.workload not in found:
            found[place.workload] = Rollout(place.workload, place.component)
        if (key := (place.workload, instance.revision)) not in revisions:
            images = contents.secrecy.images(place.workload, cluster.get(instance.ref))
            revisions[key] = Revision(instance.revision, place, images)
            found[place.workload].revisions.append(revisions[key])
        revisions[key].pods.append(pod_of(cluster, member, contents))
    for each in found.values():
        each.revisions.sort(key=lambda one: (not one.place.up_to_date, -_newest(one), one.name))
    components = list(contents.record.components) if contents.record else []
    order = {name: at for at, name in enumerate(components)}
    return sorted(found.values(), key=lambda it: (order.get(it.component, 0), it.workload))


def _rollout(live: Manifest, contents: Contents) -> Rollout:
    ref = ObjectRef.of(live)
    entry = contents.record.entries.get(ref) if contents.record else None
    component = entry.component if entry else (contents.observed or {}).get(ref, "")
    state, message = readiness(live)
    waits_for = contents.secrecy.scrubber(ref, template_of(live))(message)
    return Rollout(ref, component, pods_wanted(live), waits_for, state is State.FAILED)


def _newest(revision: Revision) -> float:
    return max(pod.instance.created for pod in revision.pods)
