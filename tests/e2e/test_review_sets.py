"""What a set's Stacks do at a merge is what the comment showed, or else it is held."""

import pytest

from tests.support.objects import live_pods, ready_pods
from tests.support.pulls import comment, push, status
from tests.support.repositories import config_map, data, deployment
from tests.support.sets import create_set, set_spec
from tests.support.waiting import eventually


def apps(*names, **values):
    return {f"apps/{name}/a.json": config_map(name.lower(), **values) for name in names}


@pytest.fixture
def new_set(cluster, namespace, repository, bot):
    def create(files, **spec):
        first = repository.push(files)
        whole = set_spec({"folders": {"pattern": "apps/{app}"}}, "${{ app }}", **spec)
        owner = create_set(cluster, namespace, repository, whole, token=bot.token)
        owner.wait("Applied", first)
        eventually(lambda: owner.status["readyStacks"] == len(files))
        return owner

    return create


@pytest.mark.slow
def test_the_only_app_is_renamed_while_the_controller_is_down_with_no_destroy_to_let_go(
    start_controller, new_set, repository, cluster, namespace
):
    controller = start_controller()
    owner = new_set({"apps/old/web.json": deployment()})
    pods = ready_pods(cluster, namespace, 1)
    pull = repository.propose({"apps/old/web.json": None, "apps/New/web.json": deployment()})
    status(pull, "failure", "apps/New")
    comment(pull, "no DNS label")
    push(pull, {"apps/New/web.json": None, "apps/new/web.json": deployment()})
    status(pull, saying="no instance restarts")

    assert controller.process.terminate() == 0
    merged = pull.merge("squash")
    start_controller()
    owner.stack("new").wait("Applied", merged)
    owner.wait("Applied", merged)
    assert owner.names() == {"new"}
    assert live_pods(cluster, namespace).keys() == pods.keys()
    eventually(lambda: comment(pull).count("**Applied**") == 2)


def test_what_a_last_push_adds_or_removes_unseen_is_held(
    start_controller, new_set, repository, cluster, namespace, asbuilt
):
    controller = start_controller()
    owner = new_set(apps("a", "b", "c"), deletionPolicy="destroy")
    pull = repository.propose(apps("a", mode="new"))
    status(pull, saying="1 to update")

    assert controller.process.terminate() == 0
    push(pull, dict.fromkeys(apps("b")) | apps("d"))
    pull.merge()
    start_controller()
    owner.wait("Held", saying="that no comment showed: b;")
    comment(pull, "asbuilt approve --set apps")
    assert data(cluster, namespace, "b") == {}

    digest = owner.status["pending"]["digest"]
    asbuilt("approve", "--set", "apps", "-n", namespace, "--digest", digest, code=0)
    owner.stack("d").wait("Held", saying="was reviewed at another head")
    assert data(cluster, namespace, "d") is None
    eventually(lambda: data(cluster, namespace, "b") is None)
    comment(pull, "asbuilt approve --stack d", without="approve --set")


@pytest.mark.slow
def test_an_app_moves_from_one_stack_into_an_empty_set_with_no_restart(
    controller, new_set, new_stack, repository, cluster, namespace
):
    owner = new_set({})
    first = repository.push({"shop/web.json": deployment(), "shop/s.json": config_map()})
    shop = new_stack(repository)
    shop.wait("Applied", first)
    pods = ready_pods(cluster, namespace, 1)
    pull = repository.propose({"shop/web.json": None, "apps/web/web.json": deployment()})
    status(pull, saying="no instance restarts; 1 to adopt, 1 to orphan")
    merged = pull.merge()
    owner.stack("web").wait("Applied", merged), shop.wait("Applied", merged)
    assert live_pods(cluster, namespace).keys() == pods.keys()
