"""One watch for each kind in use, however many stacks use it. They say when to look."""

import math
import threading
import time
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field

from asbuilt.core.hashing import canonical
from asbuilt.core.live import live_digest
from asbuilt.core.objects import CONFIG_MAP, SECRET, WORKLOADS, Kind, Manifest, ObjectRef
from asbuilt.core.readiness import State, readiness
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.watch import Watch
from asbuilt.server.targets.feeds import Feed

# With no status, any new version of these is a change. So their content need never reach us.
_OPAQUE = frozenset({SECRET, CONFIG_MAP})


@dataclass(frozen=True, slots=True)
class _Seen:
    """All that is kept of an object, so no content is."""

    form: int
    state: State
    status: int
    at: float = field(compare=False)


@dataclass(frozen=True, slots=True)
class _Interest:
    refs: frozenset[ObjectRef]
    with_status: frozenset[ObjectRef] = frozenset()
    existing: frozenset[ObjectRef] = frozenset()
    wake: Callable[[], None] = lambda: None


class ObjectWatches:
    def __init__(self, cluster: Cluster, namespace: str = "") -> None:
        self._cluster, self._namespace = cluster, namespace
        self._lock = threading.Lock()
        self._watches: dict[Kind, Watch[_Seen]] = {}
        self._users: dict[Kind, set[Hashable]] = {}
        self._interests: dict[Hashable, _Interest] = {}
        self._listeners: dict[ObjectRef, tuple[Hashable, ...]] = {}
        self._feeds: dict[ObjectRef, tuple[Feed, ...]] = {}
        self._stopped = False

    def follow(
        self,
        listener: Hashable,
        refs: Collection[ObjectRef],
        wake: Callable[[], None],
        *,
        since: float,
        with_status: Collection[ObjectRef] = (),
        existing: Collection[ObjectRef] = (),
    ) -> None:
        """Call `wake` when one of these changes in form or readiness, or has since `since`.

        That is when the listener began to read them, on the monotonic clock. For those in
        `with_status`, any change of status counts. `existing` are those that it found: a watch that
        begins later would never tell of their deletion. It replaces the listener's earlier call.
        """
        new = _Interest(frozenset(refs), frozenset(with_status), frozenset(existing), wake)
        with self._lock:
            if self._stopped:
                return
            added = self._replace(listener, new)
            missed = any((seen := self._seen(ref)) and seen.at > since for ref in added)
            missed |= any(map(self._is_gone, added & new.existing))
        if missed:
            wake()

    def forget(self, listener: Hashable) -> None:
        with self._lock:
            self._replace(listener, _Interest(frozenset()))
            del self._interests[listener]

    def feed(self, known: Manifest, wake: Callable[[], None]) -> Feed | None:
        """For a workload that an account has just read or written, if a working watch has it."""
        ref = ObjectRef.of(known)
        with self._lock:
            watch = self._watches.get(ref.type) if ref.type in WORKLOADS else None
            if watch is None or watch.error or not watch.synced.is_set() or self._stopped:
                return None
            feed = Feed(watch, known, wake, self._end_feed)
            self._feeds[ref] = (*self._feeds.get(ref, ()), feed)
            self._replace(feed, _Interest(frozenset({ref})))  # which keeps that watch going
        if not watch.has_yet_to_see(known["metadata"]["resourceVersion"]):
            feed.may_have_missed()
        return feed

    def has(self, ref: ObjectRef) -> bool:
        """True only if a working watch says so."""
        return self.unchanged(ref, since=math.inf)

    def unchanged(self, ref: ObjectRef, since: float) -> bool:
        """True only if a working watch says so."""
        watch = self._watches.get(ref.type)
        return bool(watch and not watch.error and (seen := watch.get(ref)) and seen.at < since)

    def blind(self, listener: Hashable) -> bool:
        """Whether some kind of the listener's cannot be watched, as for want of a right."""
        with self._lock:
            failing = (kind for kind, watch in self._watches.items() if watch.error)
            return any(listener in self._users[kind] for kind in failing)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for watch in self._watches.values():
                watch.stop()

    def _watch(self, kind: Kind) -> Watch[_Seen]:
        opaque = kind in _OPAQUE
        trim = _version if opaque else self._pass_on
        return Watch(
            self._cluster,
            kind,
            trim,
            namespace=self._namespace,
            metadata_only=opaque,
            on_change=self._changed,
            on_state=lambda: self._listed(kind),
        )

    def _end_feed(self, feed: Feed) -> None:
        self.forget(feed)
        with self._lock:
            if others := tuple(each for each in self._feeds[feed.ref] if each is not feed):
                self._feeds[feed.ref] = others
            else:
                del self._feeds[feed.ref]

    def _pass_on(self, live: Manifest) -> _Seen:
        for feed in self._feeds.get(ObjectRef.of(live), ()):
            feed.put(live)
        return _trim(live)

    def _is_gone(self, ref: ObjectRef) -> bool:
        watch = self._watches.get(ref.type)
        return bool(watch and watch.synced.is_set() and not watch.error and not watch.get(ref))

    def _listed(self, kind: Kind) -> None:
        with self._lock:
            interests = [self._interests[each] for each in self._users.get(kind, ())]
            feeds = [each for each in self._users.get(kind, ()) if isinstance(each, Feed)]
        for feed in feeds:
            feed.may_have_missed()
        for interest in interests:
            if any(ref.type == kind and self._is_gone(ref) for ref in interest.existing):
                interest.wake()

    def _seen(self, ref: ObjectRef) -> _Seen | None:
        watch = self._watches.get(ref.type)
        return watch.get(ref) if watch else None

    def _replace(self, listener: Hashable, new: _Interest) -> frozenset[ObjectRef]:
        before = old.refs if (old := self._interests.get(listener)) else frozenset()
        self._interests[listener] = new
        for ref in new.refs - before:
            self._listeners[ref] = (*self._listeners.get(ref, ()), listener)
        for ref in before - new.refs:
            if others := tuple(each for each in self._listeners.pop(ref) if each != listener):
                self._listeners[ref] = others
        kinds = {ref.type for ref in new.refs}
        for kind in kinds:
            self._users.setdefault(kind, set()).add(listener)
            if kind not in self._watches:
                self._watches[kind] = self._watch(kind).start()
        for kind in {ref.type for ref in before} - kinds:
            self._users[kind].discard(listener)
            if not self._users[kind]:
                del self._users[kind]
                self._watches.pop(kind).stop()
        return new.refs - before

    def _changed(self, ref: ObjectRef, old: _Seen | None, new: _Seen | None) -> None:
        for feed in self._feeds.get(ref, ()) if new is None else ():
            feed.put(None)
        only_status = old and new and (old.form, old.state) == (new.form, new.state)
        with self._lock:
            interests = [self._interests[each] for each in self._listeners.get(ref, ())]
        for interest in interests:
            if not only_status or ref in interest.with_status:
                interest.wake()


def _trim(live: Manifest) -> _Seen:
    status = hash(canonical(live.get("status")))
    return _Seen(hash(live_digest(live)), readiness(live).state, status, time.monotonic())


def _version(live: Manifest) -> _Seen:
    return _Seen(hash(live["metadata"]["resourceVersion"]), State.READY, 0, time.monotonic())
