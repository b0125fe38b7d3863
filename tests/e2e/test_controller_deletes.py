"""The controller deletes an object only when it knows that no other Stack wants it."""

import pytest

from asbuilt.core import marks
from asbuilt.core.objects import CONFIG_MAP, ObjectRef, annotations
from tests.support.api_proxy import WRITE
from tests.support.repositories import LocalRepository, config_map, data
from tests.support.waiting import eventually

FILES = {
    "a/stays.json": config_map("a"),
    "a/x.json": config_map("x"),
    "b/stays.json": config_map("b"),
}
MOVE = {"a/x.json": None, "b/x.json": config_map("x")}
BROKEN = "a: ["


@pytest.fixture
def owner(cluster, namespace):
    """`owner()` names the Stack that has `x`, and fails if `x` is not the one that it first saw."""
    uids = set()

    def find():
        live = cluster.get(ObjectRef(*CONFIG_MAP, namespace, "x"))
        uids.add(live and live["metadata"]["uid"])
        if not live or len(uids) > 1:
            pytest.fail("x has been deleted")
        return annotations(live).get(marks.STACK, "").partition("/")[2]

    return find


def deferred(stack, owner):
    """Waits until the Stack says that it keeps `x` for now."""

    def said():
        owner()
        condition = stack.condition("DeletesDeferred")
        assert condition.get("status") == "True"
        assert f"ConfigMap {stack.namespace}/x" in condition["message"]
        assert "1 to delete" in stack.status["pending"]["plan"]
        return True

    eventually(said)
    assert owner() == stack.name


@pytest.mark.parametrize("restart", ["before the commit is seen", "after"])
def test_a_move_to_a_broken_stack_defers_that_delete_and_nothing_else(
    start_controller, new_stack, origin, cluster, namespace, owner, restart
):
    running = start_controller("--allow-local-repos")
    origin.push(FILES | {"c/stays.json": config_map("c")})
    a, b = new_stack(origin, "a"), new_stack(origin, "b")
    dependant = new_stack(origin, "c", dependsOn=[{"name": "a"}])
    b.wait(), dependant.wait()
    assert owner() == "a"

    if restart != "after":
        assert running.process.terminate() == 0
    rest = {f"{name}/stays.json": config_map(name, v="2") for name in "ac"}
    moved = origin.push(MOVE | rest | {"b/bad.yaml": BROKEN})
    if restart == "after":
        b.wait("PlanFailed")
        assert running.process.terminate() == 0
    start_controller("--allow-local-repos")
    a.sync()
    deferred(a, owner)
    assert a.wait("Applied", moved)["status"] == "True"
    dependant.wait("Applied", moved)
    assert data(cluster, namespace, "a") == data(cluster, namespace, "c") == {"v": "2"}

    fixed = origin.push({"b/bad.yaml": None})
    a.wait("Applied", fixed), b.wait("Applied", fixed)
    assert owner() == "b"
    eventually(lambda: not a.condition("DeletesDeferred") and not a.status.get("pending"))


@pytest.mark.parametrize("repositories", [1, 2])
def test_a_move_survives_503s_for_the_first_plan_of_the_stack_that_takes_it(
    api_proxy, start_controller, new_stack, origin, tmp_path, owner, repositories
):
    running = start_controller("--allow-local-repos")
    theirs = origin if repositories == 1 else LocalRepository(tmp_path / "theirs")
    origin.push(FILES), theirs.push(FILES)
    a, b = new_stack(origin, "a"), new_stack(theirs, "b", serviceAccountName="b")
    a.wait(), b.wait()
    assert owner() == "a"
    if theirs is not origin:  # between repositories, it is added first and removed afterwards
        theirs.push(MOVE)
        b.wait("PlanFailed", saying=f"{a.namespace}/a")

    assert running.process.terminate() == 0
    moved = origin.push(MOVE)
    outage = api_proxy.on("refuse", account="b")
    start_controller("--allow-local-repos", env=api_proxy.env)
    deferred(a, owner)
    outage.end()

    a.wait("Applied", moved), b.wait("Applied")
    eventually(lambda: owner() == "b")


