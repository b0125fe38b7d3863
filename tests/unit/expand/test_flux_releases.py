"""What a Flux HelmRelease deploys, with the real Helm and charts on loopback."""

import json

import pytest

from asbuilt.render.options import RenderOptions
from tests.support.chart_server import ChartServer
from tests.support.deployers import flux_object, helm_repository, kustomization
from tests.support.fleet import by_name, expanded, problems, rendered
from tests.support.repositories import config_map

CANARY = "canary-3f9a1c"
OWN_SOURCE = {"kind": "GitRepository", "name": "flux-system"}
CHART = {
    "values.yaml": "{word: default, other: default}",
    "templates/facts.yaml": """
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  version: {{ .Chart.Version | quote }}
  release: {{ .Release.Namespace }}/{{ .Release.Name }}
  word: {{ .Values.word | toString | b64enc | b64dec | quote }}
  other: {{ .Values.other | default "unset" | quote }}
""",
}
DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "things.example.com"},
    "spec": {"group": "example.com", "names": {"kind": "Thing"}, "scope": "Namespaced"},
}
IN_GIT = {f"chart/{name}": text for name, text in CHART.items()} | {
    "chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0+old, appVersion: 1.10}",
    "live.yaml": "word: live",
}


@pytest.fixture(scope="module")
def charts(tools):
    with ChartServer() as server:
        for version in ("1.0.0", "1.1.0", "2.0.0-rc.1"):
            server.publish("app", version, CHART)
        server.publish("operator", "1.0.0", CHART | {"crds/thing.yaml": json.dumps(DEFINITION)})
        yield server


@pytest.fixture
def expand(tmp_path, charts):
    def run(files, edits=None, **options):
        given = {"cluster/charts.yaml": helm_repository("flux-system")} | files
        return expanded(
            tmp_path,
            given,
            edits,
            options=RenderOptions(mirrors=list(charts.mirrors.items()), **options),
        )

    return run


def release(chart=None, file="cluster/web.yaml", **spec):
    source = {"kind": "HelmRepository", "name": "charts"}
    template = {"chart": "app", "version": "1.0.0", "sourceRef": source} | (chart or {})
    whole = spec if "chartRef" in spec else {"chart": {"spec": template}} | spec
    return {file: flux_object("HelmRelease", "web", **whole)}


def in_git(**chart):
    return {"chart": "./chart", "sourceRef": OWN_SOURCE} | chart


def secret(**data):
    metadata = {"name": "login", "namespace": "flux-system"}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}


def objects_of(expansion):
    assert not problems(expansion)
    return rendered(by_name(expansion)["web"].head)


def facts(expansion):
    return objects_of(expansion)["facts"].manifest["data"]


@pytest.mark.parametrize(
    ("chart", "version"),
    [
        ({"version": "*"}, "1.1.0"),
        ({"version": ">=1.0.0-0"}, "2.0.0-rc.1"),
        ({"valuesFiles": ["values.yaml"]}, "1.0.0+1"),
        (in_git(), "1.0.0+old"),
        (in_git(reconcileStrategy="Revision"), "1.0.0+000000000000"),
        (in_git(reconcileStrategy="Revision", valuesFiles=["live.yaml"]), "1.0.0+000000000000.1"),
    ],
)
def test_the_version_that_templates_see(expand, chart, version):
    assert facts(expand(release(chart) | IN_GIT))["version"] == version


@pytest.mark.parametrize("by", ["tag", "semver", "digest"])
def test_an_oci_charts_version_has_its_digest(expand, charts, by):
    digest = charts.charts["app"]["1.1.0"][0]
    ref = {by: {"tag": "1.1.0", "semver": "1.x", "digest": digest}[by]}
    source = flux_object("OCIRepository", "app", url="oci://registry.example/charts/app", ref=ref)
    files = release(chartRef={"kind": "OCIRepository", "name": "app"}) | {
        "cluster/app.yaml": source
    }
    assert facts(expand(files))["version"] == f"1.1.0+{digest[7:19]}"


def test_values_files_replace_the_charts_own(expand):
    found = facts(
        expand(release(in_git(valuesFiles=["live.yaml"]), targetNamespace="shop") | IN_GIT)
    )
    assert (found["word"], found["other"], found["release"]) == ("live", "unset", "shop/shop-web")


def test_post_renderers_run_in_order(expand):
    def renderer(*operations):
        patch = {"patch": json.dumps(operations), "target": {"kind": "ConfigMap"}}
        return {"kustomize": {"patches": [patch]}}

    first = renderer({"op": "add", "path": "/data/new", "value": "patched"})
    second = renderer({"op": "move", "from": "/data/new", "path": "/data/word"})
    item = objects_of(expand(release(postRenderers=[first, second])))["facts"]
    assert (item.manifest["data"]["word"], item.origin.file) == (
        "patched",
        "app/templates/facts.yaml",
    )


@pytest.mark.parametrize(("policy", "updated"), [({}, False), ({"crds": "CreateReplace"}, True)])
def test_a_charts_definitions_are_updated_only_on_request(expand, policy, updated):
    item = objects_of(expand(release({"chart": "operator"}, upgrade=policy)))["things.example.com"]
    assert (item.shared, ("spec",) not in item.ignored) == (True, updated)


@pytest.mark.parametrize("veiled", [False, True])
def test_values_from_a_secret_are_sensitive(expand, veiled):
    files = release(valuesFrom=[{"kind": "Secret", "name": "login"}]) | {
        "cluster/login.yaml": json.dumps(secret(**{"values.yaml": f"word: {CANARY}"}))
    }
    item = objects_of(expand(files, veiled=veiled))["facts"]
    assert (item.unknown if veiled else item.sensitive) == (("data", "word"),)
    assert (item.manifest["data"]["word"] == CANARY) is not veiled


