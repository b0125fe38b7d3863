"""What a comment says is in the way of a Stack that the pull request edits or removes."""

from dataclasses import replace

import pytest

from asbuilt.api.freeze import REASON
from asbuilt.api.resource import StackResource
from asbuilt.report.section import Section
from asbuilt.review import set_members
from asbuilt.review.life import Event, Life
from asbuilt.review.remarks import remarked
from tests.support.plans import plan, upgrade
from tests.support.sets import wanted
from tests.support.stacks import resource
from tests.unit.controller.test_decide import DELETE
from tests.unit.sets.test_life_in_review import candidate, family
from tests.unit.sets.test_set_decisions import SPEC, manifest, owner


def obstacles(stack, event, what, live=None):
    found = {stack.id: replace(candidate(stack), life=event and Life(event))}
    sections = remarked({stack.id: Section(stack.id, what)}, found, family(live or stack), 60)
    return "; ".join(f"{each.state}: {each.detail}" for each in sections[stack.id].obstacles)


@pytest.mark.parametrize(
    ("schedule", "event", "what", "words"),
    [
        ("0 0 * * *", Event.REMOVED, DELETE, "closed until"),
        ("0 0 * * *", Event.REMOVED, plan(), ""),
        ("0 0 * * *", Event.EDITED, plan(), ""),
        ("0 0 * *", Event.EDITED, plan(), "cannot be read"),
        ("0 0 * *", None, plan(), ""),
    ],
)
def test_a_window_is_named_where_it_matters(schedule, event, what, words):
    stack = resource(windows=[{"deny": {"schedule": schedule, "duration": "1h"}}])
    said = obstacles(stack, event, what)
    assert words in said if words else not said


def test_an_edit_of_a_set_hides_no_freeze_or_pin_of_its_stacks():
    made = manifest("a", suspend=True, pin="abcdef0")
    made["metadata"]["annotations"][REASON] = "stocktaking"
    live = StackResource.of(made)
    after = set_members._stack(wanted(SPEC, "a").members["a"], owner(), live)
    said = obstacles(after, Event.EDITED, upgrade(), live)
    assert "(stocktaking)" in said
    assert "pinned: it stays at `abcdef0`" in said