def test_a_deferred_delete_goes_ahead_on_an_answer_or_an_approval(
    controller, new_stack, origin, cluster, namespace, owner, asbuilt
):
    origin.push(FILES)
    a, b = new_stack(origin, "a"), new_stack(origin, "b")
    a.wait(), b.wait()
    origin.push({"a/x.json": None, "b/bad.yaml": BROKEN})
    deferred(a, owner)

    asbuilt("approve", *a.options, "--digest", "0" * 16, code=3)
    assert owner() == "a"
    assert f"{namespace}/x" in asbuilt("approve", *a.options, "--yes", code=0).out
    eventually(lambda: data(cluster, namespace, "x") is None)
    eventually(lambda: not a.condition("DeletesDeferred"))

    # The approval was good for one delete.
    a.wait("Applied", origin.push({"a/x.json": config_map("x")}))
    a.wait("Applied", origin.push({"a/x.json": None, "b/bad.yaml": BROKEN + "["}))
    assert a.condition("DeletesDeferred")
    assert data(cluster, namespace, "x") == {}
    origin.push({"b/bad.yaml": None})
    eventually(lambda: data(cluster, namespace, "x") is None)


def test_a_broken_stack_that_could_not_take_an_object_does_not_defer_its_delete(
    controller, new_stack, new_namespace, origin, cluster, namespace, tmp_path
):
    origin.push(FILES)
    (unrelated := LocalRepository(tmp_path / "unrelated")).push({"far/bad.yaml": BROKEN})
    a, far = new_stack(origin, "a"), new_stack(unrelated, "far")
    tenant = new_stack(origin, "b", namespace=new_namespace())  # it may not read x
    observer = new_stack(origin, "observer", path="b", apply="never")
    a.wait(), tenant.wait(), observer.wait("Observing"), far.wait("PlanFailed")

    a.wait("Applied", origin.push({"a/x.json": None, "b/bad.yaml": BROKEN}))

    eventually(lambda: data(cluster, namespace, "x") is None)
    eventually(lambda: not a.condition("DeletesDeferred"))


def test_a_stack_that_never_applies_claims_nothing(
    controller, new_stack, origin, cluster, namespace
):
    origin.push(FILES)
    a, observer = new_stack(origin, "a"), new_stack(origin, "b", apply="never")
    a.wait(), observer.wait("Observing")

    a.wait("Applied", origin.push(MOVE))

    assert data(cluster, namespace, "x") is None


@pytest.mark.parametrize("successor", ["slow", "refused"])
def test_destroying_a_stack_spares_what_its_unplanned_successor_wants(
    api_proxy, start_controller, new_stack, origin, cluster, owner, successor
):
    start_controller("--allow-local-repos", env=api_proxy.env)
    origin.push({"a/x.json": config_map("x")})
    old = new_stack(origin, "old", path="a", deletionPolicy="destroy")
    old.wait()
    assert owner() == "old"

    # Asking whether the successor may read x still works; its own plan does not.
    action = "hold" if successor == "slow" else "refuse"
    trouble = api_proxy.on(action, "asbuilt.record.new", account="new")
    new = new_stack(origin, "new", path="a", serviceAccountName="new")
    trouble.wait()
    cluster.delete(old.ref)
    eventually(lambda: not old.get() or old.condition("DeletesDeferred"))
    assert owner() in ("old", "")  # it may have been rendered, and is then handed over at once
    trouble.end()

    eventually(lambda: not old.get())
    new.wait("Applied")
    assert owner() == "new"


def test_a_deleted_stack_waits_for_a_broken_successor_until_it_is_approved(
    controller, new_stack, origin, cluster, namespace, owner, asbuilt
):
    origin.push({"a/x.json": config_map("x")})
    old = new_stack(origin, "old", path="a", deletionPolicy="destroy")
    old.wait()
    new_stack(origin, "new", path="a", inputFiles=["misspelt.yaml"]).wait("PlanFailed")

    cluster.delete(old.ref)
    eventually(lambda: not old.get() or old.condition("DeletesDeferred"))
    deferred(old, owner)
    assert old.condition("Ready")["reason"] == "Waiting"

    asbuilt("approve", *old.options, "--yes", code=0)
    eventually(lambda: not old.get())
    assert data(cluster, namespace, "x") is None


def test_a_create_that_arrives_after_its_object_has_left_git_is_removed(
    api_proxy, start_controller, new_stack, origin, cluster, namespace
):
    start_controller("--allow-local-repos", env=api_proxy.env)
    origin.push({"shop/a.json": config_map()})
    stack = new_stack(origin)
    stack.wait()
    late = api_proxy.on("deliver late", WRITE.format("x"), times=1)
    api_proxy.on("refuse", WRITE.format("x"))
    origin.push({"shop/x.json": config_map("x")})
    late.wait()
    stack.wait("Applied", origin.push({"shop/x.json": None}))
    stack.sync()  # so that no look at the Stack is still to come

    late.end()

    eventually(lambda: late.answered)
    eventually(lambda: data(cluster, namespace, "x") is None)
    eventually(lambda: "1 to delete" in str(stack.events()))
