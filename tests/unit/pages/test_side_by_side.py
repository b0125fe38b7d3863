"""Which lines stand beside each other, and which of their words are marked."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asbuilt.pages.side_by_side import hunks
from asbuilt.report.diff import Line


def shown(*lines):
    """Each hunk that changes, with marks in brackets."""

    def side(found):
        return ["".join(f"[{p.text}]" if p.marked else p.text for p in line) for line in found]

    found = hunks([Line(each[0], each[1:]) for each in lines])
    return [(side(each.old), side(each.new)) for each in found if not each.same]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("image: web:1.[4].0", "image: web:1.[5].0"),
        ("image: web:[1.4]", "image: web:[2.0]"),
        ("run: a [b] c d [e]", "run: a [x] c d [y]"),
        ("args: --fast", "args: --fast[ --safe]"),
        ("size: [größe]", "size: [große]"),
        ("one thing", "another matter"),
    ],
)
def test_the_words_that_differ_are_marked(old, new):
    bare = (each.replace("[", "").replace("]", "") for each in (old, new))
    assert shown(*map(str.__add__, "-+", bare)) == [([old], [new])]


def test_a_line_stands_beside_the_one_with_its_key():
    assert shown("+cpu: 1", "-memory: 1Gi", "+memory: 2Gi", " x", "-gone: 1") == [
        ([], ["cpu: 1"]),
        (["memory: [1Gi]"], ["memory: [2Gi]"]),
        (["gone: 1"], []),
    ]


def test_a_very_long_line_is_marked_from_its_first_change_to_its_last():
    same = "a, " * 50_000
    [([old], [new])] = shown(f"-{same}x a y {same}", f"+{same}v a w {same}")
    assert (old, new) == (f"{same}[x a y] {same}", f"{same}[v a w] {same}")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.builds(Line, st.sampled_from("+- "), st.text("ab .:-\t", max_size=12))))
def test_each_side_keeps_all_its_lines_in_order(lines):
    for side, other in (("old", "+"), ("new", "-")):
        kept = [
            text
            for hunk in hunks(lines)
            for text in hunk.same or ["".join(p.text for p in each) for each in getattr(hunk, side)]
        ]
        assert kept == [line.text for line in lines if line.sign != other]
