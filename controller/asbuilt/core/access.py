"""How much of a cluster a plan may use."""

from enum import StrEnum


class AccessLevel(StrEnum):
    FULL = "full"  # what an apply needs: dry runs, Secrets and the record
    READ_ONLY = "read-only"  # the `view` role
    OFFLINE = "offline"

    @property
    def limited(self) -> bool:
        """Whether the base stands in for the record, and an estimate for each dry run."""
        return self is not AccessLevel.FULL
