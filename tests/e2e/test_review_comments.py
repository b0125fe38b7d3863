"""Comments and statuses on a real Gitea: when it is down, from forks, and for many stacks."""

import pytest

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from asbuilt.forge.gitea import Gitea
from asbuilt.forge.model import PLAN_LABEL
from asbuilt.sandbox.demo import named_to_restart
from tests.support.forges.server import Proxy, Reply
from tests.support.objects import unique
from tests.support.pulls import comment, polls, status
from tests.support.repositories import config_map, deployment


@pytest.fixture
def proxy(gitea):
    """Stands before Gitea's API. Git goes around it."""
    with Proxy(gitea.url) as running:
        yield running


def test_a_forge_that_fails_delays_everything_and_loses_nothing(
    proxy, controller, new_stack, repository, cluster, namespace, eventually
):
    first = repository.push({"shop/web.json": deployment(), "shop/s.json": config_map(mode="a")})
    stack = new_stack(repository, forge={"gitea": {"apiURL": proxy.url}})
    stack.wait("Applied", first)

    proxy.fail("POST .*/comments", Reply(429, None, {"Retry-After": 1}), times=1)
    proxy.fail("POST .*/comments", Reply(502), times=1, handled=True)
    pull = repository.propose({"shop/s.json": config_map(mode="b")})
    status(pull)
    comment(pull, "1 to update")
    assert [fault.times for fault in proxy.faults] == [0, 0]

    polls(proxy, 1)
    proxy.requests.clear()
    polls(proxy, 4)
    listing = f"/api/v1/repos/{repository.full_name}/pulls"
    assert {(each.method, each.path) for each in proxy.requests} == {("GET", listing)}

    # As a direct push, `guard` would let this restart through.
    proxy.fail("", Reply(503))
    head = repository.push({"shop/web.json": deployment(image="web:2")}, pull.branch)
    eventually(lambda: pull.head() == head)
    pull.merge("squash")
    stack.wait("ForgeUnavailable", first)
    proxy.faults.clear()
    stack.wait("Held", first, saying="would restart")
    comment(pull, "**Held**")
    assert cluster.get(ObjectRef(*CONFIG_MAP, namespace, "settings"))["data"] == {"mode": "a"}


def test_the_first_line_says_that_a_stack_is_suspended(controller, new_stack, repository, asbuilt):
    first = repository.push({"shop/web.json": deployment()})
    stack = new_stack(repository)
    stack.wait("Applied", first)
    pull = repository.propose({"shop/web.json": deployment(image="web:2")})
    comment(pull, "1 to update", without="suspended")

    asbuilt("suspend", *stack.options, code=0)
    comment(pull, ", but the Stack is suspended\n")
    asbuilt("resume", *stack.options, code=0)
    comment(pull, "1 to update", without="suspended")


def test_a_comment_follows_its_pull_request(
    start_controller, new_stack, repository, gitea, kubectl, namespace
):
    registry = gitea.url.removeprefix("http://")
    start_controller(f"--allow-host={registry}")
    first = repository.push({"shop/s.json": config_map(mode="a")})
    new_stack(repository, verifyImages=True, drift="report").wait("Applied", first)

    pull = repository.propose({"README.md": "Nothing to deploy"})
    assert status(pull) == "affects no stack"
    assert pull.comments() == []

    repository.push({"shop/broken.yaml": "a:\n\t@dev"}, pull.branch)
    status(pull, "failure", saying="broken.yaml:2")
    comment(pull, "cannot be planned")

    files = {"shop/broken.yaml": None, "shop/s.json": config_map(mode="b")}
    files["shop/web.json"] = deployment(image=f"{registry}/dev/web:typo")
    repository.push(files, pull.branch)
    status(pull, saying="1 instance starts")
    comment(pull, "`image-missing`", without="broken.yaml")

    kubectl("patch", "configmap/settings", "-n", namespace, "-p", '{"data": {"mode": "by-hand"}}')
    comment(pull, "by-hand")

    repository.push({"shop/s.json": config_map(mode="c")})
    status(pull, "failure", saying="conflict")
    comment(pull, "shop/s.json", without="image-missing")


def test_a_fork_is_planned_only_at_a_labelled_head(controller, new_stack, repository, gitea):
    first = repository.push({"shop/s.json": config_map(mode="a")})
    new_stack(repository).wait("Applied", first)
    outsider = gitea.create_user(unique("outsider"))
    repository.grant(outsider, "read")
    fork = repository.fork(outsider)
    fork.push({"shop/s.json": config_map(mode="looked-at")}, "change")
    pull = repository.open_pull("change", fork=fork)
    status(pull, "pending", saying=PLAN_LABEL)
    assert pull.comments() == []

    pull.label(PLAN_LABEL)
    status(pull)
    body = comment(pull, "looked-at")

    fork.push({"shop/s.json": config_map(mode="slipped-in")}, "change")
    status(pull, "pending", saying=PLAN_LABEL)
    assert comment(pull) == body


def test_forty_stacks_and_two_thousand_objects_get_one_comment(
    proxy, controller, new_stack, repository
):
    names = [f"s{number}" for number in range(40)]
    first = repository.push({f"{name}/web.json": deployment(name) for name in names})
    forge = {"gitea": {"apiURL": proxy.url}}
    for stack in [new_stack(repository, name, forge=forge) for name in names]:
        stack.wait("Applied", first)

    files = {f"{name}/web.json": deployment(name, image="web:2") for name in names}
    for name in names:
        maps = (config_map(f"{name}-{number}", key="value") for number in range(49))
        files[f"{name}/maps.yaml"] = "\n---\n".join(maps)
    pull = repository.propose(files)
    assert status(pull, timeout=200) == "40 instances restart; 1,960 to create, 40 to update"
    body = comment(pull, "40 stacks on cluster `test`: 40 instances restart")
    assert len(body.encode()) <= Gitea.comment_limit
    assert len(named_to_restart(body)) == 40
    assert "too large for a comment" in body
    assert len([each for each in proxy.writes() if "/comments" in each.path]) == 1
    assert list(pull.statuses()) == ["asbuilt/test"]
