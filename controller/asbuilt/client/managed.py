"""Keeps the command line from fighting a controller over one stack."""

from asbuilt.core.errors import RefusedError
from asbuilt.core.objects import StackId, dig
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError


def refuse_if_managed(cluster: Cluster, stack: StackId) -> None:
    """Says nothing where there is no Stack, no CRD, or no right to read Stacks."""
    path = f"/apis/asbuilt.dev/v1alpha1/namespaces/{stack.namespace}/stacks/{stack.name}"
    try:
        spec = dig(cluster.request("GET", path).body, "spec") or {}
    except ApiError as error:
        if error.code in (403, 404):
            return
        raise
    if not spec.get("suspend") and spec.get("apply") != "never":
        raise RefusedError(
            f"a controller applies {stack} from Git, and would undo this; change it there, or "
            f"first run `asbuilt suspend --stack {stack.name} -n {stack.namespace}`"
        )
