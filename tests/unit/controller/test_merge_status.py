"""One status for a merge commit, from the outcomes of all its stacks."""

import pytest

from asbuilt.core.objects import StackId
from asbuilt.report.outcome import Outcome, Stage
from asbuilt.review.merge_status import conclude
from asbuilt.review.model import StackReview

A, B = StackId("shop", "a"), StackId("shop", "b")


def entry(stage, *details, done=False):
    return StackReview({}, outcome=stage and Outcome(B, Stage(stage), "abc", details), done=done)


APPLIED = entry("applied", done=True)


@pytest.mark.parametrize(
    ("other", "present", "state", "words"),
    [
        (APPLIED, True, "success", "shop/a is applied, as with 1 more"),
        (entry(None), True, "pending", "shop/b is not applied yet"),
        (entry("applying", "no image"), True, "pending", "shop/b is being applied: no image"),
        (entry("held"), True, "pending", "shop/b is held"),
        (entry("skipped", "suspended"), True, "pending", "shop/b is not applied yet: suspended"),
        (entry("skipped", "never", done=True), True, "success", "shop/b is not applied: never"),
        (entry("unknown", done=True), True, "success", "shop/b is not known to be live"),
        (entry("failed", "a hook"), True, "failure", "shop/b failed: a hook"),
        (entry("rolled-back"), True, "failure", "shop/b failed and was rolled back"),
        (entry("held"), False, "success", "shop/a is applied"),
        (entry("failed"), False, "failure", "shop/b failed"),
    ],
)
def test_the_worst_outcome_decides(other, present, state, words):
    stacks = {A: True, B: True} if present else {A: True}
    assert conclude({A: APPLIED, B: other}, stacks, "url") == (state, words, "url")


def test_a_stack_that_was_pinned_and_now_only_observes_is_not_waited_for():
    assert conclude({B: entry("skipped", "pinned")}, {B: False}, "").state == "success"


@pytest.mark.parametrize("stage", Stage)
def test_every_stage_has_its_words(stage):
    assert conclude({B: entry(stage)}, {B: True}, "").words.startswith("shop/b ")
