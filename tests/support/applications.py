"""An Application with a source of each kind beside it."""

import json

import yaml

from asbuilt.expand.expansion import expand
from asbuilt.expand.settings import Checkout, Commits, Settings
from asbuilt.render.options import RenderOptions
from asbuilt.render.source import Source
from tests.support import charts
from tests.support.blueprints import STACK, Project, config_map
from tests.support.objects import deployment

URL = "https://git.example/team/deploy"
NOWHERE = "http://127.0.0.1:0"  # nothing can listen there
SHOWING = charts.config_map(
    "{{ .Release.Name }}",
    values="toJson .Values",
    namespace=".Release.Namespace",
    version=".Capabilities.KubeVersion.Minor",
    extra='.Capabilities.APIVersions.Has "x.example/v1"',
)
CRD = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a.b.c}"


def source(text):
    return {"repoURL": URL} | yaml.safe_load(f"{{{text}}}")


def application(*sources, name="app", metadata="", more=""):
    fields = {"project": "p", "destination": {"name": "in-cluster", "namespace": "team"}}
    fields |= {"sources": [*map(source, sources)]} | yaml.safe_load(f"{{{more}}}")
    metadata = {"name": name, "namespace": "argocd"} | yaml.safe_load(f"{{{metadata}}}")
    head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    return yaml.safe_dump(head | {"metadata": metadata, "spec": fields})


def secret(name, kind, /, **data):
    marks = {"argocd.argoproj.io/secret-type": kind}
    metadata = {"name": name, "namespace": "argocd", "labels": marks}
    return json.dumps(
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}
    )


class Deploy(Project):
    """The Applications are in shop/, and their sources beside it."""

    options = RenderOptions(allowed_hosts=())

    def expansion(self, changed=None, commit="a" * 40, destination=""):
        at = Source(self.root, "shop")
        base = None if changed is None else Checkout(at, "a" * 40)
        settings = Settings(
            STACK,
            self.root.parent / "cache",
            options=self.options,
            urls=[URL],
            destination=destination,
        )
        return expand(Commits(Checkout(at, commit), base, changed or ()), settings)

    def stack(self, *sources, **more):
        self.write({"app.yaml": application(*sources, **more)})
        [found] = [each for each in self.expansion().stacks if each.id.name == "app"]
        return found

    def deployed(self, *sources, **more):
        stack = self.stack(*sources, **more)
        assert not stack.problems
        return stack.head.render()


def sample(tmp_path):
    web = deployment("team", image="registry.example:5000/web:1")
    return Deploy(tmp_path).chart({"a.yaml": SHOWING}, "../chart").write({
        "../chart/values.yaml": "a: chart",
        "../chart/crds/crd.yaml": CRD,
        "../chart/one.yaml": "{a: one, l: [{k: 1, j: 2}]}",
        "../env/two.yaml": "a: two",
        "../env/deep/three.yaml": "{a: three, b: three}",
        "../plain/a.yaml": config_map("a"),
        "../plain/.b.json": json.dumps(yaml.safe_load(config_map("b"))),
        "../plain/values.yaml": "kind: of thing",
        "../plain/skip.yaml": "# +argocd:skip-file-rendering\n" + config_map("skip"),
        "../plain/sub/c.yml": config_map("c"),
        "../other/a.yaml": config_map("a", by="other"),
        "../jsonnet/main.jsonnet": "{}",
        "../overlay/web.yaml": json.dumps(web),
        "../overlay/kustomization.yaml": """
            resources: [web.yaml]
            namePrefix: own-
            commonAnnotations: {own: x}
            labels: [{pairs: {own: x}}]
            images: [{name: "registry.example:5000/web", newName: mirror/web, newTag: "5"}]
            replicas: [{name: web, count: 2}]
        """,
        "../part/kustomization.yaml": """
            apiVersion: kustomize.config.k8s.io/v1alpha1
            kind: Component
            configMapGenerator: [{name: part}]
        """,
    })  # fmt: skip
