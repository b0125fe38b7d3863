"""A diff's lines in two columns, with the words that change marked."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from asbuilt.report.diff import Line
from asbuilt.report.matching import runs

_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_KEY = re.compile(r"[\s-]*[^:=\s]*")
_MOST_WORDS = 5000  # of a line; a longer one is compared only from both ends


class Piece(NamedTuple):
    text: str
    marked: bool = False


Pieces = tuple[Piece, ...]  # one line


class Hunk(NamedTuple):
    """Lines that are the same on both sides, or else old lines beside new ones."""

    same: Sequence[str] = ()
    old: Sequence[Pieces] = ()
    new: Sequence[Pieces] = ()


def hunks(lines: Sequence[Line]) -> Iterator[Hunk]:
    for same, found in groupby(lines, lambda line: line.sign == " "):
        group = list(found)
        if same:
            yield Hunk([line.text for line in group])
            continue
        old, new = ([line.text for line in group if line.sign == sign] for sign in "-+")
        # A line goes beside the one with its key, however many come or go above it.
        for run in runs([*map(_key, old)], [*map(_key, new)]):
            yield _paired([old[i] for i in run.old], [new[j] for j in run.new])


def _key(line: str) -> str:
    found = _KEY.match(line)
    assert found  # it may be empty
    return found[0]


def _paired(old: list[str], new: list[str]) -> Hunk:
    pairs = [_marked(*each) for each in zip(old, new, strict=False)]
    return Hunk(
        old=[*(pair[0] for pair in pairs), *((Piece(each),) for each in old[len(pairs) :])],
        new=[*(pair[1] for pair in pairs), *((Piece(each),) for each in new[len(pairs) :])],
    )


def _marked(old: str, new: str) -> tuple[Pieces, Pieces]:
    """Lines with no word in common get no marks, which would only repeat their sign."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    if max(len(before), len(after)) > _MOST_WORDS:
        before, after = _ends_and_middle(before, after)
    parts: list[tuple[str, str, bool]] = []
    for run in runs(before, after):
        left, right = "".join(before[i] for i in run.old), "".join(after[j] for j in run.new)
        # A lone space or dot between two changes would only chop the mark into bits.
        if not run.same and len(parts) > 1 and re.fullmatch(r"\W", parts[-1][0]):
            between, earlier = parts.pop()[0], parts.pop()
            left, right = earlier[0] + between + left, earlier[1] + between + right
        parts.append((left, right, not run.same))
    if not any(re.search(r"\w", left) for left, _, differs in parts if not differs):
        return (Piece(old),), (Piece(new),)
    return (
        tuple(Piece(left, differs) for left, _, differs in parts if left),
        tuple(Piece(right, differs) for _, right, differs in parts if right),
    )


def _ends_and_middle(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])

    def thirds(words: list[str]) -> list[str]:
        stop = len(words) - end
        return ["".join(part) for part in (words[:start], words[start:stop], words[stop:]) if part]

    return thirds(old), thirds(new)


def _shared(old: list[str], new: list[str]) -> int:
    unlike = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(unlike, min(len(old), len(new)))
