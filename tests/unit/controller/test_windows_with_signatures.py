"""Where a closed window meets `source.verify` or a pin."""

from dataclasses import replace

import pytest

from asbuilt.api.reasons import ReadyReason
from asbuilt.apply.model import Outcome
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile.commits import commits_of, taking
from asbuilt.server.reconcile.decide import decide
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.status import _in_view_of
from asbuilt.server.reconcile.tasks import Unverified
from asbuilt.server.reconcile.verdict import Verdict
from tests.support.plans import COMMIT, upgrade
from tests.support.stacks import URL, resource
from tests.unit.controller.test_decide import NOW, OLD, decided, gist, planned
from tests.unit.controller.test_rollback import ended, repository
from tests.unit.controller.test_windows import APPLIES, CLOSED, WAITS

SIGNED = resource(source={"url": URL, "verify": {"secretRef": {"name": "signers"}}})
REPAIRING = StackState(SIGNED, {}, OLD, verified="waiting", repairing=True)


def test_a_repair_does_not_forget_the_signed_commit_that_waits():
    found = repository("unsigned", unsigned=["unsigned"])
    commits = commits_of(REPAIRING, found)
    assert commits.revision == "old"
    after = replace(taking(REPAIRING, commits), repairing=False)
    assert commits_of(after, found).revision == "waiting"


def test_a_repair_from_a_commit_whose_key_is_gone_keeps_no_signed_commit_out():
    found = repository("waiting", unsigned=["old"])
    found.clone.has_ancestor = lambda commit, earlier: commit == earlier
    assert commits_of(REPAIRING, found).revision == "waiting"


@pytest.mark.parametrize("reason", ["Observing", "Suspended", "Held", "WindowClosed"])
def test_an_unsigned_head_is_named_whatever_else_the_stack_says(reason):
    state = replace(REPAIRING, unverified=Unverified("c", "the commit c is not signed"))
    said = _in_view_of(Verdict(ReadyReason(reason), "so it is"), state, fetching())
    assert (said.reason, "so it is; the commit c is not signed" in said.message) == (reason, True)


def test_whoever_approves_a_held_plan_is_told_that_it_passes_the_window():
    state = decided(upgrade(), spec={"apply": "manual"}, closed=CLOSED).state
    assert f"{CLOSED}, but an approved plan" in _in_view_of(state.verdict, state, None).message


def fetching():
    found = repository()
    found.fetched = None
    return found


def edited(state, pin):
    """What is decided when the Stack is given this pin, and other inputs."""
    stack = resource(pin=pin, metadata={"generation": 2})
    state = replace(state.receiving(stack, [], NOW), closed=CLOSED)
    found = planned(upgrade())
    found = replace(found, rendering=replace(found.rendering, settings="edited"))
    return decide(stack.spec, state, found, Reviews(), "", NOW)


def test_a_pin_passes_a_window_only_until_it_is_reached():
    going = decided(upgrade(), spec={"pin": COMMIT[:7]}, closed=CLOSED)
    assert gist(edited(replace(going.state, task=None), COMMIT[:7])) == APPLIES
    there = ended(going, Outcome()).state
    assert gist(edited(there, COMMIT[:7])) == WAITS
    assert gist(edited(there, "abcdef0")) == APPLIES


@pytest.mark.parametrize(("judged", "at_pin"), [(1, COMMIT), (0, "")])
def test_a_new_leader_goes_on_delaying_the_edit_of_a_pinned_stack(judged, at_pin):
    ready = {"type": "Ready", "reason": "WindowClosed"}
    status = {"appliedRevision": COMMIT, "observedGeneration": judged, "conditions": [ready]}
    assert StackState.of(resource(pin=COMMIT, status=status)).at_pin == at_pin
