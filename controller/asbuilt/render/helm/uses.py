"""What a chart's templates could do, as far as reading them tells. It decides which renders pay."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from asbuilt.render.helm import calls, stand_ins

_RANDOM = (*stand_ins.DRAWING, *stand_ins.SORTED)
_WATCHED = (*_RANDOM, calls.HAS, "lookup")
# With these, a real render can happen to equal a steady one.
_FEW_OUTCOMES = frozenset({*stand_ins.SORTED, "randInt", "randNumeric", "shuffle"})
_LEFT_OVER = re.compile(
    rf"\{{\{{(?!-?\s*/\*)[^{{}}]*?(?<![\w.$])(?:{'|'.join(_RANDOM)})\b(?![^{{}}]{{0,200}}sortAlpha)"
)


@dataclass(frozen=True, slots=True)
class Uses:
    functions: frozenset[str]
    hidden_calls: bool  # of a random function, in text that becomes a template only as it runs
    may_look_up: bool  # also in such text
    phase: bool  # whether it is installed or upgraded
    revision: bool

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        texts = list(texts)
        return cls(
            frozenset(call.function for text in texts for call in calls.calls(text, _WATCHED)),
            any(_LEFT_OVER.search(calls.redirected(text, _RANDOM)) for text in texts),
            any("lookup" in text for text in texts),
            any(re.search(r"\bIs(Install|Upgrade)\b", text) for text in texts),
            any(re.search(r'[."]Revision\b', text) for text in texts),
        )

    @property
    def random(self) -> bool:
        return self.hidden_calls or not self.functions.isdisjoint(_RANDOM)

    @property
    def may_seem_steady(self) -> bool:
        return self.hidden_calls or not self.functions.isdisjoint(_FEW_OUTCOMES)

    def seen(self, revision: int) -> int:
        """The lowest revision that renders as this one does."""
        return revision if self.revision else min(revision, 1 + self.phase)
