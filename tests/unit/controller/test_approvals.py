"""Which comments approve a held plan, and how the forges' comments are read."""

import zlib
from dataclasses import replace

import pytest

from asbuilt.forge.model import UserComment
from asbuilt.report.outcome import Outcome, Stage, with_outcome
from asbuilt.review.approvals import Hold, Refusal, is_command, judge, reply
from asbuilt.review.model import PullKey, Review
from asbuilt.review.store import encode
from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.plans import SHOP

DIGEST, OTHER = "3f9c0a1b2c4d5e6f", "0123456789abcdef"
COMMAND = f"asbuilt approve {DIGEST}"
HOLD = Hold(SHOP, DIGEST, 100.7, ["Ada", "@lin"], DIGEST)
COMMENT = UserComment(1, COMMAND, "ada", 100.0)
HELD = Outcome(SHOP, Stage.HELD, "c0ffee", ("why",), DIGEST, approvers=("ada",), since=100.0)


@pytest.mark.parametrize("given", [{}, {"author": "LIN"}, {"body": f" {COMMAND}\r\n"}])
def test_a_listed_logins_whole_comment_approves(given):
    other = Hold(SHOP._replace(name="cart"), OTHER, 0, [], OTHER)
    assert judge(replace(COMMENT, **given), [other, HOLD]) == HOLD


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"author": "adam"}, "not among the `approvers` of `shop/shop`"),
        ({"edited": True}, "it has been edited"),
        ({"created": 99.0}, "before the plan was held"),
        ({"body": f"asbuilt approve {OTHER}"}, f"What waits now is `{DIGEST}` for `shop/shop`"),
        ({"body": COMMAND[:-1]}, "no plan with that digest"),
        ({"body": f"{COMMAND}\nbut not before Monday"}, "and nothing else"),
        ({"body": "asbuilt approve"}, "and nothing else"),
    ],
)
def test_any_other_is_refused(given, why):
    assert why in judge(replace(COMMENT, **given), [HOLD]).why


@pytest.mark.parametrize(("waiting", "digest"), [("", DIGEST), (OTHER, DIGEST), (OTHER, OTHER)])
def test_nothing_is_decided_while_the_stack_and_its_outcome_disagree(waiting, digest):
    comment = replace(COMMENT, body=f"asbuilt approve {digest}")
    assert judge(comment, [HOLD._replace(waiting=waiting)]) is None


def test_talk_and_replies_are_no_commands():
    ours = reply(replace(COMMENT, author="a`@all"), Refusal("why"), "prod -->")
    talk = (f"> {COMMAND}", f"do not {COMMAND}", "asbuilt approves of it", ours)
    assert not any(is_command(replace(COMMENT, body=each)) for each in talk)
    assert is_command(COMMENT)
    assert "`` a`@all ``" in ours


def test_the_outcome_says_how_to_approve_only_if_there_are_approvers():
    assert f"(`ada`) can let it through with the comment `{COMMAND}`" in with_outcome("", HELD, "x")
    assert COMMAND not in with_outcome("", replace(HELD, approvers=()), "x")


@pytest.mark.parametrize(
    ("between", "since"),
    [
        (replace(HELD, since=150.0), 100.0),
        (replace(HELD, digest=OTHER, since=150.0), 200.0),
        (Outcome(SHOP, Stage.APPLYING, "c0ffee"), 200.0),
    ],
)
def test_a_hold_dates_from_when_it_began(between, since):
    review = Review(PullKey("forge", 7))
    for each in (HELD, between, replace(HELD, since=200.0)):
        review = review.with_outcome(each, done=False)
    assert review.entries[SHOP].outcome.since == since


def test_a_review_without_approvers_stores_nothing_of_them():
    plain = Review(PullKey("forge", 7)).with_outcome(Outcome(SHOP, Stage.HELD, "c"), done=False)
    full = replace(plain.with_outcome(HELD, done=False), answered=(1,))
    for name in (b"approvers", b"since", b"answered"):
        assert name not in zlib.decompress(encode(plain)["steps"])
        assert name in zlib.decompress(encode(full)["steps"])


@pytest.mark.parametrize("stand_in", [GitHub, GitLab])
def test_a_forge_tells_who_wrote_what_when_and_whether_it_was_edited(stand_in):
    with stand_in() as host:
        number, forge = host.open_pull(), host.connect()
        host.merge(number, "merge")
        hold = HOLD._replace(since=host.time.now + 3, approvers=["dev", "triager", "stranger"])
        host.comment(number, COMMAND)
        for user in ("dev", "triager", "stranger", None):
            host.comment(number, COMMAND, user)
        host.edit_comment(host.comment(number, "Looks good"), COMMAND)

        early, *valid, edited = forge.comments(number)
        assert "before the plan was held" in judge(early, [hold]).why
        assert "edited" in judge(edited, [hold]).why
        assert [(each.author, judge(each, [hold]), forge.may_write(each)) for each in valid] == [
            ("dev", hold, True),
            ("triager", hold, False),
            ("stranger", hold, False),
        ]
