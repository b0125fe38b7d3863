"""Which lines two texts share, in time that grows linearly with them.

difflib takes quadratic time on texts that repeat themselves. Here, lines that occur once on each
side are matched first, and Myers' search matches what lies between them, a few edits at a time.
The result is always a true diff, and on an unusual text it may not be the shortest.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

_EDITS_AT_ONCE = 32

Pair = tuple[int, int]  # a line's index in the old text and in the new


class Run(NamedTuple):
    same: bool
    old: range
    new: range


def runs(old: Sequence[str], new: Sequence[str]) -> Iterator[Run]:
    """Both texts from start to end, as stretches that are the same or differ."""
    i = j = start_i = start_j = 0
    for at_i, at_j in (*_pairs(old, new), (len(old), len(new))):
        last = at_i == len(old)
        if (at_i, at_j) != (i, j) or last:
            if i > start_i:
                yield Run(True, range(start_i, i), range(start_j, j))
            if (at_i, at_j) != (i, j):
                yield Run(False, range(i, at_i), range(j, at_j))
            start_i, start_j = at_i, at_j
        i, j = at_i + 1, at_j + 1


def _pairs(old: Sequence[str], new: Sequence[str]) -> Iterator[Pair]:
    i = j = 0
    for end_i, end_j in (*_anchors(old, new), (len(old), len(new))):
        if i < end_i and j < end_j:
            yield from ((i + x, j + y) for x, y in _between(old[i:end_i], new[j:end_j]))
        if end_i < len(old):
            yield end_i, end_j
        i, j = end_i + 1, end_j + 1


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """As many lines as can stay in order, of those that occur once on each side."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    ends: list[int] = []  # of the best chain of each length
    before: dict[int, tuple[int, int | None]] = {}
    for i, line in enumerate(old):
        if (j := places.get(line)) is not None:
            length = bisect_left(ends, j)
            before[j] = i, ends[length - 1] if length else None
            ends[length : length + 1] = [j]
    chain, j = [], ends[-1] if ends else None
    while j is not None:
        chain.append((before[j][0], j))
        j = before[j][1]
    return chain[::-1]


def _between(old: Sequence[str], new: Sequence[str]) -> Iterator[Pair]:
    shared = set(old) & set(new)  # the search need not step over the others
    at_old = [i for i, line in enumerate(old) if line in shared]
    at_new = [j for j, line in enumerate(new) if line in shared]
    left, right = [old[i] for i in at_old], [new[j] for j in at_new]
    tail, most = 0, min(len(left), len(right))
    while tail < most and left[-1 - tail] == right[-1 - tail]:
        tail += 1
    del left[len(left) - tail :], right[len(right) - tail :]
    x = y = 0
    while x < len(left) and y < len(right):
        path = _furthest(left, right, x, y)
        x, y = path.x, path.y
        yield from ((at_old[i], at_new[j]) for i, j in path.pairs())
    yield from zip(at_old[len(left) :], at_new[len(right) :], strict=True)


class _Path(NamedTuple):
    x: int
    y: int
    matched: int  # lines up to here, since the last edit
    earlier: "_Path | None"

    def pairs(self) -> Iterator[Pair]:
        if self.earlier:
            yield from self.earlier.pairs()
        yield from ((self.x - back, self.y - back) for back in range(self.matched, 0, -1))


def _furthest(old: Sequence[str], new: Sequence[str], x: int, y: int) -> _Path:
    """The path from (x, y) that ends both texts, or else gets furthest with a few edits."""

    def slide(x: int, y: int, earlier: _Path | None) -> _Path:
        start = x
        while x < len(old) and y < len(new) and old[x] == new[y]:
            x, y = x + 1, y + 1
        return _Path(x, y, x - start, earlier)

    paths = [slide(x, y, None)]
    for _ in range(_EDITS_AT_ONCE):
        if any(path.x >= len(old) and path.y >= len(new) for path in paths):
            break
        # Each diagonal goes on from its better neighbour: by a line added, or one removed.
        paths = [
            slide(paths[0].x, paths[0].y + 1, paths[0]),
            *(
                slide(a.x + 1, a.y, a) if a.x + 1 > b.x else slide(b.x, b.y + 1, b)
                for a, b in pairwise(paths)
            ),
            slide(paths[-1].x + 1, paths[-1].y, paths[-1]),
        ]
    return max(paths, key=lambda path: min(path.x, len(old)) + min(path.y, len(new)))
