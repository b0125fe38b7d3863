"""Who the cluster takes the user of a command for."""

from asbuilt.core.objects import dig
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError

_AUTHENTICATION = "authentication.k8s.io/v1"


def user_name(cluster: Cluster) -> str | None:
    review = {"apiVersion": _AUTHENTICATION, "kind": "SelfSubjectReview"}
    try:
        answer = cluster.request("POST", f"/apis/{_AUTHENTICATION}/selfsubjectreviews", body=review)
    except ApiError as error:
        if error.code in (403, 404):  # before Kubernetes 1.28, or where the right was taken away
            return None
        raise
    return dig(answer.body, "status", "userInfo", "username") or None
