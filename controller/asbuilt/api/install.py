"""Putting the CRD into a cluster that lacks it, for those who run asbuilt without its chart."""

from asbuilt.api.crd import definition
from asbuilt.core.errors import InputError, TemporaryError
from asbuilt.core.objects import CRD, STACK, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.kube.watch import Watch

_PATIENCE_SECONDS = 30


def ensure_crd(cluster: Cluster) -> bool:
    """Whether it had to be created. One that is there is never touched."""
    if cluster.discovery.resource(STACK):
        return False
    try:
        cluster.create(definition())
    except ApiError as error:
        if error.code == 403:
            raise InputError(
                "the cluster has no Stack CRD, and you may not create it; have an administrator "
                "install the chart, or run `asbuilt schema crd | kubectl apply -f -`"
            ) from error
        if error.code != 409:
            raise
    served = Watch(cluster, STACK, lambda _: True).start()
    try:
        if not served.synced.wait(_PATIENCE_SECONDS):
            ref = ObjectRef(*CRD, "", definition()["metadata"]["name"])
            raise TemporaryError(f"{ref} was created, but is not served: {served.error}")
    finally:
        served.stop()
    return True
