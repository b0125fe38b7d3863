"""`onFailure: rollback`, as decisions: when one begins, what holds it, and when it ends."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from asbuilt.api.stack import RETRY
from asbuilt.api.stack_status import Attempt
from asbuilt.apply.model import Failure, Outcome
from asbuilt.core.errors import Notice, Problem
from asbuilt.plan.model import Action
from asbuilt.render.files_read import FilesRead
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile import rollback
from asbuilt.server.reconcile.commits import commits_of, taking, way_back
from asbuilt.server.reconcile.conclude import conclude, troubled
from asbuilt.server.reconcile.decide import decide
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.tasks import Progress
from asbuilt.server.reconcile.verdict import BlamedError
from asbuilt.stacks.rendering import Rendering
from tests.support.plans import COMMIT, change, config, plan, upgrade
from tests.support.stacks import resource
from tests.unit.controller.test_decide import NOW, OLD, approving, decided, gist, merged, planned

ON = {"onFailure": "rollback"}
CRASH = Outcome((Failure("web", "CrashLoopBackOff"),))
FILES = FilesRead(folders=frozenset({"shop"}))
BACK = upgrade(image="web:0")
ADDED, REMOVED = plan(change(None, config("x"))), plan(change(config("x"), None))
REPLACED = plan(change(config(), config(), Action.REPLACE))


def failed(what=None, hooks=(), way="old", **spec):
    what = what or upgrade()
    state = decided(what, merged(what), spec=ON | spec, way_back=way).state
    task, state = state.task, state.receiving(state.stack, [Progress(hooks=hooks)], NOW)
    return conclude(replace(state, task=None), task, CRASH, NOW)


def going_back(what, after=None, waits="", metadata=None, spec=None, **state):
    stack = resource(metadata=metadata, **ON | (spec or {}))
    state = replace(failed(after).state, stack=stack, way_back="", **state)
    found = replace(planned(what), rendering=Rendering("old", "old", "settings"))
    return decide(stack.spec, state, found, Reviews(), waits, NOW)


def ended(decision, outcome):
    return conclude(replace(decision.state, task=None), decision.state.task, outcome, NOW)


def test_a_failure_begins_a_rollback_at_once_where_there_is_a_way_back():
    begun = failed(hooks=("Job shop/migrate",))

    noted = begun.state.rollback
    assert (noted.failed_revision, noted.revision, noted.done) == (COMMIT, "old", False)
    assert (noted.problems, noted.hooks) == (["web: CrashLoopBackOff"], ["Job shop/migrate"])
    assert (begun.news.stage, begun.state.replan_at, begun.state.applied) == ("failed", NOW, OLD)
    assert failed(way="").state.rollback is None


GOES, HELD = ("RollingBack", False, True), ("Held", False, False)
LOSS = replace(BACK, warnings=(Notice("data-loss", "the claim db-0 is deleted"),))
CASES = {
    "it needs no review": (going_back(BACK), GOES),
    "not under strict either": (going_back(BACK, spec={"review": "strict"}), GOES),
    "it waits for no dependency": (going_back(BACK, waits="db"), GOES),
    "and for no window": (going_back(BACK, closed="until Monday"), GOES),
    "manual holds it": (going_back(BACK, spec={"apply": "manual"}), HELD),
    "a replacement is held": (going_back(REPLACED), HELD),
    "even with no gate": (going_back(REPLACED, spec={"review": "none"}), HELD),
    "until it is approved": (going_back(REPLACED, metadata=approving(REPLACED)), GOES),
    "a loss of data is held": (going_back(LOSS), HELD),
    "what the failed change created may go": (going_back(REMOVED, after=ADDED), GOES),
    "what it took over may not": (going_back(REMOVED), HELD),
    "a suspension stops it": (
        going_back(BACK, spec={"suspend": True}),
        ("Suspended", False, False),
    ),
    "so does a refusal": (going_back(plan(errors=(Problem("no"),))), ("PlanFailed", False, False)),
}


@pytest.mark.parametrize("case", CASES)
def test_deciding_on_a_rollback(case):
    decision, expected = CASES[case]
    assert gist(decision) == expected
    if decision.news and not decision.state.task:
        assert "web: CrashLoopBackOff" in decision.news.details


def test_a_stack_that_is_back_says_so_once_and_is_not_ready():
    started = going_back(BACK)
    assert started.state.task.rollback
    back = ended(started, Outcome())

    assert gist(back) == ("RolledBack", False, False)
    assert (back.news.stage, back.news.details) == ("rolled-back", ("web: CrashLoopBackOff",))
    assert (back.state.applied, back.state.attempt) == (OLD, Attempt())
    later = ended(going_back(plan(), rollback=back.state.rollback), Outcome())
    assert gist(later) == gist(back)
    assert later.news.stage != "rolled-back"


def test_a_rollback_that_fails_is_retried_and_goes_no_further_back():
    again = ended(going_back(BACK), CRASH)

    assert again.state.rollback == failed().state.rollback
    assert gist(again) == ("ApplyFailed", False, False)
    assert again.state.reapplies.until > NOW
    assert "failed too" in again.news.details[0]


def test_a_suspended_stack_is_not_ready_while_it_is_rolled_back():
    state = going_back(plan(), spec={"suspend": True}).state
    assert state.verdict.ready
    assert not rollback.in_view(state.verdict, state.rollback).ready


def test_trouble_is_told_to_the_pull_requests_of_the_running_apply():
    state = decided(upgrade(), merged(upgrade())).state
    news = troubled(state.receiving(state.stack, [Progress(("web: no image",))], NOW)).news
    assert (news.stage, news.details) == ("applying", ("web: no image",))
    assert news.reviews == merged(upgrade())


def repository(head=COMMIT, changed=("shop/web.yaml",), lost=(), unsigned=()):
    clone = SimpleNamespace(
        find=lambda commit: "" if commit in lost else commit,
        changed=lambda *_: changed,
        has_ancestor=lambda *_: True,
    )
    return SimpleNamespace(
        clone=clone,
        revision_of=lambda spec: spec.pin or head,
        head_of=lambda _: head,
        refusal=lambda _spec, commit, _signers: "unsigned" * (commit in unsigned),
    )


ENDS = {
    "the same commit": (repository(), {}, "old"),
    "a commit for another stack": (repository("next", ("other/a.yaml",)), {}, "old"),
    "a commit for this one": (repository("next"), {}, "next"),
    "a history that cannot be compared": (repository("next", None), {}, "next"),
    "a freeze": (repository(), {"suspend": True, "interval": "5s"}, "old"),
    "new inputs": (repository(), {"inputs": {"tag": "2"}}, COMMIT),
    "a retry": (repository(), {"metadata": {"annotations": {RETRY: "1"}}}, COMMIT),
    "a pin": (repository(), {"pin": "abcdef0"}, "abcdef0"),
    "onFailure: stop": (repository(), {"onFailure": "stop"}, COMMIT),
    "a fix, though the good commit is gone": (repository("next", lost=["old"]), {}, "next"),
}


def rolled_back(edit):
    status = {"rollback": failed().state.rollback.model_dump(by_alias=True)}
    stack = replace(resource(**ON | edit), status=status | {"appliedRevision": "old"})
    return replace(StackState.of(stack), ahead=FILES)


@pytest.mark.parametrize("case", ENDS)
def test_a_new_leader_stays_back_until_there_is_something_new_to_try(case):
    found, edit, expected = ENDS[case]
    state = rolled_back(edit)

    commits = commits_of(state, found)

    assert commits.revision == expected
    assert bool(taking(state, commits).rollback) == (expected == "old")


@pytest.mark.parametrize("found", [repository(lost=["old"]), repository(unsigned=["old"])])
def test_without_the_good_commit_the_failed_one_is_not_tried_either(found):
    with pytest.raises(BlamedError, match="push a fix"):
        commits_of(rolled_back({}), found)


@pytest.mark.parametrize(
    ("found", "spec", "applied", "expected"),
    [
        (repository(), ON, "old", "old"),
        (repository(), {}, "old", ""),
        (repository(), ON, "", ""),
        (repository(), ON, COMMIT, ""),
        (repository(changed=("README.md",)), ON, "old", ""),
        (repository(), ON | {"pin": "abcdef0"}, "old", ""),
        (repository(unsigned=["old"]), ON, "old", ""),
    ],
)
def test_the_way_back_is_a_verified_commit_that_differs(found, spec, applied, expected):
    state = StackState(resource(**spec), {}, OLD._replace(revision=applied))
    assert way_back(state, found, Rendering(COMMIT, COMMIT, "settings", FILES)) == expected
