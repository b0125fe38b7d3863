"""What a pull request does to a Stack itself: it adds, edits or removes it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from asbuilt.core.objects import StackId
from asbuilt.plan.review import Steps

_KEY = "life"


class Event(StrEnum):
    ADDED = "added"
    EDITED = "edited"
    REMOVED = "removed"


@dataclass(frozen=True, slots=True)
class Life:
    event: Event
    parent: StackId | None = None  # whose apply sets it off; None where a set's own folders do
    generation: int = 0  # of the Stack before the change
    unknown: bool = False  # the comment said that the effect is not known

    @classmethod
    def of(cls, steps: Steps | None) -> Self | None:
        if not (stored := (steps or {}).get(_KEY)):
            return None
        parent = StackId(*stored["parent"]) if stored["parent"] else None
        return cls(Event(stored["event"]), parent, stored["generation"], stored["unknown"])

    def among(self, steps: Steps) -> Steps:
        """It is stored with the steps, and so counts as shown just when they do."""
        stored = {
            "event": self.event.value,
            "parent": list(self.parent or ()),
            "generation": self.generation,
            "unknown": self.unknown,
        }
        return steps | {_KEY: stored}


def shows(steps: Steps | None, event: Event) -> bool:
    return (life := Life.of(steps)) is not None and life.event is event
