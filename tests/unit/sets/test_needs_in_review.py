"""What a comment says of the Stacks that a Stack depends on."""

from dataclasses import replace

import pytest

from asbuilt.api.resource import StackResource
from asbuilt.report.section import Section
from asbuilt.review.life import Event, Life
from asbuilt.review.remarks import remarked
from tests.support import plans
from tests.support.stacks import resource
from tests.unit.sets.test_life_in_review import candidate, family

STAGING = resource("staging", "platform")
PRODUCTION = resource("production", "platform", dependsOn=[{"name": "staging"}])


def sections(live, **events):
    found = {
        each.id: replace(candidate(each), life=events[name] and Life(events[name]))
        for each in (STAGING, PRODUCTION, *live)
        if (name := each.id.name) in events
    }
    plain = {name: Section(name, plans.upgrade(stack=name)) for name in found}
    return remarked(plain, found, family(*live), 0)


@pytest.mark.parametrize(
    ("live", "ready", "events", "expected"),
    [
        ([STAGING], True, {}, []),
        ([STAGING], False, {}, ["waiting"]),
        ([STAGING], True, {"staging": None}, ["waiting"]),
        ([], True, {"staging": Event.ADDED}, ["waiting"]),
        ([], True, {}, ["blocked"]),
        ([STAGING], True, {"staging": Event.REMOVED}, ["blocked"]),
    ],
)
def test_what_production_waits_for(monkeypatch, live, ready, events, expected):
    monkeypatch.setattr(StackResource, "ready", ready)
    section = sections(live, production=None, **events)[PRODUCTION.id]
    assert [each.state for each in section.obstacles] == expected
    assert all("staging" in each.detail for each in section.obstacles)


def test_it_does_not_tell_whether_a_stack_of_another_namespace_exists():
    curious = resource("production", "platform", dependsOn=[{"name": "x", "namespace": "other"}])
    assert not sections([curious], production=None)[curious.id].obstacles


def test_removing_a_stack_names_those_that_go_on_depending_on_it():
    both = [STAGING, PRODUCTION]
    [warning] = sections(both, staging=Event.REMOVED)[STAGING.id].plan.warnings
    assert warning.code == "dependency-removed"
    assert "`dependsOn` of production" in warning.message
    together = sections(both, staging=Event.REMOVED, production=Event.REMOVED)
    assert not together[STAGING.id].plan.warnings
