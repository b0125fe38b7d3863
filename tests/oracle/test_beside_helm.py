import random
from dataclasses import replace

import pytest

from asbuilt.plan import draws, revisions
from tests.oracle import charts
from tests.oracle.beside_helm import BesideHelm


def _with(features, sub_features=()):
    """The long run has them all; certificates and logins take long to make."""
    chart = charts.initial(random.Random(1))
    return replace(chart, features=frozenset(features), sub_features=frozenset(sub_features))


def test_charts_end_as_under_helm(sandbox, tmp_path):
    chart = _with({"login", "kept", "hook key", "phases", "ordered"}, {"spread"})
    tally = BesideHelm(sandbox, tmp_path, 1, lookup=False, chart=chart).run(changes=3)

    assert tally["hooks run"]
    assert tally["values kept that Helm drew again"]


def _keep_all(fields, changed, resolve=draws.resolve):
    return resolve(fields, ())


@pytest.mark.parametrize(
    ("feature", "fault"),
    [
        ("spread", (draws, "resolve", _keep_all)),
        ("phases", (revisions.ChartRevisions, "__call__", lambda *_: 1)),
    ],
)
def test_a_false_rule_is_caught(sandbox, tmp_path, monkeypatch, feature, fault):
    monkeypatch.setattr(*fault)
    monkeypatch.setattr(revisions.ChartRevisions, "advance", lambda *_: False)
    chart = _with({feature})
    walk = BesideHelm(sandbox, tmp_path, 1, lookup=False, chart=chart)
    walk.step(chart, "install")

    with pytest.raises(AssertionError, match="objects differ from Helm's"):
        walk.step(replace(chart, values=chart.values | {"level": "trace"}), "set level")
