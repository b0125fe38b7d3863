"""Notifications and approvals by comment, across restarts and faults."""

from collections import Counter
from dataclasses import replace

import pytest

from asbuilt.review import approvals
from asbuilt.server.notify.job import NotifyJob
from asbuilt.server.reconcile import events
from tests.simulation.approvers import APPROVERS
from tests.simulation.chat import NOTIFY
from tests.simulation.checks import condition
from tests.simulation.events import FILES, Events
from tests.simulation.process import stand_ins
from tests.simulation.sequence import has_approvers, simulate
from tests.simulation.world import World

SEEDS = list(filter(has_approvers, range(300, 600)))


@pytest.fixture
def world():
    """The Stack `a` is held after a merge."""
    made = World(0, FILES)
    with stand_ins(made.forge):
        people = made.people = Events(made)
        people.common_spec = {"notify": NOTIFY, "approvers": APPROVERS}
        people.create_stack("a")
        made.run_for(5)
        people.edit("a", {"apply": "manual"})
        for _ in range(50):
            people.propose()
            made.run_for(200)
            people.merge()
            made.run_for(200)
            if made.approvers.invitations():
                break
        yield made


def reason(world, kind="Ready"):
    return condition(world.cluster.stacks["a"], kind)["reason"]


def restart(world):
    world.people.restart()
    world.run_for(5)


def test_a_comment_approves_once_and_then_no_comments_are_read(world):
    pull, _, digest = world.approvers.invitations()[-1]
    world.approvers.write(pull, digest, "bob")
    for _ in range(2):
        restart(world)
        world.run_for(200)
    assert (reason(world), len(pull.replies)) == ("Held", 1)

    world.approvers.write(pull, digest)
    world.run_for(5)
    assert reason(world) == "Applied"
    assert "approved by `ada`" in pull.comment
    asked = world.counts["requests for comments"]
    restart(world)
    world.run_for(2000)
    assert world.counts["requests for comments"] == asked


def test_a_message_waits_for_its_receiver_across_a_restart_and_delays_no_apply(world):
    told = len(world.chat.messages)
    assert "is held" in world.chat.messages[-1].title
    world.chat.down = True
    world.people.approve("a")
    world.run_for(5)
    assert (reason(world), reason(world, "Notifying")) == ("Applied", "ReceiverUnavailable")

    restart(world)
    world.chat.down = False
    world.run_for(70)
    restart(world)
    assert [each.tone for each in world.chat.messages[told:]] == ["success"]
    assert reason(world, "Notifying") == "Accepted"


def test_random_sequences_approve_and_notify():
    results = list(map(simulate, SEEDS[:20]))
    counts = sum((each.counts for each in results), Counter())
    assert not [each.story() for each in results if each.failure]
    assert counts["notifications"] > 50
    assert counts["approvals by comment"] > 0


def sent_messages_are_not_stored(patch):
    patch.setattr(NotifyJob, "_write", lambda *_: None)


def events_are_not_remembered(patch):
    patch.setattr(events, "_is_noted", lambda *_: False)


def an_edited_comment_counts(patch):
    real = approvals.judge
    patch.setattr(approvals, "judge", lambda each, holds: real(replace(each, edited=False), holds))


@pytest.mark.parametrize(
    ("take_out_a_fix", "finding"),
    [
        (sent_messages_are_not_stored, "was sent twice"),
        (events_are_not_remembered, "tells twice"),
        (an_edited_comment_counts, "a comment that may not"),
    ],
)
def test_they_find_a_fault_whose_fix_is_taken_out(monkeypatch, take_out_a_fix, finding):
    take_out_a_fix(monkeypatch)
    assert any(finding in each.failure for each in map(simulate, SEEDS))
