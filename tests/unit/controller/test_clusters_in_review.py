"""What a pull request is told of a stack in another cluster."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from asbuilt.render.files_read import FilesRead
from asbuilt.report.outcome import Outcome, Stage, with_outcome
from asbuilt.review import status
from asbuilt.review.affected import Candidate, Merge
from asbuilt.review.proposal import Proposal
from asbuilt.stacks.cluster_id import ClusterAwayError
from asbuilt.stacks.definition import StackDefinition, Target
from asbuilt.stacks.planner import StackPlanner
from asbuilt.stacks.rendering import Rendering
from tests.support.plans import SHOP

READ = Rendering("base", "base", "s", FilesRead(folders=frozenset({"shop", "base"})))


def away(target):
    raise ClusterAwayError("it is away")


@pytest.mark.parametrize(
    ("changed", "rendering", "state", "words"),
    [
        ("shop/a.yaml", None, "pending", "could not be planned yet"),
        ("base/a.yaml", READ, "pending", "could not be planned yet"),
        ("base/a.yaml", None, "success", f"not known for {SHOP}"),
        ("wiki/a.yaml", READ, "success", ""),
    ],
)
def test_it_is_named_unless_it_is_known_to_be_untouched(changed, rendering, state, words):
    planner = StackPlanner(SimpleNamespace(check_exists=away), "test", ())
    answers = SimpleNamespace(outdated=lambda: False)
    answers.given = lambda _: answers
    proposal = Proposal(planner, lambda *_: answers, lambda _: nullcontext())
    definition = StackDefinition(SHOP, Target("shop", "asbuilt", "edge"), "shop")
    merge = Merge("base", "tree", (changed,))
    candidate = Candidate(definition, None, merge, rendering=rendering, error="it is away")

    [preview] = proposal.previews(SimpleNamespace(head="head", base="main"), {SHOP: candidate})

    conclusion = status.conclude([preview], "", touched=False)
    assert (conclusion.state, bool(preview.section)) == (state, bool(words))
    assert words in conclusion.words


def test_an_outcome_with_no_plan_before_it_names_the_stacks_own_cluster():
    body = with_outcome(None, Outcome(SHOP, Stage.APPLIED, "abc"), "hub", elsewhere="edge")
    assert f"| `{SHOP}` on `edge` |" in body
    assert "`hub`" not in body
