"""What the controller says of a Stack that it never applies, and that so has no record."""

from asbuilt.core.objects import STACK, Manifest, ObjectRef, StackId, dig
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnknownKindError


def find_observed(
    cluster: Cluster, namespace: str, name: str | None
) -> tuple[StackId, dict[ObjectRef, str]] | None:
    """The Stack, and its objects with their components. With no name, the only such Stack."""
    try:
        stacks = [
            each
            for each in cluster.items(STACK, namespace)
            if dig(each, "spec", "apply") == "never"
        ]
    except UnknownKindError:
        return None
    except ApiError as error:
        if error.code != 403:
            raise
        return None
    stacks = [each for each in stacks if name in (None, each["metadata"]["name"])]
    if len(stacks) != 1 or not dig(stacks[0], "status", "conditions"):
        return None
    return StackId(namespace, stacks[0]["metadata"]["name"]), observed_in(stacks[0]["status"])


def observed_in(status: Manifest) -> dict[ObjectRef, str]:
    listed = (each.split("/", 4) for each in status.get("observed") or ())
    return {ObjectRef(*parts[1:]): parts[0] for parts in listed if len(parts) == 5}
