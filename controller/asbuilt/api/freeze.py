"""Why a Stack is suspended, and until when; and who pinned it."""

from datetime import UTC, datetime
from typing import NamedTuple, Self

from asbuilt.api.resource import StackResource

# Annotations, so that changing them is no edit of the spec that would need a review.
REASON = "asbuilt.dev/suspend-reason"
UNTIL = "asbuilt.dev/suspend-until"
PINNED_BY = "asbuilt.dev/pinned-by"  # the commit, a space, and who ran `asbuilt rollback`


class Freeze(NamedTuple):
    reason: str = ""
    until: str = ""  # as written

    @classmethod
    def of(cls, stack: StackResource) -> Self:
        return cls(stack.annotations.get(REASON, ""), stack.annotations.get(UNTIL, ""))

    @property
    def ends(self) -> float | None:
        """In seconds since the epoch. None if it has no end, or none that can be read."""
        try:
            time = datetime.fromisoformat(self.until)
            return time.timestamp() if time.tzinfo else None
        except (ValueError, OverflowError):
            return None

    def __str__(self) -> str:
        """Completes "it is suspended"."""
        end = "`asbuilt resume`"
        if self.ends is not None:
            end = f"{datetime.fromtimestamp(self.ends, UTC):%a %F %H:%M} UTC"
        elif self.until:
            end += f", since {UNTIL} is no time like 2027-01-04T08:00:00Z"
        return f"until {end}" + (f" ({' '.join(self.reason.split())[:200]})" if self.reason else "")
