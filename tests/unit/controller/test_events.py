"""Which decisions give a message, and what it says."""

import re
from dataclasses import replace

import pytest

from asbuilt.api.notifications import Event
from asbuilt.api.reasons import ReadyReason
from asbuilt.api.stack_status import Rollback
from asbuilt.apply.model import Failure, Outcome
from asbuilt.plan.model import Action, FieldChange
from asbuilt.record.model import Record
from asbuilt.report.notification import body, inert
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile.conclude import conclude
from asbuilt.server.reconcile.decide import decide, reject
from asbuilt.server.reconcile.decision import Decision
from asbuilt.server.reconcile.events import Occasion, noting
from asbuilt.server.reconcile.state import Applied, StackState
from asbuilt.server.reconcile.tasks import Unverified
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.rendering import Rendering
from tests.support.plans import SHOP, change, config, plan, upgrade
from tests.support.stacks import resource

LINK = "https://git.example/ops/deploy/pulls/7"
BY_HAND = FieldChange("data.a", "edited", "1", drift=True)
PLANS = {
    "upgrade": upgrade(),
    "delete": plan(change(config("x"), None)),
    "drift": plan(change(config(), config(), Action.UPDATE, drifted=(BY_HAND,))),
    "empty": plan(),
}
EVERYTHING = [{"secretRef": {"name": "chat"}, "events": list(Event)}]


class Story:
    """A Stack at the commit a1. Commits that begin with the same letter render the same."""

    def __init__(self, **spec):
        stack = resource(**{"notify": EVERYTHING} | spec)
        self.state, self.now = StackState(stack, {}, Applied("a1", "settings")), 1000.0

    def plans(self, what, commit):
        rendering = Rendering(commit, commit, "settings")
        planned = StackPlan(replace(PLANS[what], revision=commit), rendering, Record(SHOP))
        self.now += 1000
        made = decide(self.state.stack.spec, self.state, planned, Reviews(), "", self.now)
        self.take(made, planned.plan, commit)

    def ends(self, *problems):
        task, failures = self.state.task, tuple(Failure("web", each) for each in problems)
        self.state = replace(self.state, task=None)
        made = conclude(self.state, task, Outcome(failures=failures), self.now)
        self.take(made, task.planned.plan, task.planned.plan.revision)

    def breaks(self, commit, problem):
        made = reject(self.state.stack.spec, self.state, (problem,), Reviews(), "", self.now)
        self.take(made, None, commit)

    def refuses(self, commit):
        self.state = replace(self.state, unverified=Unverified(commit, "it is not signed"))

    def halts(self, reason="Unverified"):
        verdict = Verdict(ReadyReason(reason), "nothing can be planned", stalled=True)
        self.take(Decision(self.state.set_back(verdict, self.now)), None, "?")

    def restarts(self):
        status = {
            "appliedRevision": self.state.applied.revision,
            "appliedSettings": "settings",
            "notifications": self.state.notifications.model_dump(mode="json", by_alias=True),
        }
        self.state = StackState.of(replace(self.state.stack, status=status))

    def take(self, decision, about, commit):
        on = Occasion(about, commit, LINK, lambda other: other[0] == commit[0], "prod", self.now)
        self.state = noting(self.state, decision, on).state

    def tell(self, steps):
        for method, *arguments in map(str.split, steps.split("; ")):
            getattr(self, method)(*arguments)
        return self.state.notifications.messages if self.state.notifications else []


