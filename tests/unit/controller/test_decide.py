"""What is done with a fresh plan, and what follows from an apply."""

from dataclasses import replace

import pytest

from asbuilt.api.stack import APPROVE, APPROVED_BY
from asbuilt.apply.model import Failure, Outcome
from asbuilt.core.errors import Problem
from asbuilt.core.hooks import Moment
from asbuilt.plan.model import Action, FieldChange, HookRun
from asbuilt.plan.review import steps
from asbuilt.record.model import Entry, Record
from asbuilt.report.outcome import Coverage
from asbuilt.review.gate import MergedPull, Reviews
from asbuilt.review.model import PullKey
from asbuilt.server.reconcile import finalize
from asbuilt.server.reconcile.conclude import conclude
from asbuilt.server.reconcile.decide import decide
from asbuilt.server.reconcile.state import RESYNC_SECONDS, Applied, FailedApply, StackState
from asbuilt.server.runtime.backoff import Backoff
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.rendering import Rendering
from tests.support.plans import COMMIT, SHOP, change, config, plan, ref, upgrade
from tests.support.stacks import resource

NOW = 1000.0
OLD, NEW = Applied("old", "settings"), Applied(COMMIT, "settings")
RENDERING = Rendering(COMMIT, COMMIT, "settings")
X = ref("ConfigMap", "x")
BY_HAND = FieldChange("data.a", "edited", "1", drift=True)
DRIFT = change(config(), config(), Action.UPDATE, drifted=(BY_HAND,))
HOOK = HookRun("web", ref("Job", "migrate"), Moment.AFTER_UPDATE)
DELETE = plan(change(config("x"), None))
PUSH = Reviews(unreviewed=True)


def planned(what, *entries, **rest):
    record = Record(SHOP, entries={each.ref: each for each in entries})
    return StackPlan(what, RENDERING, record, **rest)


def deferred(what, *entries):
    """`what`, while the delete of x waits."""
    whole = planned(replace(what, objects=(*what.objects, *DELETE.objects)), *entries)
    return planned(what, *entries, deferred=("x waits",), with_deletes=whole, spared=frozenset({X}))


def merged(shown):
    pull = MergedPull(PullKey("forge", 7), "head", Coverage.MERGED_HEAD, steps(shown))
    return Reviews((pull,))


def approving(what):
    return {"annotations": {APPROVE: what.digest, APPROVED_BY: "ada"}}


def decided(found, reviews=PUSH, waits="", *, spec=None, metadata=None, now=NOW, **state):
    stack = resource(metadata=metadata, **(spec or {}))
    state = StackState(stack, {}, **{"applied": OLD, "replan_at": float("inf")} | state)
    found = found if isinstance(found, StackPlan) else planned(found)
    return decide(stack.spec, state, found, reviews, waits, now)


def gist(decision):
    """The reason, whether it is ready, and whether an apply starts."""
    verdict = decision.state.verdict
    said = (str(verdict.reason), verdict.ready) if verdict else (None, False)
    return *said, decision.state.task is not None