def test_an_encrypted_variable_is_unknown_where_the_chart_puts_it(expand):
    cipher = "ENC[AES256_GCM,data:YQ==,iv:aXY=,tag:dGFn,type:str]"
    variables = {"substituteFrom": [{"kind": "Secret", "name": "login"}]}
    files = release(file="apps/web.yaml", values={"word": "www.${DOMAIN}"}) | {
        "cluster/apps.yaml": kustomization("apps", "apps", postBuild=variables),
        "cluster/keys.yaml": kustomization("keys", "keys", decryption={"provider": "sops"}),
        "keys/login.yaml": json.dumps(secret(DOMAIN=cipher) | {"sops": {"mac": cipher}}),
    }
    assert objects_of(expand(files))["facts"].unknown == (("data", "word"),)


def test_an_encrypted_values_file_leaves_the_rest_of_the_chart_known(expand):
    cipher = "ENC[AES256_GCM,data:YQ==,iv:aXY=,tag:dGFn,type:str]"
    field = {"kind": "HelmRelease", "path": "spec/valuesFrom/name"}
    own = {
        "namespace": "flux-system",
        "resources": ["web.yaml"],
        "secretGenerator": [{"name": "login", "files": ["values.yaml"]}],
        "configurations": ["names.yaml"],
    }
    files = release(file="apps/web.yaml", valuesFrom=[{"kind": "Secret", "name": "login"}]) | {
        "cluster/apps.yaml": kustomization("apps", "apps", decryption={"provider": "sops"}),
        "apps/kustomization.yaml": json.dumps(own),
        "apps/names.yaml": json.dumps(
            {"nameReference": [{"kind": "Secret", "fieldSpecs": [field]}]}
        ),
        "apps/values.yaml": f"word: {cipher}\nsops:\n  mac: {cipher}\n",
    }
    assert objects_of(expand(files))["facts"].unknown == (("data", "word"),)


@pytest.mark.parametrize("edited", [False, True])
def test_values_encrypted_as_one_matter_only_once_their_release_changes(expand, edited):
    cipher = "ENC[AES256_GCM,data:YQ==,iv:aXY=,tag:dGFn,type:str]"
    sources = [{"kind": "Secret", "name": "login"}]
    sealed = secret(**{"values.yaml": cipher}) | {"sops": {"mac": cipher}}
    files = release(valuesFrom=sources) | {"cluster/login.yaml": json.dumps(sealed)}
    edits = release(valuesFrom=sources, values={"a": 1}) if edited else {"README": ""}
    assert ("encrypted as one value" in problems(expand(files, edits)).get("web", "")) is edited


TEMPLATE_EDIT = {"chart/templates/more.yaml": config_map("more")}


@pytest.mark.parametrize(
    ("edits", "outcome"),
    [
        (release(in_git(), interval="5m"), "unchanged"),
        (TEMPLATE_EDIT, "idle"),
        ({"chart/values.yaml": "word: new"}, "idle"),
        (release(in_git(), install={"disableHooks": True}), "idle"),
        (release(in_git(), values={"word": "new"}), "upgrade"),
        (release(in_git(), commonMetadata={"labels": {"a": "b"}}), "upgrade"),
        (release(in_git(reconcileStrategy="Revision")), "upgrade"),
        ({"chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.1}"}, "upgrade"),
        ({"chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0+old}"}, "reinstall"),
        (release(in_git(), releaseName="shop"), "reinstall"),
        (release(in_git(), releaseName="web", targetNamespace="shop"), "reinstall"),
        (release(in_git(), storageNamespace="shop"), "reinstall"),
        (release(in_git(), releaseName="web"), "idle"),
    ],
)
def test_what_flux_makes_of_an_edit(expand, edits, outcome):
    stack = by_name(expand(release(in_git()) | IN_GIT, edits)).get("web")
    rules = stack and stack.rules
    found = rules and ("reinstall" if rules.reinstall else "idle" if rules.idle else "upgrade")
    assert (found or "unchanged") == outcome
    assert not (stack and stack.problems)


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        (release({"version": "9.x"}), "cannot pull the chart app 9.x"),
        (release(upgrade={"preserveValues": True}), "preserveValues is not supported"),
        (release(valuesFrom=[{"kind": "ConfigMap", "name": "gone"}]), "ConfigMap flux-system/gone"),
        (release({"valuesFiles": ["gone.yaml"]}), "gone.yaml does not exist"),
        (release(postRenderers=[{"kustomize": {"patchesJson6902": []}}]), "is not supported"),
        (
            release(valuesFrom=[{"kind": "Secret", "name": "login", "valuesKey": "a"}])
            | {"cluster/login.yaml": json.dumps(secret(a=f"{CANARY}: ["))},
            "cannot read the key a of Secret flux-system/login",
        ),
    ],
)
def test_what_cannot_be_followed_says_where(expand, files, complaint):
    found = problems(expand(files))["web"]
    assert found.startswith("cluster/web.yaml:2:1: HelmRelease flux-system/web: ")
    assert complaint in found
    assert CANARY not in found


def test_a_release_for_another_cluster_is_not_planned(expand):
    expansion = expand(release(kubeConfig={"secretRef": {"name": "edge"}}))
    assert [ref.name for ref in expansion.elsewhere] == ["web"]
