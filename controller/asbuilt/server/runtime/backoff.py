"""Pauses that double with each failure in a row."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, slots=True)
class Backoff:
    first: float
    failures: int = 0
    until: float = 0.0  # when the last pause ends

    def failed(self, now: float, longest: float) -> Self:
        pause = min(self.first * 2.0 ** min(self.failures, 30), longest)
        return type(self)(self.first, self.failures + 1, now + pause)

    def reset(self) -> Self:
        return type(self)(self.first)
