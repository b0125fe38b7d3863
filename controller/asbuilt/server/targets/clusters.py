"""The cluster that each Stack leads to: the controller's own, or one behind a kubeconfig."""

import functools
import threading
from collections.abc import Callable
from typing import NamedTuple, Protocol

from asbuilt.core.errors import InputError
from asbuilt.core.facts import ClusterFacts
from asbuilt.core.objects import Manifest, ObjectRef, StackId
from asbuilt.core.secret_data import data_of
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.facts import cluster_facts, system_uid
from asbuilt.server.runtime.settings import Settings
from asbuilt.server.targets import kubeconfigs
from asbuilt.server.targets.remote import RemoteCluster
from asbuilt.stacks.cluster_id import HOME, ClusterId
from asbuilt.stacks.definition import Target
from asbuilt.stacks.failures import is_terminal
from asbuilt.stacks.planner import Access


class Sighting(NamedTuple):
    cluster: ClusterId
    answered: bool = True  # if not, there is at most an address


class Locator(Protocol):
    def locate(self, stack: StackId, target: Target) -> ClusterId:
        """Where the Stack leads now. From then on, its watches and instances are there."""

    def last_seen(self, stack: StackId, target: Target) -> Sighting | None:
        """Never waits for another cluster. None if the Stack has yet to try its kubeconfig."""

    def release(self, stack: StackId) -> None: ...


class Use(NamedTuple):
    target: Target
    remote: RemoteCluster | None  # None while its kubeconfig cannot be used


class Clusters:
    """An `Access` and a `Locator`.

    Every use of a connection begins with reading its Secret as the Stack's own account. So it is
    shared only by Stacks of one namespace, each of which could have made it by itself.
    """

    def __init__(
        self, own: Cluster, accounts: Access, settings: Settings, wake: Callable[[StackId], None]
    ) -> None:
        self.listeners: list[Callable[[StackId], None]] = []  # hear of each new connection of one
        self._own, self._accounts, self._settings, self._wake = own, accounts, settings, wake
        self._lock = threading.Lock()
        self._remotes: dict[tuple[ObjectRef, bytes], RemoteCluster] = {}
        self._uses: dict[StackId, Use] = {}

    def cluster(self, target: Target) -> Cluster:
        if not target.kubeconfig:
            return self._accounts.cluster(target)
        remote = self._connect(target)
        remote.require()
        return remote.cluster

    def facts(self, target: Target) -> ClusterFacts:
        if target.kubeconfig:
            return cluster_facts(self.cluster(target))
        return self._accounts.facts(target)

    def secret(self, target: Target, name: str) -> Manifest:
        return self._accounts.secret(target, name)

    def check_exists(self, target: Target) -> None:
        self._accounts.check_exists(target)
        if target.kubeconfig:  # a server that has just hung would cost a plan its long timeout
            self._connect(target).identify()

    def locate(self, stack: StackId, target: Target) -> ClusterId:
        if not target.kubeconfig:
            self.release(stack)
            return HOME
        try:
            remote = self._connect(target, stack)
        except Exception as error:
            if is_terminal(error):  # a credential that has been taken away is used no more
                self._assign(stack, Use(target, None))
            raise
        return remote.identify()

    def last_seen(self, stack: StackId, target: Target) -> Sighting | None:
        if not target.kubeconfig:
            return Sighting(self._own_id)
        if (use := self._uses.get(stack)) is None or use.target != target:
            return None
        if use.remote is None:
            return Sighting(ClusterId(target.kubeconfig), answered=False)
        return Sighting(use.remote.id, use.remote.has_answered)

    def release(self, stack: StackId) -> None:
        self._assign(stack, None)

    def use_of(self, stack: StackId) -> Use | None:
        """None for a Stack of the controller's own cluster."""
        return self._uses.get(stack)

    def uses(self) -> dict[StackId, Use]:
        return self._uses.copy()

    def sweep(self) -> None:
        """No watch tells of another cluster's new kinds, nor of a pull request's last plan."""
        for remote in list(self._remotes.copy().values()):
            remote.cluster.discovery.forget()
            self._close_if_unused(remote)

    def stop(self) -> None:
        for remote in self._remotes.copy().values():
            remote.stop()

    @functools.cached_property
    def _own_id(self) -> ClusterId:
        return ClusterId("", self._own.address, system_uid(self._own))

    def _connect(self, target: Target, user: StackId | None = None) -> RemoteCluster:
        secret = self._accounts.secret(target, target.kubeconfig)
        ref, content = ObjectRef.of(secret), data_of(secret).get(kubeconfigs.KEY)
        if not content:
            raise InputError(f"{ref} has no `{kubeconfigs.KEY}`; put the file under that key")
        while True:
            remote = self._remotes.get((ref, content)) or self._open(ref, content)
            if user:
                self._assign(user, Use(target, remote))
            if self._remotes.get((ref, content)) is remote:  # or its last user has just closed it
                return remote

    def _open(self, secret: ObjectRef, content: bytes) -> RemoteCluster:
        def changed() -> None:
            for stack, use in self.uses().items():
                if use.remote is new:
                    self._announce(stack)
                    self._wake(stack)

        cluster = kubeconfigs.connect(content, secret, self._settings)
        new: RemoteCluster = RemoteCluster(cluster, secret.name, changed)
        with self._lock:
            if (remote := self._remotes.setdefault((secret, content), new)) is new:
                new.start()
        return remote

    def _assign(self, stack: StackId, use: Use | None) -> None:
        with self._lock:
            if (before := self._uses.get(stack)) == use:
                return
            if use:
                self._uses[stack] = use
            else:
                del self._uses[stack]
        self._announce(stack)
        if before and before.remote:
            self._close_if_unused(before.remote)

    def _announce(self, stack: StackId) -> None:
        for listener in self.listeners:
            listener(stack)

    def _close_if_unused(self, remote: RemoteCluster) -> None:
        with self._lock:
            if not any(use.remote is remote for use in self._uses.values()):
                self._remotes = {k: v for k, v in self._remotes.items() if v is not remote}
                remote.stop()
