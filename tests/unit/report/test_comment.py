"""Comments within a size limit, with outcomes, and with text that tries to be more than text."""

import re
from dataclasses import replace
from html.parser import HTMLParser
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from asbuilt.core.objects import StackId
from asbuilt.plan.model import Fate
from asbuilt.report import layout
from asbuilt.report.markdown import SHORTENED, Section, comment, marker, summary
from asbuilt.report.outcome import Outcome, Stage, with_outcome
from tests.support import hostile, plans
from tests.support.plans import COMMIT, SHOP, change, config, deployment, plan, workload

TABLE = re.compile(r"\n\n<!-- asbuilt:stacks -->.*<!-- asbuilt:end -->", re.DOTALL)


def in_sight(body):
    """Its lines, blank ones too, with each fold as one."""
    return re.sub(r"</summary>.*?</details>", "", body, flags=re.DOTALL).splitlines()


def fleet(stacks, workloads):
    """Each stack rolls so many Deployments of three pods, and deletes one ConfigMap."""
    names = [f"service-{number}" for number in range(workloads)]
    objects = [change(deployment(each), deployment(each, "wëb:2")) for each in names]
    rolled = tuple(
        workload(each, Fate.RESTARTED, ("aaaaa", "bbbbb", "ccccc"), because=(plans.IMAGE,))
        for each in names
    )
    ids = [StackId("shop", f"stack-{number}") for number in range(stacks)]
    return [
        Section(each, plan(*objects, change(config(), None), stack=each, workloads=rolled))
        for each in ids
    ]


@pytest.mark.parametrize("limit", [65_000, 250_000])
def test_forty_stacks_and_two_thousand_objects_keep_their_impact(limit):
    body = comment(fleet(40, 49), "prod", limit)
    assert len(body.encode()) <= limit
    assert "40 stacks on cluster `prod`: 5,880 instances restart\n" in body
    assert "1,960 to update, 40 to delete" in body
    assert body.count("| 147 instances restart | 49 to update, 1 to delete |") == 40
    assert "| 1,960 Deployments in 40 stacks | rolling restart | `image` " in body
    assert "**Deleted:** ConfigMap `app` in 40 stacks" in body
    assert body.count("```diff") == 2
    assert SHORTENED in body
    assert len(in_sight(body)) < 30


@pytest.mark.parametrize("limit", range(700, 12_000, 900))
def test_detail_goes_from_the_bottom(limit):
    sections = fleet(1, 20)
    whole, body = comment(sections, "prod"), comment(sections, "prod", limit)
    assert len(body.encode()) <= limit
    assert "60 instances restart" in body
    assert "1 to delete" in body
    assert (SHORTENED in body) == (body != whole)
    assert body.count("<details>") == body.count("</details>")
    if body.count("```diff") > 2:
        assert "`service-19-ccccc`" in body


def test_objects_whose_diffs_do_not_fit_are_still_named():
    creates = (change(None, config(f"map-{n}", text="line\n" * 150)) for n in range(100))
    body = comment([Section(SHOP, plan(*creates))], "prod")
    assert "name: map-0" in body
    assert "name: map-99" not in body
    assert "- create ConfigMap `map-99`" in body


def test_one_huge_object_leaves_room_for_the_next():
    huge = change(config("a", text="old\n" * 50_000), config("a", text="new\n" * 50_000))
    body = comment([Section(SHOP, plan(huge, change(config("b", k="1"), config("b", k="2"))))], "c")
    assert "more lines" in body
    assert '+   k: "2"' in body


def test_a_long_line_shows_where_it_changes():
    before, after = (config(json="x" * 9000 + word + "y" * 9000) for word in ("OLD", "NEW"))
    body = comment([Section(SHOP, plan(change(before, after)))], "prod")
    assert "xOLDy" in body
    assert "xNEWy" in body
    assert len(body) < 1500


