"""When a pull request's plan outlasts a commit to its base. Git is real, and the planner counts."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

from asbuilt.core.errors import Problem
from asbuilt.core.objects import CONFIG_MAP, DEPLOYMENT, Kind, ObjectRef, StackId
from asbuilt.git.checkouts import Checkouts
from asbuilt.git.clone import Clone
from asbuilt.git.mirror import Mirror
from asbuilt.git.remote import Address, Remote
from asbuilt.plan.model import Action, ObjectChange, Plan
from asbuilt.record.model import Entry, Record
from asbuilt.render.files_read import FilesRead
from asbuilt.review.affected import Candidate, Merge
from asbuilt.review.memory import LONGEST_SECONDS, PlanMemory
from asbuilt.review.proposal import Proposal
from asbuilt.stacks.definition import StackDefinition, Target
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.planner import Prepared
from asbuilt.stacks.rendering import Rendering

SHOP = StackId("shop", "web")
SETTINGS = ObjectRef(*CONFIG_MAP, "shop", "settings")


class Case:
    """The stack reads `shop/` and `old.yaml`. The pull request has it read `new.yaml` instead."""

    def __init__(self, origin, folder):
        self.origin, self.plans, self.now, self.watched, self.errors = origin, 0, 0.0, True, ()
        self.memory, self.changes, self.entries = PlanMemory(lambda: self.now), (), {}
        mirror = Mirror(folder / "mirror", Remote(Address.parse(origin.url)))
        self.clone = Clone(mirror, Checkouts(folder / "trees", mirror))
        self.base = origin.push({"shop/a.yaml": "1", "old.yaml": "1", "new.yaml": "1"})
        head = origin.push({"shop/a.yaml": "2"}, "change")
        self.pull = SimpleNamespace(head=head, head_ref="", base="main")
        answers = SimpleNamespace(outdated=lambda: False)
        answers.given = lambda _: answers
        self.proposal = Proposal(
            self, lambda *_: answers, lambda _: nullcontext(),
            time_of_day=lambda: self.now, memory=self.memory, is_watched=lambda _: self.watched,
        )  # fmt: skip

    def cluster_of(self, definition):
        return "test"

    def prepare(self, definition):
        return Prepared(definition, "")

    def preview(self, *_):
        self.plans += 1
        plan = replace(Plan("test", SHOP, self.pull.head), errors=self.errors, objects=self.changes)
        return StackPlan(plan, reading("new.yaml"), replace(Record(SHOP), entries=self.entries))

    def is_planned_after(self, files):
        self.base = self.origin.push(files)
        self.clone.fetch()
        merge, before = Merge.of(self.clone, self.base, self.pull), self.plans
        definition = StackDefinition(SHOP, Target("shop", "asbuilt"), "shop")
        candidate = Candidate(definition, self.clone, merge, rendering=reading("old.yaml"))
        self.proposal.previews(self.pull, {SHOP: candidate})
        return self.plans > before


def reading(name):
    return Rendering("", "", "", FilesRead(frozenset([name]), frozenset(["shop"])))


@pytest.fixture
def case(origin, tmp_path):
    made = Case(origin, tmp_path)
    assert made.is_planned_after({"README.md": "first"})
    return made


def test_only_a_file_that_either_side_reads_has_it_planned_again(case):
    names = ["README.md", "shop/b.yaml", "wiki/a.yaml", "old.yaml", "new.yaml", "README.md"]
    planned = [case.is_planned_after({name: str(at + 10)}) for at, name in enumerate(names)]
    assert planned == [False, True, False, True, True, False]


@pytest.mark.parametrize(
    "event",
    [
        lambda case: case.proposal.outdate([SHOP]),
        lambda case: setattr(case, "watched", False),
        lambda case: setattr(case, "now", LONGEST_SECONDS),
        lambda case: setattr(case.pull, "head", case.origin.push({"note": "1"}, "change")),
        lambda case: case.memory.written([Kind("", "ResourceQuota")]),
    ],
    ids=["the cluster changed", "nothing watches it", "it is old", "a push", "a new rule"],
)
def test_a_plan_in_doubt_is_made_again(case, event):
    event(case)
    assert case.is_planned_after({"README.md": "second"})


def test_another_stacks_rollout_leaves_it_standing(case):
    case.memory.written([DEPLOYMENT])
    assert not case.is_planned_after({"README.md": "second"})


@pytest.mark.parametrize(
    ("action", "owned", "again"),
    [
        (Action.UPDATE, True, False),
        (Action.CREATE, False, False),
        (Action.UPDATE, False, True),
        (Action.ADOPT, False, True),
    ],
)
def test_nothing_watches_an_object_that_the_pull_request_takes_over(case, action, owned, again):
    case.changes = (ObjectChange("main", "v1", SETTINGS, action),)
    case.entries = {SETTINGS: Entry(SETTINGS, "main")} if owned else {}
    assert case.is_planned_after({"shop/b.yaml": "1"})
    assert case.is_planned_after({"README.md": "second"}) is again


def test_a_refusal_is_not_taken_over(case):
    case.errors = (Problem("a policy forbids it"),)
    assert case.is_planned_after({"shop/b.yaml": "1"})
    assert case.is_planned_after({"README.md": "second"})


def test_a_mirror_that_was_fetched_anew_still_tells(case):
    case.clone.mirror.damaged = True
    assert not case.is_planned_after({"README.md": "second"})
    assert not case.clone.mirror.damaged
