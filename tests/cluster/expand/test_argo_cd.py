"""The pods that `diff --expand --base` announces, beside those that go when Argo CD's own
programs deploy the change."""

import json
import shutil

import pytest
import yaml

from asbuilt.core.objects import DEPLOYMENT
from tests.support import charts, commands, objects
from tests.support.argo_cd import FINALIZER, TRACKING, ArgoCd
from tests.support.chart_server import ChartServer
from tests.support.waiting import eventually

URL = "https://github.com/dag-andersen/argocd-diff-preview"
CHARTS = "https://charts.example"
WEB = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: "{{ .Release.Name }}"}
spec:
  replicas: {{ .Values.size | default 1 }}
  selector: {matchLabels: {app: "{{ .Release.Name }}"}}
  template:
    metadata: {labels: {app: "{{ .Release.Name }}"}}
    spec: {containers: [{name: web, image: "web:{{ .Values.tag | default 1 }}"}]}
"""


@pytest.fixture(scope="module")
def mirror():
    """The address of a chart repository with `web` 1.0.0."""
    note = charts.config_map("{{ .Release.Name }}", note='.Values.note | default ""')
    with ChartServer() as server:
        server.publish("web", "1.0.0", {"templates/web.yaml": WEB, "templates/note.yaml": note})
        yield server.url


class Trial:
    def __init__(self, root, asbuilt, kubectl, cluster, mirror):
        self.root, self.asbuilt, self.cluster, self.mirror = root, asbuilt, cluster, mirror
        self.argo = ArgoCd(kubectl, root, {CHARTS: mirror})
        self.git("init")

    def git(self, *arguments):
        commands.run("git", *arguments, cwd=self.root, code=0)

    def write(self, name, value):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(value if isinstance(value, str) else yaml.safe_dump(value))

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def merge(self, path):
        self.git("add", "--all")
        self.git("commit", "--message=change")
        self.argo.sync(path)
        return eventually(lambda: [self._settled_pods()])[0]  # there may be none

    def check(self, path, pods):
        """Plans the edits, merges them, and gives the workloads whose pods went, and the pods."""
        flags = ["--repository", URL, "--mirror", f"{CHARTS}={self.mirror}", "-o", "json"]
        done = self.asbuilt("diff", self.root / path, "--expand", "--base", "HEAD", *flags)
        assert done.code in (0, 1), done.text
        stacks = done.json()["stacks"]
        assert not any(stack["unknown"] or stack["errors"] for stack in stacks), done.text
        announced = {
            each["uid"]: (workload["name"], each["fate"])
            for stack in stacks
            for workload in stack["workloads"]
            for each in workload["instances"]
            if each["fate"] != "kept"
        }
        after = self.merge(path)
        assert announced.keys() == pods - after, done.text
        return dict(announced.values()), after

    def _settled_pods(self):
        pods = set()
        for each in self.cluster.items(DEPLOYMENT, ""):
            metadata, status, size = each["metadata"], each["status"], each["spec"]["replicas"]
            if TRACKING in metadata.get("annotations", {}):
                assert status.get("observedGeneration") == metadata["generation"]
                assert status.get("updatedReplicas") == status.get("replicas") == size
                app = f"app={each['spec']['selector']['matchLabels']['app']}"
                own = [
                    pod["metadata"]["uid"]
                    for pod in objects.live_pods(self.cluster, metadata["namespace"], app).values()
                    if pod["metadata"]["name"].rsplit("-", 2)[0] == metadata["name"]
                ]
                assert len(own) == size
                pods.update(own)
        return pods


@pytest.fixture
def trial(tmp_path, asbuilt, kubectl, cluster, mirror):
    made = Trial(tmp_path, asbuilt, kubectl, cluster, mirror)
    yield made
    made.argo.remove_all()


@pytest.fixture
def examples(trial, corpus):
    shutil.copytree(corpus / "argocd-examples", trial.root, dirs_exist_ok=True)
    return trial


def application(name, namespace, *sources, **more):
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": name, "namespace": "argocd", "finalizers": [FINALIZER]},
        "spec": {
            "destination": {"name": "in-cluster", "namespace": namespace},
            "sources": list(sources),
            "syncPolicy": {"automated": {"prune": True}},
        }
        | more,
    }


def test_an_app_of_apps_with_published_charts(trial, namespace):
    def release(name, **helm):
        chart = {"repoURL": CHARTS, "chart": "web", "targetRevision": "1.0.0", "helm": helm}
        trial.write(f"apps/{name}.yaml", application(name, namespace, chart, values))

    values = {"repoURL": URL, "ref": "values"}
    trial.write("root.yaml", application("root", "argocd", {"repoURL": URL, "path": "apps"}))
    trial.write("values.yaml", {"tag": 1, "size": 2})
    release("one", valueFiles=["$values/values.yaml"])
    release("two")
    release("three")
    release("four")
    pods = trial.merge("root.yaml")

    trial.write("values.yaml", {"tag": 2, "size": 2})
    release("two", releaseName="renamed")
    release("three", parameters=[{"name": "note", "value": "no pod reads this"}])
    (trial.root / "apps/four.yaml").unlink()
    policy = {"automated": {}, "syncOptions": ["CreateNamespace=true"]}
    chart = {"repoURL": CHARTS, "chart": "web", "targetRevision": "1.0.0"}
    trial.write("apps/new.yaml", application("new", f"{namespace}-new", chart, syncPolicy=policy))
    went, _ = trial.check("root.yaml", pods)
    assert went == {"one": "restarted", "two": "removed", "four": "removed"}


def test_an_ignored_difference_starts_no_sync_and_a_respected_one_is_not_written(trial, namespace):
    def fates(options, **values):
        chart = {"repoURL": CHARTS, "chart": "web", "targetRevision": "1.0.0"}
        made = application(
            "web",
            namespace,
            chart | {"helm": {"valuesObject": values}},
            ignoreDifferences=[{"group": "apps", "kind": "*", "jqPathExpressions": [image]}],
            syncPolicy={"automated": {}, "syncOptions": options},
        )
        trial.write("app.yaml", made)
        if not values:
            return trial.merge("app.yaml")
        flags = ["--expand", "--base", "HEAD", "--mirror", f"{CHARTS}={trial.mirror}"]
        stacks = trial.asbuilt("diff", trial.root, *flags, "-o", "json").json()["stacks"]
        return [i["fate"] for s in stacks for w in s["workloads"] for i in w["instances"]]

    image = ".spec.template.spec.containers[].image"
    fates([])
    assert fates([], tag=2) == []
    assert fates([], tag=2, note="starts a sync") == ["restarted"]
    assert fates(["RespectIgnoreDifferences=true"], tag=2, note="starts a sync") == []


def test_emptying_an_application_waits_and_deleting_it_spares_its_namespace(trial, namespace):
    policy = {"automated": {"prune": True}, "syncOptions": ["CreateNamespace=true"]}
    source = {"repoURL": URL, "path": "files"}
    trial.write("apps/a.yaml", application("a", namespace, source, syncPolicy=policy))
    trial.write("apps/b.yaml", objects.deployment(namespace, "stays", replicas=0))
    trial.write("files/README.md", "Holds no manifest.")
    trial.write("files/web.yaml", objects.deployment(namespace))
    pods = trial.merge("apps")

    (trial.root / "files/web.yaml").unlink()
    done = trial.asbuilt(
        "diff", trial.root / "apps", "--expand", "--base=HEAD", "--repository", URL
    )
    assert "once it is synced by hand" in done.out
    (trial.root / "apps/a.yaml").unlink()
    done = trial.asbuilt(
        "diff", trial.root / "apps", "--expand", "--base=HEAD", "--repository", URL
    )
    assert "Namespace" not in done.out
    assert trial.check("apps", pods)[0] == {"web": "removed"}


def test_the_examples_a_folder_dropped_from_a_generator(examples):
    path = "examples/git-generator/app"
    pods = examples.merge(path)
    shutil.rmtree(examples.root / "examples/git-generator/resources/folder1")
    assert examples.check(path, pods)[0] == {"deploy-from-folder-one": "removed"}


def test_the_examples_an_image_override(examples):
    path = "examples/kustomize/applications"
    pods = examples.merge(path)
    override = "    kustomize:\n      images: [dag-andersen/myapp:2]\n"
    examples.edit(f"{path}/my-service-prod.yaml", "    kustomize:\n", override)
    assert examples.check(path, pods)[0] == {"prod-myapp": "restarted"}


def test_the_examples_an_overlay_and_an_element_of_a_list(examples):
    folder = "examples/use-cases/appset-refactoring"
    pods = examples.merge(f"{folder}/appsets")
    examples.edit(f"{folder}/my-service/overlay/production/memory_limit.yaml", "512Mi", "1Gi")
    examples.edit(f"{folder}/appsets/my-app-set.yaml", "      - env: staging\n", "")
    went, _ = examples.check(f"{folder}/appsets", pods)
    assert sorted(went.values()) == ["removed", "restarted"]


def test_the_examples_a_change_of_values(examples):
    """The examples name a chart and a file of values that they do not hold."""
    chart, values = "examples/helm/charts/myApp", "examples/helm/values/my-app-set.yaml"
    examples.write(f"{chart}/Chart.yaml", {"apiVersion": "v2", "name": "app", "version": "1.0.0"})
    examples.write(f"{chart}/templates/web.yaml", WEB)
    examples.write(values, json.dumps({"tag": 1}))
    pods = examples.merge("examples/basic-appset")
    examples.write(values, json.dumps({"tag": 2}))
    went, _ = examples.check("examples/basic-appset", pods)
    assert went == {f"my-app-set-{name}": "restarted" for name in ("dev", "prod", "staging")}
