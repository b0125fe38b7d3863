"""What stands in for the cluster where there is none, or none may be reached."""

import orjson

from asbuilt.core.objects import POD, Json, Kind
from asbuilt.kube.cluster import Cluster, Reply
from asbuilt.kube.discovery import Discovery, Resource
from asbuilt.kube.errors import ApiError


class NoCluster(Cluster):
    """It opens no connection and reads no kubeconfig.

    Each request is refused as for an account with no rights, so nothing passes for missing.
    """

    def __init__(self) -> None:
        self.discovery = _EveryKind(lambda *_: None)

    @property
    def address(self) -> str:
        return "offline"

    @property
    def default_namespace(self) -> str:
        return "default"

    def request(self, method: str, path: str, **_: Json) -> Reply:
        status = {"kind": "Status", "reason": "Forbidden", "message": "the plan is made offline"}
        raise ApiError(403, orjson.dumps(status))


class _EveryKind(Discovery):
    def resource(self, kind: Kind, version: str = "") -> Resource:
        return Resource(kind, version or "v1", kind.name.lower(), namespaced=True, verbs=())

    def resources(self) -> list[Resource]:
        return [self.resource(POD)]
