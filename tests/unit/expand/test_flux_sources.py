"""OCI artifacts, generated artifacts, and charts in other Git repositories, as Flux's sources."""

import pytest

from asbuilt.expand import settings
from asbuilt.render.options import RenderOptions
from tests.support.chart_server import ChartServer, packed
from tests.support.deployers import HERE, flux_object, kustomization
from tests.support.fleet import by_name, expanded, problems, rendered
from tests.support.git_servers import HttpGit
from tests.support.repositories import LocalRepository, config_map

pytestmark = pytest.mark.usefixtures("tools")
URL = "oci://registry.example/vendor/shop"
LAYER = "application/vnd.cncf.flux.content.v1.tar+gzip"


def layer(version):
    return packed({"deploy/a.yaml": config_map(version=version), "deploy/b.yaml": config_map("b")})


@pytest.fixture
def registry():
    with ChartServer() as server:
        server.digest = server.push("shop", "1.0.0", {LAYER: layer("1"), "other": layer("other")})
        for tag in ("1.1.0", "1.2.0-rc.1", "1.3.0-beta.1", "latest"):
            server.push("shop", tag, {LAYER: layer(tag)})
        yield server


def shop(source="shop", **spec):
    user = kustomization(
        "shop",
        "deploy",
        targetNamespace="shop",
        sourceRef={"kind": "OCIRepository", "name": source},
    )
    return {"cluster/shop.yaml": user + flux_object("OCIRepository", source, **{"url": URL} | spec)}


def through(folder, registry, files, edits=None, allowed_hosts=None, **more):
    options = RenderOptions(allowed_hosts, mirrors=list(registry.mirrors.items()))
    return expanded(folder, files, edits, options=options, **more)


def version(renderable):
    return rendered(renderable)["settings"].manifest["data"]["version"]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, "latest"),
        ({"ref": {"tag": "1.0.0"}}, "1"),
        ({"ref": {"tag": "1.0.0", "semver": "1.x"}}, "1.1.0"),
        ({"ref": {"semver": ">=1.0.0-0", "semverFilter": "-rc"}}, "1.2.0-rc.1"),
        ({"ref": {"tag": "1.0.0"}, "layerSelector": {"mediaType": "other"}}, "other"),
    ],
)
def test_an_artifact_by_its_ref(tmp_path, registry, spec, expected):
    assert version(by_name(through(tmp_path, registry, shop(**spec)))["shop"].head) == expected


def test_a_new_ref_is_a_change(tmp_path, registry):
    before, after = shop(ref={"digest": registry.digest}), shop(ref={"tag": "1.1.0"})
    stack = by_name(through(tmp_path, registry, before, after))["shop"]
    assert (version(stack.base), version(stack.head)) == ("1", "1.1.0")


@pytest.mark.parametrize(
    ("operation", "names"), [("extract", {"settings"}), ("copy", {"settings", "b"})]
)
def test_only_an_extracted_layer_is_filtered(tmp_path, registry, operation, names):
    files = shop(ignore="b.yaml", layerSelector={"operation": operation})
    assert set(rendered(by_name(through(tmp_path, registry, files))["shop"].head)) == names


@pytest.mark.parametrize(
    ("spec", "layers", "words"),
    [
        ({"ref": {"tag": "9"}}, None, "answers 404 for manifests/9"),
        ({"ref": {"semver": "9.x"}}, None, "no tag is in the range 9.x"),
        ({"ref": {"tag": "../x"}}, None, "a valid tag or digest"),
        ({"layerSelector": {"mediaType": "none"}}, None, "no layer of the type none"),
        ({}, {LAYER: b"text"}, "cannot unpack its layer"),
        ({}, {LAYER: packed({"../a.yaml": ""})}, "a path that leaves it"),
        ({}, {LAYER: packed({"a": "a" * 70_000})}, "its layer is past the limit of 0.0625 MiB"),
        ({}, {LAYER: b"a" * 70_000}, "the download is past the limit of 0.0625 MiB"),
    ],
)
def test_a_bad_artifact_is_unknown(tmp_path, registry, monkeypatch, spec, layers, words):
    monkeypatch.setattr(settings, "DOWNLOAD_BYTES", 65_536)
    if layers:
        registry.push("shop", "latest", layers)
    why = problems(through(tmp_path, registry, shop(**spec)))["shop"]
    assert why.startswith("cluster/shop.yaml:")
    assert words in why


def test_a_layer_must_have_its_digest(tmp_path, registry):
    registry.blobs[registry.charts["shop"]["latest"][1]] = layer("swapped")
    assert "does not have the digest" in problems(through(tmp_path, registry, shop()))["shop"]


def test_the_controller_pulls_only_from_allowed_hosts(tmp_path, registry):
    assert (
        "--allow-host 127.0.0.1" in problems(through(tmp_path, registry, shop(), None, ()))["shop"]
    )
    assert not problems(through(tmp_path, registry, shop(), None, ["127.0.0.1"]))


