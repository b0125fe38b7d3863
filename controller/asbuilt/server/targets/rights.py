"""Watches of roles and bindings, which tell when an account may have gained or lost a right."""

import time
from collections.abc import Callable

from asbuilt.core.objects import Kind, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.watch import Watch

_KINDS = ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
_EVERYWHERE = ""


class RightsWatch:
    """`on_change(namespace, narrowed)`. The namespace is empty for a right that holds in all."""

    def __init__(self, cluster: Cluster, on_change: Callable[[str, bool], None]) -> None:
        self._on_change = on_change
        self._narrowed_at: dict[str, float] = {}
        self._watches = [
            Watch(
                cluster,
                Kind("rbac.authorization.k8s.io", kind),
                lambda live: live["metadata"]["resourceVersion"],
                metadata_only=True,
                on_change=self._changed,
            )
            for kind in _KINDS
        ]

    def start(self) -> None:
        for watch in self._watches:
            watch.start()

    def stop(self) -> None:
        for watch in self._watches:
            watch.stop()

    def unchanged(self, namespace: str, since: float) -> bool:
        """True only if working watches say that no right in this namespace can have been lost."""
        working = all(each.synced.is_set() and not each.error for each in self._watches)
        narrowed_at = max(self._narrowed_at.get(each, 0.0) for each in (namespace, _EVERYWHERE))
        return working and narrowed_at < since

    def _changed(self, ref: ObjectRef, old: str | None, new: str | None) -> None:
        if narrowed := old is not None:  # a new role or binding can only add
            self._narrowed_at[ref.namespace] = time.monotonic()
        if narrowed or all(each.synced.is_set() for each in self._watches):
            self._on_change(ref.namespace, narrowed)
