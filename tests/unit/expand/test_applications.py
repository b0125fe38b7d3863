"""What an Application's sources render."""

import base64
import json

import pytest
import yaml

from asbuilt.render.options import RenderOptions
from tests.support import argo_cd, charts
from tests.support.applications import (
    NOWHERE,
    application,
    sample,
    secret,
)
from tests.support.blueprints import CANARY, config_map, find, names
from tests.support.chart_server import ChartServer
from tests.support.git_servers import HttpGit
from tests.support.repositories import LocalRepository

pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def deploy(tmp_path):
    return sample(tmp_path)


@pytest.mark.parametrize(
    ("options", "values"),
    [
        (
            "valueFiles: [../env/two.yaml, one.yaml, /env/two.yaml]",
            {"a": "one", "l": [{"k": 1, "j": 2}]},
        ),
        ("valueFiles: [$v/env/two.yaml, no.yaml], ignoreMissingValueFiles: true", {"a": "two"}),
        ("valueFiles: ['$v/env/**/*.yaml']", {"a": "three", "b": "three"}),
        (
            "valueFiles: [../env/two.yaml, '../env/**/*.yaml'], values: 'b: text'",
            {"a": "three", "b": "text"},
        ),
        ("values: 'a: text', valuesObject: {b: 1}", {"a": "chart", "b": 1}),
        (
            "valueFiles: [one.yaml], valuesObject: {a: object}, "
            "parameters: [{name: a, value: 'x,y'}, "
            "{name: 'l[0].k', value: '7'}, {name: s, value: '7', forceString: true}]",
            {"a": "x,y", "l": [{"k": 7, "j": 2}], "s": "7"},
        ),
        (
            "parameters: "
            "[{name: a, value: '$ARGOCD_APP_NAME ${ARGOCD_APP_REVISION_SHORT} $$ $no'}]",
            {"a": "app aaaaaaa $ "},
        ),
        ("fileParameters: [{name: a, path: $v/env/two.yaml}]", {"a": "a: two"}),
    ],
)
def test_helm_values_by_strength(deploy, options, values):
    desired = deploy.deployed(f"path: chart, helm: {{{options}}}", "ref: v")
    assert json.loads(find(desired, "ConfigMap").manifest["data"]["values"]) == values


def test_helms_other_options(deploy):
    assert sorted(names(deploy.deployed("path: chart, directory: {recurse: false}"))) == [
        "ConfigMap team/app",
        "CustomResourceDefinition a.b.c",
    ]
    options = "releaseName: r, namespace: other, skipCrds: true, kubeVersion: v1.29.1-eks-1, "
    options += "apiVersions: [x.example/v1]"
    [only] = deploy.deployed(f"path: chart, helm: {{{options}}}").objects
    assert str(only.ref) == "ConfigMap team/r"
    expected = {"namespace": "other", "version": "29", "extra": "true"}
    assert expected.items() <= only.manifest["data"].items()


@pytest.fixture
def published(deploy):
    with ChartServer() as server:
        for version in ("1.0.0", "1.1.0", "2.0.0"):
            shows = charts.config_map("web", shown="print .Chart.Version .Values.a")
            files = {"templates/a.yaml": shows, "values.yaml": "a: ''", "big.yaml": "a: big"}
            server.publish("web", version, files)
        deploy.options = RenderOptions([server.host], mirrors=list(server.mirrors.items()))
        yield server


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("repoURL: 'https://c.example', chart: web, targetRevision: 1.*", "1.1.0"),
        ("repoURL: c.example/charts, chart: web, targetRevision: 1.0.0", "1.0.0"),
        (
            "repoURL: 'oci://c.example/web', path: ., targetRevision: 2.0.0, "
            "helm: {valueFiles: [big.yaml]}",
            "2.0.0big",
        ),
        ("path: inflated", "1.0.0inline"),
    ],
)
def test_a_published_chart(deploy, published, text, expected):
    entry = "name: web, repo: 'oci://c.example', version: 1.0.0, valuesInline: {a: inline}"
    deploy.write({"../inflated/kustomization.yaml": f"helmCharts: [{{{entry}}}]"})
    assert find(deploy.deployed(text), "ConfigMap").manifest["data"] == {"shown": expected}


@pytest.mark.parametrize(("url", "sent"), [("c.example/own", True), ("c.example.org", False)])
def test_a_login_goes_only_to_its_repository(deploy, published, url, sent):
    login = secret("login", "repo-creds", url="https://c.example", username="u", password=CANARY)
    deploy.write({"login.yaml": login})
    deploy.deployed(f"repoURL: 'https://{url}', chart: web, targetRevision: 1.0.0")
    header = "Basic " + base64.b64encode(f"u:{CANARY}".encode()).decode()
    assert (header in published.logins) == sent


def test_a_file_beside_the_chart_overrides_the_source(deploy):
    deploy.write({
        "../chart/.argocd-source.yaml": "{path: plain, helm: {releaseName: all, values: 'a: all'}}",
        "../chart/.argocd-source-app.yaml": "helm: {releaseName: own}",
    })  # fmt: skip
    assert find(deploy.deployed("path: chart"), "ConfigMap", "own").manifest["data"]["values"] == (
        '{"a":"all"}'
    )


