"""The three views of one plan. UPDATE_GOLDEN=1 rewrites the files in golden/."""

import io
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from asbuilt.core.errors import Notice, Origin, Problem
from asbuilt.core.objects import StackId
from asbuilt.plan.model import Action, Fate
from asbuilt.report import impact
from asbuilt.report.document import document
from asbuilt.report.escape import prose
from asbuilt.report.markdown import Section, comment
from asbuilt.report.outcome import Outcome, Stage, with_outcome
from asbuilt.report.text import show, text
from tests.support import plans
from tests.support.plans import COMMIT, SHOP, change, config, deployment, plan, workload

GOLDEN = Path(__file__).with_name("golden")
REJECTED = Problem("Service shop/web: spec.ports[0].port: must be below 65536", Origin("a.yaml", 4))


def several_stacks():
    blog, wiki = StackId("blog", "blog"), StackId("docs", "wiki")
    sections = [
        Section(SHOP, plans.upgrade(), head=COMMIT, base="main"),
        Section(blog, None, ("blog/a.yaml:3:1: a tab cannot indent",), COMMIT, "main"),
        Section(
            wiki, plan(change(config(), None), stack=wiki, errors=(REJECTED,)), (), COMMIT, "main"
        ),
    ]
    return comment(sections, "prod")


def held():
    body = comment([Section(SHOP, plans.upgrade(), head=COMMIT, base="main")], "prod")
    reasons = ("Deployment shop/api would restart, which no comment showed",)
    return with_outcome(body, Outcome(SHOP, Stage.HELD, COMMIT, reasons, "0123abcd"), "prod")


VIEWS = {
    "plan.txt": lambda: text(plans.example()),
    "rejected.txt": lambda: text(plans.upgrade(errors=(REJECTED,))),
    "plan.json": lambda: json.dumps(document(plans.example()), indent=2) + "\n",
    "comment.md": lambda: comment([Section(SHOP, plans.example(), (), COMMIT, "main")], "prod"),
    "several.md": several_stacks,
    "held.md": held,
}


@pytest.mark.parametrize("name", VIEWS)
def test_golden(name):
    if os.environ.get("UPDATE_GOLDEN"):
        (GOLDEN / name).write_text(VIEWS[name](), "utf-8")
    assert VIEWS[name]() == (GOLDEN / name).read_text("utf-8")


@pytest.mark.parametrize(
    ("moved", "headline", "effect"),
    [
        (workload("w", Fate.KEPT, "ab", (2, 3)), "1 instance starts", "scale up, 2 → 3"),
        (workload("w", Fate.REMOVED, "a", (3, 2)), "1 instance stops", "scale down, 3 → 2"),
        (
            workload("w", Fate.REMOVED, "abcde", (5, 3), fate=Fate.CANDIDATE),
            "2 instances stop",
            "scale down, 5 → 3",
        ),
        (workload("w", Fate.UNKNOWN, "ab"), "2 instances may restart", "may restart"),
        (
            workload("w", Fate.RESTARTED, "ab", strategy="Recreate", drift=True),
            "2 instances restart",
            "all stop, then restart (drift repair)",
        ),
        (
            workload("w", Fate.RESTARTED, "ab", (2, 3), under_way=True),
            "1 instance starts",
            "scale up, 2 → 3",
        ),
        (workload("w", Fate.KEPT, "ab"), "no instance restarts", None),
    ],
)
def test_impact_in_words(moved, headline, effect):
    planned = plan(change(deployment("w"), deployment("w", replicas=9)), workloads=(moved,))
    assert impact.headline(planned) == headline
    assert [row.effect for row in impact.rows(planned)] == ([effect] if effect else [])


def test_an_empty_plan_is_one_line():
    assert text(plan()) == "shop/shop on cluster prod: no changes\n"


def test_an_object_deleted_by_hand_is_drift():
    shown = text(plan(change(None, config(a="1"), drift=True)))
    assert shown.endswith("apply repairs\n  ConfigMap app is missing, and is created again\n")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("file", "environment", "coloured"),
    [
        (Terminal, {}, True),
        (Terminal, {"NO_COLOR": "1"}, False),
        (Terminal, {"TERM": "dumb"}, False),
        (io.StringIO, {}, False),
    ],
)
def test_colour_is_for_terminals(monkeypatch, file, environment, coloured):
    for name, value in {"TERM": "xterm", "NO_COLOR": "", **environment}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys, "stdout", out := file())
    show(plans.example())
    assert ("\x1b[32m  + " in out.getvalue()) is coloured
    assert re.sub(r"\x1b\[[\d;]+m", "", out.getvalue()) == text(plans.example())


def test_an_ascii_locale_gets_escapes(monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii"))
    show(plans.example())
    assert rb"3 \u2192 5" in out.buffer.getvalue()


def test_control_characters_never_reach_the_terminal():
    evil = "a\x1b[2J\x07\r\x9b\u202eb"
    moved = change(config(evil, **{evil: "1\n"}), config(evil, **{evil: f"{evil}\n"}), note=evil)
    planned = plan(
        moved,
        replace(moved, action=Action.CREATE),
        workloads=(workload(evil, Fate.STALE, [evil], because=(evil,)),),
        warnings=(Notice("x", evil),),
        errors=(Problem(evil, Origin(evil)),),
    )
    for width in (None, 30):
        shown = text(planned, width=width)
        assert shown.replace("\n", "").isprintable()
        assert r"a\x1b[2J\x07\r\x9b\u202eb" in shown


def test_plain_text_needs_no_rich():
    script = (
        "import sys; from asbuilt.report.text import show; from tests.support import plans;"
        "show(plans.example()); sys.exit('rich' in sys.modules)"
    )
    root = Path(__file__).parents[3]
    subprocess.run([sys.executable, "-c", script], cwd=root, check=True, capture_output=True)


def test_a_question_mark_is_no_part_of_the_word_before_it():
    assert prose("did you mean size? or webSize2?") == "did you mean size? or `webSize2`?"