FAILED = FailedApply(RENDERING.identity, "the hook failed")
PAUSED = Backoff(10, 1, NOW + 5)
REPORT = {"drift": "report"}
CASES = {
    "a push is applied": (decided(upgrade()), ("Applying", False, True)),
    "a reviewed merge is applied": (
        decided(upgrade(), merged(upgrade())),
        ("Applying", False, True),
    ),
    "an unshown restart is held": (decided(upgrade(), merged(plan())), ("Held", False, False)),
    "an approval passes that plan": (
        decided(upgrade(), merged(plan()), metadata=approving(upgrade())),
        ("Applying", False, True),
    ),
    "and no other": (
        decided(upgrade(image="web:3"), merged(plan()), metadata=approving(upgrade())),
        ("Held", False, False),
    ),
    "manual holds everything": (
        decided(upgrade(), spec={"apply": "manual"}),
        ("Held", False, False),
    ),
    "never observes": (decided(upgrade(), spec={"apply": "never"}), ("Observing", True, False)),
    "suspended and behind": (
        decided(upgrade(), spec={"suspend": True}),
        ("Suspended", False, False),
    ),
    "a refused object": (decided(plan(errors=(Problem("no"),))), ("PlanFailed", False, False)),
    "one that another stack may be dropping": (
        decided(planned(plan(errors=(Problem("theirs"),)), awaited="Stack a/b")),
        ("Waiting", False, False),
    ),
    "a change waits for a dependency": (
        decided(upgrade(), waits="db"),
        ("DependencyNotReady", False, False),
    ),
    "a repair does not": (
        decided(plan(DRIFT), Reviews(), "db", applied=NEW),
        ("Healing", False, True),
    ),
    "nor a rollback": (
        decided(upgrade(), waits="db", spec={"pin": COMMIT}),
        ("Applying", False, True),
    ),
    "an unknown review holds a merge": (
        decided(upgrade(), Reviews(unknown="503")),
        ("ForgeUnavailable", False, False),
    ),
    "until it is approved": (
        decided(upgrade(), Reviews(unknown="503"), metadata=approving(upgrade())),
        ("Applying", False, True),
    ),
    "and holds no repair": (
        decided(plan(DRIFT), Reviews(unknown="503"), applied=NEW),
        ("Healing", False, True),
    ),
    "drift is reported": (
        decided(plan(DRIFT), Reviews(), spec=REPORT, applied=NEW),
        ("Drifted", True, False),
    ),
    "drift hides no failed hook": (
        decided(plan(DRIFT, hooks=(HOOK,)), spec=REPORT, failure=FAILED, reapplies=PAUSED),
        ("ApplyFailed", False, False),
    ),
    "nor a failed rollout": (
        decided(planned(plan(DRIFT), unready=("web",)), spec=REPORT, failure=FAILED),
        ("ApplyFailed", False, False),
    ),
    "a failure is tried again after its pause": (
        decided(plan(hooks=(HOOK,)), failure=FAILED, reapplies=PAUSED, now=NOW + 5),
        ("Applying", False, True),
    ),
    "a newer commit does not wait for that": (
        decided(upgrade(), failure=FAILED._replace(rendering=("old", "")), reapplies=PAUSED),
        ("Applying", False, True),
    ),
    "a fight slows down": (
        decided(plan(DRIFT), Reviews(), applied=NEW, heals=Backoff(1, 5, NOW + 30)),
        ("Waiting", False, False),
    ),
    "unready with nothing to do": (
        decided(planned(plan(), unready=("web",)), Reviews(), applied=NEW),
        ("Progressing", False, False),
    ),
    "a deferred delete first waits a moment for an answer": (
        decided(deferred(upgrade())),
        ("Waiting", False, False),
    ),
    "and then holds up nothing else": (
        decided(deferred(upgrade()), deferring_since=NOW - 5),
        ("Applying", False, True),
    ),
    "one that passed the gate goes when it falls due": (
        decided(planned(DELETE, Entry(X, "web", dropped=True)), Reviews(), applied=NEW),
        ("Applying", False, True),
    ),
    "one that did not is held then": (
        decided(
            planned(DELETE, Entry(X, "web", dropped=True, unreviewed=True)), Reviews(), applied=NEW
        ),
        ("Held", False, False),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_decide(case):
    decision, expected = CASES[case]
    assert gist(decision) == expected


@pytest.mark.parametrize(
    "case", [name for name, (_, said) in CASES.items() if said[0] == "ApplyFailed"]
)
def test_a_failed_revision_is_never_called_applied(case):
    decision = CASES[case][0]
    assert (decision.state.applied, decision.news) == (OLD, None)


@pytest.mark.parametrize("case", [name for name, (_, said) in CASES.items() if not said[2]])
def test_a_stack_that_is_left_alone_is_looked_at_again(case):
    assert NOW < CASES[case][0].state.replan_at <= NOW + RESYNC_SECONDS


@pytest.mark.parametrize(
    ("reviews", "unreviewed"), [(PUSH, set()), (merged(DELETE), set()), (merged(plan()), {X})]
)
def test_the_gate_is_asked_about_a_delete_when_it_is_deferred(reviews, unreviewed):
    task = decided(deferred(plan()), reviews, deferring_since=0.0).state.task
    assert (task.planned.deletes, task.unreviewed) == (set(), unreviewed)


def test_letting_go_of_an_object_is_no_leave_to_delete_it():
    letting_go = plan(change(config("x"), config("x"), Action.ORPHAN))
    assert decided(letting_go).state.task.unreviewed == {X}


def test_an_approval_of_the_pending_plan_ends_a_deferral():
    found = deferred(plan(), Entry(X, "web", dropped=True))
    state = decided(found, Reviews(), applied=NEW).state
    verdict = conclude(state, state.task, Outcome(), NOW).state.verdict
    assert (verdict.ready, verdict.pending.digest) == (True, DELETE.digest)
    assert verdict.deferred.startswith("x waits")
    decision = decided(found, Reviews(), applied=NEW, metadata=approving(DELETE))
    assert (decision.state.task.planned.deletes, decision.news.approver) == ({X}, "ada")


@pytest.mark.parametrize(
    ("outcome", "reason", "applied", "stage"),
    [
        (Outcome(), "Applied", NEW, "applied"),
        (Outcome((Failure("web", "crashed"),)), "ApplyFailed", OLD, "failed"),
        (Outcome(cancelled=True), "Applying", OLD, None),
    ],
)
def test_conclude(outcome, reason, applied, stage):
    state = decided(upgrade()).state
    end = conclude(replace(state, task=None), state.task, outcome, NOW)
    assert (end.state.verdict.reason, end.state.applied) == (reason, applied)
    assert (end.news and end.news.stage, end.withdraw_approval) == (stage, outcome.ok)


@pytest.mark.parametrize(
    ("found", "metadata", "expected", "release"),
    [
        (None, None, (None, False, False), True),
        (planned(DELETE), None, ("Destroying", False, True), False),
        (deferred(plan()), None, ("Waiting", False, False), False),
        (deferred(plan()), approving(DELETE), ("Destroying", False, True), False),
        (planned(plan(errors=(Problem("no"),))), None, ("DestroyFailed", False, False), False),
    ],
)
def test_a_destroy_asks_what_any_delete_asks(found, metadata, expected, release):
    decision = finalize.decide_destroy(
        StackState.of(resource(metadata=metadata)), found, Reviews(), NOW
    )
    assert (gist(decision), decision.release) == (expected, release)


def test_a_stack_with_deferred_deletes_keeps_its_finalizer():
    state = finalize.decide_destroy(
        StackState.of(resource()), deferred(upgrade()), Reviews(), NOW
    ).state
    assert not finalize.conclude_destroy(state, state.task, Outcome(), NOW).release
