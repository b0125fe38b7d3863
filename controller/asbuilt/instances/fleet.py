"""Every tracked stack's instances, kept current by watches."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any, Protocol, Self

from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import JOB, POD, WORKLOADS, Kind, Manifest, ObjectRef, StackId
from asbuilt.instances.members import Claim, Member, Roster, claims_of
from asbuilt.instances.model import Instance, Owner
from asbuilt.instances.parents import REVISIONS, Parent
from asbuilt.instances.trouble import may_be_in_trouble
from asbuilt.instances.usage import Usage, read_usage
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.watch import Watch
from asbuilt.record.model import Record

_WATCHED = WORKLOADS | REVISIONS | {JOB}
_SETTLE_SECONDS = 0.1
_RETRY_SECONDS = 60.0
log = logging.getLogger(__name__)


class Instances(Protocol):
    """A fleet, or those of several clusters together."""

    @property
    def usage(self) -> Mapping[str, Usage]: ...

    def members(self) -> tuple[Member, ...]: ...

    def track(
        self, stack: StackId, record: Record | None, observed: Mapping[ObjectRef, str] | None = None
    ) -> None: ...

    def forget(self, stack: StackId) -> None: ...


class Fleet:
    """Reading it makes no request. `on_change(stack)` says that one of its pods came or went."""

    def __init__(
        self,
        cluster: Cluster,
        on_change: Callable[[StackId], None] = lambda _: None,
        *,
        namespaces: Iterable[str] = ("",),
        usage_seconds: float = 15.0,
    ) -> None:
        self.usage: Mapping[str, Usage] = {}  # by pod UID; replaced, never changed in place
        self.measured = False  # whether `usage` has been asked for yet
        self._cluster, self._on_change, self._usage_seconds = cluster, on_change, usage_seconds
        self._scopes = scopes = list(namespaces)
        self._unwell: set[ObjectRef] = set()  # the pods that may be in trouble
        self._pods = [self._watch(POD, Instance.of, scope, self._note_pod) for scope in scopes]
        self._parents: dict[tuple[Kind, str], Watch[Parent]] = {
            (kind, scope): self._watch(kind, Parent.of, scope, self._touch)
            for kind in _WATCHED
            for scope in scopes
        }
        self._watches: list[Watch[Any]] = [*self._pods, *self._parents.values()]
        self._lock = threading.Lock()
        self._claims: dict[StackId, tuple[Claim, ...]] = {}
        self._roster: Roster | None = None
        self._members: tuple[Member, ...] = ()
        self._outdated = True
        # Owners of other kinds are read once each: there are few, and they keep their own owners.
        self._wanted: set[Owner] = set()
        self._fetched: dict[Owner, Parent | None] = {}
        self._retry_at: dict[Owner, float] = {}
        self._reported = ""
        self._wake, self._populated, self._stopping = (threading.Event() for _ in range(3))

    def start(self) -> Self:
        for watch in self._watches:
            watch.start()
        threading.Thread(target=self._follow, name="fleet", daemon=True).start()
        threading.Thread(target=self._measure, name="fleet-usage", daemon=True).start()
        return self

    def stop(self) -> None:
        for event in (self._stopping, self._wake, self._populated):
            event.set()
        for watch in self._watches:
            watch.stop()

    @property
    def synced(self) -> bool:
        return all(watch.synced.is_set() for watch in self._watches)

    @property
    def settled(self) -> bool:
        """Synced, and every operator's resource above a pod has been asked about."""
        if not self.synced:
            return False
        self.members()
        with self._lock:
            return all(owner in self._fetched or owner in self._retry_at for owner in self._wanted)

    @property
    def error(self) -> AsbuiltError | None:
        """Why the copy may be behind just now."""
        return next((error for watch in self._watches if (error := watch.error)), None)

    def track(
        self, stack: StackId, record: Record | None, observed: Mapping[ObjectRef, str] | None = None
    ) -> None:
        """`observed` is for a stack that is never applied: its objects, with their components."""
        claims = claims_of(stack, record, observed)
        with self._lock:
            if self._claims.get(stack) != claims:
                self._claims[stack], self._roster = claims, None
                self._touch()

    def forget(self, stack: StackId) -> None:
        with self._lock:
            if self._claims.pop(stack, None) is not None:
                self._roster = None
                self._touch()

    def members(self) -> tuple[Member, ...]:
        """Those that have not finished; none until synced. The same tuple while nothing changes."""
        with self._lock:
            if self._outdated and self.synced:
                self._outdated = False  # first, so that a change meanwhile is not lost
                self._roster = self._roster or Roster(chain.from_iterable(self._claims.values()))
                self._wanted = set()
                pods = chain.from_iterable(watch.snapshot().values() for watch in self._pods)
                live = (pod for pod in pods if not pod.finished)
                members = tuple(self._roster.members(live, self._lookup))
                if members != self._members:
                    self._members = members
            return self._members

    def are_well(self, namespace: str) -> bool:
        """True only if working watches show no pod there that may be in trouble."""
        working = all(each.synced.is_set() and not each.error for each in self._pods)
        unwell = any(namespace in ("", ref.namespace) for ref in self._unwell.copy())
        return working and not unwell and not {"", namespace}.isdisjoint(self._scopes)

    def _watch(
        self,
        kind: Kind,
        trim: Callable[[Manifest], Any],
        namespace: str,
        on_change: Callable[..., None],
    ) -> Watch[Any]:
        return Watch(
            self._cluster,
            kind,
            trim,
            namespace=namespace,
            on_change=on_change,
            on_state=self._touch,
        )

    def _note_pod(self, ref: ObjectRef, _old: Instance | None, new: Instance | None) -> None:
        if new and may_be_in_trouble(new):
            self._unwell.add(ref)
        else:
            self._unwell.discard(ref)
        self._touch()

    def _touch(self, *_: object) -> None:
        self._outdated = True
        self._wake.set()

    def _lookup(self, owner: Owner) -> Parent | None:
        kind = owner.ref.type
        if watch := self._parents.get((kind, "")) or self._parents.get((kind, owner.ref.namespace)):
            parent = watch.get(owner.ref)
        else:
            self._wanted.add(owner)
            parent = self._fetched.get(owner)
        return parent if parent and owner.uid in ("", parent.uid) else None

    def _follow(self) -> None:
        before: dict[StackId, set[tuple[str, bool]]] = {}
        while not self._stopping.is_set():
            self._wake.clear()
            began = time.thread_time()
            try:
                self._report_trouble()
                if self.synced:
                    before = self._announce(before)
                    self._fetch_owners()
            except Exception:  # a dead thread would announce nothing ever again
                log.exception("following the instances failed")
            # In a large and busy cluster, this keeps to a hundredth of one core.
            self._stopping.wait(max(_SETTLE_SECONDS, 100 * (time.thread_time() - began)))
            self._wake.wait(_RETRY_SECONDS)

    def _announce(
        self, before: dict[StackId, set[tuple[str, bool]]]
    ) -> dict[StackId, set[tuple[str, bool]]]:
        with self._lock:
            now: dict[StackId, set[tuple[str, bool]]] = {stack: set() for stack in self._claims}
        for instance, place in self.members():
            now.setdefault(place.stack, set()).add((instance.uid, instance.terminating))
        if any(now.values()):
            self._populated.set()
        for stack, pods in now.items():
            if before.get(stack, pods) != pods:
                self._on_change(stack)
        return now

    def _fetch_owners(self) -> None:
        with self._lock:
            wanted = set(self._wanted)
            self._fetched = {o: parent for o, parent in self._fetched.items() if o in wanted}
        now = time.monotonic()
        self._retry_at = {owner: at for owner, at in self._retry_at.items() if at > now}
        for owner in wanted - self._fetched.keys() - self._retry_at.keys():
            try:
                if not self._cluster.discovery.resource(owner.ref.type):
                    self._cluster.discovery.forget()  # its definition may be newer than the cache
                live = self._cluster.get(owner.ref)
            except AsbuiltError as error:
                log.info("cannot tell who owns %s, so its pods are left out: %s", owner.ref, error)
                self._retry_at[owner] = now + _RETRY_SECONDS
                continue
            self._fetched[owner] = Parent.of(live) if live else None
            self._touch()

    def _report_trouble(self) -> None:
        trouble = str(self.error or "")
        if trouble and trouble != self._reported:
            log.warning("instance metrics may be behind: %s", trouble)
        self._reported = trouble

    def _measure(self) -> None:
        self._populated.wait()
        while not self._stopping.is_set():
            try:
                usage = read_usage(self._cluster, [member.instance for member in self.members()])
            except Exception:  # an aggregated API is someone else's program
                log.exception("the answer of metrics.k8s.io cannot be read")
                usage = {}
            if usage != self.usage:
                self.usage = usage
            self.measured = True
            self._stopping.wait(self._usage_seconds)
