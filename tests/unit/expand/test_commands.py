"""`render --expand` and `validate --expand`, and the flags beside them."""

import pytest

from tests.support.chart_server import ChartServer
from tests.support.deployers import CHARTS, HERE, application
from tests.support.repositories import LocalRepository, config_map


@pytest.fixture
def fleet(tmp_path):
    repository = LocalRepository(tmp_path / "fleet")
    repository.push(
        {
            "cluster/shop.yaml": application("shop", "shop"),
            "cluster/broken.yaml": application("broken", "nowhere"),
            "shop/settings.yaml": config_map(),
        }
    )
    return repository


def test_render_prints_the_rest_and_fails_for_what_it_cannot_follow(asbuilt, fleet):
    result = asbuilt("render", fleet.folder / "cluster", "--expand", "--repository", HERE, code=2)
    assert "# deployer: Application argocd/shop\n" in result.out
    assert "cluster/broken.yaml:2:1: Application argocd/broken: " in result.err


def test_a_remote_with_a_token_means_this_checkout(asbuilt, fleet):
    fleet.git("remote", "add", "origin", HERE.replace("//", "//ci:token@") + ".git")
    fleet.push({"cluster/broken.yaml": None})
    result = asbuilt("validate", fleet.folder / "cluster", "--expand", code=0)
    assert result.out.endswith("is valid: 2 stacks rendered; 2 objects\n")


def test_a_path_that_is_new_has_an_empty_base(asbuilt, fleet):
    fleet.push({"new/shop.yaml": application("shop", "shop")})
    flags = ("--expand", "--repository", HERE, "--base", "HEAD~")
    assert "2 stacks rendered" in asbuilt("validate", fleet.folder / "new", *flags, code=0).out
    assert not fleet.git("status", "--porcelain")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("render", "--expand", "--base", "nothing"), "--base 'nothing' is no commit"),
        (("render", "--expand", "--base=--all"), "--base '--all' is no commit"),
        (("render", "--base", "HEAD"), "--base has no meaning here without --expand"),
        (("diff", "--destination", "edge"), "--destination has no meaning"),
        (("diff", "--expand", "--out", "plan"), "is never applied"),
        (("validate", "--mirror", "https://me:hunter2@host"), "--mirror takes FROM=TO"),
        (("validate", "--expand", "--repository", "fleet"), "--repository takes a Git address"),
    ],
)
def test_bad_flags_are_refused(asbuilt, fleet, arguments, complaint):
    command, *flags = arguments
    result = asbuilt(command, fleet.folder / "cluster", *flags, code=2)
    assert complaint in result.err
    assert "hunter2" not in result.text


@pytest.mark.usefixtures("tools")
def test_a_mirror_serves_a_blueprint_too(asbuilt, tmp_path):
    (tmp_path / "blueprint.yaml").write_text(
        "apiVersion: asbuilt.dev/v1alpha1\nkind: Blueprint\ncomponents:\n"
        f"  web: {{helm: {{repo: '{CHARTS}', chart: web, version: 1.0.0}}}}\n"
    )
    with ChartServer() as charts:
        charts.publish("web", "1.0.0", {"templates/a.yaml": config_map("mirrored")})
        result = asbuilt("render", tmp_path, "--mirror", f"{CHARTS}/={charts.url}/", code=0)
    assert "name: mirrored" in result.out
