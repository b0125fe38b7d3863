"""The cause and the people that an apply is recorded with, and the commit to roll back to."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from asbuilt.api.freeze import PINNED_BY
from asbuilt.client import steering
from asbuilt.forge.gitlab import _MergeRequest
from asbuilt.forge.hub import Pull
from asbuilt.record.model import Record
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile.attribution import attribution, cause_of
from asbuilt.server.reconcile.state import Applied
from tests.support.history import release
from tests.support.plans import COMMIT, SHOP, plan, upgrade
from tests.support.stacks import resource
from tests.unit.controller.test_decide import DRIFT, NEW, approving, decided, merged, planned

PIN = {"pin": COMMIT}


def after(*line):
    return replace(planned(upgrade()), record=Record(SHOP, history=(release(*line),)))


@pytest.mark.parametrize(
    ("cause", "decision"),
    [
        ("merge", decided(upgrade(), merged(upgrade()))),
        ("push", decided(upgrade())),
        ("commit", decided(upgrade(), applied=Applied())),
        ("commit", decided(upgrade(), Reviews(unknown="down"), spec={"review": "none"})),
        ("repair", decided(plan(DRIFT), Reviews(), applied=NEW)),
        ("repair", decided(plan(DRIFT), Reviews())),  # beside a commit that changes nothing
        ("repair", decided(plan(DRIFT), Reviews(), applied=NEW, spec=PIN)),
        ("rollback", decided(upgrade(), spec=PIN)),
        ("rollback", decided(after("next", "cancelled"), Reviews(), applied=NEW, spec=PIN)),
        ("follow-up", decided(after(COMMIT, "failed"), Reviews(), applied=NEW)),
        ("settings", decided(upgrade(), Reviews(), applied=Applied(COMMIT, "other"))),
        ("follow-up", decided(upgrade(), Reviews(), applied=NEW)),
    ],
)
def test_the_cause(cause, decision):
    assert cause_of(decision.state.task) == cause


def test_a_merge_names_its_authors_those_who_pushed_beside_it_and_the_approver():
    (pull,) = merged(plan()).pulls
    reviews = Reviews((replace(pull, author="bo"),), pushed=("c2", "c1", "c0"))
    task = decided(upgrade(), reviews, metadata=approving(upgrade())).state.task
    by = attribution(task, SimpleNamespace(author={"c0": "Lin", "c1": "Kim", "c2": "Lin"}.get))
    assert (by.authors, by.approver) == (("Lin", "Kim", "bo"), "ada")


@pytest.mark.parametrize(("pinned", "authors"), [(COMMIT, ("Ada L",)), ("1234567", ())])
def test_a_pin_is_credited_only_to_whoever_named_that_commit(pinned, authors):
    metadata = {"annotations": {PINNED_BY: f"{pinned} Ada L"}}
    task = decided(upgrade(), spec=PIN, metadata=metadata).state.task
    assert attribution(task, None).authors == authors


@pytest.mark.parametrize(
    ("after", "earlier"),
    [
        ([], "a"),
        ([release("c", "failed")], "b"),
        ([release("c", "cancelled"), release("b2", cause="repair")], "a"),
        ([release("b2", cause="repair")], "a"),
        ([release("b2", cause="repair"), release("c")], "b"),
        ([release("c"), release("b", cause="rollback")], "a"),
        ([release("c", "failed"), release("b", cause="rollback")], "a"),
        ([release("c", "failed"), release("b2", cause="rollback")], "a"),
        ([release("c", "failed"), release("b2", cause="rollback"), release("d")], "b"),
    ],
)
def test_a_rollback_goes_to_other_content(after, earlier, monkeypatch):
    """b2 is a commit after b that leaves the stack alone."""
    record = Record(SHOP, history=(release("a", cause=""), release("b"), *after))
    monkeypatch.setattr(steering.store, "load", lambda *_: record)
    assert steering.earlier_revision(None, resource()) == earlier


@pytest.mark.parametrize(
    ("user", "login"), [({"login": "ada", "username": "ada"}, "ada"), (None, "")]
)
def test_a_forge_names_the_author_unless_the_account_is_gone(user, login):
    branch = {"ref": "main", "sha": COMMIT}
    pull = {"number": 1, "state": "open", "head": branch, "base": branch, "user": user}
    request = {"iid": 1, "state": "opened", "target_branch": "main", "target_project_id": 1}
    assert Pull.model_validate(pull).value().author == login
    assert _MergeRequest.model_validate(request | {"author": user}).value().author == login
