"""Fits a comment's blocks into a number of lines outside folds, and then into a size."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

MOST_LINES = 52  # 60, with the title and what says that a comment was shortened
_LONGEST_BLOCK = 25  # nobody reads a longer one, however much room is left


class Run(NamedTuple):
    """Markdown that can be cut short after any of its pieces."""

    start: str
    pieces: Iterable[str]
    end: str = ""

    @property
    def folded(self) -> bool:
        return self.start.startswith("\n\n<details>")


class Block(NamedTuple):
    roomy: Sequence[Run]
    tight: Sequence[Run] | None = None  # the same, with most of it in a fold


def size(text: str) -> int:
    return len(text.encode())


def paragraph(text: str) -> Run:
    return Run("\n\n", [text] if text else [])


def bullets(heading: str, items: Iterable[str]) -> Run:
    return Run(f"\n\n**{heading}**\n" if heading else "\n", [f"\n- {each}" for each in items])


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Run:
    """The cells are escaped already. A column that no row fills is left out."""
    rows = list(rows)
    used = [at for at in range(len(heads)) if any(row[at] for row in rows)]
    start = f"\n\n| {' | '.join(heads[at] for at in used)} |\n|{'---|' * len(used)}"
    return Run(start, [f"\n| {' | '.join(row[at] for at in used)} |" for row in rows])


def fold(summary: str, run: Run) -> Run:
    """Folds are never nested, so that one can be found and dropped later."""
    start = f"\n\n<details><summary>{summary}</summary>{run.start}"
    return Run(start, run.pieces, f"{run.end}\n\n</details>")


def written(runs: Iterable[Run]) -> str:
    bodies = ((run, "".join(run.pieces)) for run in runs)
    return "".join(run.start + body + run.end for run, body in bodies if body)


def arranged(blocks: Sequence[Block], tighten: Iterable[int]) -> list[Sequence[Run]]:
    """Takes the tight form of blocks, in the order of `tighten`, until the lines suffice.

    A block then gets its roomy form back if that still fits.
    """
    blocks = [
        Block(each.tight) if each.tight and _lines([each.roomy]) > _LONGEST_BLOCK else each
        for each in blocks
    ]
    chosen = [each.roomy for each in blocks]
    tightened = []
    for at in tighten:
        tight = blocks[at].tight
        if tight and _lines(chosen) > MOST_LINES and _lines([tight]) < _lines([chosen[at]]):
            chosen[at] = tight
            tightened.append(at)
    for at in reversed(tightened):
        tried = [*chosen[:at], blocks[at].roomy, *chosen[at + 1 :]]
        chosen = tried if _lines(tried) <= MOST_LINES else chosen
    return chosen


def fitted(runs: Sequence[Run], room: int, spare: int) -> tuple[str, bool]:
    """What is in sight comes first, and long lists share alike the room that short ones leave.

    If anything is cut, `spare` of the bytes stay free.
    """
    texts = [written([run]) for run in runs]
    if size("".join(texts)) <= room:
        return "".join(texts), True
    room -= spare
    for folded in (False, True):
        due = [at for at, run in enumerate(runs) if run.folded == folded and texts[at]]
        for done, at in enumerate(sorted(due, key=lambda at: len(texts[at]))):
            texts[at], _ = cut(runs[at], room // (len(due) - done))
            room -= size(texts[at])
    return "".join(texts), False


def cut(run: Run, room: int) -> tuple[str, bool]:
    """As much as fits into so many bytes, and whether that is all."""
    kept: list[str] = []
    room -= size(run.start + run.end)
    whole = True
    for piece in run.pieces:
        if (room := room - size(piece)) < 0:
            whole = False
            break
        kept.append(piece)
    return written([run._replace(pieces=kept)]), whole


def _lines(blocks: Iterable[Sequence[Run]]) -> int:
    return sum(count for runs in blocks for count in _counts(runs))


def _counts(runs: Sequence[Run]) -> Iterator[int]:
    for run in runs:
        if run.pieces:  # an iterator counts as having some
            yield 2 if run.folded else written([run]).count("\n")
