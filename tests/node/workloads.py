"""Stacks of busybox containers, and what those print."""

import json
from contextlib import suppress

import yaml

from asbuilt.core.objects import POD
from asbuilt.kube.errors import ApiError
from tests.node.guest import PATIENCE
from tests.node.guest_images import BUSYBOX
from tests.support import objects, waiting

QUICK_STOP = {"terminationGracePeriodSeconds": 1}  # a shell as process 1 ignores SIGTERM


def eventually(condition):
    __tracebackhide__ = True
    return waiting.eventually(condition, PATIENCE)


def container(name, script, **more):
    return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", script], **more}


def deployment(name, *containers, **spec):
    made = objects.deployment("", name)
    del made["metadata"]["namespace"]
    made["spec"]["template"]["spec"] = {"containers": list(containers), **QUICK_STOP, **spec}
    return made


def blueprint(**components):
    head = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": "Blueprint"}
    return yaml.dump(head | {"components": components})


class App:
    """A folder that is planned and applied by the command line."""

    def __init__(self, asbuilt, cluster, folder, namespace):
        self._asbuilt, self.cluster = asbuilt, cluster
        self.folder, self.namespace = folder, namespace

    def __call__(self, *arguments, code=0):
        return self._asbuilt(*arguments, "--stack=app", "-n", self.namespace, code=code)

    def write(self, *manifests):
        (self.folder / "objects.yaml").write_text("\n---\n".join(map(json.dumps, manifests)))

    def write_blueprint(self, **components):
        (self.folder / "blueprint.yaml").write_text(blueprint(**components))

    def plan(self):
        plan = self("diff", self.folder, "-o", "json", code=None).json()
        assert not plan["errors"]
        return plan

    def fates(self):
        """By pod name. A pod that the plan does not mention is kept."""
        named = (each for workload in self.plan()["workloads"] for each in workload["instances"])
        return dict.fromkeys(self.pods(), "kept") | {each["pod"]: each["fate"] for each in named}

    def apply(self, *flags, code=0):
        return self("apply", self.folder, "--yes", f"--timeout={PATIENCE}s", *flags, code=code)

    def pods(self, labels=""):
        return objects.live_pods(self.cluster, self.namespace, labels)

    def all_pods(self):
        """Those that have ended, or are on their way out, too."""
        return {pod["metadata"]["name"]: pod for pod in self.cluster.items(POD, self.namespace)}

    def printed(self, pod, name):
        """The `key=value` words of the last line that a container has printed."""
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/log"
        query = {"container": name, "tailLines": "1"}

        def last_line():
            with suppress(ApiError):  # it has yet to start
                return self.cluster.request("GET", path, query=query, accept="*/*").body

        return dict(word.split("=", 1) for word in eventually(last_line).split())
