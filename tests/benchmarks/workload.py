"""The objects that are measured, and a copy of them for each tool."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from asbuilt.core.live import substance
from asbuilt.core.objects import CONFIG_MAP, DEPLOYMENT, SERVICE, SERVICE_ACCOUNT, Kind, ObjectRef
from asbuilt.sandbox import programs
from asbuilt.sandbox.sandbox import Sandbox
from tests.benchmarks.harness import say, timed
from tests.support.objects import create_namespace, unique
from tests.support.waiting import eventually

ASBUILT = Path(sys.executable).with_name("asbuilt")
KINDS = (CONFIG_MAP, SERVICE_ACCOUNT, SERVICE, DEPLOYMENT)
CHANGED = "app-0"  # the one whose image changes
_ENDPOINTS = Kind("discovery.k8s.io", "EndpointSlice")
_APP = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {name}
data:
  LOG_LEVEL: info
  GREETING: hello from {name}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {name}
---
apiVersion: v1
kind: Service
metadata:
  name: {name}
spec:
  selector:
    app: {name}
  ports:
    - name: http
      port: 80
      targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  replicas: 0
  selector:
    matchLabels:
      app: {name}
  template:
    metadata:
      labels:
        app: {name}
    spec:
      serviceAccountName: {name}
      containers:
        - name: main
          image: {image}
          ports:
            - containerPort: 8080
          envFrom:
            - configMapRef:
                name: {name}
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
"""


def image(tag):
    return f"registry.example/app:{tag}"


def app(name, tag="base"):
    return _APP.format(name=name, image=image(tag))


def settle(cluster, namespace):
    """Waits for Kubernetes' controllers, whose work would be billed to the next contender."""

    def settled():
        deployments = list(cluster.items(DEPLOYMENT, namespace))
        return len(list(cluster.items(_ENDPOINTS, namespace))) >= len(deployments) and all(
            each["status"].get("observedGeneration") == each["metadata"]["generation"]
            for each in deployments
        )

    eventually(settled, timeout=1800)


class Copy:
    """The apps in a folder, for one tool to apply in a namespace of its own."""

    def __init__(self, bench, tool, apps):
        self.cluster, self.tool = bench.cluster, tool
        self.namespace = create_namespace(self.cluster, unique(tool))
        self._chart = bench.sandbox.processes.folder / self.namespace
        self.folder = self._chart / ("templates" if tool == "helm" else "apps")
        self.folder.mkdir(parents=True)
        if tool == "helm":
            (self._chart / "Chart.yaml").write_text("apiVersion: v2\nname: apps\nversion: 1.0.0\n")
        for number in range(apps):
            (self.folder / f"app-{number}.yaml").write_text(app(f"app-{number}"))
        self.edits = 0

    def edit(self, tag):
        """The file is a new one each time, which no cache can know."""
        self.edits += 1
        (self.folder / f"{CHANGED}.yaml").write_text(f"{app(CHANGED, tag)}# edit {self.edits}\n")

    def apply(self):
        command = {
            "asbuilt": (ASBUILT, "apply", self.folder, "--yes", "--no-wait"),
            "kubectl": ("kubectl", "apply", "--server-side", "-f", self.folder),
            "helm": ("helm", "upgrade", "--install", "apps", self._chart),
        }[self.tool]
        run = timed(*command, "-n", self.namespace)
        settle(self.cluster, self.namespace)
        return run

    def diff_command(self, *flags):
        command = {
            "asbuilt": (ASBUILT, "diff", self.folder),
            "kubectl": ("kubectl", "diff", "--server-side", "-f", self.folder),
        }[self.tool]
        return (*command, "-n", self.namespace, *flags)

    def diff(self, *flags):
        return timed(*self.diff_command(*flags), code=1)

    def live(self):
        """Its objects, without each tool's marks and what the server allots."""
        found = {}
        for kind in KINDS:
            for each in self.cluster.items(kind, self.namespace):
                if (name := each["metadata"]["name"]).startswith("app-"):
                    form = found[kind.name, name] = substance(each) | {"metadata": {}}
                    for field in ("clusterIP", "clusterIPs"):
                        form.get("spec", {}).pop(field, None)
        return found


def live_image(cluster, namespace, name=CHANGED):
    live = cluster.get(ObjectRef(*DEPLOYMENT, namespace, name))
    return live["spec"]["template"]["spec"]["containers"][0]["image"]


@dataclass
class Bench:
    """One sandbox, and the sizes that were asked for."""

    sandbox: Sandbox
    apps: int
    stacks: int
    runs: int
    idle: float
    neighbours: int
    pulls: int

    def __post_init__(self):
        self.cluster = self.sandbox.control_plane.connect()
        self.copies, self.first_applies = {}, {}
        self.kubectl_diff = None  # its median, which several rows compare with
        os.environ[programs.CACHE_VARIABLE] = str(programs.cache_folder())  # for later sandboxes
        # No tool gets the user's settings, or a warm cache from an earlier run.
        for name in [name for name in os.environ if name.startswith(("XDG_", "KUBE", "HELM_"))]:
            del os.environ[name]
        os.environ["HOME"] = str(self.sandbox.processes.folder)
        os.environ["KUBECONFIG"] = str(self.sandbox.kubeconfig)
        os.environ["PATH"] = f"{self.sandbox.tools}{os.pathsep}{os.environ['PATH']}"
        os.environ["no_proxy"] = "127.0.0.1"

    def empty_cache(self):
        shutil.rmtree(self.sandbox.processes.folder / ".cache" / "asbuilt" / "parsed", True)

    def applied(self, tool, apps=None):
        """That tool's copy, which the rows share."""
        key = tool, apps or self.apps
        if key not in self.copies:
            say(f"  {tool} applies {4 * key[1]:,} objects")
            copy = Copy(self, *key)
            self.first_applies[key], self.copies[key] = copy.apply(), copy
        return self.copies[key]

    def edited(self, tool, apps=None):
        """The same, with one image changed in its folder and not in the cluster."""
        copy = self.applied(tool, apps)
        copy.edit("proposed")
        return copy
