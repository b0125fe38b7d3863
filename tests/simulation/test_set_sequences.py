"""Sequences in which a set makes the Stacks, and proof that they find its faults."""

from collections import Counter

import pytest

from asbuilt.server.sets.peers import PeersWithSets
from asbuilt.stacks.sets.members import Wanted
from tests.simulation.sequence import has_set, simulate

SEEDS = [seed for seed in range(600) if has_set(seed)] + [6714]


def test_a_set_removes_nothing_that_git_still_wants():
    counts = Counter()
    for result in map(simulate, SEEDS):
        if result.failure:
            pytest.fail(result.story(), pytrace=False)
        counts += result.counts

    exercised = ("Stacks removed", "held removals", "objects deleted", "objects adopted", "merges")
    assert all(counts[each] >= 5 for each in exercised), counts


def a_folder_without_a_stack_wants_nothing(patch):
    patch.setattr(PeersWithSets, "sharing", lambda self, stack: self._peers.sharing(stack))


def a_bad_folder_counts_as_none(patch):
    patch.setattr(Wanted, "complete", True)


@pytest.mark.parametrize(
    ("take_out_a_fix", "finding"),
    [
        (a_folder_without_a_stack_wants_nothing, "still wants in the folder"),
        (a_bad_folder_counts_as_none, "the set removed the Stack"),
    ],
)
def test_it_finds_a_fault_whose_fix_is_taken_out(take_out_a_fix, finding, monkeypatch):
    take_out_a_fix(monkeypatch)
    assert any(finding in each.failure for each in map(simulate, SEEDS))
