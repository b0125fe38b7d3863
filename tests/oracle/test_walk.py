from dataclasses import replace

import pytest

from asbuilt.plan import estimates, fates, unseen
from asbuilt.plan.model import Fate
from tests.oracle.walk import Walk


@pytest.mark.parametrize("seed", [1, 2])
def test_kubernetes_does_what_the_plan_said(sandbox, tmp_path, seed):
    tally = Walk(sandbox, tmp_path, seed).run(changes=10)

    assert tally["restarted"]
    assert tally["objects written"]
    assert tally["read-only: restarted"]
    assert tally["changes also planned offline"]


@pytest.mark.parametrize(
    ("verdict", "complaint"),
    [(True, "went, announced as kept"), (False, "stayed, announced as restarted")],
)
def test_a_false_rule_is_caught(sandbox, tmp_path, monkeypatch, verdict, complaint):
    monkeypatch.setattr(fates, "runs", lambda *_: verdict)

    with pytest.raises(AssertionError, match=complaint):
        Walk(sandbox, tmp_path, 1).run(changes=10)


def test_a_false_read_only_plan_is_caught(sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr(estimates, "_merged", lambda intent, body, live: live)

    with pytest.raises(AssertionError, match=r"read-only says None|went, announced as kept"):
        Walk(sandbox, tmp_path, 1).run(changes=10)


def test_a_false_offline_plan_is_caught(sandbox, tmp_path, monkeypatch):
    told = unseen._told
    monkeypatch.setattr(unseen, "_told", lambda *given: replace(told(*given), effect=Fate.KEPT))

    with pytest.raises(AssertionError, match="went, and offline said kept"):
        Walk(sandbox, tmp_path, 1).run(changes=10)
