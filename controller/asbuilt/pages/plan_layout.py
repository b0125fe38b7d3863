"""Where a report's parts go on a page: their anchors, their stacks, and which diffs are open."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from asbuilt.pages.side_by_side import Hunk, hunks
from asbuilt.plan.model import Action
from asbuilt.report.model import Diff, Report, Stack, Subject
from asbuilt.report.sharing import lines_of

_MOST_OPEN_DIFFS = 40
_MOST_OPEN_LINES = 60


class Card(NamedTuple):
    """One diff."""

    diff: Diff
    anchor: str
    whole: str  # the text of an object that comes or goes; it then has no hunks
    hunks: Sequence[Hunk]
    added: int
    removed: int
    long: bool


class PlanLayout:
    """`prefix` starts every anchor, so that a page can have two plans."""

    def __init__(self, report: Report, prefix: str = "") -> None:
        self._prefix, self._taken = prefix, set[str]()
        self._numbers = {each.stack: str(at) for at, each in enumerate(report.stacks)}
        self.cards = list(self._cards(report))
        self.open = len(self.cards) <= _MOST_OPEN_DIFFS
        self.actions = sorted({str(diff.change.action) for diff in report.diffs})
        self._anchors = {each: card.anchor for card in self.cards for each in card.diff.subjects}

    def anchor(self, *names: str) -> str:
        """Made of names, so that a link still holds after the next push."""
        return self._prefix + re.sub(r"[^a-z0-9]+", "-", " ".join(names).lower()).strip("-")

    def anchor_of(self, subject: Subject) -> str:
        """Of its diff; empty if it has none."""
        return self._anchors.get(subject, "")

    def numbers(self, stacks: Iterable[Stack]) -> str:
        """How the filter knows these stacks."""
        return " ".join(dict.fromkeys(self._numbers[each] for each in stacks))

    def _cards(self, report: Report) -> Iterator[Card]:
        for diff in report.diffs:
            lines = lines_of(diff, sys.maxsize - 1)
            signs = Counter(line.sign for line in lines)
            is_whole = diff.change.action in (Action.CREATE, Action.DELETE)
            first = diff.subjects[0]
            where = (first.stack.cluster, first.stack.title) if report.several else ()
            yield Card(
                diff,
                self._unique(self.anchor("diff", *where, first.kind, first.name)),
                "\n".join(line.text for line in lines) if is_whole else "",
                () if is_whole else list(hunks(lines)),
                signs["+"],
                signs["-"],
                len(lines) > _MOST_OPEN_LINES,
            )

    def _unique(self, anchor: str) -> str:
        if anchor in self._taken:
            anchor += f"--{len(self._taken)}"  # no name gives two dashes
        self._taken.add(anchor)
        return anchor
