"""The lists that the checks of one plan share."""

from asbuilt.core.objects import Kind, Manifest
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError


class Listings:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._lists: dict[tuple[Kind, str], list[Manifest] | None] = {}

    def of(self, kind: Kind, namespace: str) -> list[Manifest] | None:
        """None where they may not be listed."""
        if (kind, namespace) not in self._lists:
            try:
                self._lists[kind, namespace] = list(self._cluster.items(kind, namespace))
            except ApiError as error:
                if error.code != 403:
                    raise
                self._lists[kind, namespace] = None
        return self._lists[kind, namespace]