@pytest.mark.parametrize(
    ("spec", "steps", "events"),
    [
        ({}, "plans upgrade b1; ends", "applied"),
        ({}, "plans upgrade b1; restarts; plans empty b1; ends; plans empty b1; ends", "applied"),
        ({}, "plans empty b1; ends", ""),
        ({}, "plans upgrade b1; ends x; plans upgrade b1; ends y", "failed"),
        ({}, "plans upgrade b1; ends x; restarts; plans upgrade b2; ends y", "failed"),
        ({}, "plans upgrade b1; ends x; plans upgrade c1; ends x", "failed failed"),
        ({}, "plans upgrade b1; ends x; plans upgrade b1; ends", "failed applied"),
        ({}, "plans upgrade b1; ends x; plans empty c1; ends", "failed"),
        ({}, "breaks b1 x; breaks b1 y; restarts; breaks c1 x; breaks d1 z", "failed failed"),
        ({}, "breaks b1 x; plans empty c1; ends; breaks d1 x", "failed failed"),
        ({}, "refuses b1; plans empty a1; ends; plans empty a1; ends", "failed"),
        ({}, "refuses a2; plans empty a1; ends", ""),
        ({"suspend": True}, "refuses b1; plans empty a1", ""),
        ({"pin": "a1a1a1a"}, "refuses b1; plans empty a1; ends", ""),
        ({}, "halts; restarts; halts", "failed"),
        ({}, "halts InvalidSettings; restarts; halts InvalidSettings", "failed"),
        ({"apply": "never"}, "breaks b1 x; plans upgrade c1", ""),
        ({"apply": "manual"}, "plans upgrade b1; restarts; plans upgrade b2", "held"),
        ({"apply": "manual"}, "plans upgrade b1; plans delete c1", "held held"),
        ({}, "plans drift a1; ends; plans empty a1; ends; plans drift a1", "drifted drifted"),
        ({"drift": "report"}, "plans drift a1; restarts; plans drift a2", "drifted"),
        ({"notify": [{"secretRef": {"name": "x"}}]}, "plans upgrade b1; ends x", "failed"),
        ({"notify": [{"secretRef": {"name": "x"}}]}, "plans upgrade b1; ends", ""),
        ({"preview": {"pullRequest": 7}}, "plans upgrade b1; ends x", ""),
    ],
)
def test_each_event_gives_one_message(spec, steps, events):
    assert [each.event for each in Story(**spec).tell(steps)] == events.split()


def test_an_unsigned_head_hides_no_failure_of_the_signed_commit_before_it():
    steps = "refuses c1; plans upgrade b1; ends crash; plans upgrade b1; ends crash"
    [failed] = Story().tell(steps)
    assert "crash" in failed.body
    *_, refused, _ = Story().tell(f"{steps}; plans upgrade b1; ends")
    assert "not signed" in refused.body


def test_a_stack_without_receivers_keeps_nothing_in_its_status():
    story = Story(notify=None)
    story.tell("plans upgrade b1; ends x")
    assert story.state.notifications is None


def test_a_rollback_is_told_once_with_the_impact_of_the_change_that_failed():
    story = Story()
    [failed] = story.tell("plans upgrade b1; ends CrashLoopBackOff")
    undone = Rollback(failedRevision="b1", revision="a1", settings="s", problems=["it crashed"])
    for _ in range(2):
        story.restarts()
        verdict = Verdict(ReadyReason.ROLLED_BACK, "back", stalled=True)
        state = replace(story.state, rollback=undone, verdict=verdict)
        story.take(Decision(state), PLANS["empty"], "a1")
    _, back = story.state.notifications.messages
    assert back.title == "shop/shop was rolled back at b1, on cluster prod"
    impact = failed.body.splitlines()[0]
    assert "restart" in impact
    assert back.body.splitlines() == [
        impact,
        "• it is back at a1",
        "• it crashed",
        "See: asbuilt status --stack shop -n shop",
        LINK,
    ]


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("@everyone <!channel> <@U1> #general ~town", "[@<>#~]"),
        ("[log in](https://shop.example/a) <a href='x'>", r"[][<>]|://|shop\.example"),
        ("www.shop.example 10.1.2.3/x", r"www\.shop|shop\.example|10\.1\.2\.3"),
        ("*a* _b_ `c` ||d|| :tada: &lt; \\n", r"[*_`|&\\]|:tada:"),
        ("one\n/invite two\r\x1b[2J\u202e", "[\n\r\x1b\u202e]"),
    ],
)
def test_users_text_stays_text(text, pattern):
    assert re.search(pattern, text)
    assert not re.search(pattern, inert(text))


def test_plain_words_stay_as_they_are_and_a_link_with_markup_is_left_out():
    words = "Deployment shop/web-1: LOG_LEVEL is not set in web:1.2 (exit 1)"
    assert body("none", [words], "", f"{LINK}|@all") == f"Impact: none\n• {words}"
