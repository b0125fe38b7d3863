"""StackSets built by hand."""

from asbuilt.api.install import ensure_crd
from asbuilt.api.stack_set import StackSetSpec
from asbuilt.client import tracking
from asbuilt.core.objects import STACK, STACK_SET, ObjectRef, StackId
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