def test_outcomes_replace_their_own_and_keep_the_rest():
    sections = fleet(2, 1)
    first, second = (Outcome(each.stack, Stage.APPLYING, COMMIT) for each in sections)
    original = body = comment(sections, "prod")
    done = replace(first, stage=Stage.APPLIED)
    for outcome in (replace(first, stage=Stage.HELD, details=("why",)), second, done):
        body = with_outcome(body, outcome, "prod")
    assert body.startswith(marker("prod") + "\n")
    assert re.findall(r"`shop/(\S+)` \| 3 instances restart \|.*\*\*(\w+)\*\*", body) == [
        ("stack-1", "Applying"),
        ("stack-0", "Applied"),
    ]
    assert body.count("| Stack | Instances | Objects | Outcome |") == 1
    assert "why" not in body
    assert TABLE.sub("", body) == TABLE.sub("", original)
    assert with_outcome(body.replace("\n", "\r\n"), done, "prod") == body


def test_forty_wordy_outcomes_still_fit():
    sections = fleet(40, 2)
    body = comment(sections, "prod")
    for each in sections:
        failed = Outcome(each.stack, Stage.FAILED, COMMIT, ("no room " * 50,) * 20)
        body = with_outcome(body, failed, "prod")
        assert len(body.encode()) <= 65_000
    assert body.count("**Failed**") == body.count("| 6 instances restart |") == 40
    assert body.count("<details>") == body.count("</details>")
    assert body.count(SHORTENED) == 1


def test_an_outcome_needs_no_earlier_comment_and_disarms_an_edited_one():
    applied = Outcome(SHOP, Stage.APPLIED, COMMIT)
    assert with_outcome(None, applied, "prod").startswith(marker("prod") + "\n")
    assert "\n/" not in with_outcome(marker("prod") + "\n\n\r/merge", applied, "prod")


def test_the_status_line():
    assert summary([]) == "affects no stack"
    assert summary([Section(SHOP, plans.upgrade())]) == "1 instance restarts; 1 to update"
    assert summary([Section(SHOP, None, ("a\nb",))]) == "shop/shop cannot be applied: a"


class Outline(HTMLParser):
    """A comment as a forge sees it: its structure, and its text outside code."""

    def __init__(self, body):
        super().__init__()
        self.structure, self.loose, self._in_code = [], "", False
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(body))

    def handle_starttag(self, tag, attributes):
        self._in_code = tag == "code"
        if tag not in ("code", "li"):
            self.structure.append(tag)

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_comment(self, text):
        self.structure.append("comment")

    def handle_data(self, text):
        self.loose += "" if self._in_code else text


def assert_stays_text(text):
    for lines in (0, 1000):  # all in folds, and nothing
        with mock.patch.object(layout, "MOST_LINES", lines):
            assert_is_text(text)


def assert_is_text(text):
    body = hostile.comment_with(text)
    outline = Outline(body)
    assert outline.structure == Outline(hostile.comment_with("harmless")).structure
    assert not re.search(r"[@#<>`$\[\\]|!\d|://|www\.|:\w+:", outline.loose)
    assert not re.search(r"^/|\r", body, re.MULTILINE)
    assert body.count("<!-- asbuilt") == 3
    graph = re.search(r"^```mermaid\n(.*?)^```", body, re.MULTILINE | re.DOTALL)[1]
    node = r'c\d\["[\w.-]* \(\w+\)"\]:::\w+'
    for line in graph.splitlines()[1:]:
        assert re.fullmatch(rf"  ({node}|c\d --> c\d|classDef .*)", line, re.ASCII)


@pytest.mark.parametrize("text", hostile.TEXTS)
def test_blueprint_text_stays_text(text):
    assert_stays_text(text)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([*hostile.TEXTS, *"`|\\ \n*_<>'\"()"]), min_size=1, max_size=5))
def test_and_so_does_any_mix_of_it(pieces):
    assert_stays_text("".join(pieces) + "x")
