"""A merge never contradicts what its pull request was told, however late the last push came."""

import json

import pytest

from asbuilt.core.objects import DEPLOYMENT, ObjectRef
from tests.support.manifests import binding
from tests.support.pulls import catch_up, comment, push, status
from tests.support.repositories import config_map, data, deployment
from tests.support.waiting import eventually

FILES = {
    "shop/web.json": deployment(replicas=0),
    "shop/s.json": config_map(mode="a"),
    "bank/vault.json": deployment("vault", replicas=0),
    "bank/s.json": config_map("bank"),
}
EDIT = {"shop/s.json": config_map(mode="b")}


def image(tag):
    return {"shop/web.json": deployment(replicas=0, image=f"img:{tag}")}


@pytest.fixture
def deploy(new_stack, repository):
    """`deploy("shop")` gives an applied Stack that hears of Git only through `sync`."""
    repository.push(FILES)

    def create(name="shop", **spec):
        stack = new_stack(repository, name, interval="1h", **spec)
        stack.wait("Applied")
        return stack

    return create


@pytest.fixture
def live_image(cluster, namespace):
    def find(name="web"):
        live = cluster.get(ObjectRef(*DEPLOYMENT, namespace, name))
        return live and live["spec"]["template"]["spec"]["containers"][0]["image"]

    return find


def reviewed(stack, pull):
    stack.sync()
    status(pull)
    return pull


def is_held(stack, pull, saying):
    stack.sync()
    eventually(lambda: not stack.condition("Reconciling"))
    ready = stack.condition("Ready")
    assert ready["reason"] == "Held"
    assert saying in ready["message"]
    comment(pull, "**Held**")


def test_another_image_is_held_and_the_outcome_tells_the_story(
    controller, deploy, repository, live_image, asbuilt
):
    stack = deploy()
    pull = reviewed(stack, repository.propose(image(2)))
    comment(pull, "img:2")
    head = push(pull, image(666))

    pull.merge()
    is_held(stack, pull, "image")
    assert live_image() == "registry.example/web:1"

    asbuilt("approve", *stack.options, "--yes", code=0)
    outcome = comment(pull, "**Applied**")
    assert live_image() == "img:666"
    assert head[:7] in outcome
    assert "was held" in outcome
    assert "approved by" in outcome
    assert "admin" in outcome.partition("approved by")[2].splitlines()[0]


def test_an_added_role_binding_is_held(controller, deploy, repository, cluster, namespace):
    stack = deploy()
    pull = reviewed(stack, repository.propose(EDIT))
    push(pull, {"shop/access.json": json.dumps(binding("view"))})

    pull.merge()
    is_held(stack, pull, f"RoleBinding {namespace}/access")

    assert not cluster.get(
        ObjectRef("rbac.authorization.k8s.io", "RoleBinding", namespace, "access")
    )
    assert data(cluster, namespace) == {"mode": "a"}


@pytest.mark.parametrize("told", ["of another stack", "affects no stack", "before it was reopened"])
def test_a_delete_in_a_stack_that_was_shown_as_unchanged_is_held(
    start_controller, deploy, repository, cluster, namespace, live_image, told
):
    running = start_controller()
    shop, bank = deploy(), deploy("bank")
    files = {"affects no stack": {"README.md": "Hello"}, "of another stack": EDIT}
    pull = repository.propose(files.get(told, {"bank/s.json": config_map("bank", a="1")}))
    reviewed(bank, pull)
    if told == "before it was reopened":
        pull.close()
        catch_up(repository, bank)
        repository.api("PATCH", f"/pulls/{pull.number}", {"state": "open"})
    if told == "affects no stack":  # which leaves no comment to go by after a restart
        assert running.process.terminate() == 0
    push(pull, {"bank/vault.json": None})
    pull.merge()
    if told == "affects no stack":
        start_controller()

    is_held(bank, pull, f"Deployment {namespace}/vault would be deleted")

    assert live_image("vault")
    if told == "of another stack":
        comment(pull, "**Applied**")
        assert data(cluster, namespace) == {"mode": "b"}
        assert "Held" not in shop.reasons()


