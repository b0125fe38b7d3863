"""The pods of objects that could not be read: found by name, or else assumed from the base."""

from collections.abc import Sequence

from asbuilt.core.objects import WORKLOADS, Manifest, ObjectRef
from asbuilt.instances.model import Instance, may_own_pods
from asbuilt.instances.read import Reader
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import fates, stand_ins
from asbuilt.plan.unknowns import DEPLOYERS

# Custom resources that are known to own no pods, by API group or by kind.
_WITHOUT_PODS = frozenset({
    "asbuilt.dev", "bitnami.com", "cert-manager.io", "cilium.io", "external-secrets.io",
    "image.toolkit.fluxcd.io", "networking.istio.io", "notification.toolkit.fluxcd.io",
    "security.istio.io", "source.extensions.fluxcd.io", "source.toolkit.fluxcd.io", "traefik.io",
    "AppProject", "GRPCRoute", "HTTPRoute", "PodMonitor", "PrometheusRule", "ServiceMonitor",
})  # fmt: skip


def may_run_pods(ref: ObjectRef) -> bool:
    known_not_to = ref.type in DEPLOYERS or {ref.group, ref.kind} & _WITHOUT_PODS
    return may_own_pods(ref) and not known_not_to


class AssumingReader(Reader):
    """`unseen.py` takes the assumed pods out of the plan again."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._assumed: dict[Instance, Manifest] = {}  # with their owners

    def of(self, owners: Sequence[Manifest]) -> dict[ObjectRef, list[Instance]]:
        found = super().of([each for each in owners if not stand_ins.is_stand_in(each)])
        unread = filter(stand_ins.is_stand_in, owners)
        return found | {ObjectRef.of(each): self._of_unread(each) for each in unread}

    def template(self, instance: Instance) -> Manifest | None:
        owner = self._assumed.get(instance)
        return fates.template(owner) if owner else super().template(instance)

    def lineage(self, instance: Instance) -> list[ObjectRef]:
        return [instance.owner] if instance in self._assumed else super().lineage(instance)

    def in_namespace(self, namespace: str) -> list[Instance]:
        if (seen := self._seen_in(namespace)) is not None:
            return seen
        return [p for p in self._assumed if p.namespace == namespace and p.owner.type in WORKLOADS]

    def _of_unread(self, owner: Manifest) -> list[Instance]:
        ref = ObjectRef.of(owner)
        if not may_run_pods(ref):
            return []
        if not ref.built_in and (seen := self._seen_in(ref.namespace)) is not None:
            # An owner reference names the owner, whether or not that can be read.
            here = {pod: ref._replace(namespace=pod.namespace) for pod in seen}
            found = [pod for pod, name in here.items() if name in self.lineage(pod)]
            self.unfollowed -= set(here.values())
            return found
        pods = list(stand_ins.pods_of(owner))
        self._assumed |= dict.fromkeys(pods, owner)
        return pods

    def _seen_in(self, namespace: str) -> list[Instance] | None:
        try:
            return super().in_namespace(namespace)
        except ApiError as error:
            if error.code != 403:
                raise
            return None
