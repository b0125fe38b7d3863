"""Where a Stack's record and pods are, and which of the user's own contexts leads there.

The Stack's kubeconfig is never used here: a command can do no more than its user.
"""

from pathlib import Path

from asbuilt.core.errors import InputError
from asbuilt.core.objects import STACK, Manifest, ObjectRef, dig
from asbuilt.kube import kubeconfig
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.stacks.cluster_id import HOME, ClusterId


class NoContextError(InputError):
    """The stack is in a cluster that the user's kubeconfig does not lead to."""


def stacks_in(cluster: Cluster, namespace: str) -> dict[str, Manifest]:
    """The namespace's Stacks, where there is a CRD and the right to read them."""
    try:
        return {ObjectRef.of(each).name: each for each in cluster.items(STACK, namespace)}
    except (ApiError, UnknownKindError):
        return {}


def cluster_of(stack: Manifest) -> ClusterId:
    """While a move is held, that is still the old one."""
    secret = dig(stack, "spec", "cluster", "secretRef", "name")
    return ClusterId.stored(stack.get("status") or {}) or ClusterId(secret or "")


def meant_elsewhere(stacks: dict[str, Manifest], name: str | None) -> Manifest | None:
    """The Stack that a command means, if that is one of another cluster."""
    elsewhere = {key: each for key, each in stacks.items() if cluster_of(each) != HOME}
    if name is None and elsewhere:
        name = next(iter(stacks)) if len(stacks) == 1 else Path.cwd().name
        if name not in stacks:
            raise InputError(f"say which Stack; --stack takes {', '.join(stacks)}")
    return elsewhere.get(name or "")


def context_for(stack: Manifest, named_file: str | None) -> str:
    """The first of the user's contexts whose server is the Stack's."""
    ref, there = ObjectRef.of(stack), cluster_of(stack)
    config = kubeconfig.merge(kubeconfig.locate(named_file))
    for name in config.names("context") if there.server else ():
        cluster = config.entries.get(("cluster", config.entries["context", name].get("cluster")))
        if cluster and (cluster.get("server") or "").rstrip("/") == f"https://{there.server}":
            return name
    if not there.server:
        raise NoContextError(f"{ref} has not been applied to its cluster, `{there.secret}`, yet")
    raise NoContextError(
        f"{ref} is in the cluster `{there.secret}`, and none of your contexts has the server "
        f"https://{there.server}; add one, or read it with that cluster's --context and "
        f"`--stack {ref.name} -n {ref.namespace}`"
    )
