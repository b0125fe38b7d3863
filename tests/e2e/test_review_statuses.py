"""What a pull request is told is true of that pull request, and stays so."""

import json

import pytest

from asbuilt.core.objects import ObjectRef
from tests.support.commands import ASBUILT
from tests.support.manifests import binding, manifest, rbac
from tests.support.objects import unique
from tests.support.pulls import catch_up, comment, status
from tests.support.repositories import config_map

EDIT = {"shop/s.json": config_map(mode="b")}


@pytest.fixture
def shop(new_stack, repository):
    """`shop()` gives an applied Stack."""
    repository.push({"shop/s.json": config_map(mode="a"), "bank/s.json": config_map("bank")})

    def create(name="shop", **spec):
        stack = new_stack(repository, name, **spec)
        stack.wait("Applied")
        return stack

    return create


def test_a_pull_request_into_an_untracked_base_is_told_nothing(controller, shop, repository):
    stack = shop()
    repository.git("push", "--quiet", "origin", "HEAD:refs/heads/side")
    repository.push({"shop/bad.yaml": "a: ["}, "change")
    pull = repository.open_pull("change", base="side")
    catch_up(repository, stack)
    assert (pull.statuses(), pull.comments()) == ({}, [])

    repository.api("PATCH", f"/pulls/{pull.number}", {"base": "main"})

    status(pull, "failure", saying="bad.yaml")


def test_a_shared_head_has_the_worst_state_of_its_pull_requests(
    controller, shop, new_namespace, repository
):
    repository.git("push", "--quiet", "origin", "HEAD:refs/heads/staging")
    stack = shop()
    shop(namespace=new_namespace(), source={"ref": {"branch": "staging"}})
    repository.push(EDIT, "change")
    stack.wait("Applied", repository.push({"shop/s.json": config_map(mode="c")}))
    conflicting = repository.open_pull("change")
    status(conflicting, "failure", saying="conflict")

    clean = repository.open_pull("change", base="staging")
    comment(clean, "1 to update")
    catch_up(repository, stack)

    history = repository.api("GET", f"/statuses/{clean.head()}")
    assert "success" not in [each["status"] for each in history]
    status(conflicting, "failure")
    conflicting.close()
    status(clean, "success")


def test_a_second_controller_for_the_same_stacks_is_refused(
    controller, new_stack, new_namespace, origin, background, tmp_path, eventually
):
    origin.push({"shop/a.json": config_map()})
    new_stack(origin).wait()
    flags = ("--listen=127.0.0.1:0", f"--cache-dir={tmp_path / 'second'}", "--allow-local-repos")

    second = background(*ASBUILT, "run", *flags, "-n", new_namespace())

    eventually(lambda: second.popen.poll() is not None or '"leading"' in second.log())
    assert second.popen.poll() == 2
    assert controller.home in second.log()
    assert "Traceback" not in second.log()


def test_an_edited_or_deleted_comment_is_restored(controller, shop, repository, eventually):
    def path():
        return f"/issues/comments/{pull.comments()[0]['id']}"

    stack = shop()
    pull = repository.propose(EDIT)
    status(pull)
    body = comment(pull)

    for forged in (body.replace("1 to update", "nothing"), "Looks good"):
        repository.api("PATCH", path(), {"body": forged})
        stack.sync()
        eventually(lambda: body in [each["body"] for each in pull.comments()])
    for each in pull.comments():
        repository.api("DELETE", f"/issues/comments/{each['id']}")
    stack.sync()
    assert comment(pull) == body

    # Without a sync, once anything happens on the pull request. Gitea counts in seconds.
    def touched():
        repository.api("PATCH", f"/pulls/{pull.number}", {"body": unique("edit")})
        return pull.comments()

    repository.api("DELETE", path())
    eventually(touched)
    assert comment(pull) == body


def test_a_stack_that_gets_503s_keeps_no_other_from_its_comment(
    api_proxy, start_controller, shop, repository
):
    start_controller(env=api_proxy.env)
    shop(), shop("bank", serviceAccountName="bank")
    outage = api_proxy.on("refuse", account="bank")

    both = repository.propose(EDIT | {"bank/s.json": config_map("bank", a="vault")})
    assert "/bank" in comment(both, "mode: b", without="vault")
    assert both.statuses()["asbuilt/test"]["status"] != "success"
    status(repository.propose(EDIT, "only-shop"), saying="1 to update")

    outage.end()
    status(both, saying="2 to update")


def test_a_broken_stack_stays_out_of_pull_requests_that_do_not_touch_it(
    controller, shop, repository
):
    stack, bank = shop(), shop("bank")
    repository.push({"bank/bad.yaml": "a: ["})
    bank.wait("PlanFailed")
    pull = repository.propose(EDIT)
    status(pull)

    stack.wait("Applied", pull.merge())
    bank.sync()
    catch_up(repository, stack)

    assert "bank" not in comment(pull, "**Applied**")
    # Nor does that review speak for it, and so hold a delete that a direct push may make.
    bank.wait("Applied", repository.push({"bank/bad.yaml": None, "bank/s.json": config_map("b")}))


def test_a_pull_request_is_planned_again_when_a_right_is_granted_or_revoked(
    controller, shop, repository, cluster, namespace
):
    shop()
    quota = manifest("v1", "ResourceQuota", "quota", spec={"hard": {"pods": "9"}})
    pull = repository.propose({"shop/quota.json": json.dumps(quota)})
    status(pull, "failure")
    comment(pull, "forbidden")

    rules = [{"apiGroups": [""], "resources": ["resourcequotas"], "verbs": ["*"]}]
    for each in (rbac("Role", "quotas", rules=rules), binding("quotas", "Role", account="asbuilt")):
        each["metadata"]["namespace"] = namespace
        cluster.create(each)
    status(pull, saying="1 to create")

    cluster.delete(ObjectRef.of(each))
    status(pull, "failure")
