"""For tests that play many sequences."""

from collections import Counter

import pytest

from tests.simulation.sequence import simulate


def all_pass(seeds):
    """Fails with the story of the first that does not. Counts what happened in them."""
    counts = Counter()
    for result in map(simulate, seeds):
        if result.failure:
            pytest.fail(result.story(), pytrace=False)
        counts += result.counts
    return counts
