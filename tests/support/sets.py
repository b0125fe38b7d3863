"""StackSets built by hand."""

import re
from pathlib import Path

import yaml

from asbuilt.api.install import ensure_crd
from asbuilt.api.stack_set import StackSetSpec
from asbuilt.client import tracking
from asbuilt.core.objects import NAMESPACE, STACK, STACK_SET, ObjectRef, StackId, dig
from asbuilt.stacks.sets.members import wanted_by
from tests.support.controller import Stack
from tests.support.stacks import URL
from tests.support.waiting import eventually

OWNER = StackId("platform", "apps")
FOLDERS = {"folders": {"pattern": "apps/{app}/{env}"}}


def set_spec(generate=FOLDERS, name="${{ app }}-${{ env }}", overrides=(), marks=None, **spec):
    source = {"url": URL, "path": "${{ path }}"} if "folders" in generate else {"url": URL}
    template = {"metadata": {"name": name, **(marks or {})}, "spec": {"source": source, **spec}}
    return {"generate": generate, "template": template, "overrides": list(overrides)}


def wanted(spec, *folders, pulls=()):
    return wanted_by(OWNER, StackSetSpec.model_validate(spec), folders, pulls)


class StackSet(Stack):
    """One in the cluster."""

    def __init__(self, cluster, namespace, name):
        super().__init__(cluster, namespace, name)
        self.ref = ObjectRef(*STACK_SET, namespace, name)

    def stack(self, name):
        """Once the set has made it."""
        eventually(lambda: name in self.names())
        return Stack(self.cluster, self.namespace, name)

    def names(self):
        found = self.cluster.items(STACK, self.namespace, labels=f"asbuilt.dev/set={self.name}")
        return {each["metadata"]["name"] for each in found}


def create_set(cluster, namespace, repository, spec, name="apps", *, role="admin", token=None):
    """With its account and Secret. `spec` is from `set_spec`; `token` is for Gitea."""
    template = spec["template"]["spec"]
    given = {"source": {"url": repository.url}, "interval": "500ms"}
    given |= {"forge": {"gitea": {}}} if hasattr(repository, "gitea") else {}
    secret = {"password": token.encode()} if token else {}
    *needed, stack = tracking.bundle((namespace, name), given, secret, role)
    source = stack["spec"]["source"] | template["source"] | given["source"]
    template |= given | {"source": source}
    for kind in (STACK, STACK_SET):
        ensure_crd(cluster, kind)
    for each in (*needed, stack | {"kind": STACK_SET.name, "spec": spec}):
        cluster.apply(each)
    return StackSet(cluster, namespace, name)


def create_previews(cluster, namespace, repository, token, most=10, path="shop", **spec):
    """A set whose account has only the role that the manual gives for it."""
    manual = (Path(__file__).parents[2] / "docs" / "stacksets.md").read_text()
    role = yaml.safe_load(re.search(r"(?s)```yaml\n(apiVersion: rbac.*?)```", manual)[1])
    cluster.apply(role)
    grant = {
        "kind": "ClusterRoleBinding",
        "metadata": {"name": f"{namespace}-previews"},
        "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": "asbuilt", "namespace": namespace}],
    }
    cluster.apply({"apiVersion": role["apiVersion"]} | grant)

    generate = {"pullRequests": {"label": "preview", "max": most}}
    spec = set_spec(generate, namespace + "-${{ number }}", source={"path": path}, **spec)
    return create_set(cluster, namespace, repository, spec, "previews", token=token)


def is_going(cluster, namespace):
    live = cluster.get(ObjectRef(*NAMESPACE, "", namespace))
    return live is None or bool(dig(live, "metadata", "deletionTimestamp"))
