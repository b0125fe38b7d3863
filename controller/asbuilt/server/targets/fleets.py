"""The instances of all clusters. Each Stack's are looked for where it leads, and nowhere else."""

import threading
from collections.abc import Callable, Mapping
from itertools import chain

from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.instances.fleet import Fleet
from asbuilt.instances.members import Member
from asbuilt.instances.metrics import Reach
from asbuilt.instances.model import may_own_pods
from asbuilt.instances.usage import Usage
from asbuilt.record.model import Record
from asbuilt.server.targets.clusters import Clusters
from asbuilt.server.targets.remote import RemoteCluster

_Scope = tuple[RemoteCluster, str]  # with a namespace, or "" for all


class Fleets:
    def __init__(
        self, own: Fleet, clusters: Clusters, on_change: Callable[[StackId], None]
    ) -> None:
        self._own, self._clusters, self._on_change = own, clusters, on_change
        self._lock = threading.Lock()
        self._fleets: dict[_Scope, Fleet] = {}
        self._scopes: dict[StackId, set[_Scope]] = {}
        # So that a rotated kubeconfig needs no plan to find the instances again.
        self._tracked: dict[StackId, tuple[Record | None, Mapping[ObjectRef, str] | None]] = {}
        self._stopped = False
        clusters.listeners.append(self._reconnected)

    def track(
        self, stack: StackId, record: Record | None, observed: Mapping[ObjectRef, str] | None = None
    ) -> None:
        if self._clusters.use_of(stack) is None:
            self._own.track(stack, record, observed)
            return
        with self._lock:
            self._tracked[stack] = record, observed
            self._place(stack)

    def forget(self, stack: StackId) -> None:
        self._own.forget(stack)
        with self._lock:
            self._tracked.pop(stack, None)
            self._place(stack)

    def are_well(self, stack: StackId, namespace: str) -> bool:
        return self._clusters.use_of(stack) is None and self._own.are_well(namespace)

    def members(self) -> tuple[Member, ...]:
        others = [each.members() for each in self._fleets.copy().values()]
        return tuple(chain(self._own.members(), *others)) if others else self._own.members()

    @property
    def usage(self) -> Mapping[str, Usage]:
        others = [each.usage.items() for each in self._fleets.copy().values()]
        return dict(chain(self._own.usage.items(), *others)) if others else self._own.usage

    def reach(self) -> dict[StackId, Reach]:
        """For each Stack of another cluster."""
        found = {}
        with self._lock:
            for stack, (target, remote) in self._clusters.uses().items():
                up = bool(remote and not remote.trouble)
                fleets = (self._fleets[each] for each in self._scopes.get(stack, ()))
                watched = stack in self._scopes and all(f.synced and not f.error for f in fleets)
                found[stack] = Reach(target.kubeconfig, up, up and watched)
        return found

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for each in self._fleets.values():
                each.stop()

    def _reconnected(self, stack: StackId) -> None:
        if self._clusters.use_of(stack) is None:
            self.forget(stack)
            return
        self._own.forget(stack)
        with self._lock:
            self._place(stack)

    def _place(self, stack: StackId) -> None:
        use, before = self._clusters.use_of(stack), self._scopes.pop(stack, set())
        remote = use.remote if use and not self._stopped else None
        if remote and remote.has_answered and stack in self._tracked:
            record, observed = self._tracked[stack]
            owners = filter(may_own_pods, chain(record.entries if record else (), observed or ()))
            self._scopes[stack] = {(remote, each) for each in _namespaces(remote, list(owners))}
            for scope in self._scopes[stack]:
                if scope not in self._fleets:
                    fleet = Fleet(remote.cluster, self._on_change, namespaces=(scope[1],))
                    self._fleets[scope] = fleet.start()
                self._fleets[scope].track(stack, record, observed)
        for scope in before - self._scopes.get(stack, set()):
            self._fleets[scope].forget(stack)
            if not any(scope in each for each in self._scopes.values()):
                self._fleets.pop(scope).stop()


def _namespaces(remote: RemoteCluster, owners: list[ObjectRef]) -> set[str]:
    """Never a namespace beside all of them, which would count its pods twice."""
    scopes = {remote.scope(each.namespace) for each in owners}
    return scopes - {""} or scopes
