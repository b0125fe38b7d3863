"""Sequences in which commits crash and are rolled back, and proof that they notice a wrong one."""

from asbuilt.server.reconcile import commits, rollback
from tests.simulation.passing import all_pass
from tests.simulation.rollbacks import has_rollbacks
from tests.simulation.sequence import simulate

SEEDS = [seed for seed in range(480) if has_rollbacks(seed)]


def test_a_rollback_is_safe_lasts_and_yields_to_the_next_change():
    counts = all_pass(SEEDS)
    assert min(counts["rollbacks"], counts["restarts"]) >= 20, counts


def test_it_finds_a_rollback_that_nothing_holds(monkeypatch):
    monkeypatch.setattr(rollback, "hold_reasons", lambda *_: ())
    assert any("in a rollback" in each.failure for each in map(simulate, SEEDS))


def test_it_finds_a_rollback_that_any_commit_ends(monkeypatch):
    def stays_back(state, _repository, wanted):
        return wanted == state.rollback.failed_revision

    monkeypatch.setattr(commits, "_stays_back", stays_back)
    assert any("failed commit again" in each.failure for each in map(simulate, SEEDS))
