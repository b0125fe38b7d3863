"""The steps of the whole loop, as seen from outside the controller."""

from pathlib import Path

import httpx

from asbuilt.core.objects import STACK, ObjectRef
from asbuilt.sandbox.demo import named_to_restart
from tests.support.objects import live_pods
from tests.support.waiting import eventually

SHOP = Path(__file__).parents[2] / "config" / "samples" / "shop"


def track_arguments(repository, bot, namespace, stack, folder):
    (token := folder / "token").write_text(bot.token)
    source = ["track", repository.url, "--path", stack, "--forge", "gitea", "--token-file", token]
    return [*source, "-n", namespace, "--interval", "1s"]


def answers(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


def applied(cluster, namespace, stack, commit):
    """Waits until the Stack is ready at the commit."""

    def ready():
        cluster.discovery.forget()
        status = cluster.get(ObjectRef(*STACK, namespace, stack)).get("status", {})
        assert status.get("appliedRevision") == commit, status
        assert ("Ready", "True") in {(c["type"], c["status"]) for c in status["conditions"]}, status
        return True

    eventually(ready, timeout=120)


def reviewed(pull, state="success"):
    """Waits for the commit status, and gives the only comment."""

    def finished():
        statuses = pull.statuses()
        assert [each["status"] for each in statuses.values()] == [state], statuses
        return True

    eventually(finished, timeout=120)
    [comment] = pull.comments()
    return comment


def restarting(comment, pods):
    """The names of the pods that the comment says will restart."""
    names = named_to_restart(comment["body"])
    assert names <= set(pods)
    return names


def change_the_shop(cluster, namespace, repository):
    """Takes a deployed sample through a pull request that restarts its storefront."""
    before = live_pods(cluster, namespace)
    blueprint = (SHOP / "blueprint.yaml").read_text().replace("LEVEL: info", "LEVEL: debug")
    pull = repository.propose({"shop/blueprint.yaml": blueprint})
    named = restarting(reviewed(pull), before)
    assert len(named) == 3
    applied(cluster, namespace, "shop", pull.merge())
    after = live_pods(cluster, namespace)
    assert before.keys() - after.keys() == named
    eventually(lambda: "**Applied**" in pull.comments()[0]["body"])
    return after
