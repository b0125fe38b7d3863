"""Whether another stack wants an object: yes, no or unknown."""

from dataclasses import dataclass

import pytest

from asbuilt.core.objects import StackId
from asbuilt.stacks.claims import Answer, Answers, Claim, Claims
from asbuilt.stacks.rendering import Rendering
from tests.support.plans import ref

YES, NO, UNKNOWN = Answer
A, B, X = StackId("shop", "a"), StackId("shop", "b"), ref("ConfigMap", "x")
RENDERED = Rendering("commit", "commit", "settings")


@dataclass
class Other:
    """Stack b, as stack a finds it."""

    wants: bool | None = False  # None if it has never been rendered
    holds: bool = False
    current: bool = True
    same_repository: bool = True
    applying: bool = True
    reads: Answer = YES
    beside: Answer = YES  # in the same cluster

    def sharing(self, stack):
        return [B] * self.same_repository

    def applies(self, stack):
        return self.applying

    def is_current(self, stack, claim, asker):
        return self.current

    def may_read(self, stack, ref):
        return self.reads

    def asked(self, proposed=None, claims=None):
        claims = claims or Claims(lambda _: None)
        if self.wants is not None:
            claims.publish(
                B, Claim(frozenset([X] * self.wants), frozenset([X] * self.holds), RENDERED)
            )
        return Answers(claims, self, A, proposed, lambda _: self.beside)


@pytest.mark.parametrize(
    ("other", "answer"),
    [
        (Other(), NO),
        (Other(wants=True), YES),
        (Other(wants=True, same_repository=False), YES),
        (Other(wants=None), UNKNOWN),
        (Other(current=False), UNKNOWN),
        (Other(wants=True, current=False), UNKNOWN),
        (Other(wants=True, current=False, same_repository=False), UNKNOWN),
        (Other(wants=True, reads=UNKNOWN), UNKNOWN),
        (Other(wants=True, beside=UNKNOWN), UNKNOWN),
        # Those that can keep nothing from being deleted.
        (Other(wants=True, beside=NO), NO),
        (Other(wants=None, reads=UNKNOWN, beside=NO), NO),
        (Other(wants=None, same_repository=False), NO),
        (Other(current=False, same_repository=False), NO),
        (Other(wants=True, reads=NO), NO),
        (Other(wants=None, reads=NO), NO),
        (Other(wants=True, applying=False), NO),
        (Other(wants=None, applying=False), NO),
    ],
    ids=str,
)
def test_wanted(other, answer):
    assert other.asked().wanted(X).answer is answer


@pytest.mark.parametrize(
    ("other", "answer"),
    [
        (Other(holds=True), YES),
        (Other(holds=True, beside=NO), NO),
        (Other(holds=True, beside=UNKNOWN), UNKNOWN),
        (Other(holds=True, wants=True), NO),
        (Other(holds=True, wants=True, current=False), UNKNOWN),
        (Other(wants=None), UNKNOWN),
        (Other(), NO),  # a stack from the command line has it
    ],
    ids=str,
)
def test_dropped(other, answer):
    answers = other.asked()
    assert answers.dropped(X).answer is answer
    assert answers.awaited == (B if answer is UNKNOWN else None)


@pytest.mark.parametrize(
    ("now", "proposed", "answer"),
    [(False, {X}, YES), (True, set(), NO), (False, None, UNKNOWN), (None, {X}, YES)],
)
def test_a_pull_request_goes_by_what_the_other_would_want(now, proposed, answer):
    assert Other(wants=now).asked({B: proposed}).wanted(X).answer is answer


def test_a_plan_keeps_its_answers_and_its_stack_hears_when_they_are_outdated():
    woken = []
    claims = Claims(woken.append)
    answers = Other(wants=None).asked(claims=claims)
    assert (answers.wanted(X).answer, answers.outdated()) == (UNKNOWN, False)
    claims.listen(A, wanted=True)
    claims.publish(B, Claim(frozenset({X}), rendering=RENDERED))
    assert (answers.wanted(X).answer, answers.outdated(), woken) == (UNKNOWN, True, [A])
    claims.publish(B, None)
    assert claims.on(X) == {}


def test_no_name_from_another_namespace_is_told():
    answers = Other().asked()
    assert answers.name(B) == "Stack shop/b"
    assert "secret" not in answers.name(StackId("secret", "secret"))


def test_a_doubt_is_outdated_once_the_stack_that_it_names_is_known_to_be_elsewhere():
    other, third = Other(wants=None), StackId("shop", "c")
    other.sharing = lambda _: [B, third]
    beside = {B: UNKNOWN, third: YES}
    answers = Answers(Claims(lambda _: None), other, A, beside=beside.get)
    assert (answers.wanted(X), answers.outdated()) == ((UNKNOWN, B), False)

    beside[B] = NO
    assert answers.outdated()
    assert answers.afresh().wanted(X) == (UNKNOWN, third)
