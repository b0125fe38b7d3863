"""Diffs of long texts: true, short, and made with a bounded amount of work for each line."""

import random
import sys

import pytest

from asbuilt.core.objects import ObjectRef
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.report.diff import object_diff


def diff(old, new):
    before, after = ({"text": "\n".join(lines) + "\n"} for lines in (old, new))
    ref = ObjectRef("", "ConfigMap", "shop", "a")
    change = ObjectChange("main", "v1", ref, Action.UPDATE, before=before, after=after)
    return [line for line in object_diff(change, 10) if line.sign != " "]


def counted(work):
    """The result, and how many lines of Python ran for it."""
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        return work(), count
    finally:
        sys.settrace(earlier)


@pytest.mark.parametrize("kinds", [2, 120])
@pytest.mark.parametrize("edit", ["ends", "scattered", "shuffled"])
def test_work_grows_linearly(kinds, edit):
    counts = []
    for size in (500, 2000):
        old = [f"line {number % kinds}" for number in range(size)]
        new = {
            "ends": ["first", *old[1:-1], "last"],
            "scattered": [line for number, line in enumerate(old) if number % 50],
            "shuffled": random.Random(1).sample(old, size),
        }[edit]
        lines, count = counted(lambda old=old, new=new: diff(old, new))
        counts.append(count)
        assert len(lines) <= {"ends": 4, "scattered": size // 25, "shuffled": 2 * size}[edit]
    assert counts[1] < 8 * counts[0], "quadratic work would be 16 times as much"


def test_the_runs_cover_both_texts_and_match_only_equal_lines():
    from asbuilt.report.matching import runs

    chance = random.Random(2)
    for _ in range(300):
        kinds = chance.choice([1, 2, 5, 200])
        old, new = (
            [str(chance.randrange(kinds)) for _ in range(chance.randrange(90))] for _ in "ab"
        )
        found = list(runs(old, new))
        assert [i for run in found for i in run.old] == list(range(len(old)))
        assert [j for run in found for j in run.new] == list(range(len(new)))
        assert all([old[i] for i in r.old] == [new[j] for j in r.new] for r in found if r.same)
