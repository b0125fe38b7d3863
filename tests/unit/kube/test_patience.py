"""A server that is busy, slow or silent."""

import json
import threading
import time

import pytest

from asbuilt.core.errors import TemporaryError
from asbuilt.core.objects import CONFIG_MAP, LEASE
from asbuilt.kube import watch
from asbuilt.kube.cluster import Reply
from asbuilt.kube.errors import ApiError
from asbuilt.kube.lease import Lease
from tests.support.api_servers import Answer

REFUSAL = {"kind": "Status", "message": "busy"}


@pytest.fixture
def slept(monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    return pauses


def busy(code, seconds, body=REFUSAL):
    return Answer(code, body, [("Retry-After", str(seconds))])


@pytest.mark.parametrize("code", [429, 503])
def test_retry_after_is_waited_out(desk, slept, code):
    answers = [busy(code, 32)] * 6 + [Answer()]
    desk.server.answer = lambda call: answers.pop(0)
    assert desk.connect().request("POST", "/x", body={}).body["items"] == []
    assert sum(slept) == 6 * 32


@pytest.mark.parametrize(
    ("answer", "calls"),
    [
        (busy(429, 1), 11),
        (busy(429, 86400), 1),
        (busy(429, 10, REFUSAL | {"details": {"causes": [{"reason": "DisruptionBudget"}]}}), 1),
        (Answer(503, REFUSAL), 1),
    ],
)
def test_waiting_has_its_limits(desk, slept, answer, calls):
    desk.server.answer = lambda call: answer
    with pytest.raises(ApiError, match="busy"):
        desk.connect().request("GET", "/x")
    assert len(desk.server.calls) == calls


def test_a_write_is_not_repeated_once_its_guard_objects(desk, slept):
    def guard():
        if slept:
            raise TemporaryError("lost the Lease")

    desk.server.answer = lambda call: busy(429, 32)
    with pytest.raises(TemporaryError, match="lost the Lease"):
        desk.connect().guarded(guard).request("POST", "/x", body={})
    assert len(desk.server.calls) == 1


def test_a_guarded_write_leaves_the_server_its_time_for_webhooks(desk):
    desk.connect().guarded(lambda: None).request("POST", "/x", body={})
    assert "timeout" not in desk.server.calls[0].query


def test_a_lease_outlasts_its_own_slow_writes(monkeypatch):
    now, written = [100.0], []
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    class SlowCluster:
        def get(self, ref):
            assert ref.type == LEASE

        def create(self, lease):
            now[0] += 10
            written.append(lease["spec"]["leaseDurationSeconds"])
            return Reply(json.loads(json.dumps(lease)))

        update = create

        def pausing_up_to(self, seconds):
            return self

    lease = Lease(SlowCluster(), "shop", "lock")
    assert lease.acquire(lambda: False)
    now[0] += 2 + 10  # until the next renewal is answered
    held, stated = lease.held, written[-1]
    lease.release()
    assert held
    assert stated > 10 + 2 + 10 + 10, "others must wait for as long as it counts on"


@pytest.fixture
def watched(desk, eventually):
    """`watched(*answers)` gives a watch those answers, then the calls made up to the next one."""
    done = threading.Event()

    def run(*answers):
        pending = list(answers)

        def answer(call):
            if "watch" not in call.query:
                return Answer()
            return (pending and pending.pop(0)) or Answer(body=done.wait)

        def watches():
            return [call for call in desk.server.calls if "watch" in call.query]

        desk.server.answer = answer
        running = watch.Watch(desk.connect(), CONFIG_MAP, lambda item: item).start()
        try:
            eventually(lambda: len(watches()) > len(answers) and not running.error)
        finally:
            running.stop()
        return [call.query.get("resourceVersion", "list") for call in desk.server.calls]

    yield run
    done.set()


@pytest.mark.parametrize("answer", [busy(429, 3), Answer(429, REFUSAL), Answer(503, REFUSAL)])
def test_a_watch_resumes_after_a_busy_server(watched, answer):
    assert watched(answer) == ["list", "7", "7"]


def test_a_watch_lists_again_when_its_version_has_expired(watched):
    assert watched(Answer(410, REFUSAL)) == ["list", "7", "list", "7"]


def test_a_silent_watch_is_given_up_within_a_minute(desk, watched, monkeypatch):
    watched()
    assert int(desk.server.calls[-1].query["timeoutSeconds"]) + watch._SILENCE_SECONDS <= 60

    desk.server.calls.clear()
    monkeypatch.setattr(watch, "_WATCH_SECONDS", (0, 0))
    monkeypatch.setattr(watch, "_SILENCE_SECONDS", 0.5)
    assert watched(None)[:3] == ["list", "7", "7"]
