"""One stack in a line: what `status -A` says, with its images and the count of its pods."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import cast

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.client.overview import Line, Urgency, notes, of_record, of_stack
from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.core.objects import DAEMON_SET, Manifest, ObjectRef, StackId, dig
from asbuilt.core.readiness import readiness
from asbuilt.core.wording import timestamp
from asbuilt.instances.parents import template_of
from asbuilt.instances.trouble import troubles_of
from asbuilt.kube.watched import WatchedCluster
from asbuilt.web.contents import Contents, load_record, read_contents, stack_resource
from asbuilt.web.viewer import Viewer

_UNDER_WAY = (
    ReadyReason.PLANNING, ReadyReason.APPLYING, ReadyReason.HEALING, ReadyReason.DESTROYING,
)  # fmt: skip


class Standing(StrEnum):
    """In the order of the fleet."""

    TROUBLE = "trouble"
    UNKNOWN = "unknown"
    NOT_READY = "not-ready"
    NOTABLE = "paused"
    FINE = "fine"


@dataclass(frozen=True, slots=True)
class Summary:
    line: Line
    labels: Mapping[str, str]
    target: str  # the namespace of its workloads
    applied: str | None  # the time of its last apply; None if that is not known
    images: tuple[str, ...] | None  # None where its workloads are not known
    pods: tuple[int, int] | None  # ready, and all that run or are wanted; None without workloads
    failing: tuple[str, ...] = ()  # Kubernetes' reasons for pods that do not get ready

    @property
    def standing(self) -> Standing:
        if self.failing:
            return Standing.TROUBLE
        return Standing.UNKNOWN if self.line.ready is None else Standing[self.line.urgency.name]

    @property
    def notes(self) -> list[str]:
        """A freeze comes with a reason, which is too long for a note."""
        return notes(replace(self.line, suspended=""))

    @property
    def remark(self) -> str:
        """On one line. A stack that needs no look has none."""
        line = self.line
        if line.trouble or not line.ready:
            return " ".join(line.message.split())
        return f"suspended {line.suspended}" if line.suspended else ""

    @property
    def tone(self) -> str:
        line = self.line
        if line.ready is None:
            return "unknown"
        if line.urgency is Urgency.TROUBLE and line.reason != ReadyReason.HELD:
            return "bad"
        if line.reason in _UNDER_WAY:
            return "busy"
        if line.reason in (ReadyReason.SUSPENDED, ReadyReason.OBSERVING):
            return "quiet"
        return "ok" if line.ready and not line.trouble else "warn"


def summary_of(
    viewer: Viewer, home: WatchedCluster, stack: StackId, *, tracked: bool
) -> Summary | None:
    """None if there is no such stack."""

    def read(own: WatchedCluster) -> Summary | None:
        resource = stack_resource(own, stack) if tracked else None
        contents = read_contents(viewer, own, stack, resource)
        line = _line(own, stack, resource, contents)
        return _summary(line, resource, contents) if line else None

    try:
        return home.remember(("summary", stack, tracked), read)
    except TemporaryError as error:  # one API that is away must not hide the other stacks
        line = Line(stack, None, "Unknown", str(error), tracked=tracked)
        return Summary(line, {}, stack.namespace, None, None, None)


def pods_wanted(workload: Manifest) -> int:
    if ObjectRef.of(workload).type == DAEMON_SET:
        return int(dig(workload, "status", "desiredNumberScheduled") or 0)
    return int(workload["spec"].get("replicas", 1))


def _line(
    home: WatchedCluster, stack: StackId, resource: StackResource | None, contents: Contents
) -> Line | None:
    if resource:
        return of_stack(resource)
    if contents.no_record:
        return Line(stack, None, "Unknown", contents.no_record, tracked=False)
    return of_record(home, stack, lambda own, it: load_record(cast(WatchedCluster, own), it))


def _summary(line: Line, resource: StackResource | None, contents: Contents) -> Summary:
    workloads, history = contents.workloads, contents.record.history if contents.record else ()
    templates = ((ObjectRef.of(each), template_of(each)) for each in workloads)
    images = (one for each in templates for one in contents.secrecy.images(*each))
    counts = list(map(_pod_count, workloads))
    spec = resource.parsed if resource else ""
    target = None if isinstance(spec, str) else spec.target_namespace
    return Summary(
        line,
        resource.labels if resource else {},
        target or line.stack.namespace,
        timestamp(history[-1].time) if history else None if contents.no_record else "",
        None if contents.no_workloads else tuple(dict.fromkeys(images)),
        (sum(ready for ready, _ in counts), sum(all_ for _, all_ in counts)) if counts else None,
        _failing(contents),
    )


def _pod_count(workload: Manifest) -> tuple[int, int]:
    """In a rollout, the old pods being ready must not hide that a new one is not."""
    status = workload.get("status") or {}
    ready = status.get("readyReplicas") or status.get("numberReady") or 0
    return ready, max(pods_wanted(workload), status.get("replicas", 0))


def _failing(contents: Contents) -> tuple[str, ...]:
    unready = [each for each in contents.workloads if not readiness(each).ready]
    try:
        found = troubles_of(contents.cluster, unready) if contents.cluster and unready else []
    except AsbuiltError:  # its count of pods still shows it, and its own page says why
        return ()
    return tuple(sorted({each.reason for each in found}))
