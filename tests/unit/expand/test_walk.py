"""Which deployers an expansion follows, skips, or gives up on."""

import pytest

from asbuilt.expand import settings
from tests.support.deployers import application
from tests.support.fleet import by_name, expanded, problems, rendered
from tests.support.repositories import config_map

NESTED = {
    "cluster/apps.yaml": application("apps", "apps"),
    "apps/shop.yaml": application("shop", "shop"),
    "apps/blog.yaml": application("blog", "blog"),
    "shop/settings.yaml": config_map("shop", colour="red"),
    "blog/settings.yaml": config_map("blog", colour="red"),
}
BY_HAND = {"syncPolicy": {}}
NO_PRUNING = {"syncPolicy": {"automated": {}}}


def test_deployers_are_followed_to_any_depth_with_parents_first(tmp_path):
    stacks = by_name(expanded(tmp_path, NESTED))
    assert list(stacks) == ["cluster", "apps", "blog", "shop"]
    assert rendered(stacks["shop"].head)["shop"].manifest["data"] == {"colour": "red"}


@pytest.mark.parametrize(
    ("edits", "concerned"),
    [
        ({"README.md": "words"}, []),
        ({"shop/settings.yaml": config_map("shop", colour="blue")}, ["shop"]),
        ({"shop/more.yaml": config_map("more")}, ["shop"]),
        ({"apps/shop.yaml": application("shop", "shop", "other")}, ["apps", "shop"]),
        ({"apps/shop.yaml": "# a comment\n" + NESTED["apps/shop.yaml"]}, ["apps"]),
        ({"cluster/own.yaml": config_map("own")}, ["cluster"]),
    ],
)
def test_only_what_a_change_reaches_is_a_stack(tmp_path, edits, concerned):
    assert list(by_name(expanded(tmp_path, NESTED, edits))) == concerned


@pytest.mark.parametrize(
    ("parent", "deleted", "manual"),
    [({}, True, False), (NO_PRUNING, False, False), (BY_HAND, None, True)],
)
def test_a_deployer_that_goes_takes_its_objects_only_as_its_parent_allows(
    tmp_path, parent, deleted, manual
):
    files = NESTED | {"cluster/apps.yaml": application("apps", "apps", **parent)}
    shop = by_name(expanded(tmp_path, files, {"apps/shop.yaml": None}))["shop"]
    assert (shop.head, list(rendered(shop.base)), shop.rules.manual) == (None, ["shop"], manual)
    assert deleted in (None, shop.rules.prune)


def test_the_children_of_a_deployer_that_goes_go_too(tmp_path):
    edits = {"cluster/apps.yaml": None, "cluster/own.yaml": config_map()}
    stacks = by_name(expanded(tmp_path, NESTED, edits))
    gone = {name for name, stack in stacks.items() if not stack.head and stack.rules.prune}
    assert gone == {"apps", "shop", "blog"}


def test_the_children_of_a_broken_parent_are_not_taken_for_deleted(tmp_path):
    expansion = expanded(tmp_path, NESTED, {"apps/blog.yaml": NESTED["apps/blog.yaml"] + "["})
    assert list(by_name(expansion)) == ["apps"]
    assert problems(expansion)["apps"].startswith("cluster/apps.yaml:2")
    assert "apps/blog.yaml:" in problems(expansion)["apps"]


def test_a_failure_names_its_file_and_line_and_spoils_no_other(tmp_path):
    files = NESTED | {"apps/shop.yaml": "\n\n" + application("shop", "nowhere")}
    expansion = expanded(tmp_path, files)
    [(name, why)] = problems(expansion).items()
    assert (name, why.split(":")[:2]) == ("shop", ["apps/shop.yaml", "4"])
    assert "nowhere does not exist" in why
    assert list(rendered(by_name(expansion)["blog"].head)) == ["blog"]


def test_a_deployers_kind_in_the_wrong_case_is_named(tmp_path):
    edits = {"apps/shop.yaml": NESTED["apps/shop.yaml"].replace("Application", "APPLICATION")}
    why = problems(expanded(tmp_path, NESTED, edits))["apps"]
    assert "apps/shop.yaml:2:1: there is no kind APPLICATION; write Application" in why


def test_a_cycle_is_named(tmp_path):
    expansion = expanded(tmp_path, NESTED | {"shop/up.yaml": application("apps", "apps")})
    [(name, why)] = problems(expansion).items()
    chain = " -> ".join(f"Application argocd/{each}" for each in ("apps", "shop", "apps"))
    assert (name, chain in why) == ("shop", True)


def test_a_deployer_of_its_own_folder_is_no_cycle_and_nothing_is_planned_twice(tmp_path):
    expansion = expanded(tmp_path, NESTED | {"cluster/root.yaml": application("root", "cluster")})
    assert not problems(expansion)
    assert sorted(by_name(expansion)) == ["apps", "blog", "root", "shop"]


def test_depth_has_a_limit(tmp_path):
    files = {f"{n or 'cluster'}/a.yaml": application(f"a{n}", str(n + 1)) for n in range(30)}
    [(name, why)] = problems(expanded(tmp_path, files)).items()
    assert name == f"a{settings.DEPTH}"
    assert f"limit of {settings.DEPTH} deployers" in why


def test_the_parent_that_passes_the_limit_on_deployers_is_unknown(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "DEPLOYERS", 2)
    assert "than the limit of 2" in problems(expanded(tmp_path, NESTED))["apps"]


def test_a_deployer_for_another_cluster_is_counted_and_not_rendered(tmp_path):
    away = application("shop", "nowhere", destination={"name": "edge", "namespace": "shop"})
    expansion = expanded(tmp_path, NESTED | {"apps/shop.yaml": away})
    assert [ref.name for ref in expansion.elsewhere] == ["shop"]
    assert "shop" not in by_name(expansion)
