"""Which kinds the cluster serves, in which versions, and at what scope."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from asbuilt.core import parallel
from asbuilt.core.errors import TemporaryError
from asbuilt.core.objects import Json, Kind
from asbuilt.kube.errors import SilentGroupError

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class Resource(NamedTuple):
    kind: Kind
    version: str
    plural: str
    namespaced: bool
    verbs: tuple[str, ...]

    @property
    def api_version(self) -> str:
        return f"{self.kind.group}/{self.version}".lstrip("/")


@dataclass
class _Served:
    resources: dict[Kind, list[Resource]] = field(default_factory=dict)  # preferred one first
    silent_groups: set[str] = field(default_factory=set)


class Discovery:
    """Asks the server once, and again after `forget`."""

    def __init__(self, fetch: Callable[[str, str], Json]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._served: _Served | None = None

    def resource(self, kind: Kind, version: str = "") -> Resource | None:
        """None only if the cluster is known not to serve it."""
        served = self._load()
        for resource in served.resources.get(kind, ()):
            if version in ("", resource.version):
                return resource
        if kind.group in served.silent_groups:
            raise SilentGroupError(
                f"the API group {kind.group} does not answer, so nothing is known of its "
                f"{kind.name} objects; see `kubectl get apiservices`"
            )
        return None

    def resources(self) -> list[Resource]:
        return [each for versions in self._load().resources.values() for each in versions]

    def load_at_once(self) -> None:
        """Sends its two requests side by side, which also opens two connections."""
        self._load(parallel.each)

    def forget(self) -> None:
        with self._lock:
            self._served = None

    def _load(self, each: Callable[..., Iterable[Json]] = map) -> _Served:
        with self._lock:
            if self._served is None:
                served = _Served()
                for document in each(lambda at: self._fetch(at, _AGGREGATED), ("/api", "/apis")):
                    if not isinstance(document, dict):
                        raise TemporaryError(
                            "what answers is no Kubernetes API server; "
                            "check the kubeconfig's server, and any proxy on the way"
                        )
                    if not document.get("items"):
                        raise TemporaryError(
                            "the cluster gives no aggregated discovery; "
                            "asbuilt needs Kubernetes 1.30 or later"
                        )
                    for group in document["items"]:
                        _add_group(served, group)
                self._served = served
            return self._served


def _add_group(served: _Served, group: Json) -> None:
    name = group["metadata"].get("name", "")
    for version in group.get("versions") or ():
        if version.get("freshness") == "Stale":
            served.silent_groups.add(name)
        for each in version.get("resources") or ():
            if kind_name := (each.get("responseKind") or {}).get("kind"):
                kind = Kind(name, kind_name)
                namespaced = each["scope"] == "Namespaced"
                verbs = tuple(each.get("verbs") or ())
                resource = Resource(kind, version["version"], each["resource"], namespaced, verbs)
                served.resources.setdefault(kind, []).append(resource)
