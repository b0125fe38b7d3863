"""The namespace and the account of each preview, made and deleted as the set's own account."""

from collections.abc import Collection

from asbuilt.api.set_resource import SetResource
from asbuilt.api.stack_set import MADE_FOR, SET, SET_NAMESPACE
from asbuilt.core.errors import InputError
from asbuilt.core.objects import NAMESPACE, Manifest, ObjectRef, annotations, labels
from asbuilt.kube.cluster import Cluster
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.sets.members import Member

_RBAC = "rbac.authorization.k8s.io"
# A privileged pod or a host path would reach all that runs on the node.
_NO_WAY_OUT = {"pod-security.kubernetes.io/enforce": "baseline"}


class PreviewNamespaces:
    """Only a namespace that carries the set's labels is ever used or deleted."""

    def __init__(self, cluster: Cluster, owner: SetResource) -> None:
        self._cluster = cluster
        self._labels = {SET: owner.id.name, SET_NAMESPACE: owner.id.namespace}
        selector = ",".join(f"{key}={value}" for key, value in self._labels.items())
        found = cluster.items(NAMESPACE, labels=selector)
        self._found = {each["metadata"]["name"]: each for each in found}

    def has(self, name: str) -> bool:
        return name in self._found and "deletionTimestamp" not in self._found[name]["metadata"]

    def prepare(self, member: Member) -> bool:
        """False while an earlier namespace of its name is still being deleted."""
        name, account = StackDefinition.of(member.resource).target[:2]
        live = self._found.get(name) or self._cluster.get(ObjectRef(*NAMESPACE, "", name))
        if live is None:
            marks = {
                "labels": self._labels | _NO_WAY_OUT,
                "annotations": {MADE_FOR: member.item.made_for},
            }
            self._cluster.create(_object("v1", NAMESPACE.name, {"name": name} | marks))
        elif not self._labels.items() <= labels(live).items():
            raise InputError(
                f"there is a namespace {name} that this set has not made; "
                "give the preview another in template.spec.targetNamespace"
            )
        elif "deletionTimestamp" in live["metadata"]:
            return False
        elif (user := annotations(live).get(MADE_FOR)) != member.item.made_for:
            raise InputError(
                f"the namespace {name} is that of {user}; "
                "put ${{ number }} in template.spec.targetNamespace"
            )
        named = {"name": account, "namespace": name}
        self._cluster.apply(
            _object("v1", "ServiceAccount", named) | {"automountServiceAccountToken": False}
        )
        grant = {
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "admin"},
            "subjects": [{"kind": "ServiceAccount"} | named],
        }
        self._cluster.apply(_object(f"{_RBAC}/v1", "RoleBinding", named) | grant)
        return True

    def unused(self, used: Collection[str]) -> list[str]:
        return [name for name in self._found if name not in used and self.has(name)]

    def delete(self, name: str) -> None:
        uid = self._found[name]["metadata"]["uid"]
        self._cluster.delete(ObjectRef(*NAMESPACE, "", name), uid=uid)


def _object(api_version: str, kind: str, metadata: Manifest) -> Manifest:
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}
