"""What a merge is held against: the gate's three cases, and reviews that the release stored."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from asbuilt.forge.model import PullRequest
from asbuilt.plan.review import Mode, steps
from asbuilt.report.outcome import Coverage, Outcome, Stage, with_outcome
from asbuilt.review import gate, store
from asbuilt.review.gate import MergedPull, Reviews
from asbuilt.review.model import PullKey, Review, StackReview
from tests.support.plans import SHOP, change, config, manifest, plan, upgrade

KEY = PullKey("forge/repos/ops/deploy", 7)
PULL = PullRequest(7, "head-1", "refs/pull/7/head", "main")
RELEASED = json.loads((Path(__file__).parent / "golden" / "reviews-1.json").read_text())
AT_HEAD, ELSEWHERE, NOTHING = Coverage
BINDING = plan(change(None, manifest("RoleBinding", "admin")))
DELETE = plan(change(config(), None))


def held(fresh, shown, coverage, mode=Mode.GUARD):
    pull = MergedPull(KEY, "head", coverage, shown)
    return bool(gate.reasons(fresh, Reviews((pull,), unreviewed=shown is None), mode))


@pytest.mark.parametrize(
    ("fresh", "shown", "at_head", "elsewhere"),
    [
        (upgrade(), steps(upgrade()), False, False),
        (upgrade(image="web:666"), steps(upgrade()), False, True),
        (BINDING, steps(upgrade()), False, True),
        (DELETE, steps(upgrade()), True, True),
        # The comment left the stack out, or there was only a green status.
        (plan(), {}, False, False),
        (BINDING, {}, False, True),
        (upgrade(), {}, True, True),
        (DELETE, {}, True, True),
    ],
)
def test_at_another_head_nothing_may_differ(fresh, shown, at_head, elsewhere):
    assert (held(fresh, shown, AT_HEAD), held(fresh, shown, ELSEWHERE)) == (at_head, elsewhere)
    assert not held(fresh, shown, ELSEWHERE, Mode.NONE)
    assert not held(fresh, None, NOTHING)  # as a direct push


@pytest.mark.parametrize("mode", [Mode.GUARD, Mode.STRICT])
@pytest.mark.parametrize(("coverage", "expected"), [(AT_HEAD, False), (ELSEWHERE, True)])
def test_a_second_change_of_the_field_excuses_no_unseen_head(mode, coverage, expected):
    first = MergedPull(KEY, "head", AT_HEAD, steps(upgrade(image="web:2")))
    second = MergedPull(KEY._replace(number=8), "head", coverage, steps(upgrade(image="web:3")))
    assert bool(gate.reasons(upgrade(image="web:666"), Reviews((first, second)), mode)) == expected


@pytest.mark.parametrize(
    ("review", "coverage"),
    [
        (Review(KEY), NOTHING),
        (Review(KEY, entries={SHOP: StackReview(outcome=Outcome(SHOP, Stage.HELD, ""))}), NOTHING),
        (Review(KEY, "head-1", base="main"), AT_HEAD),
        (Review(KEY, "head-0", base="main"), ELSEWHERE),
        (Review(KEY, "head-1", base="staging"), ELSEWHERE),
    ],
)
def test_a_review_is_of_one_head_and_one_base(review, coverage):
    assert review.coverage(PULL) is coverage


@pytest.mark.parametrize(
    ("posted", "head", "shown"), [(True, "head-1", {"new": 1}), (False, "head-0", {})]
)
def test_steps_and_their_head_count_only_once_the_comment_has_arrived(posted, head, shown):
    before = Review(KEY, "head-0", {SHOP: StackReview({})})
    after = before.offering(PULL, {SHOP: {"new": 1}}, "body").decided(posted=posted)
    assert (after.head, after.entries, after.offered_body) == (head, {SHOP: StackReview(shown)}, "")


def released(name):
    return store.decode({**manifest("Secret", "review"), "data": RELEASED[name]})


def test_a_pull_request_that_the_release_commented_on_passes():
    review = released("shown")
    assert review.coverage(PULL) is AT_HEAD
    assert not held(upgrade(), review.entries[SHOP].shown, AT_HEAD, Mode.STRICT)
    assert held(DELETE, review.entries[SHOP].shown, AT_HEAD)


def test_the_releases_outcomes_and_doubts_open_whole():
    assert released("held").entries[SHOP].outcome == Outcome(
        SHOP, Stage.HELD, "abc", ("why",), "digest"
    )
    doubt, second = released("offered"), replace(PULL, head="head-2")
    assert doubt.decided(posted=True).coverage(second) is AT_HEAD
    assert doubt.decided(posted=False).coverage(second) is ELSEWHERE


def test_an_outcome_tells_the_head_the_hold_and_the_approver():
    first = Outcome(
        SHOP, Stage.HELD, "abc", ("it would restart",), head="f00dfacef00d", coverage=NOTHING
    )
    review = Review(KEY).with_outcome(first, done=False)
    for later in (
        replace(
            first, stage=Stage.APPLYING, details=(), approver="@ada", plan=("- web:1", "/merge")
        ),
        replace(first, stage=Stage.APPLIED, details=()),
    ):
        review = review.with_outcome(later, done=False)
    body = with_outcome("", review.entries[SHOP].outcome, "prod")
    for words in (
        "head is `f00dfac",
        "nobody reviewed",
        "was held",
        "approved by `@ada`",
        "it would restart",
        "\n- web:1",
    ):
        assert words in body
    assert "\n/" not in body
