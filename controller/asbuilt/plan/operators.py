"""Secrets and ConfigMaps that an operator writes for a custom resource that changes."""

from collections.abc import Iterable, Iterator

from asbuilt.core.objects import CONFIG_MAP, SECRET, Kind, Manifest, ObjectRef, dig
from asbuilt.instances.model import owners_of
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan.configuration import Config
from asbuilt.plan.model import Action
from asbuilt.plan.objects import Step

# Where these name their Secret, which has their own name by default. They need not own it.
_TARGETS = {
    Kind("external-secrets.io", "ExternalSecret"): ("target", "name"),
    Kind("bitnami.com", "SealedSecret"): ("template", "metadata", "name"),
    Kind("cert-manager.io", "Certificate"): ("secretName",),
    Kind("secrets.hashicorp.com", "VaultStaticSecret"): ("destination", "name"),
    Kind("secrets.hashicorp.com", "VaultDynamicSecret"): ("destination", "name"),
    Kind("secrets.hashicorp.com", "VaultPKISecret"): ("destination", "name"),
}
METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


def configs(cluster: Cluster, steps: Iterable[Step]) -> dict[ObjectRef, Config]:
    writers = [step for step in steps if step.ref.namespace and _may_write(step)]
    found = {
        ref: step
        for step in writers
        for side in (step.live, step.preview.result)
        if (ref := _target(step.ref, side))
    }
    by_uid = {step.live["metadata"]["uid"]: step for step in writers if step.live}
    for namespace in sorted({step.ref.namespace for step in by_uid.values()}):
        for ref, item in _listed(cluster, namespace):
            for owner in owners_of(item):
                if owner.uid in by_uid:
                    found[ref] = by_uid[owner.uid]
    return {
        ref: Config(
            ref,
            step.item.component,
            before=None,
            after=None,
            drift=bool(step.change and step.change.drift),
            writer=step.ref,
        )
        for ref, step in found.items()
    }


def _may_write(step: Step) -> bool:
    """A new chart version relabels everything, and that rotates no secret."""
    if step.ref.built_in or step.change is None:
        return False
    moved = any(not each.path.startswith("metadata.labels") for each in step.change.fields)
    return moved or step.action is Action.CREATE


def _target(ref: ObjectRef, manifest: Manifest | None) -> ObjectRef | None:
    if manifest is None or ref.type not in _TARGETS:
        return None
    name = dig(manifest, "spec", *_TARGETS[ref.type]) or ref.name
    return ObjectRef(*SECRET, ref.namespace, str(name))


def _listed(cluster: Cluster, namespace: str) -> Iterator[tuple[ObjectRef, Manifest]]:
    for kind in (CONFIG_MAP, SECRET):
        try:
            for page in cluster.pages(kind, namespace, accept=METADATA_ONLY):
                for item in page["items"]:
                    yield ObjectRef(*kind, namespace, item["metadata"]["name"]), item
        except ApiError as error:
            if error.code != 403:
                raise
