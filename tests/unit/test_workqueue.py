"""The controller's queues are fair and bounded, and lose no key."""

import threading

import pytest

from asbuilt.server.runtime.backoff import Backoff
from asbuilt.server.runtime.inbox import Inboxes
from asbuilt.server.runtime.queue import WorkQueue


class Jobs:
    """Keys are "lane/name". Those with `slow` in them run until `release` is set."""

    def __init__(self, workers=1):
        self.ran, self.release = [], threading.Event()
        self.queue = WorkQueue("test", self.run, lambda key: key.partition("/")[0], workers)

    def run(self, key):
        self.ran.append(key)
        if "polite" in key:
            self.queue.step_aside(key, 0.01)
        if "slow" in key:
            self.release.wait()
        if "faulty" in key:
            raise ValueError(key)


@pytest.fixture
def jobs():
    yield (made := Jobs())
    made.release.set()
    made.queue.stop()


def test_lanes_take_turns_and_spare_time_work_comes_last(jobs, eventually):
    for key in ("a/idle", "a/promoted"):
        jobs.queue.add(key, urgent=False)
    for key in ("a/1", "a/2", "a/1", "a/promoted", "b/1", "c/1", "b/2"):
        jobs.queue.add(key)
    jobs.queue.start()
    eventually(lambda: "a/idle" in jobs.ran)
    assert jobs.ran == ["a/1", "b/1", "c/1", "a/2", "b/2", "a/promoted", "a/idle"]


def test_a_key_added_while_it_runs_runs_once_more_and_never_twice_at_once(jobs, eventually):
    jobs.queue.start()
    jobs.queue.add("a/slow-polite")
    eventually(lambda: jobs.ran)
    for key in ("a/slow-polite", "a/slow-polite", "a/other"):
        jobs.queue.add(key)
    eventually(lambda: "a/other" in jobs.ran)  # though the one worker is still taken
    assert jobs.ran == ["a/slow-polite", "a/other"]
    jobs.release.set()
    jobs.queue.add("a/last", after=0.1)
    eventually(lambda: "a/last" in jobs.ran and len(jobs.ran) > 3)
    assert sorted(jobs.ran[2:]) == ["a/last", "a/slow-polite"]


def test_no_more_than_the_workers_run(jobs, eventually):
    for key in ("a/slow", "b/next"):
        jobs.queue.add(key)
    jobs.queue.start()
    eventually(lambda: jobs.ran)
    assert not jobs.queue.join(0.1)
    assert jobs.ran == ["a/slow"]
    jobs.release.set()
    eventually(lambda: jobs.ran == ["a/slow", "b/next"])


def test_the_earliest_time_holds_and_a_fault_stops_nothing(jobs, eventually):
    jobs.queue.start()
    jobs.queue.add("a/faulty")
    for after in (3600, 0.01, 3600):
        jobs.queue.add("a/timed", after)
    eventually(lambda: jobs.ran == ["a/faulty", "a/timed"])


def test_a_job_says_when_to_run_again(eventually):
    pauses = [None, 0.01, 0.0]
    queue = WorkQueue("test", lambda key: pauses.pop(), str, 1)
    queue.start()
    queue.add("a")
    eventually(lambda: not pauses)
    queue.stop()


def test_pauses_double_up_to_a_limit_until_reset():
    backoff, pauses = Backoff(1), []
    for now in range(2000):
        backoff = backoff.failed(now, 5)
        pauses.append(backoff.until - now)
    assert (pauses[:5], pauses[-1]) == ([1, 2, 4, 5, 5], 5)
    assert backoff.reset() == Backoff(1)


def test_an_inbox_is_emptied_in_one_step_and_a_cancel_reaches_what_was_started_before(jobs):
    inboxes = Inboxes(jobs.queue)
    for message in ("replan", "replan", "result"):
        inboxes.post("a/1", message)
    first = inboxes.take("a/1")
    assert (first.messages, inboxes.take("a/1").messages) == (("replan", "result"), ())
    inboxes.cancel("a/1")
    stopped = []
    first.token.on_cancel(lambda: stopped.append(True))
    assert stopped
    assert not inboxes.take("a/1").token.cancelled
    inboxes.close()
    assert inboxes.take("a/2").token.cancelled


def test_a_job_on_a_reused_thread_runs_out_of_patience_too(eventually):
    ran, ends = [], {key: threading.Event() for key in "abc"}
    queue = WorkQueue(
        "test", lambda key: (ran.append(key), ends[key].wait(), None)[2], str, 1, 0.05
    )
    queue.start()
    try:
        queue.add("a")
        eventually(lambda: ran == ["a"])
        for key in "bc":
            queue.add(key)
        ends["a"].set()
        eventually(lambda: ran == ["a", "b", "c"])
    finally:
        queue.stop()
        for each in ends.values():
            each.set()
    assert queue.join(60)
