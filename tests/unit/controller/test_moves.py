"""A Stack that leads to another cluster than it was applied to."""

from dataclasses import replace

import pytest

from asbuilt.api.stack import APPROVE
from asbuilt.record.model import Record
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile import moves
from asbuilt.server.reconcile.decide import decide
from asbuilt.server.reconcile.state import Applied, StackState
from asbuilt.stacks.cluster_id import HOME, ClusterId
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.rendering import Rendering
from tests.support.plans import COMMIT, SHOP, change, config, plan
from tests.support.stacks import resource

EDGE, OTHER = ClusterId("edge", "a.example", "uid-a"), ClusterId("edge", "b.example", "uid-b")
NO_UID = EDGE._replace(uid="")
CREATE = StackPlan(plan(change(None, config())), Rendering(COMMIT, COMMIT, "s"), Record(SHOP))


def state_of(old, new, approved="", **spec):
    stack = resource(metadata={"annotations": {APPROVE: approved}}, **spec)
    applied = Applied(COMMIT, "s") if old else Applied()
    return StackState(stack, {}, applied, cluster=old, located=new)


def decided(state, planned=CREATE):
    state = moves.admit(state, planned)
    held = moves.hold(state, planned, Reviews(), 0)
    return moves.bound(held or decide(state.stack.spec, state, planned, Reviews(), "", 0)).state


@pytest.mark.parametrize(
    ("old", "new", "recorded", "moved"),
    [
        (None, EDGE, False, False),
        (HOME, HOME, False, False),
        (HOME, EDGE, True, True),
        (EDGE, HOME, True, True),
        (EDGE, EDGE, False, False),
        (EDGE, OTHER, True, True),
        (EDGE, EDGE._replace(secret="renamed"), True, True),
        (EDGE, EDGE._replace(server="new.example"), True, False),
        (EDGE, EDGE._replace(uid="rebuilt"), True, True),
        (EDGE, NO_UID, True, False),
        (NO_UID, EDGE, True, False),
        (NO_UID, NO_UID, False, True),
        (NO_UID, NO_UID._replace(server="new.example"), True, True),
    ],
    ids=str,
)
def test_what_counts_as_a_move(old, new, recorded, moved):
    assert moves.has_moved(state_of(old, new), recorded=recorded) is moved


@pytest.mark.parametrize("planned", [CREATE, replace(CREATE, plan=plan())], ids=["create", "empty"])
def test_a_move_waits_for_the_approval_of_that_very_move(planned):
    held = decided(state_of(EDGE, OTHER, review="none"), planned)
    assert (held.verdict.reason, held.task, held.cluster) == ("Held", None, EDGE)

    digest = held.verdict.pending.digest
    approved = decided(state_of(EDGE, OTHER, digest, review="strict"), planned)
    assert (approved.cluster, approved.task.cluster) == (OTHER, OTHER)
    assert not decided(state_of(EDGE, OTHER._replace(uid="third"), digest), planned).task
    assert not decided(state_of(EDGE, OTHER, planned.plan.digest), planned).task


@pytest.mark.parametrize("spec", [{"suspend": True}, {"apply": "never"}], ids=str)
def test_a_pause_does_not_make_it_forget_where_it_was_applied(spec):
    state = decided(state_of(EDGE, OTHER, **spec))
    assert (state.task, state.cluster) == (None, EDGE)


@pytest.mark.parametrize("cluster", [HOME, EDGE, NO_UID], ids=str)
def test_the_next_leader_reads_the_cluster_from_the_status(cluster):
    status = {"appliedRevision": COMMIT, "cluster": cluster.for_status()}
    assert StackState.of(resource(status=status)).cluster == cluster


@pytest.mark.parametrize(
    ("old", "new", "destroys"),
    [(None, EDGE, True), (EDGE, EDGE, True), (EDGE, OTHER, False), (EDGE, HOME, False)],
    ids=str,
)
def test_a_destroy_happens_only_where_it_was_applied(old, new, destroys):
    assert (moves.why_not_destroy(state_of(old, new)) is None) is destroys