def test_an_unshown_delete_does_not_slip_through_by_being_deferred(
    start_controller, deploy, repository, namespace, live_image
):
    running = start_controller()
    shop, bank = deploy(), deploy("bank")
    pull = reviewed(bank, repository.propose({"bank/s.json": config_map("bank", a="1")}))
    push(pull, {"bank/vault.json": None, "shop/bad.yaml": "a: ["})
    pull.merge()
    bank.sync()
    eventually(lambda: not bank.condition("Reconciling"))
    shop.wait("PlanFailed")
    assert running.process.terminate() == 0

    fixed = repository.push({"shop/bad.yaml": None})
    start_controller()

    shop.wait("Applied", fixed)
    bank.wait("Held", saying=f"Deployment {namespace}/vault would be deleted")
    assert live_image("vault")


def test_a_review_outlasts_a_reopening_and_a_push_that_changes_no_step(
    controller, deploy, repository, live_image
):
    stack = deploy()
    stack.edit(review="strict")
    pull = reviewed(stack, repository.propose(image(2)))
    pull.close()
    catch_up(repository, stack)
    repository.api("PATCH", f"/pulls/{pull.number}", {"state": "open"})
    head = push(pull, {"README.md": "Hello"})

    pull.merge()
    stack.sync()

    assert stack.condition("Ready")["reason"] != "Held"
    outcome = comment(pull, "**Applied**", without="was held")
    assert live_image() == "img:2"
    assert head[:7] in outcome
    assert "nobody reviewed" not in outcome.lower()


def test_a_review_for_another_base_is_no_review(
    controller, deploy, new_namespace, repository, cluster, namespace
):
    repository.git("push", "--quiet", "origin", "HEAD:refs/heads/staging")
    stack = deploy()
    staging = deploy(namespace=new_namespace(), source={"ref": {"branch": "staging"}})
    repository.push(EDIT, "change")
    pull = reviewed(staging, repository.open_pull("change", base="staging"))

    repository.api("PATCH", f"/pulls/{pull.number}", {"base": "main"})

    pull.merge()
    is_held(stack, pull, f"ConfigMap {namespace}/settings")
    assert data(cluster, namespace) == {"mode": "a"}


def test_a_merge_that_nobody_reviewed_says_so_and_shows_what_was_applied(
    controller, deploy, repository, live_image
):
    stack = deploy()
    pull = repository.propose(image(2))

    pull.merge()
    stack.sync()

    outcome = comment(pull, "**Applied**")
    assert live_image() == "img:2"
    assert "nobody reviewed" in outcome.lower()
    assert "img:2" in outcome


def test_a_hold_outlasts_rewording_the_commit(
    start_controller, deploy, repository, live_image, namespace
):
    def reword(message):
        repository.git("fetch", "--quiet", "origin")
        repository.git("checkout", "--quiet", "--detach", "origin/main")
        repository.git("commit", "--quiet", "--amend", "--message", message)
        repository.git("push", "--quiet", "--force", "origin", "HEAD:main")
        return repository.head()

    def still_held(commit):
        stack.sync()
        assert live_image("vault")
        stack.wait("Held", saying=f"Deployment {namespace}/vault would be deleted")
        assert stack.status["pending"]["revision"] == commit

    running = start_controller()
    stack = deploy("bank")
    pull = reviewed(stack, repository.propose({"bank/s.json": config_map("bank", a="1")}))
    push(pull, {"bank/vault.json": None})
    merged = pull.merge("squash")
    still_held(merged)

    still_held(reword("Say it better"))

    assert running.process.terminate() == 0
    commit = reword("Say it better still")
    start_controller()
    still_held(commit)


def test_what_the_release_showed_passes_the_gate_and_nothing_more(
    release, start_controller, deploy, repository, live_image
):
    released = start_controller(env=release.env)
    shop, bank = deploy(), deploy("bank")
    shop.edit(review="strict")
    honest = reviewed(shop, repository.propose(image(2) | EDIT, "honest"))
    altered = reviewed(bank, repository.propose({"bank/s.json": config_map("bank", a="1")}))
    assert released.process.terminate() == 0
    honest.merge()
    push(altered, {"bank/s.json": config_map("bank", a="2")})

    altered.merge()
    start_controller()

    outcome = comment(honest, "**Applied**", without="was held")
    assert "nobody reviewed" not in outcome.lower()
    assert live_image() == "img:2"
    assert "Held" not in shop.reasons()
    is_held(bank, altered, "data.a")
