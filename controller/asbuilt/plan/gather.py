"""Reads the live objects that a plan is about, in as few requests as is cheap."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from operator import call
from typing import Any, NamedTuple

from asbuilt.core import parallel
from asbuilt.core.objects import HPA, WORKLOADS, Kind, Manifest, ObjectRef, version_of
from asbuilt.kube.cluster import PAGE_SIZE, Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.record.model import Entry

# From this many objects at cluster scope, or this many namespaces, one list beats many reads.
_MANY = 20
_WORTH_READING_AHEAD = 100
_LARGEST_PAGE = 5_000


class _Group(NamedTuple):
    kind: Kind
    version: str
    namespace: str


class LiveObjects:
    """Each object is read once, in the version asked for if the cluster serves it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._objects: dict[ObjectRef, Manifest | None] = {}
        self._versions: dict[ObjectRef, str] = {}
        self._autoscalers: dict[str, list[Manifest]] = {}
        self.forbidden: dict[ObjectRef, ApiError] = {}
        self.unread: set[ObjectRef] = set()  # forbidden, but with `fall_back_on`
        self._stand_ins: Mapping[ObjectRef, Manifest] | None = None
        self._ahead: list[Future[Any]] = []

    def fall_back_on(
        self, stand_ins: Mapping[ObjectRef, Manifest], unfindable: Iterable[ObjectRef]
    ) -> None:
        """From now on these answer for what may not be read, and for what has no known name."""
        self._stand_ins = stand_ins
        self.unread = {*self.forbidden, *unfindable}
        self.forbidden = {}

    def __getitem__(self, ref: ObjectRef) -> Manifest | None:
        if self._stand_ins is not None and ref in self.unread:
            return self._stand_ins.get(ref)
        if ref in self.forbidden:  # which must never pass for "it does not exist"
            raise self.forbidden[ref]
        return self._objects[ref]

    def read(self, wanted: Iterable[tuple[ObjectRef, str]]) -> None:
        discovery = self._cluster.discovery
        by_kind: dict[tuple[Kind, str], list[ObjectRef]] = defaultdict(list)
        for ref, version in wanted:
            if ref not in self._objects or self._versions[ref] != version:
                self._objects.pop(ref, None)
                self._versions[ref] = version
                by_kind[ref.type, version].append(ref)
        groups: dict[_Group, list[ObjectRef]] = defaultdict(list)
        for (kind, version), refs in by_kind.items():
            resource = discovery.resource(kind, version) or discovery.resource(kind)
            everywhere = len({ref.namespace for ref in refs}) >= _MANY
            for ref in refs:
                if resource is None:
                    self._objects[ref] = None
                else:
                    scope = "" if everywhere else ref.namespace
                    groups[_Group(kind, resource.version, scope)].append(ref)
        requests: list[Callable[[], None]] = []
        for group, refs in groups.items():
            if len(refs) >= (2 if group.namespace else _MANY):
                requests.append(partial(self._list, group, refs))
            else:
                requests += (partial(self._get, ref, group.version) for ref in refs)
        parallel.each(call, requests)
        unlisted = [
            partial(self._get, ref, group.version)
            for group, refs in groups.items()
            for ref in refs
            if ref not in self._objects
        ]
        parallel.each(call, unlisted)

    def read_ahead(self, entries: Iterable[Entry]) -> None:
        """Begins to read a large stack's recorded objects, since most will be wanted again.

        Nothing else may be asked until `reading` has ended.
        """
        likely = [(each.ref, version_of(each.manifest)) for each in entries if each.manifest]
        if len(likely) >= _WORTH_READING_AHEAD:
            scaled = {ref.namespace for ref, _ in likely if ref.type in WORKLOADS}
            self._ahead = [  # what fails here is read, and raised, later
                parallel.begin(lambda: self.read(likely)),
                parallel.begin(lambda: self.autoscalers(scaled)),
            ]

    @contextmanager
    def reading(self, entries: Iterable[Entry]) -> Iterator[None]:
        """Reads ahead during the block, unless that has begun, and waits for it at the end."""
        if not self._ahead:
            self.read_ahead(entries)
        try:
            yield
        finally:
            wait(self._ahead)

    def autoscalers(self, namespaces: Iterable[str]) -> list[Manifest]:
        namespaces = sorted(namespaces)
        unread = [name for name in namespaces if name not in self._autoscalers]
        self._autoscalers.update(zip(unread, parallel.each(self._hpas, unread), strict=True))
        return [each for name in namespaces for each in self._autoscalers[name]]

    def _get(self, ref: ObjectRef, version: str) -> None:
        try:
            self._objects[ref] = self._cluster.get(ref, version)
        except ApiError as error:
            if error.code != 403:
                raise
            if self._stand_ins is None:
                self.forbidden[ref] = error
            else:
                self.unread.add(ref)
            self._objects[ref] = None

    def _list(self, group: _Group, refs: list[ObjectRef]) -> None:
        found: dict[ObjectRef, Manifest | None] = dict.fromkeys(refs)
        # Each further page is a round trip, and what is wanted stays in memory anyway.
        size = min(PAGE_SIZE + len(refs), _LARGEST_PAGE)
        kind, version, namespace = group
        try:
            for item in self._cluster.items(kind, namespace, version=version, page_size=size):
                if (ref := ObjectRef.of(item)) in found:
                    found[ref] = item
        except ApiError as error:
            if error.code not in (403, 405):  # a role may allow reads by name only
                raise
        else:
            self._objects.update(found)

    def _hpas(self, namespace: str) -> list[Manifest]:
        try:
            return list(self._cluster.items(HPA, namespace))
        except ApiError as error:
            if error.code != 403:
                raise
            return []  # the plan then shows `replicas` being set, which is what would happen
