"""The watches of all clusters. Each object is followed where its Stack leads."""

import threading
from collections.abc import Callable, Collection, Hashable, Mapping

from asbuilt.core.objects import Manifest, ObjectRef, StackId
from asbuilt.server.targets.clusters import Clusters
from asbuilt.server.targets.feeds import Feed
from asbuilt.server.targets.watches import ObjectWatches

# By the Stack in whose cluster they are. Under None, those that are in the controller's own.
Followed = Mapping[StackId | None, Collection[ObjectRef]]


class AllWatches:
    def __init__(self, own: ObjectWatches, clusters: Clusters) -> None:
        self._own, self._clusters = own, clusters
        self._lock = threading.Lock()
        self._used: dict[Hashable, frozenset[ObjectWatches]] = {}

    def follow(
        self,
        listener: Hashable,
        refs: Followed,
        wake: Callable[[], None],
        *,
        since: float,
        with_status: Collection[ObjectRef] = (),
        existing: Collection[ObjectRef] = (),
    ) -> None:
        """As `ObjectWatches.follow`."""
        shares: dict[ObjectWatches, set[ObjectRef]] = {}
        for stack, wanted in refs.items():
            use = self._clusters.use_of(stack) if stack else None
            if use is None:
                shares.setdefault(self._own, set()).update(wanted)
            elif use.remote:
                for ref in wanted:
                    shares.setdefault(use.remote.watches(ref.namespace), set()).add(ref)
        self._keep(listener, frozenset(shares))
        for watches, share in shares.items():
            found = share.intersection(existing)
            watches.follow(
                listener, share, wake, since=since, with_status=with_status, existing=found
            )

    def feed(self, stack: StackId, known: Manifest, wake: Callable[[], None]) -> Feed | None:
        """Only in the controller's own cluster: another's watches can end before an apply does."""
        return None if self._clusters.use_of(stack) else self._own.feed(known, wake)

    def forget(self, listener: Hashable) -> None:
        self._keep(listener, frozenset())

    def blind(self, listener: Hashable) -> bool:
        return any(each.blind(listener) for each in self._used.get(listener, ()))

    def _keep(self, listener: Hashable, used: frozenset[ObjectWatches]) -> None:
        with self._lock:
            before = self._used.pop(listener, frozenset())
            if used:
                self._used[listener] = used
        for each in before - used:
            each.forget(listener)
