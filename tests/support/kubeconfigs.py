"""Kubeconfigs as a tenant puts them into a Secret."""

import base64
import json

from tests.support.objects import token_of

SERVER = "https://127.0.0.1:6443"


def kubeconfig(user, **cluster):
    """Underscores in the cluster's fields stand for dashes."""
    fields = {"server": SERVER} | {key.replace("_", "-"): value for key, value in cluster.items()}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": fields}],
        "users": [{"name": "it", "user": user}],
    }


def leading_to(sandbox, user):
    plane = sandbox.control_plane
    authority = base64.b64encode(plane.certificates.authority.read_bytes()).decode()
    return kubeconfig(user, server=plane.url, certificate_authority_data=authority)


def new_admin(cluster, namespace, name):
    """The user of a kubeconfig who has the role `admin` in one namespace, and nothing else."""
    metadata = {"name": name, "namespace": namespace}
    cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    cluster.create(
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": "admin"},
            "subjects": [{"kind": "ServiceAccount", **metadata}],
        }
    )
    return {"token": token_of(cluster, namespace, name)}


def secret(namespace, name, document):
    data = {"kubeconfig": base64.b64encode(json.dumps(document).encode()).decode()}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}


def through(name):
    """For a Stack's `cluster`."""
    return {"secretRef": {"name": name}}
