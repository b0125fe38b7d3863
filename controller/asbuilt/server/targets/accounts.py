"""The cluster as each Stack's service account sees it. Nothing read as one is given to another."""

import functools
import time

from asbuilt.core.errors import InputError
from asbuilt.core.facts import ClusterFacts
from asbuilt.core.objects import CRD, SECRET, Manifest, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.facts import cluster_facts
from asbuilt.kube.watch import Watch
from asbuilt.server.targets.rights import RightsWatch
from asbuilt.server.targets.watches import ObjectWatches
from asbuilt.stacks.definition import Target

_KEPT_ACCOUNTS = 32  # each has its own copy of the cluster's discovery


class Accounts:
    def __init__(self, cluster: Cluster, watches: ObjectWatches, rights: RightsWatch) -> None:
        self._cluster, self._watches, self._rights = cluster, watches, rights
        self._impersonate = functools.lru_cache(_KEPT_ACCOUNTS)(cluster.as_service_account)
        self._facts = functools.lru_cache(_KEPT_ACCOUNTS)(cluster_facts)
        self._secrets: dict[tuple[Target, str], tuple[float, Manifest]] = {}
        self._definitions = Watch(
            cluster,
            CRD,
            lambda crd: crd["metadata"]["resourceVersion"],
            metadata_only=True,
            on_change=lambda *_: self._rediscover(),
        )

    def start(self) -> None:
        self._definitions.start()

    def stop(self) -> None:
        self._definitions.stop()

    def cluster(self, target: Target) -> Cluster:
        return self._impersonate(target.namespace, target.account)

    def facts(self, target: Target) -> ClusterFacts:
        return self._facts(self.cluster(target))

    def check_exists(self, target: Target) -> None:
        """The server would impersonate a deleted account too, with all its bindings."""
        if self._cluster.get(target.account_ref) is None:
            raise InputError(
                f"{target.account_ref} does not exist; create it and bind it to a role, as "
                "`asbuilt track` does, or name another in spec.serviceAccountName"
            )

    def secret(self, target: Target, name: str) -> Manifest:
        """Read again unless watches show that neither it nor the right to it has changed."""
        ref = ObjectRef(*SECRET, target.namespace, name)
        read_at, known = self._secrets.get((target, name), (0.0, None))
        if known and self._is_fresh(target, ref, read_at):
            return known
        began = time.monotonic()
        self._secrets.pop((target, name), None)
        self.check_exists(target)
        if (secret := self.cluster(target).get(ref)) is None:
            raise InputError(f"{ref} does not exist; create it, or name another in the Stack")
        self._secrets[target, name] = began, secret
        return secret

    def sweep(self) -> None:
        """For what announces itself through no watch: an upgrade, or an authorizer's new mind."""
        self._rediscover()
        self._secrets.clear()

    def _is_fresh(self, target: Target, ref: ObjectRef, read_at: float) -> bool:
        unchanged = (self._watches.unchanged(each, read_at) for each in (ref, target.account_ref))
        return all(unchanged) and self._rights.unchanged(target.namespace, read_at)

    def _rediscover(self) -> None:
        self._impersonate.cache_clear()
        self._facts.cache_clear()
