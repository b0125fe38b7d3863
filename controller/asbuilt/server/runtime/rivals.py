"""Two controllers of one shard in different namespaces would both lead, on different reviews."""

from collections.abc import Iterable

from asbuilt.api.resource import StackResource
from asbuilt.core.objects import LEASE, NAMESPACE, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.server.runtime.leader import RivalError, lease_name
from asbuilt.server.runtime.settings import Settings


def served_elsewhere(stack: StackResource, settings: Settings) -> str:
    """The namespace of the other controller that last wrote its status, if one did."""
    other: str = stack.status.get("controller") or ""
    return other if stack.shard == settings.shard and other != settings.namespace else ""


def refuse_if_second(cluster: Cluster, settings: Settings, stacks: Iterable[StackResource]) -> None:
    """The one with the older Lease stays, even while it is down: it knows what was reviewed.

    Only a Stack's status can name a rival. Any tenant could make a Lease of that name.
    """
    others = {served_elsewhere(stack, settings): stack for stack in stacks}
    others.pop("", None)
    for other, stack in sorted(others.items()):
        ours = _leading_since(cluster, settings.namespace, settings.shard)
        theirs = _leading_since(cluster, other, settings.shard)
        if theirs is not None and (ours is None or (theirs, other) < (ours, settings.namespace)):
            raise RivalError(
                f"Stack {stack.id} is served by the controller in namespace {other}, which keeps "
                f"its reviews there; use `-n {other}` to stand by for it, or --shard for other "
                f"Stacks. If it is gone for good, run `kubectl delete lease -n {other} "
                f"{lease_name(settings.shard)}`, or delete that namespace"
            )


def _leading_since(cluster: Cluster, namespace: str, shard: str) -> str | None:
    """None if no controller has a Lease there; empty if that cannot be told."""
    try:
        leases = cluster.items(LEASE, namespace, fields=f"metadata.name={lease_name(shard)}")
        return next((each["metadata"]["creationTimestamp"] for each in leases), None)
    except ApiError as error:
        if error.code != 403:
            raise
    return "" if cluster.get(ObjectRef(*NAMESPACE, "", namespace)) else None
