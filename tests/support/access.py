"""An account with Kubernetes' `view` role, and nothing else."""

from asbuilt.core.objects import POD
from tests.support.waiting import eventually

VIEWER = "viewer"


def viewer(cluster, namespace):
    """The cluster as that account sees it, in one namespace."""
    metadata = {"name": VIEWER, "namespace": namespace}
    cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    cluster.apply({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": metadata,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", **metadata}],
    })  # fmt: skip
    account = cluster.as_service_account(namespace, VIEWER)
    eventually(lambda: [list(account.items(POD, namespace))])
    return account
