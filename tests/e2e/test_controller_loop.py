"""The controller on a real Gitea: from `track` to a comment, an apply and metrics."""

import hmac

from asbuilt.core.objects import SECRET
from tests.support.controller import Stack
from tests.support.objects import live_pods, ready_pods
from tests.support.repositories import deployment


def test_a_webhook_brings_the_comment_and_the_merge_is_applied(
    asbuilt, controller, start_controller, repository, bot, cluster, namespace, eventually, tmp_path
):
    first = repository.push({"shop/web.json": deployment(replicas=2)})
    (tmp_path / "token").write_text(bot.token + "\n")
    (tmp_path / "hook").write_text("hook-secret\n")
    files = ("--token-file", tmp_path / "token", "--webhook-secret-file", tmp_path / "hook")
    where = ("--path=shop", "--forge=gitea", "-n", namespace, "--interval=1h")
    asbuilt("track", repository.url, *where, *files, code=0)
    stack = Stack(cluster, namespace, "shop")
    stack.wait("Applied", first)
    before = ready_pods(cluster, namespace, 2)

    def deliver(secret, to=controller):
        signature = hmac.digest(secret, b"{}", "sha256").hex()
        return to.request("/webhook", b"{}", {"X-Gitea-Signature": signature})[0]

    pull = repository.propose({"shop/web.json": deployment(replicas=2, image="web:2")})
    assert deliver(b"wrong") == 401
    assert controller.request("/webhook", b"x" * (6 << 20))[0] == 413
    assert deliver(b"hook-secret") == 202
    eventually(lambda: pull.statuses().get("asbuilt/test", {}).get("status") == "success")
    (comment,) = pull.comments()
    assert "2 instances restart" in comment["body"]
    assert all(name[-5:] in comment["body"] for name in before)
    assert live_pods(cluster, namespace).keys() == before.keys()
    assert len(list(cluster.items(SECRET, controller.home))) == 1  # the steps that it showed

    standby = start_controller(standby=True)
    merged = pull.merge()
    assert (deliver(b"wrong", standby), deliver(b"hook-secret", standby)) == (401, 202)
    stack.wait("Applied", merged)
    after = ready_pods(cluster, namespace, 2)
    assert not after.keys() & before.keys()
    eventually(lambda: "**Applied**" in pull.comments()[0]["body"])
    assert len(pull.comments()) == 1
    eventually(lambda: not list(cluster.items(SECRET, controller.home)))
    for pod in after.values():
        uid = pod["metadata"]["uid"]
        eventually(
            lambda uid=uid: controller.metric("asbuilt_instance_info", uid=uid, pull_request=1)
        )
    eventually(lambda: stack.reasons() == ["Applying", "Applied"] * 2)
    assert bot.token not in controller.process.log()
    assert controller.process.terminate() == 0
