"""`why`: what made a pod start, and the change that gave it its template."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.cli.instances import Format
from asbuilt.cli.options import Context, Kubeconfig, Namespace
from asbuilt.cli.tables import Output, print_json, print_lines
from asbuilt.core.errors import InputError
from asbuilt.core.objects import POD, ObjectRef, StackId

if TYPE_CHECKING:
    from asbuilt.client.pod_facts import PodFacts


def why(
    pod: Annotated[str, typer.Argument(metavar="POD", help="A pod's name.")],
    stack: Annotated[
        str | None,
        typer.Option("--stack", metavar="NAME", help="Its stack. Default: any in the namespace."),
    ] = None,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say why a pod started, and which commit, pull request and fields gave it its template."""
    from asbuilt.client import pod_report
    from asbuilt.client.pod_story import story_of

    facts = _find(pod.removeprefix("pod/"), stack, namespace, kubeconfig, context)
    found = pod_report.document(facts, story_of(facts))
    if output is Format.JSON:
        print_json(found)
    else:
        print_lines(pod_report.lines(found))


def _find(
    pod: str, stack: str | None, namespace: str | None, kubeconfig: str | None, context: str | None
) -> "PodFacts":
    from asbuilt.cli.located import locate
    from asbuilt.client.pod_facts import read_facts, stack_marked
    from asbuilt.kube.cluster import Cluster
    from asbuilt.record import store

    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}", pod):
        raise InputError(f"{pod!r} is not the name of a pod")
    stacks: list[StackId]
    if stack is None:
        cluster = Cluster.connect(kubeconfig, context)
        namespace = namespace or cluster.default_namespace
        marked = stack_marked(cluster, ObjectRef(*POD, namespace, pod))
        stacks = list(dict.fromkeys([*filter(None, [marked]), *store.stacks(cluster, namespace)]))
    else:
        where = locate(stack, namespace, kubeconfig, context)
        cluster, namespace = where.connect(), where.namespace
        stacks = [where.applied_in(cluster)]
    if facts := read_facts(cluster, pod, filter(None, (store.load(cluster, s) for s in stacks))):
        return facts
    owner = f"the stack {stacks[0]}" if stack else "any stack that asbuilt has applied"
    if cluster.get(ObjectRef(*POD, namespace, pod)):
        raise InputError(f"Pod {namespace}/{pod} is not of {owner}, so its past is not on record")
    raise InputError(
        f"there is no pod {pod} in namespace {namespace}; `asbuilt instances` lists a stack's, "
        "and one in another cluster needs --stack"
    )
