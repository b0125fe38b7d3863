"""Finds a StatefulSet's pods that run without it, as after a kill in the midst of a replacement."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache

from asbuilt.core.errors import Notice
from asbuilt.core.objects import POD, STATEFUL_SET, Manifest, ObjectRef, dig
from asbuilt.instances.model import Instance, owners_of
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import replacements
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.plan.objects import Removal, Step
from asbuilt.record.model import Entry, Record

_POD_NAME = "statefulset.kubernetes.io/pod-name"


@dataclass
class Ownerless:
    adopted: dict[ObjectRef, list[Instance]] = field(default_factory=dict)  # by their new owner
    removals: list[Removal] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def find(
    cluster: Cluster, record: Record, steps: Iterable[Step], unwanted: Iterable[Entry]
) -> Ownerless:
    @cache
    def candidates(namespace: str) -> list[Manifest]:
        try:
            return list(cluster.items(POD, namespace, labels=_POD_NAME))
        except ApiError as error:
            if error.code != 403:
                raise
            return []  # such an account cannot plan a replacement, so it has left none

    def pods_of(ref: ObjectRef, live: Manifest | None) -> list[Manifest]:
        leaving = {dig(live, "metadata", "uid")}
        return [
            pod
            for pod in candidates(ref.namespace)
            if re.fullmatch(rf"{re.escape(ref.name)}-[0-9]+", pod["metadata"]["name"])
            and {owner.uid for owner in owners_of(pod)} <= leaving
            and "deletionTimestamp" not in pod["metadata"]
        ]

    found = Ownerless()
    for step in steps:
        ref, entry = step.ref, record.entries.get(step.ref)
        created = ref.type == STATEFUL_SET and step.action is Action.CREATE
        if not created or (step.live and not replacements.leaves_pods(step.live)):
            continue
        adopted = found.adopted[ref] = []
        for pod in pods_of(ref, step.live):
            if replacements.can_adopt(step.preview.result, pod):
                adopted.append(_as_member(pod, ref))
            elif entry and entry.replacing is not None:
                found.removals.append(_removal(pod, replace(entry, component=step.item.component)))
            else:
                found.notices.append(_in_the_way(pod, ref))
        adopted.sort(key=lambda each: each.order)
    for entry in unwanted:
        if entry.ref.type == STATEFUL_SET and entry.replacing is not None:
            found.removals += (_removal(pod, entry) for pod in pods_of(entry.ref, None))
    return found


def _as_member(pod: Manifest, ref: ObjectRef) -> Instance:
    owner = {"apiVersion": "apps/v1", "kind": ref.kind, "name": ref.name, "uid": ""}
    return Instance.of(pod | {"metadata": pod["metadata"] | {"ownerReferences": [owner]}})


def _removal(pod: Manifest, owner: Entry) -> Removal:
    ref = ObjectRef.of(pod)
    note = f"an unfinished replacement of {owner.ref} left it running"
    # Its spec is not shown, since nothing records which of its fields are sensitive.
    shown = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": ref.name}}
    change = ObjectChange(owner.component, "v1", ref, Action.DELETE, before=shown, note=note)
    return Removal(Entry(ref, owner.component, wave=owner.wave), pod, change, left_by=owner.ref)


def _in_the_way(pod: Manifest, ref: ObjectRef) -> Notice:
    name = pod["metadata"]["name"]
    return Notice(
        "stuck-pod",
        f"{ref} cannot adopt the pod {name}, whose name it needs; free it with "
        f"`kubectl delete pod -n {ref.namespace} {name}`",
    )
