"""Waits for objects to reach a state, woken by watches."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from asbuilt.apply.model import CancelledError, Follow, Followed
from asbuilt.core import marks
from asbuilt.core.live import age_order
from asbuilt.core.objects import Kind, Manifest, ObjectRef, annotations, dig, version_of
from asbuilt.core.readiness import Readiness, State
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.kube.watch import Watch

Judge = Callable[[ObjectRef, Manifest | None], Readiness]
# Gets the objects that are still awaited, and gives those that have failed.
Inspect = Callable[[list[Manifest]], dict[ObjectRef, Readiness]]
_INSPECT_SECONDS = (2.0, 4.0)  # before the first time, and between the others
_RECHECK_SECONDS = 2.0  # while a watch is down
_FEW = 2  # so many of a kind are watched by name, since a namespace can hold many other stacks


class _Scope(NamedTuple):
    kind: Kind
    version: str
    namespace: str
    name: str  # empty for all of them


class Observer:
    def __init__(self, cluster: Cluster, borrow: Follow = lambda *_: None) -> None:
        self.deadline = float("inf")
        self.cancelled = threading.Event()
        self.last_seen: dict[ObjectRef, Manifest] = {}  # of objects that went while watched
        self._cluster, self._borrow = cluster, borrow
        self._watches: dict[_Scope, Watch[Manifest]] = {}
        self._changed = threading.Condition()
        self._tick = 0

    def cancel(self) -> None:
        self.cancelled.set()
        self._wake()

    def check(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError("the apply was cancelled")

    def close(self) -> None:
        for watch in self._watches.values():
            watch.stop()

    def follow(self, manifest: Manifest) -> Watch[Manifest]:
        ref = ObjectRef.of(manifest)
        scope = _Scope(ref.type, version_of(manifest), ref.namespace, ref.name)
        with self._changed:
            if scope not in self._watches:
                alike = sum(each[:-1] == scope[:-1] for each in self._watches)
                scope = scope if alike < _FEW else scope._replace(name="")
            if scope not in self._watches:
                self._watches[scope] = Watch(
                    self._cluster,
                    scope.kind,
                    _trim,
                    namespace=scope.namespace,
                    fields=scope.name and f"metadata.name={scope.name}",
                    version=scope.version,
                    on_change=self._on_change,
                    on_state=self._wake,
                ).start()
            return self._watches[scope]

    def wait(
        self,
        known: Mapping[ObjectRef, Manifest],
        judge: Judge,
        on_waiting: Callable[[ObjectRef, str], None] = lambda *_: None,
        inspect: Inspect = lambda _: {},
    ) -> dict[ObjectRef, Readiness]:
        """What failed, or else what was still not ready at the deadline. Empty means success.

        `known` has our latest read or write of each object; nothing older is ever judged.
        """
        verdicts = {ref: judge(ref, live) for ref, live in known.items()}
        awaited = [ref for ref, each in verdicts.items() if not each.ready]
        few = awaited if len(awaited) <= _FEW else ()
        borrowed = {ref: found for ref in few if (found := self._borrow(known[ref], self._wake))}
        try:
            return self._wait(known, verdicts, borrowed, judge, on_waiting, inspect)
        finally:
            for each in borrowed.values():
                each.stop()

    def _wait(
        self,
        known: Mapping[ObjectRef, Manifest],
        verdicts: dict[ObjectRef, Readiness],
        borrowed: Mapping[ObjectRef, Followed],
        judge: Judge,
        on_waiting: Callable[[ObjectRef, str], None],
        inspect: Inspect,
    ) -> dict[ObjectRef, Readiness]:
        newest: dict[ObjectRef, Manifest | None] = dict(known)
        said, inspect_at = None, time.monotonic() + _INSPECT_SECONDS[0]
        while verdicts := {ref: each for ref, each in verdicts.items() if not each.ready}:
            if failed := {r: each for r, each in verdicts.items() if each.state is State.FAILED}:
                return failed
            self.check()
            if time.monotonic() >= self.deadline:
                break
            tick, moved, watched = self._tick, False, True
            for ref in verdicts:
                watch = borrowed.get(ref) or self.follow(known[ref])
                watched = watched and watch.error is None
                live = self._latest(watch, known[ref], newest[ref])
                if live is not newest[ref]:
                    newest[ref], verdicts[ref], moved = live, judge(ref, live), True
            if not moved:
                ref, verdict = next(iter(verdicts.items()))
                if said != (ref, verdict):
                    said = ref, verdict
                    on_waiting(ref, verdict.message)
                left = inspect_at - time.monotonic()
                if left > 0:
                    self._pause(tick, left if watched else min(left, _RECHECK_SECONDS))
                elif failed := inspect([live for ref in verdicts if (live := newest[ref])]):
                    return failed
                else:
                    inspect_at = time.monotonic() + _INSPECT_SECONDS[1]
        return verdicts

    def _latest(self, watch: Followed, known: Manifest, newest: Manifest | None) -> Manifest | None:
        ref = ObjectRef.of(known)
        live = watch.get(ref)
        refused = isinstance(watch.error, ApiError) and watch.error.code in (403, 404, 405)
        # Absence can be the watch's lag, and a role may allow reads but no watches.
        if refused or (live is None and newest is not None and watch.synced.is_set()):
            live = self._cluster.get(ref, version_of(known)) if not _route_gone(watch) else None
            if live is None:
                return None
        return live if live is not None and _version(live) > _version(newest or known) else newest

    def _pause(self, tick: int, seconds: float) -> None:
        left = min(seconds, self.deadline - time.monotonic(), threading.TIMEOUT_MAX)
        with self._changed:
            self._changed.wait_for(lambda: self._tick != tick or self.cancelled.is_set(), left)

    def _on_change(self, ref: ObjectRef, old: Manifest | None, new: Manifest | None) -> None:
        if new is None and old is not None:
            self.last_seen[ref] = old
        self._wake()

    def _wake(self) -> None:
        with self._changed:
            self._tick += 1
            self._changed.notify_all()


def _trim(live: Manifest) -> Manifest | None:
    hook = any("hook" in key for key in annotations(live))  # another tool's, which we replace
    if (
        marks.STACK not in annotations(live)
        and not hook
        and "deletionTimestamp" not in live["metadata"]
    ):
        return None
    live["metadata"].pop("managedFields", None)
    return live


def _route_gone(watch: Followed) -> bool:
    return isinstance(watch.error, ApiError) and watch.error.code == 404


def _version(live: Manifest) -> tuple[int, str]:
    return age_order(dig(live, "metadata", "resourceVersion") or "")
