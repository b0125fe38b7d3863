"""What a render may read of a cluster."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from asbuilt.core.errors import InputError
from asbuilt.core.objects import SECRET, ObjectRef
from asbuilt.core.secret_data import texts_of
from asbuilt.render.options import RenderOptions

if TYPE_CHECKING:
    from asbuilt.kube.cluster import Cluster


def cluster_options(
    cluster: "Cluster",
    namespace: str,
    *,
    lookup: bool = False,
    allowed_hosts: Collection[str] | None = None,
    veiled: bool = False,
) -> RenderOptions:
    """Options with which charts' logins and Helm's `lookup` are read as `cluster`'s identity."""

    def read_secret(name: str) -> dict[str, str]:
        secret = cluster.get(ObjectRef(*SECRET, namespace, name))
        if secret is None:
            raise InputError(f"there is no Secret {name} in namespace {namespace}; create it")
        return texts_of(secret)

    return RenderOptions(allowed_hosts, veiled, cluster.kubeconfig if lookup else None, read_secret)
