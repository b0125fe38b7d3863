"""Which unchanged deployers are rendered, and that no skip hides a change."""

from types import SimpleNamespace

import pytest

from asbuilt.expand import renders
from asbuilt.render.options import RenderOptions
from tests.support.chart_server import ChartServer
from tests.support.deployers import (
    application,
    flux_object,
    helm_release,
    helm_repository,
    kustomization,
)
from tests.support.fleet import by_name, expanded, problems, rendered
from tests.support.git_servers import HttpGit
from tests.support.repositories import LocalRepository, config_map, deployment

pytestmark = pytest.mark.usefixtures("tools")
OTHER = "https://git.example/vendor/shop"
FLEET = {
    "cluster/flux.yaml": kustomization("flux", "flux", targetNamespace="shop"),
    "cluster/plain.yaml": application("plain", "plain"),
    "cluster/built.yaml": application("built", "built"),
    "flux/web.yaml": deployment("flux"),
    "plain/web.yaml": deployment("plain"),
    "built/kustomization.yaml": "resources: [../common]",
    "common/kustomization.yaml": "resources: [web.yaml]",
    "common/web.yaml": deployment("built"),
}
ELSEWHERE = {"README.md": "words"}
VARIABLES = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}


@pytest.fixture
def renders_of(monkeypatch):
    names, render = set(), renders.render

    def noting(source, stack, owner, *rest):
        names.update([owner.name] if owner else [])
        return render(source, stack, owner, *rest)

    monkeypatch.setattr(renders, "render", noting)
    return names


@pytest.mark.parametrize(
    ("edits", "names"),
    [
        (ELSEWHERE, set()),
        ({"flux/new.yaml": config_map()}, {"flux"}),
        ({"plain/new.yaml": config_map()}, {"plain"}),
        ({"common/web.yaml": deployment("built", 2)}, {"built"}),
    ],
)
def test_only_what_a_change_reaches_is_rendered(tmp_path, renders_of, edits, names):
    assert set(by_name(expanded(tmp_path, FLEET, edits))) == renders_of == names


CHILD = application("child", "child")


@pytest.mark.parametrize(
    "hiding",
    [
        {"flux/child.yaml": CHILD},
        {"plain/child.yaml": CHILD},
        {"common/web.yaml": CHILD},
        {"plain/child.yaml": CHILD.replace("kind: Application", 'kind: "Applicat\\x69on"')},
    ],
)
def test_a_child_is_found_however_it_is_written(tmp_path, hiding):
    files = FLEET | hiding | {"child/a.yaml": config_map(a="1")}
    expansion = expanded(tmp_path, files, {"child/a.yaml": config_map(a="2")})
    assert (list(by_name(expansion)), problems(expansion)) == (["child"], {})


def test_one_that_may_have_what_another_reads_is_rendered(tmp_path, renders_of):
    files = FLEET | {
        "cluster/flux.yaml": kustomization(
            "flux", "flux", targetNamespace="shop", postBuild=VARIABLES
        ),
        "built/kustomization.yaml": """
            namespace: flux-system
            configMapGenerator: [{name: settings, literals: [A=x1]}]
            generatorOptions: {disableNameSuffixHash: true}
        """,
    }
    stacks = by_name(expanded(tmp_path, files, {"flux/new.yaml": config_map("new", a="${A}")}))
    assert rendered(stacks["flux"].head)["new"].manifest["data"] == {"a": "x1"}
    assert renders_of == {"flux", "built"}


def test_an_object_that_one_drops_is_still_wanted_by_another(tmp_path):
    files = FLEET | {"plain/twin.yaml": deployment("built")}
    assert "built" in {
        ref.name for ref in expanded(tmp_path, files, {"plain/twin.yaml": None}).wanted
    }


def test_a_deployer_in_a_charts_values_is_found(tmp_path):
    release = helm_release("web", "web", values={"extra": CHILD})
    files = {"cluster/web.yaml": release + helm_repository(), "child/a.yaml": config_map(a="1")}
    with ChartServer() as charts:
        charts.publish("web", "1.0.0", {"templates/extra.yaml": "{{ .Values.extra }}"})
        options = RenderOptions(mirrors=list(charts.mirrors.items()))
        expansion = expanded(tmp_path, files, {"child/a.yaml": config_map(a="2")}, options=options)
    assert list(by_name(expansion)) == ["child"]


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    repository = LocalRepository(tmp_path_factory.mktemp("git") / "shop")
    child = kustomization("child", "child", targetNamespace="shop", postBuild=VARIABLES)
    chart = {"chart/Chart.yaml": "{apiVersion: v2, name: parent, version: 1.0.0}"}
    repository.push(chart | {"chart/templates/child.yaml": child, "leaf/web.yaml": deployment()})
    with HttpGit(repository) as server:
        server.options = RenderOptions(mirrors=[(OTHER, server.url)])
        yield server


SOURCE = {"kind": "GitRepository", "name": "vendor"}
PARENTS = {
    "argo": application("parent", "chart/templates", url=OTHER),
    "argo chart": application("parent", "chart", url=OTHER),
    "flux": kustomization("parent", "chart/templates", sourceRef=SOURCE),
    "flux chart": flux_object(
        "HelmRelease", "parent", chart={"spec": {"chart": "chart", "sourceRef": SOURCE}}
    ),
}
OURS = {
    "cluster/source.yaml": flux_object(
        "GitRepository", "vendor", url=OTHER, ref={"branch": "main"}
    ),
    "cluster/settings.yaml": config_map("settings", "flux-system", A="x1"),
    "child/a.yaml": config_map("a", a="${A}"),
}


@pytest.mark.parametrize("parent", PARENTS)
@pytest.mark.parametrize(
    "edits",
    [
        {"child/a.yaml": config_map("a", a="x2")},
        {"cluster/settings.yaml": config_map("settings", "flux-system", A="x2")},
    ],
    ids=["file", "variable"],
)
def test_a_child_in_another_repository_is_followed(tmp_path, vendor, parent, edits):
    files = OURS | {"cluster/parent.yaml": PARENTS[parent]}
    stacks = by_name(expanded(tmp_path, files, edits, options=vendor.options))
    assert "parent" not in stacks
    assert rendered(stacks["child"].head)["a"].manifest["data"] == {"a": "x2"}


LEAF = {"cluster/leaf.yaml": application("leaf", "leaf", url=OTHER)}


def test_another_repository_without_deployers_is_not_rendered(tmp_path, vendor, renders_of):
    assert not expanded(tmp_path, LEAF, ELSEWHERE, options=vendor.options).stacks
    assert not renders_of


@pytest.mark.parametrize(
    ("status", "unknown"),
    [
        ({}, True),
        ({"resources": [{"group": "apps", "kind": "Deployment"}]}, False),
        ({"resources": [{"group": "argoproj.io", "kind": "Application"}]}, True),
        ({"inventory": {"entries": [{"id": "shop_web__Service"}]}}, False),
        ({"inventory": {"entries": [{"id": "shop_web_helm.toolkit.fluxcd.io_HelmRelease"}]}}, True),
    ],
)
def test_a_repository_out_of_reach_is_unknown_unless_its_tool_lists_no_deployer(
    tmp_path, status, unknown
):
    cluster = SimpleNamespace(
        get=lambda ref: {"status": status} if ref.name == "leaf" else None, items=lambda *_: []
    )
    options = RenderOptions(allowed_hosts=())
    found = problems(expanded(tmp_path, LEAF, ELSEWHERE, options=options, cluster=cluster))
    assert ("--allow-host git.example" in found.get("leaf", "")) == unknown
