"""A kustomization's helmCharts, beside `kustomize build --enable-helm`."""

import pytest
import yaml

from asbuilt.core.objects import ObjectRef
from tests.support import charts, commands
from tests.support.blueprints import find, shown

pytestmark = pytest.mark.usefixtures("tools")
SHOWING = charts.config_map(
    "{{ .Release.Name }}-settings",
    values="toJson .Values",
    namespace=".Release.Namespace",
    extra='.Capabilities.APIVersions.Has "x.example/v1"',
)
CRD = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a.b.c}"
PLACED = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: placed, namespace: elsewhere}"


@pytest.fixture
def base(project):
    templates = {"a.yaml": SHOWING, "b.yaml": PLACED, "c.yaml": charts.job("hook", "pre-install")}
    return project.chart(templates, "../base/charts/app").write({
        "../base/charts/app/values.yaml": "{tag: 1, a: chart, map: {b: chart, c: chart}}",
        "../base/charts/app/crds/crd.yaml": CRD,
        "../base/values.yaml": "{a: file, map: {b: file}, list: [1, 2]}",
        "../base/more.yaml": "a: more",
    })  # fmt: skip


@pytest.mark.parametrize(
    ("entry", "overlay"),
    [
        ("", ""),
        ("releaseName: r, includeCRDs: true, skipHooks: true", "namespace: outer\nnamePrefix: x-"),
        ("namespace: own, apiVersions: [x.example/v1]", "namespace: outer"),
        ("valuesFile: values.yaml, valuesInline: {list: [3], map: {b: null, d: 1}}", ""),
        ("valuesInline: {a: inline, z: 1}, valuesMerge: merge", ""),
        ("valuesFile: values.yaml, valuesInline: {z: 1}, valuesMerge: replace", ""),
        (
            "valuesInline: {a: inline}, additionalValuesFiles: [more.yaml]",
            "images: [{name: tool, newTag: '2'}]\nconfigMapGenerator: [{name: own}]",
        ),
    ],
)
def test_the_objects_are_those_that_kustomize_makes(base, entry, overlay):
    base.write({
        "../base/kustomization.yaml": f"helmCharts: [{{name: app, {entry}}}]",
        "kustomization.yaml": f"resources: [../base]\n{overlay}",
    })  # fmt: skip
    [component] = base.render(options={"allowed_hosts": ()}).components
    ours = {item.ref: item.manifest for item in (*component.objects, *component.hook_objects)}
    theirs = {}
    built = commands.run("kustomize", "build", "--enable-helm", base.folder, code=0)
    for manifest in yaml.safe_load_all(built.out):
        if manifest["kind"] != "CustomResourceDefinition":
            manifest["metadata"].setdefault("namespace", "team")
        theirs[ObjectRef.of(manifest)] = manifest
    assert ours == theirs


def test_a_random_value_is_known_as_one_after_kustomize(project):
    project.chart({"a.yaml": charts.secret(password="randAlphaNum 12")}, "charts/app")
    project.write({"kustomization.yaml": "namePrefix: x-\nhelmCharts: [{name: app}]"})
    project.blueprint("components: {app: {kustomize: {path: .}}}")
    renderer = project.renderer()
    secret = find(renderer.render(), "Secret", "x-login")
    assert shown(secret.unstable) == ["data.password"]
    assert secret.generated[0].recipe
    assert find(renderer.render(revisions=lambda *_: 2), "Secret").manifest == secret.manifest
    assert renderer.touches(["shop/charts/app/templates/new.yaml"])


def test_one_list_cannot_serve_two_namespaces(base):
    base.write({
        "../base/kustomization.yaml": "helmCharts: [{name: app}]",
        **{f"{n}/kustomization.yaml": f"resources: [../../base]\nnamespace: {n}" for n in "ab"},
        "kustomization.yaml": "resources: [a, b]",
    })  # fmt: skip
    assert "base/kustomization.yaml:1:1: these charts inherit several" in base.problem()
