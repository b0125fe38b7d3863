"""All that the page of one instance shows."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

from asbuilt.client import pod_report
from asbuilt.client.pod_facts import read_facts
from asbuilt.client.pod_story import story_of
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import Kind, Manifest, ObjectRef, StackId, dig
from asbuilt.instances.members import Place
from asbuilt.instances.model import Instance
from asbuilt.instances.usage import Usage, read_usage
from asbuilt.kube.watched import WatchedCluster, is_forbidden
from asbuilt.web import advice
from asbuilt.web.contents import Contents
from asbuilt.web.links import Links
from asbuilt.web.rollouts import Pod, list_instances, pod_of
from asbuilt.web.secrecy import Scrub
from asbuilt.web.stack import NotFoundError, find_stack
from asbuilt.web.viewer import Viewer

_EVENT = Kind("", "Event")
_POD_METRICS = Kind("metrics.k8s.io", "PodMetrics")
_USAGE_SECONDS = 15


class Container(NamedTuple):
    name: str
    image: str
    init: bool
    requests: Manifest
    limits: Manifest


class Event(NamedTuple):
    time: str
    warning: bool
    reason: str
    message: str
    times: int


@dataclass(frozen=True, slots=True)
class InstancePage:
    pod: Pod
    place: Place
    links: Links
    advice: list[advice.Advice]
    why: Manifest | str  # what `asbuilt why -o json` prints, or why that is not known
    containers: list[Container]
    restarts: dict[str, Manifest]  # by container
    usage: Usage | str  # or why it is not known
    events: list[Event] | None  # the latest first; None without the right to list them


def read_instance(viewer: Viewer, stack: StackId, ref: ObjectRef) -> InstancePage:
    resource, contents, _ = find_stack(viewer, viewer.look(), stack)
    if (cluster := contents.cluster) is None or contents.no_workloads:
        raise contents.failure or AsbuiltError(contents.no_workloads)
    members = list_instances(cluster, stack, contents).members
    member = next((each for each in members if each.instance.ref == ref), None)
    if member is None or (live := cluster.get(ref)) is None:
        raise NotFoundError(f"{stack} has no pod {ref.name}. It may have been replaced.", stack)
    scrub = contents.secrecy.scrubber(member.place.workload, live)
    return InstancePage(
        pod_of(cluster, member, contents),
        member.place,
        Links.of(resource),
        list(advice.for_instance(viewer, member, contents)),
        _why(cluster, ref, contents, scrub),
        _containers(live, scrub),
        {each["container"]: each for each in pod_report.container_restarts(live)},
        _usage(cluster, member.instance),
        _events(cluster, live, scrub),
    )


def _why(
    cluster: WatchedCluster, ref: ObjectRef, contents: Contents, scrub: Scrub
) -> Manifest | str:
    facts = read_facts(cluster, ref.name, [contents.record]) if contents.record else None
    if facts is None or facts.instance.ref != ref:
        return contents.no_record or "asbuilt has not applied its workload, so it has no record"
    story = story_of(facts)
    return pod_report.document(facts, replace(story, message=scrub(story.message)))


def _containers(pod: Manifest, scrub: Scrub) -> list[Container]:
    def amounts(container: Manifest, part: str) -> Manifest:
        given = dig(container, "resources", part) or {}
        return {name: scrub(amount) for name, amount in given.items()}

    return [
        Container(
            each["name"],
            scrub(each.get("image") or ""),
            part == "initContainers",
            amounts(each, "requests"),
            amounts(each, "limits"),
        )
        for part in ("initContainers", "containers")
        for each in pod["spec"].get(part) or ()
    ]


def _usage(cluster: WatchedCluster, instance: Instance) -> Usage | str:
    """The metrics API has no watch, so this one answer is asked for again while it is shown."""
    try:
        if not cluster.discovery.resource(_POD_METRICS):
            return "the cluster has no metrics API; install metrics-server"
    except AsbuiltError as error:
        return str(error)
    key = ("usage", instance.uid, time.monotonic() // _USAGE_SECONDS)
    found = cluster.remember(key, lambda own: read_usage(own, [instance]))
    return found.get(instance.uid) or "metrics.k8s.io has no sample of it that you may read"


def _events(cluster: WatchedCluster, pod: Manifest, scrub: Scrub) -> list[Event] | None:
    metadata = pod["metadata"]
    own = f"involvedObject.uid={metadata['uid']}"
    try:
        found = list(cluster.items(_EVENT, metadata["namespace"], fields=own))
    except AsbuiltError as error:
        if not is_forbidden(error):
            raise
        return None
    found.sort(key=lambda each: -int(each["metadata"]["resourceVersion"]))
    return [
        Event(
            each.get("lastTimestamp")
            or dig(each, "series", "lastObservedTime")
            or each["metadata"]["creationTimestamp"],
            each.get("type") == "Warning",
            each.get("reason") or "",
            scrub(each.get("message") or ""),
            each.get("count") or dig(each, "series", "count") or 1,
        )
        for each in found
    ]