def test_an_artifact_that_is_built_from_this_repository(tmp_path, registry):
    notes = {"org.opencontainers.image.source": HERE}
    registry.push("shop", "latest", {LAYER: layer("old")}, annotations=notes)
    old, new = ({"deploy/a.yaml": config_map(version=each)} for each in ("old", "new"))
    assert (
        "name it with --repository"
        in problems(through(tmp_path, registry, shop() | old, new))["shop"]
    )
    named = through(tmp_path, registry, shop() | old, new, urls=[HERE, URL])
    own = through(tmp_path, registry, shop("flux-system") | old, new)
    assert [version(by_name(each)["shop"].head) for each in (named, own)] == ["new", "new"]


def generated(name, copy, source="flux-system", **spec):
    kind = "GitRepository" if source == "flux-system" else "OCIRepository"
    sources = [{"alias": "in", "kind": kind, "name": source}]
    artifacts = [{"name": name, "copy": [{"to": "@artifact/"} | copy]}]
    user = kustomization(
        "app",
        ".",
        targetNamespace="shop",
        sourceRef={"kind": "ExternalArtifact", "name": "web-prod"},
    )
    generator = flux_object(
        "ArtifactGenerator", "all", sources=sources, artifacts=artifacts, **spec
    )
    return {"cluster/app.yaml": user + generator}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("one.tgz", {"one"}),
        ("*", {"one"}),
        ("**/*.tgz", {"one", "two"}),
        ("notes.txt", "Extract needs a .tgz"),
        ("deep", "Extract needs a .tgz"),
    ],
)
def test_archives_are_extracted(tmp_path, registry, pattern, expected):
    one, two = (packed({f"{name}.yaml": config_map(name)}) for name in ("one", "two"))
    registry.push(
        "shop", "latest", {LAYER: packed({"one.tgz": one, "deep/er/two.tgz": two, "notes.txt": ""})}
    )
    files = generated("web-prod", {"from": f"@in/{pattern}", "strategy": "Extract"}, "shop")
    files["cluster/source.yaml"] = flux_object("OCIRepository", "shop", url=URL)
    expansion = through(tmp_path, registry, files)
    if isinstance(expected, str):
        assert expected in problems(expansion)["app"]
    else:
        assert set(rendered(by_name(expansion)["app"].head)) == expected


BY_FOLDER = generated(
    "{app}-{env}", {"from": "@in/apps/{app}/{env}/**"}, pathPattern="@in/apps/{app}/{env}"
) | {
    "apps/Web/prod/a.yaml": config_map(version="1"),
    "apps/Web/test/a.yaml": config_map(version="test"),
}


def test_a_path_pattern_gives_an_artifact_for_each_folder(tmp_path):
    assert not expanded(tmp_path, BY_FOLDER, {"apps/Web/test/a.yaml": config_map()}).stacks
    edits = {"apps/Web/prod/a.yaml": config_map(version="2")}
    assert version(by_name(expanded(tmp_path / "again", BY_FOLDER, edits))["app"].head) == "2"


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"apps/Web/prod/a.yaml": None}, "no ArtifactGenerator names its source"),
        ({"apps/web-test/.x/a.yaml": ""}, "cannot make a label"),
        ({"apps/a-b/c/a.yaml": "", "apps/a/b-c/a.yaml": ""}, "two artifacts named a-b-c"),
    ],
)
def test_a_folder_that_stalls_the_generator_is_unknown(tmp_path, edits, words):
    assert words in problems(expanded(tmp_path, BY_FOLDER, edits))["app"]


@pytest.mark.parametrize(
    ("chart", "strategy", "outcome"),
    [
        ("name: web, version: 1.0.0", "ChartVersion", "idle"),
        ("name: web, version: 1.0.0", "Revision", "upgrade"),
        ("name: web, version: 1.0.1", "ChartVersion", "upgrade"),
        ("name: other, version: 1.0.0", "ChartVersion", "reinstall"),
    ],
)
def test_a_chart_in_another_repository_is_upgraded_by_fluxs_rule(
    tmp_path, chart, strategy, outcome
):
    vendor = LocalRepository(tmp_path / "vendor")
    commits = [
        vendor.push(
            {
                "chart/Chart.yaml": f"{{apiVersion: v2, {text}}}",
                "chart/templates/a.yaml": config_map(a=a),
            }
        )
        for text, a in (("name: web, version: 1.0.0", "old"), (chart, "new"))
    ]
    template = {
        "chart": "chart",
        "reconcileStrategy": strategy,
        "sourceRef": {"kind": "GitRepository", "name": "vendor"},
    }
    release = flux_object("HelmRelease", "web", chart={"spec": template})
    with HttpGit(vendor) as server:
        sources = (
            flux_object("GitRepository", "vendor", url=server.url, ref={"commit": each})
            for each in commits
        )
        stack = by_name(
            expanded(tmp_path, *({"cluster/web.yaml": release + each} for each in sources))
        )["web"]
    assert not stack.problems
    assert (bool(stack.rules.idle), bool(stack.rules.reinstall)) == (
        outcome == "idle",
        outcome == "reinstall",
    )
