"""`spec.notify`, from a running controller to a receiver on loopback."""

import json

from tests.support.forges.server import Reply
from tests.support.receiver import TOKEN, Receiver
from tests.support.waiting import eventually

SETTINGS = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {level: info}\n"


def test_each_event_is_sent_once_and_a_bad_receiver_is_named_but_delays_nothing(
    start_controller, new_stack, origin, cluster, namespace, new_namespace, asbuilt
):
    with Receiver() as chat, Receiver() as unlisted:
        first = start_controller("--allow-local-repos", chat.flag)
        commit = origin.push({"shop/settings.yaml": SETTINGS})
        urls = f"{chat.apprise_url}\n{unlisted.apprise_url}"
        notify = chat.notify(cluster, namespace, url=urls, events=["held", "applied"])
        stack = new_stack(origin, apply="manual", notify=notify)

        [held] = eventually(chat.messages)
        digest = stack.status["pending"]["digest"]
        assert held["title"] == f"{namespace}/shop is held at {commit[:7]}, on cluster test"
        assert "1 to create" in held["message"]
        assert f"--digest {digest}" in held["message"]
        wrong = f"URL 2 in Secret chat leads to {unlisted.host}; run the controller with --allow"
        stack.wait("InvalidSettings", kind="Notifying", saying=wrong)

        other = new_namespace()
        viewer = new_stack(origin, namespace=other, role="view", notify=chat.notify(cluster, other))
        viewer.wait("InvalidSettings", kind="Notifying", saying=f"serviceaccount:{other}:asbuilt")

        first.process.terminate()
        chat.notify(cluster, namespace)
        chat.fail("POST", Reply(503))
        second = start_controller("--allow-local-repos", chat.flag)
        stack.sync()
        asbuilt("approve", *stack.options, "--digest", digest, code=0)
        stack.wait("Applied", commit)
        stack.wait("ReceiverUnavailable", kind="Notifying", saying="HTTP status 503")

        chat.faults.clear()
        stack.wait("Accepted", kind="Notifying")
        assert [each["type"] for each in chat.messages()] == ["warning", "success"]
        assert not unlisted.requests
        logs = first.process.log() + second.process.log()
        assert TOKEN not in logs + json.dumps([stack.get(), stack.events()])
