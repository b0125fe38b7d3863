"""What a deployer reads from other objects, wherever in the expansion those are rendered."""

import base64
import json

import pytest

from asbuilt.render.options import RenderOptions
from tests.support.chart_server import ChartServer
from tests.support.deployers import CHARTS, helm_release, helm_repository, kustomization
from tests.support.fleet import by_name, expanded, problems, rendered
from tests.support.repositories import config_map

pytestmark = pytest.mark.usefixtures("tools")


def secret(name, namespace, **data):
    manifest = json.loads(config_map(name, namespace)) | {"kind": "Secret", "stringData": data}
    return json.dumps(manifest)


def reading(kind, name, **more):
    return {"substituteFrom": [{"kind": kind, "name": name} | more]}


@pytest.fixture
def charts():
    with ChartServer() as server:
        for name in ("shop", "blog"):
            template = config_map("{{ .Release.Name }}", host="{{ .Values.host }}")
            server.publish(name, "1.0.0", {"templates/a.yaml": template})
        server.options = lambda **more: RenderOptions(mirrors=[(CHARTS, server.url)], **more)
        yield server


def releases(**post_build):
    return {
        "cluster/apps.yaml": kustomization("apps", "./apps", postBuild=post_build),
        "apps/charts.yaml": helm_repository(),
        "apps/shop.yaml": helm_release("shop", "shop", values={"host": "shop.${DOMAIN:=a}"}),
        "apps/blog.yaml": helm_release("blog", "blog", values={"host": "blog"}),
    }


def host(renderable, name="shop"):
    return rendered(renderable)[name].manifest["data"]["host"]


@pytest.mark.parametrize("optional", [False, True])
def test_an_edit_of_variables_reaches_only_the_release_that_uses_them(tmp_path, charts, optional):
    files = releases(**reading("ConfigMap", "vars", optional=optional)) | {
        "cluster/z.yaml": kustomization("outer", "./outer"),
        "outer/inner.yaml": kustomization("inner", "./inner"),
        "inner/vars.yaml": config_map("vars", "flux-system", DOMAIN="old"),
    }
    edits = {"inner/vars.yaml": config_map("vars", "flux-system", DOMAIN="new")}
    stacks = by_name(expanded(tmp_path, files, edits, options=charts.options()))
    assert sorted(stacks) == ["apps", "inner", "shop"]
    assert (host(stacks["shop"].base), host(stacks["shop"].head)) == ("shop.old", "shop.new")
    assert charts.pulled == ["shop"]


@pytest.mark.parametrize("veiled", [False, True])
def test_a_secret_stays_sensitive_through_a_kustomization_and_a_chart(tmp_path, charts, veiled):
    files = releases(**reading("Secret", "vars"))
    files["cluster/vars.yaml"] = secret("vars", "flux-system", DOMAIN="hunter2")
    stack = by_name(expanded(tmp_path, files, options=charts.options(veiled=veiled)))["shop"]
    item = rendered(stack.head)["shop"]
    assert ("data", "host") in (item.unknown if veiled else item.sensitive)
    assert ("hunter2" in host(stack.head)) is not veiled


@pytest.mark.parametrize("moved", [False, True])
def test_a_pull_request_sends_a_login_only_where_the_base_does(tmp_path, charts, moved):
    files = releases() | {
        "cluster/login.yaml": secret("login", "default", username="me", password="hunter2"),
        "apps/charts.yaml": helm_repository(secretRef={"name": "login"}),
    }
    with ChartServer() as other:
        other.publish("shop", "1.0.0", {"templates/a.yaml": config_map()})
        url = other.url if moved else CHARTS
        edits = {
            "apps/charts.yaml": helm_repository(url=url, secretRef={"name": "login"}),
            "apps/shop.yaml": helm_release("shop", "shop", values={"host": "new"}),
        }
        expanded(tmp_path, files, edits, options=charts.options(veiled=True))
    assert (other.logins, bool(other.pulled)) == ([], moved)
    assert set(charts.logins) == {"Basic " + base64.b64encode(b"me:hunter2").decode()}


def test_a_source_that_the_change_removes_is_missing_at_the_line_of_its_user(tmp_path, charts):
    expansion = expanded(tmp_path, releases(), {"apps/charts.yaml": None}, options=charts.options())
    assert sorted(problems(expansion)) == ["blog", "shop"]
    assert problems(expansion)["shop"].startswith("apps/shop.yaml:2")
    assert "HelmRepository default/charts" in problems(expansion)["shop"]


def test_a_value_that_only_changes_its_type_is_a_change(tmp_path, charts):
    old, new = (
        {"apps/blog.yaml": helm_release("blog", "blog", values={"host": v})} for v in (1, True)
    )
    stack = by_name(expanded(tmp_path, releases() | old, new, options=charts.options()))["blog"]
    assert (host(stack.head, "blog"), stack.rules.idle) == ("true", "")


def test_a_suspended_parent_holds_back_an_edit_of_its_child(tmp_path, charts):
    files = releases() | {"cluster/apps.yaml": kustomization("apps", "./apps", suspend=True)}
    edits = {"apps/blog.yaml": helm_release("blog", "blog", values={"host": "new"})}
    assert by_name(expanded(tmp_path, files, edits, options=charts.options()))[
        "blog"
    ].rules.suspended


def test_resuming_a_parent_concerns_all_its_children(tmp_path, charts):
    files = releases() | {"cluster/apps.yaml": kustomization("apps", "./apps", suspend=True)}
    edits = {"cluster/apps.yaml": kustomization("apps", "./apps")}
    stacks = by_name(expanded(tmp_path, files, edits, options=charts.options()))
    assert (stacks["blog"].rules.idle, stacks["blog"].rules.suspended) == ("", False)


@pytest.mark.parametrize("edit", ["releaseName", "storageNamespace", "targetNamespace"])
def test_a_release_under_another_name_is_installed_anew(tmp_path, charts, edit):
    edits = {"apps/blog.yaml": helm_release("blog", "blog", **{edit: "other"})}
    stacks = by_name(expanded(tmp_path, releases(), edits, options=charts.options()))
    assert stacks["blog"].rules.reinstall


def test_the_folder_that_flux_bootstraps_is_read_as_flux_reads_it(tmp_path):
    files = {
        "cluster/flux-system/kustomization.yaml": "resources: [sync.yaml]",
        "cluster/flux-system/sync.yaml": kustomization(
            "flux-system", "./cluster", postBuild={"substitute": {"STAGE": "prod"}}
        ),
        "cluster/apps.yaml": kustomization("apps", "./${STAGE}"),
        "prod/a.yaml": config_map("a", "default"),
    }
    expansion = expanded(tmp_path, files)
    assert (problems(expansion), sorted(by_name(expansion))) == ({}, ["apps", "flux-system"])
    assert list(rendered(by_name(expansion)["apps"].head)) == ["a"]
