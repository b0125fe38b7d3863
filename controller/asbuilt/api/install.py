"""Putting a CRD into a cluster that lacks it, for those who run asbuilt without its chart."""

from asbuilt.api.crd import definition, set_definition
from asbuilt.core.errors import InputError, TemporaryError
from asbuilt.core.objects import STACK, Kind, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.kube.watch import Watch

_PATIENCE_SECONDS = 30


def ensure_crd(cluster: Cluster, kind: Kind = STACK) -> bool:
    """Whether it had to be created. One that is there is never touched."""
    if cluster.discovery.resource(kind):
        return False
    manifest, command = (definition(), "crd") if kind == STACK else (set_definition(), "crds")
    try:
        cluster.create(manifest)
    except ApiError as error:
        if error.code == 403:
            raise InputError(
                f"the cluster has no {kind.name} CRD, and you may not create it; have an "
                "administrator install the chart, or run "
                f"`asbuilt schema {command} | kubectl apply -f -`"
            ) from error
        if error.code != 409:
            raise
    served = Watch(cluster, kind, lambda _: True).start()
    try:
        if not served.synced.wait(_PATIENCE_SECONDS):
            ref = ObjectRef.of(manifest)
            raise TemporaryError(f"{ref} was created, but is not served: {served.error}")
    finally:
        served.stop()
    return True
