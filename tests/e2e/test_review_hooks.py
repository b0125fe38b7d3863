"""A pull request that changes only a hook, on a real Gitea under the real controller."""

import json

from asbuilt.core.objects import JOB, ObjectRef, dig
from tests.support.pulls import comment
from tests.support.repositories import config_map
from tests.support.site import job


def hook(tag):
    return {
        "shop/hook.json": json.dumps(job("migrate", tag, {"argocd.argoproj.io/hook": "PreSync"}))
    }


def test_a_hook_is_shown_and_runs_as_shown_or_is_held(
    controller, new_stack, repository, cluster, namespace
):
    def last_run():
        live = cluster.get(ObjectRef(*JOB, namespace, "migrate"))
        return dig(live, "spec", "template", "spec", "containers")[0]["image"]

    first = repository.push({"shop/settings.json": config_map(mode="a"), **hook("1")})
    stack = new_stack(repository)
    stack.wait("Applied", first)
    stack.edit(review="strict")
    repository.push(hook("2"), "migrate")
    pull = repository.open_pull("migrate")

    assert "tool:2" in comment(pull, "change hook")
    stack.wait("Applied", pull.merge())
    assert last_run() == "tool:2"

    repository.push(hook("3"))
    stack.wait("Held", saying=f"the hook Job {namespace}/migrate would change")
    assert last_run() == "tool:2"