@pytest.mark.parametrize(
    "options",
    [
        "images: ['registry.example:5000/web:2'], namePrefix: a-, nameSuffix: -z, namespace: to",
        "images: ['registry.example:5000/web=*:2'], replicas: [{name: web, count: '4'}]",
        "images: ['registry.example:5000/web=other:*'], commonLabels: {a: b}",
        "images: ['registry.example:5000/web=o:1@sha256:ab'], commonAnnotations: {a: b}",
        "commonLabels: {own: z}, labelWithoutSelector: true, forceCommonLabels: true",
        "commonLabels: {a: b}, labelWithoutSelector: true, labelIncludeTemplates: true",
        "components: [../part], namespace: to, patches: [{target: {kind: Deployment}, "
        "patch: '- {op: add, path: /spec/paused, value: true}'}]",
    ],
)
def test_kustomize_options_do_what_kustomize_edit_does(deploy, options):
    ours = deploy.deployed(f"path: overlay, kustomize: {{{options}}}")
    theirs = argo_cd.kustomize_build(deploy.root, "overlay", yaml.safe_load(f"{{{options}}}"))
    assert [each.manifest for each in ours.objects] == theirs
    assert "own-" in (deploy.root / "overlay/kustomization.yaml").read_text()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "ba"),
        ("recurse: true", "bac"),
        ("recurse: true, include: '{*.yml,a.*}'", "ac"),
        ("recurse: true, include: '*.y*', exclude: 'sub/*'", "a"),
    ],
)
def test_a_folders_files(deploy, options, expected):
    desired = deploy.deployed(f"path: plain, directory: {{{options}}}")
    assert "".join(each.ref.name for each in desired.objects) == expected


def test_a_kustomizations_charts_see_the_applications_version(deploy):
    text = "{helmCharts: [{name: chart}], helmGlobals: {chartHome: ..}}"
    deploy.write({"../overlay/kustomization.yaml": text})
    [only] = deploy.deployed("path: overlay, kustomize: {kubeVersion: 1.28.0}").objects
    assert only.manifest["data"]["version"] == "28"


def test_another_repository_at_a_range_of_tags_and_as_a_remote_base(deploy, tmp_path):
    other = LocalRepository(tmp_path / "other.git")
    for version in ("1.2.0", "1.10.0", "2.0.0"):
        files = {
            "b/a.yaml": config_map(f"v{version}"),
            "b/kustomization.yaml": "resources: [a.yaml]",
        }
        other.push(files)
        other.git("tag", f"b/v{version}")
    deploy.write({"../overlay/kustomization.yaml": f"resources: ['{NOWHERE}/o//b?ref=main']"})
    ranged = f"repoURL: '{NOWHERE}/o', path: b, targetRevision: 1.x, tagPrefix: b/"
    with HttpGit(other) as server:
        deploy.options = RenderOptions(mirrors=[(f"{NOWHERE}/o", server.url)])
        desired = deploy.deployed(ranged, "path: overlay")
    assert names(desired) == ["ConfigMap team/v1.10.0", "ConfigMap team/v2.0.0"]


def test_an_object_that_an_operator_decrypts_is_deployed_as_it_is(deploy):
    text = (
        "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: s}\nsops: {}"
    )
    deploy.write({"../other/a.yaml": text})
    assert "sops" in find(deploy.deployed("path: other"), "SopsSecret").manifest


def test_the_last_source_wins(deploy):
    desired = deploy.deployed("path: plain", "path: other")
    assert find(desired, "ConfigMap", "a").manifest["data"] == {"by": "other"}
    assert [each.code for each in desired.warnings] == ["duplicate-object"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("path: plain, plugin: {name: nix}", "the plugin nix is not run"),
        ("path: jsonnet", "jsonnet/main.jsonnet:1"),
        ("path: plan", "did you mean plain?"),
        ("path: ../..", "leaves the repository"),
        ("path: chart, helm: {valuesFiles: [a]}", "did you mean valueFiles?"),
        ("path: chart, helm: {valueFiles: [no.yaml]}", "no.yaml does not exist"),
        ("path: chart, helm: {valueFiles: [$v/a.yaml]}", "no source has `ref: v`"),
        (f"path: chart, helm: {{valueFiles: ['{NOWHERE}/v']}}", "not read from a URL"),
        ("path: chart, helm: {fileParameters: [{name: 'a=x,b', path: one.yaml}]}", "neither = nor"),
        ("path: chart, helm: {releaseName: --debug}", "no release named"),
        ("path: chart, helm: {skipCrds: true}, kustomize: {namePrefix: a}", "keep one"),
        ("path: overlay, kustomize: {commonAnnotations: {own: z}}", "already sets own"),
        ("path: overlay, kustomize: {components: [../../..]}", "leaves the repository"),
        (f"chart: a, repoURL: '{NOWHERE}', targetRevision: 1.0.0", "--allow-host 127.0.0.1"),
        ("chart: a, repoURL: '127.0.0.1:0/charts', targetRevision: 1.0.0", "--allow-host 127."),
    ],
)
def test_what_cannot_be_followed_says_where_and_spoils_no_other(deploy, text, words):
    deploy.write(
        {"app.yaml": application(text), "good.yaml": application("path: plain", name="ok")}
    )
    stacks = {each.id.name: each for each in deploy.expansion().stacks}
    [problem] = map(str, stacks["app"].problems)
    assert words in problem
    assert "shop/app.yaml:1" in problem
    assert stacks["ok"].head.render().objects
