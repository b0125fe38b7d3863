"""The cluster as each Stack's service account sees it.

No object read as one is given to another. They share only which kinds there are, and the server's
version, which Kubernetes tells every account.
"""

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


class Accounts:
    def __init__(self, cluster: Cluster, watches: ObjectWatches, rights: RightsWatch) -> None:
        self._cluster, self._watches, self._rights = cluster, watches, rights
        self._forget_facts()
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
        account = self._cluster.as_service_account(target.namespace, target.account)
        account.discovery = self._cluster.discovery
        return account

    def facts(self, target: Target) -> ClusterFacts:
        return self._facts()

    def check_exists(self, target: Target) -> None:
        """The server would impersonate a deleted account too, with all its bindings."""
        ref = target.account_ref
        if not self._watches.has(ref) and self._cluster.get(ref) is None:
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
        self._cluster.discovery.forget()
        self._forget_facts()

    def _forget_facts(self) -> None:
        """A new cache, since an answer that is on its way would fill a cleared one again."""
        self._facts = functools.cache(lambda: cluster_facts(self._cluster))
