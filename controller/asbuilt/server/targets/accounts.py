"""The cluster as each Stack's service account sees it. Nothing read as one is given to another."""

import base64
import functools
import time
from collections.abc import Mapping

from asbuilt.api.resource import StackResource
from asbuilt.core.errors import InputError
from asbuilt.core.facts import ClusterFacts
from asbuilt.core.objects import CRD, SECRET, SERVICE_ACCOUNT, Manifest, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.facts import cluster_facts
from asbuilt.kube.watch import Watch
from asbuilt.server.targets.watches import ObjectWatches

_KEPT_ACCOUNTS = 32  # each has its own copy of the cluster's discovery


class Accounts:
    def __init__(self, cluster: Cluster, signals: ObjectWatches) -> None:
        self._cluster, self._signals = cluster, signals
        self._impersonate = functools.lru_cache(_KEPT_ACCOUNTS)(cluster.as_service_account)
        self._facts = functools.lru_cache(_KEPT_ACCOUNTS)(cluster_facts)
        self._secrets: dict[tuple[str, ObjectRef], tuple[float, Manifest]] = {}
        self._definitions = Watch(
            cluster,
            CRD,
            lambda crd: crd["metadata"]["resourceVersion"],
            metadata_only=True,
            on_change=lambda *_: self.rediscover(),
        )

    def start(self) -> None:
        self._definitions.start()

    def stop(self) -> None:
        self._definitions.stop()

    def rediscover(self) -> None:
        self._impersonate.cache_clear()
        self._facts.cache_clear()

    def facts(self, stack: StackResource) -> ClusterFacts:
        return self._facts(self.of(stack))

    def of(self, stack: StackResource) -> Cluster:
        return self._impersonate(stack.id.namespace, stack.spec.service_account_name)

    def check_exists(self, stack: StackResource) -> None:
        """The server would impersonate a deleted account too, with all its bindings."""
        ref = account_of(stack)
        if self._cluster.get(ref) is None:
            raise InputError(
                f"{ref} does not exist; create it and bind it to a role, as `asbuilt track` does, "
                "or name another in spec.serviceAccountName"
            )

    def secret(self, stack: StackResource, name: str) -> Manifest:
        """Read again only when it has changed."""
        ref = ObjectRef(*SECRET, stack.id.namespace, name)
        key = stack.spec.service_account_name, ref
        if (known := self._secrets.get(key)) and self._signals.unchanged(ref, since=known[0]):
            return known[1]
        began = time.monotonic()
        self._secrets.pop(key, None)
        self.check_exists(stack)
        if (secret := self.of(stack).get(ref)) is None:
            raise InputError(f"{ref} does not exist; create it, or name another in the Stack")
        self._secrets[key] = began, secret
        return secret

    def sweep(self) -> None:
        """Let go of Secrets that have changed, or that no Stack names any more."""
        self.rediscover()  # an upgrade of the cluster announces itself through no watch
        for key, (read_at, _) in list(self._secrets.items()):
            if not self._signals.unchanged(key[1], since=read_at):
                self._secrets.pop(key, None)


def account_of(stack: StackResource) -> ObjectRef:
    return ObjectRef(*SERVICE_ACCOUNT, stack.id.namespace, stack.spec.service_account_name)


def data_of(secret: Manifest) -> Mapping[str, bytes]:
    return {key: base64.b64decode(value) for key, value in (secret.get("data") or {}).items()}


def texts_of(secret: Manifest) -> dict[str, str]:
    texts = {}
    for key, value in data_of(secret).items():
        try:
            texts[key] = value.decode()
        except UnicodeDecodeError:
            raise InputError(f"`{key}` in {ObjectRef.of(secret)} is not UTF-8 text") from None
    return texts
