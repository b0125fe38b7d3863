"""What a stack consists of: by its record, or else by the marks on workloads."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.stack import ApplyMode
from asbuilt.client.observed import observed_in
from asbuilt.client.whereabouts import cluster_of
from asbuilt.core import marks
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import STACK, WORKLOADS, Manifest, ObjectRef, StackId, annotations
from asbuilt.kube.watched import WatchedCluster, is_forbidden
from asbuilt.record import store
from asbuilt.record.model import Record
from asbuilt.stacks.cluster_id import HOME
from asbuilt.web.secrecy import Secrecy
from asbuilt.web.viewer import Viewer

NAME = "[a-z0-9][a-z0-9.-]{0,252}"
_MARK = re.compile(f"({NAME})/({NAME})")


@dataclass(frozen=True, slots=True)
class Contents:
    cluster: WatchedCluster | None  # where its objects are; None if that cannot be reached
    context: str = ""  # the user's, for another cluster
    record: Record | None = None
    no_record: str = ""  # why the record is not known; empty if it is, or if there is none
    observed: Mapping[ObjectRef, str] | None = None  # for want of a record, with components
    workloads: tuple[Manifest, ...] = ()
    no_workloads: str = ""  # why those are not known
    forbidden: bool = False  # a right is missing for either
    secrecy: Secrecy = field(default_factory=Secrecy)
    failure: AsbuiltError | None = None  # of the reading of its workloads


def stack_resource(cluster: WatchedCluster, stack: StackId) -> StackResource | None:
    def parse(own: WatchedCluster) -> StackResource | None:
        return StackResource.of(live) if (live := own.get(ObjectRef(*STACK, *stack))) else None

    return cluster.remember(("stack", stack), parse)


def load_record(cluster: WatchedCluster, stack: StackId) -> Record | None:
    def load(own: WatchedCluster) -> Record | None:
        record = store.load(own, stack)
        kinds = {ref.type for ref in record.entries if not ref.built_in} if record else set()
        if kinds and kinds - {each.kind for each in own.discovery.resources()}:
            own.discovery.forget()  # this apply may have brought their definitions
        for kind in kinds:
            own.copies.revive(kind)
        return record

    return cluster.remember(("record", stack), load)


def marked(cluster: WatchedCluster, namespace: str) -> dict[StackId, list[ObjectRef]]:
    """The workloads there, by the stack that their annotation names."""

    def index(own: WatchedCluster) -> dict[StackId, list[ObjectRef]]:
        found: dict[StackId, list[ObjectRef]] = {}
        for live in (each for kind in sorted(WORKLOADS) for each in own.items(kind, namespace)):
            if mark := _MARK.fullmatch(annotations(live).get(marks.STACK, "")):
                found.setdefault(StackId(*mark.groups()), []).append(ObjectRef.of(live))
        return found

    return cluster.remember(("marked", namespace), index)


def read_contents(
    viewer: Viewer, home: WatchedCluster, stack: StackId, tracked: StackResource | None
) -> Contents:
    cluster, context = home, ""
    live = home.get(tracked.ref) if tracked else None
    if live and cluster_of(live) != HOME:
        try:
            cluster, context = viewer.elsewhere(home, live)
        except AsbuiltError as error:
            return Contents(None, no_record=str(error), no_workloads=str(error))
    record, no_record, forbidden = None, "", False
    try:
        record = load_record(cluster, stack)
    except AsbuiltError as error:
        no_record = str(error)
        if forbidden := is_forbidden(error):
            no_record = f"its record is a Secret in {stack.namespace}, which you may not list"
    found = partial(Contents, cluster, context, record, no_record, forbidden=forbidden)
    try:
        observed = None
        if tracked and "observed" in tracked.status:
            observed = observed_in(tracked.status)
        elif tracked and not record and _is_yet_to_be_observed(tracked):
            return found(no_workloads="asbuilt only observes it, and has no plan of it yet")
        elif no_record:
            places = _places(viewer, cluster, stack, tracked)
            observed = {ref: ref.name for ref in _by_marks(cluster, stack, places)}
        recorded = [each for each in record.entries.values() if not each.hook] if record else []
        refs = dict.fromkeys([*(each.ref for each in recorded), *(observed or ())])
        workloads = filter(None, (cluster.get(ref) for ref in refs if ref.type in WORKLOADS))
        return found(observed, tuple(workloads), secrecy=Secrecy.of(cluster, record))
    except AsbuiltError as error:
        forbidden |= is_forbidden(error)
        return found(no_workloads=str(error), forbidden=forbidden, failure=error)


def _is_yet_to_be_observed(stack: StackResource) -> bool:
    observes = not isinstance(stack.parsed, str) and stack.parsed.apply is ApplyMode.NEVER
    return observes and stack.condition("Ready").get("reason") != ReadyReason.OBSERVING


def _places(
    viewer: Viewer, cluster: WatchedCluster, stack: StackId, tracked: StackResource | None
) -> list[str]:
    """The namespaces in which to look for marks."""
    spec = tracked.parsed if tracked else ""
    target = None if isinstance(spec, str) else spec.target_namespace
    own = viewer.namespace or cluster.default_namespace
    return list(dict.fromkeys([viewer.namespace, target or stack.namespace, own]))


def _by_marks(
    cluster: WatchedCluster, stack: StackId, namespaces: Iterable[str]
) -> Iterable[ObjectRef]:
    found, refusal = list[ObjectRef](), None
    for namespace in namespaces:
        try:
            found += marked(cluster, namespace).get(stack, ())
        except AsbuiltError as error:
            if not is_forbidden(error):
                raise
            refusal = refusal or (error if namespace else None)
        else:
            if not namespace:
                break
    if refusal and not found:
        raise refusal
    return found
