"""Takes a command about a stack to the cluster that the stack is in."""

import sys
from dataclasses import dataclass

from asbuilt.cli.options import find_stack
from asbuilt.client import whereabouts
from asbuilt.core.objects import Manifest, StackId
from asbuilt.instances.listing import load_record
from asbuilt.kube.cluster import Cluster
from asbuilt.record.model import Record
from asbuilt.report.escape import visible


@dataclass(frozen=True, slots=True)
class Located:
    home: Cluster  # the one that the command was pointed at, which has the Stacks
    namespace: str
    name: str | None
    stacks: dict[str, Manifest]
    elsewhere: Manifest | None  # the Stack, if it deploys to another cluster
    kubeconfig: str | None

    def connect(self) -> Cluster:
        """To where the record and the pods are."""
        if self.elsewhere is None:
            return self.home
        context = whereabouts.context_for(self.elsewhere, self.kubeconfig)
        there = whereabouts.cluster_of(self.elsewhere).secret
        print(visible(f"using your context {context} for the cluster `{there}`"), file=sys.stderr)
        return Cluster.connect(self.kubeconfig, context)

    def applied_in(self, cluster: Cluster) -> StackId:
        return find_stack(cluster, self.name, self.namespace)


def locate(
    name: str | None, namespace: str | None, kubeconfig: str | None, context: str | None
) -> Located:
    home = Cluster.connect(kubeconfig, context)
    namespace = namespace or home.default_namespace
    stacks = whereabouts.stacks_in(home, namespace)
    if elsewhere := whereabouts.meant_elsewhere(stacks, name):
        name = elsewhere["metadata"]["name"]
    return Located(home, namespace, name, stacks, elsewhere, kubeconfig)


def record_of(
    name: str | None, namespace: str | None, kubeconfig: str | None, context: str | None
) -> Record:
    where = locate(name, namespace, kubeconfig, context)
    cluster = where.connect()
    return load_record(cluster, where.applied_in(cluster))
