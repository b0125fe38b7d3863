"""When windows let a change through, and what is decided while they do not."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from asbuilt.api.freeze import REASON, UNTIL, Freeze
from asbuilt.api.stack import Window
from asbuilt.cli.freeze import end_of, outlasts
from asbuilt.core.errors import InputError
from asbuilt.server.reconcile import finalize
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.runtime.backoff import Backoff
from asbuilt.stacks.windows import closure
from tests.support.plans import change, config, plan, upgrade
from tests.support.stacks import resource
from tests.unit.controller.test_decide import (
    DELETE,
    DRIFT,
    NEW,
    NOW,
    Reviews,
    approving,
    decided,
    gist,
    planned,
)


def window(kind, schedule, duration, zone="Europe/Berlin"):
    period = {"schedule": schedule, "duration": duration, "timeZone": zone}
    return Window.model_validate({kind: period})


WEEKEND = window("deny", "0 16 * * fri", "64h")
OFFICE = window("allow", "0 9 * * 1-5", "8h")
NIGHTLY = window("allow", "30 2 * * *", "20m")


@pytest.mark.parametrize(
    ("windows", "at", "opens"),
    [
        ([], "2027-01-08T16:00+01", None),
        ([WEEKEND], "2027-01-08T15:59:59+01", None),
        ([WEEKEND], "2027-01-08T16:00+01", "2027-01-11T08:00+01"),
        ([WEEKEND], "2027-01-11T07:59:59+01", "2027-01-11T08:00+01"),
        ([WEEKEND], "2027-01-11T08:00+01", None),
        ([WEEKEND], "2027-07-09T16:00+02", "2027-07-12T08:00+02"),
        # 64 hours pass, whatever the clocks do meanwhile.
        ([WEEKEND], "2027-03-29T08:30+02", "2027-03-29T09:00+02"),
        ([WEEKEND], "2027-11-01T06:30+01", "2027-11-01T07:00+01"),
        ([WEEKEND], "2027-11-01T07:30+01", None),
        # A start that the clocks skip comes at once, and one that they repeat comes once.
        ([NIGHTLY], "2027-03-28T01:00+01", "2027-03-28T03:00+02"),
        ([NIGHTLY], "2027-10-31T02:40+02", None),
        ([NIGHTLY], "2027-10-31T02:25+01", "2027-11-01T02:30+01"),
        ([NIGHTLY], "2027-10-31T02:40+01", "2027-11-01T02:30+01"),
        ([OFFICE], "2027-01-08T16:59+01", None),
        ([OFFICE], "2027-01-08T17:00+01", "2027-01-11T09:00+01"),
        ([OFFICE, NIGHTLY], "2027-01-08T17:00+01", "2027-01-09T02:30+01"),
        ([OFFICE, WEEKEND], "2027-01-08T16:30+01", "2027-01-11T09:00+01"),
        ([window("deny", "0 0 * * 0", "24h")], "2027-01-10T12:00+01", "2027-01-11T00:00+01"),
        ([window("deny", "0 0 * * 7", "24h")], "2027-01-11T12:00+01", None),
        # As in cron, a day and a weekday mean either.
        ([window("deny", "0 0 1 * fri", "1h")], "2027-01-08T00:30+01", "2027-01-08T01:00+01"),
        ([window("deny", "0 8-10 * * *", "2h")], "2027-01-08T08:30+01", "2027-01-08T12:00+01"),
    ],
)
def test_when_a_change_may_go(windows, at, opens):
    now = datetime.fromisoformat(at).timestamp()
    found = closure(windows, now)
    assert (found and now + found.seconds) == (opens and datetime.fromisoformat(opens).timestamp())


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (window("deny", "0 16 * fri", "1h"), "spec.windows[1] has the schedule '0 16 * fri'"),
        (window("deny", "0 0 16 * * fri", "1h"), "cannot be read"),
        (window("allow", "0 0 30 2 *", "1h"), "cannot be read"),
        (window("deny", "0 0 * * *", "1h", "Berlin"), "unknown time zone 'Berlin'"),
        (window("deny", "0 0 * * *", "1h", "../../etc/passwd"), "unknown time zone"),
        (window("deny", "0 0 * * *", "99999999h"), "over a year"),
        (window("deny", "* * * * *", "1h"), "no opening is in sight"),
    ],
)
def test_a_window_that_cannot_be_read_or_never_ends_is_closed(wrong, words):
    assert words in closure([window("allow", "* * * * *", "1h"), wrong], 1.8e9).why


CLOSED = "its window is closed"
WAITS, APPLIES = ("WindowClosed", False, False), ("Applying", False, True)
HEALS = ("Healing", False, True)


@pytest.mark.parametrize(
    ("what", "given", "expected"),
    [
        (upgrade(), {}, WAITS),
        (upgrade(), {"spec": {"apply": "manual"}}, ("Held", False, False)),
        (upgrade(), {"metadata": approving(upgrade())}, APPLIES),
        (upgrade(), {"spec": {"pin": "abcdef0"}}, APPLIES),
        (plan(DRIFT), {"applied": NEW}, HEALS),
        (plan(), {}, (None, False, True)),
        (plan(DRIFT), {"applied": NEW, "repairing": True}, HEALS),
        (upgrade(), {"applied": NEW, "repairing": True}, (None, False, False)),
    ],
    ids=[
        "a change waits", "a hold comes first", "an approval passes", "a rollback passes",
        "a repair passes", "nothing to change", "a repair beside a change", "no undoing of a part",
    ],
)  # fmt: skip
def test_what_a_closed_window_lets_through(what, given, expected):
    assert gist(decided(what, closed=CLOSED, **given)) == expected


def test_drift_beside_a_waiting_change_is_mended_first_but_not_flat_out():
    both = plan(DRIFT, *DELETE.objects)
    assert decided(both, closed=CLOSED).state.repairing
    assert not decided(both, closed=CLOSED, spec={"drift": "report"}).state.repairing
    later = decided(both, closed=CLOSED, heals=(heals := Backoff(5).failed(NOW, 60))).state
    assert (later.repairing, later.replan_at) == (False, heals.until)


def test_what_was_deleted_by_hand_does_not_come_back_with_a_waiting_commit():
    missing = plan(replace(change(None, config()), drift=True))
    assert missing.only_drift
    state = decided(missing, closed=CLOSED).state
    assert (state.task, state.repairing) == (None, True)


def test_a_destroy_waits_too():
    state = StackState(resource(deletionPolicy="destroy"), {}, NEW, closed=CLOSED)
    assert gist(finalize.decide_destroy(state, planned(DELETE), Reviews(), NOW)) == WAITS


@pytest.mark.parametrize(
    ("written", "end"),
    [("90m", "2027-01-01T01:30:00Z"), ("2027-01-04 08:00+01:00", "2027-01-04T07:00:00Z")],
)
def test_the_end_of_a_freeze(written, end):
    assert end_of(written, datetime(2027, 1, 1, tzinfo=UTC)) == end


@pytest.mark.parametrize("written", ["monday", "2026-12-31", "2027-13-01", "9" * 30 + "h", ""])
def test_an_end_that_is_none_or_has_passed_is_refused(written):
    with pytest.raises(InputError, match="--until"):
        end_of(written, datetime(2027, 1, 1, 12, tzinfo=UTC))


@pytest.mark.parametrize(
    ("suspend", "reason", "until", "kept"),
    [
        (True, "audit", "", True),
        (True, "incident", "2027-01-09T00:00:00Z", True),
        (True, "incident", "2027-01-01T00:00:00Z", False),
        (True, "audit", "2027-01-09T00:00:00Z", False),
        (False, "incident", "2027-01-09T00:00:00Z", False),
    ],
)
def test_a_freeze_of_many_shortens_only_itself(suspend, reason, until, kept):
    stack = resource(suspend=suspend, metadata={"annotations": {REASON: reason, UNTIL: until}})
    assert outlasts(stack, Freeze("audit", "2027-01-04T00:00:00Z")) == kept


def test_an_end_that_cannot_be_read_ends_nothing():
    freeze = Freeze("audit", "tomorrow")
    assert (freeze.ends, "is no time" in str(freeze)) == (None, True)
