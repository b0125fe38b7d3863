"""Sequences in which a window is closed, and proof that they notice a change that passes it."""

from asbuilt.server.reconcile import decide
from tests.simulation.passing import all_pass
from tests.simulation.sequence import simulate
from tests.simulation.windows import has_windows

SEEDS = [seed for seed in range(720) if has_windows(seed)] + [1225]


def test_only_repairs_rollbacks_and_approved_plans_pass_a_closed_window():
    counts = all_pass(SEEDS)
    assert min(counts["delays"], counts["repairs in a closed window"]) >= 3, counts


def test_it_finds_a_window_that_is_not_asked(monkeypatch):
    monkeypatch.setattr(decide._Case, "_for_window", lambda self: None)
    assert any("closed window" in each.failure for each in map(simulate, SEEDS))
