"""Instances read once, as one identity. A namespace's `admin` role is enough."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import orjson

from asbuilt.core.objects import (
    CONTROLLER_REVISION,
    JOB,
    POD,
    REPLICA_SET,
    WORKLOADS,
    Kind,
    Manifest,
    ObjectRef,
    dig,
)
from asbuilt.core.templates import bare_template, has_null_timestamps
from asbuilt.instances.model import Instance, Owner, may_own_pods, owners_of
from asbuilt.instances.parents import Parent, template_of
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnknownKindError

T = TypeVar("T")
_FEW = 4  # up to this many workloads in a namespace are each read by their selector
_SELECTING = WORKLOADS | {REPLICA_SET, JOB}


class _Scope(NamedTuple):
    namespace: str  # empty for all of them
    labels: str = ""


class _Kept(NamedTuple):
    """An object as JSON text, which takes a fraction of the memory."""

    uid: str
    owners: tuple[Owner, ...]
    text: bytes


class Reader:
    """Remembers what it has read, so make one for each plan. A failed read is an exception.

    It sees `only` those pods, which spares reading the owners of the others.
    """

    def __init__(self, cluster: Cluster, only: Callable[[Instance], bool] = lambda _: True) -> None:
        # Custom resources whose pods may be missing from an answer: this identity may not read
        # the resource (someone else's, as a rule), or list pods wherever it could own them.
        self.unfollowed: set[ObjectRef] = set()
        self._cluster, self._only = cluster, only
        self._lock = threading.Lock()
        self._locks: dict[Hashable, threading.Lock] = {}
        self._memory: dict[Hashable, Any] = {}
        self._scopes: dict[str, _Scope] = {}  # by a pod's UID: the listing that found it

    def of(self, owners: Sequence[Manifest]) -> dict[ObjectRef, list[Instance]]:
        """The pods that each live object owns, finished and terminating ones included."""
        found: dict[ObjectRef, list[Instance]] = {}
        by_namespace: dict[str, list[Manifest]] = defaultdict(list)
        for live in owners:
            ref = ObjectRef.of(live)
            found[ref] = [Instance.of(live)] if ref.type == POD else []
            if ref.type != POD and may_own_pods(ref):
                by_namespace[ref.namespace].append(live)
        for namespace, group in by_namespace.items():
            selectors = [_selector(live) for live in group]
            if len(group) <= _FEW and all(selectors) and _Scope(namespace) not in self._memory:
                for live, selector in zip(group, selectors, strict=True):
                    self._gather(_Scope(namespace, selector), [live], found)
            else:
                self._gather(_Scope(namespace), group, found)
        return found

    def template(self, instance: Instance) -> Manifest | None:
        """The template of the pod's own revision; None if it has none, or that is gone."""
        stored = self._stored_template(instance)
        return None if stored is None else bare_template(stored)

    def is_respelt(self, instance: Instance, workload: Manifest) -> bool:
        """Whether the pod's revision is from a server that wrote templates in another form."""
        stored, now = self._stored_template(instance), template_of(workload)
        return stored is not None and has_null_timestamps(stored) != has_null_timestamps(now)

    def _stored_template(self, instance: Instance) -> Manifest | None:
        if not instance.revision:
            return None
        kind = REPLICA_SET if instance.owner.type == REPLICA_SET else CONTROLLER_REVISION
        scope = self._scopes.get(instance.uid, _Scope(instance.namespace))
        parent = self._parent(ObjectRef(*kind, instance.namespace, instance.revision), scope)
        return template_of(orjson.loads(parent.text)) if parent else None

    def in_namespace(self, namespace: str) -> list[Instance]:
        return list(self._pods(_Scope(namespace)))

    def lookup(self, owner: Owner) -> Parent | None:
        kept = self._parent(owner.ref, _Scope(owner.ref.namespace))
        return Parent.of(orjson.loads(kept.text)) if kept and owner.uid in ("", kept.uid) else None

    def lineage(self, instance: Instance) -> list[ObjectRef]:
        """Its owners and theirs, nearest first, as far as they can be read."""
        return [owner.ref for owner in self._ancestors(instance, custom=True)]

    def _ancestors(self, instance: Instance, custom: bool) -> list[Owner]:
        """Its owners and theirs, nearest first; without `custom`, only up to its workload."""
        scope = self._scopes.get(instance.uid, _Scope(instance.namespace))
        chain = list(instance.owners)
        for owner in chain:  # it grows meanwhile
            if owner.ref.type in (REPLICA_SET, JOB) or (custom and may_own_pods(owner.ref)):
                parent = self._parent(owner.ref, scope)
                if parent and parent.uid == owner.uid:
                    chain.extend(each for each in parent.owners if each not in chain)
        return chain

    def _gather(
        self, scope: _Scope, owners: list[Manifest], found: dict[ObjectRef, list[Instance]]
    ) -> None:
        wanted = {live["metadata"]["uid"]: ObjectRef.of(live) for live in owners}
        custom = not all(ref.built_in for ref in wanted.values())
        try:
            pods = self._pods(scope)
        except ApiError as error:
            if scope.namespace or error.code != 403:
                raise
            self.unfollowed.update(wanted.values())
            return
        for instance in pods:
            self._scopes[instance.uid] = scope
            for uid in {owner.uid for owner in self._ancestors(instance, custom)}:
                if uid in wanted:
                    found[wanted[uid]].append(instance)

    def _pods(self, scope: _Scope) -> list[Instance]:
        def read() -> list[Instance]:
            pods = self._cluster.items(POD, scope.namespace, labels=scope.labels)
            return sorted(filter(self._only, map(Instance.of, pods)), key=lambda each: each.order)

        return self._once(scope, read)

    def _parent(self, ref: ObjectRef, scope: _Scope) -> _Kept | None:
        if ref.built_in and (listed := self._listed(ref.type, scope).get(ref)):
            return listed
        # A custom resource, or an owner that is newer than the listing or has other labels.
        return self._once(ref, lambda: self._fetch(ref))

    def _listed(self, kind: Kind, scope: _Scope) -> dict[ObjectRef, _Kept]:
        def read() -> dict[ObjectRef, _Kept]:
            items = self._cluster.items(kind, scope.namespace, labels=scope.labels)
            return {ObjectRef.of(live): _trim(live) for live in items}

        return self._once((kind, scope), read)

    def _fetch(self, ref: ObjectRef) -> _Kept | None:
        try:
            live = self._cluster.get(ref)
        except UnknownKindError:  # its definition is gone, and so is the owner
            return None
        except ApiError as error:
            if ref.built_in or error.code != 403:
                raise
            self.unfollowed.add(ref)
            return None
        return _trim(live) if live else None

    def _once(self, key: Hashable, read: Callable[[], T]) -> T:
        if key not in self._memory:
            with self._lock:
                lock = self._locks.setdefault(key, threading.Lock())
            with lock:
                if key not in self._memory:
                    self._memory[key] = read()
        value: T = self._memory[key]
        return value


def _trim(live: Manifest) -> _Kept:
    metadata = {key: value for key, value in live["metadata"].items() if key != "managedFields"}
    return _Kept(metadata["uid"], owners_of(live), orjson.dumps(live | {"metadata": metadata}))


def _selector(live: Manifest) -> str:
    """A label selector that matches at least its pods, or "" if there is none."""
    if ObjectRef.of(live).type not in _SELECTING:
        return ""
    wanted = dig(live, "spec", "selector", "matchLabels") or {}
    return ",".join(f"{key}={value}" for key, value in sorted(wanted.items()))
