"""`diff --expand` and `diff --base`, on a repository that another tool has deployed."""

import pytest

from tests.support.deployers import HERE, application
from tests.support.repositories import LocalRepository, config_map, deployment


@pytest.fixture
def fleet(tmp_path, namespace, kubectl):
    repository = LocalRepository(tmp_path / "fleet")
    repository.git("remote", "add", "origin", "git@git.example:platform/fleet.git")
    files = {}
    for name in ("shop", "blog", "wiki"):
        files[f"cluster/{name}.yaml"] = application(name, name, namespace, HERE, "main")
        files[f"{name}/web.yaml"] = deployment(name, replicas=0)
    repository.push(files | {"shop/settings.yaml": config_map()})
    for name in ("shop", "blog", "wiki"):
        kubectl("apply", "-n", namespace, "-f", repository.folder / name)
    repository.git("switch", "--quiet", "--create", "change")
    return repository


def actions(plan):
    return {each["name"]: each["action"] for each in plan["objects"]}


def test_each_changed_deployer_gets_a_plan(asbuilt, fleet, namespace):
    diff = ("diff", fleet.folder / "cluster", "--expand", "--base", "main")
    assert "3 the same as at the base: no changes" in asbuilt(*diff, code=0).out

    broken = application("broken", "nowhere", namespace)
    fleet.push({"cluster/blog.yaml": None, "cluster/broken.yaml": broken})
    (fleet.folder / "shop/web.yaml").write_text(deployment("shop", 0, "registry.example/web:2"))
    (fleet.folder / "shop/new.yaml").write_text(config_map("untracked"))
    document = asbuilt(*diff, "-o", "json", code=1).json()

    plans = {each["deployer"]["name"]: each for each in document["stacks"]}
    assert actions(plans["shop"]) == {"shop": "update", "untracked": "create"}
    assert actions(plans["blog"]) == {"blog": "delete"}
    assert [name for name, plan in plans.items() if plan["unknown"]] == ["broken"]
    assert "cluster/broken.yaml:2" in plans["broken"]["warnings"][0]["message"]
    assert document["unchanged"] == [{"kind": "Application", "namespace": "argocd", "name": "wiki"}]
    assert "unknown" in asbuilt(*diff, code=1).out.splitlines()[-1]
    assert "nowhere does not exist" in asbuilt(*diff, "-o", "markdown", code=1).out


def test_a_base_alone_shows_deletes_without_a_record(asbuilt, fleet, namespace):
    fleet.push({"shop/web.yaml": None})
    diff = ("diff", fleet.folder / "shop", "-n", namespace, "--base", "main", "-o", "json")
    assert actions(asbuilt(*diff, code=1).json()) == {"shop": "delete"}


@pytest.mark.parametrize(
    ("renamed", "prune", "unknown"),
    [(True, True, True), (False, True, True), (False, False, False)],
)
def test_a_deployer_that_changes_parents_may_be_deleted_on_the_way(
    asbuilt, fleet, namespace, renamed, prune, unknown
):
    def parent(name):
        return application(name, "old", "argocd", syncPolicy={"automated": {"prune": prune}})

    shop = (fleet.folder / "cluster/shop.yaml").read_text()
    child = {"cluster/shop.yaml": None, "old/shop.yaml": shop, "old/stays.yaml": config_map()}
    base = fleet.push(child | {"cluster/parent.yaml": parent("old")})
    moved = {"old/shop.yaml": None, "cluster/shop.yaml": shop}
    fleet.push({"cluster/parent.yaml": parent("new")} if renamed else moved)

    diff = ("diff", fleet.folder / "cluster", "--expand", "--base", base)
    plans = asbuilt(*diff, "-o", "json", code=1).json()["stacks"]
    assert [each["deployer"]["name"] for each in plans if each["unknown"]] == ["shop"] * unknown
    assert ("no instance restarts" in asbuilt(*diff, code=1).out.splitlines()[-1]) != unknown
