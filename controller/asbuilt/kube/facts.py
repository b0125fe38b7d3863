"""What rendering and reports need to know about a cluster."""

from asbuilt.core.facts import ClusterFacts
from asbuilt.core.objects import NAMESPACE, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError


def cluster_name(cluster: Cluster) -> str:
    return system_uid(cluster)[:8] or cluster.address


def system_uid(cluster: Cluster) -> str:
    """The UID of kube-system, which is the same for everyone who may read it. Empty for others."""
    try:
        system = cluster.get(ObjectRef(*NAMESPACE, "", "kube-system"))
    except ApiError as error:
        if error.code != 403:
            raise
        system = None
    return str(system["metadata"]["uid"]) if system else ""


def cluster_facts(cluster: Cluster) -> ClusterFacts:
    resources = cluster.discovery.resources()
    versions = {each.api_version for each in resources}
    versions |= {f"{each.api_version}/{each.kind.name}" for each in resources}
    return ClusterFacts(
        version=cluster.request("GET", "/version").body["gitVersion"],
        api_versions=tuple(sorted(versions)),
        scopes={each.kind: each.namespaced for each in resources},
    )
