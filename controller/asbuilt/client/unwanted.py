"""What becomes of a Stack that its set no longer wants."""

from collections.abc import Sequence

from asbuilt.api.resource import StackResource
from asbuilt.core.objects import STACK_SET, ObjectRef, StackId, dig
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError


def going_on_resume(cluster: Cluster, stacks: Sequence[StackResource]) -> dict[StackId, bool]:
    """True for each that its set then removes, and False where the set may not be read."""
    going: dict[StackId, bool] = {}
    for owner in {each.set for each in stacks if each.set}:
        members = [each.id for each in stacks if each.set == owner]
        try:
            kept = dig(cluster.get(ObjectRef(*STACK_SET, *owner)), "status", "kept") or ()
        except ApiError as error:
            if error.code != 403:
                raise
            going |= dict.fromkeys(members, False)
        else:
            going |= {each: True for each in members if each.name in kept}
    return going


def warning(stack: StackResource, *, sure: bool) -> str:
    fate = "are deleted" if stack.spec.deletion_policy == "destroy" else "stay"
    if sure:
        return f"{stack.id} is not wanted by its set, so it is then removed, and its objects {fate}"
    return f"the set of {stack.id} cannot be read; if it does not want that, its objects {fate}"
