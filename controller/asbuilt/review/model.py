"""What was said of a pull request. These field names are a stored format: see `store.py`."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from asbuilt.core.objects import StackId
from asbuilt.forge.model import PullRequest
from asbuilt.git.identity import RepositoryId
from asbuilt.plan.review import Steps
from asbuilt.report.outcome import Coverage, Outcome, Stage


class PullKey(NamedTuple):
    project: str  # the repository's address in the forge's API
    number: int

    def __str__(self) -> str:
        return f"{self.project}#{self.number}"


@dataclass(frozen=True, slots=True)
class StackReview:
    """One stack's part in a pull request."""

    shown: Steps | None = None  # None if the comment left it out
    offered: Steps | None = None  # stored before the comment is posted, then moved to `shown`
    outcome: Outcome | None = None
    done: bool = False  # the stack has nothing more to do with this pull request


@dataclass(frozen=True, slots=True)
class Review:
    key: PullKey
    head: str = ""  # with `base`, what the comment or the status was about
    entries: Mapping[StackId, StackReview] = field(default_factory=dict)
    offered_body: str = ""  # the digest of a comment that may or may not have been posted
    base: str = ""  # empty in reviews of the first release
    offered_head: str = ""
    offered_base: str = ""
    repository: RepositoryId | None = None
    closed_at: float = 0.0  # when it was first seen closed or merged, in seconds since the epoch
    merge_commit: str = ""
    answered: tuple[int, ...] = ()  # the comments that have approved, or have been refused

    @property
    def exists(self) -> bool:
        return bool(self.head or self.entries or self.offered_body)

    @property
    def commented(self) -> bool:
        """Whether a comment showed some stack's plan."""
        return any(each.shown is not None for each in self.entries.values())

    @property
    def has_outcomes(self) -> bool:
        return any(each.outcome for each in self.entries.values())

    def coverage(self, pull: PullRequest) -> Coverage:
        if not (self.head or self.commented):
            return Coverage.NOTHING
        same = self.head == pull.head and self.base in ("", pull.base)
        return Coverage.MERGED_HEAD if same else Coverage.ANOTHER_HEAD

    def at_head(self, head: str) -> Self:
        """Without the outcomes of another head, whose changes had been pushed by hand."""
        entries = {
            stack: replace(each, outcome=None, done=False)
            for stack, each in self.entries.items()
            if each.outcome and each.outcome.head not in ("", head)
        }
        return replace(self, entries={**self.entries, **entries}) if entries else self

    def offering(self, pull: PullRequest, steps: Mapping[StackId, Steps], body: str) -> Self:
        entries = dict(self.entries)
        for stack, offered in steps.items():
            entries[stack] = replace(entries.get(stack, StackReview()), offered=offered)
        return replace(
            self,
            entries=entries,
            offered_body=body_digest(body),
            offered_head=pull.head,
            offered_base=pull.base,
        )

    def decided(self, *, posted: bool) -> Self:
        """Once it is known whether the offered comment reached the pull request."""
        settled = replace(self, offered_body="", offered_head="", offered_base="")
        if not posted:
            rest = {stack: replace(each, offered=None) for stack, each in self.entries.items()}
            return replace(settled, entries={s: e for s, e in rest.items() if e != StackReview()})
        offered = {stack: each.offered for stack, each in self.entries.items()}
        entries = {stack: StackReview(each) for stack, each in offered.items() if each is not None}
        return replace(
            settled, head=self.offered_head, base=self.offered_base, entries=entries, closed_at=0.0
        )

    def with_outcome(self, outcome: Outcome, *, done: bool) -> Self:
        """A later outcome keeps the story of the earlier: the hold, the approver and the plan."""
        entry = self.entries.get(outcome.stack, StackReview())
        if earlier := entry.outcome:
            held = earlier.details if earlier.stage is Stage.HELD else earlier.held
            same_hold = outcome.since and earlier.digest == outcome.digest
            undone = earlier.details if earlier.stage is Stage.ROLLED_BACK else earlier.undone
            outcome = replace(
                outcome,
                undone=() if outcome.stage is Stage.ROLLED_BACK else undone,
                head=outcome.head or earlier.head,
                held=() if outcome.stage is Stage.HELD else held,
                approver=outcome.approver or earlier.approver,
                since=(same_hold and earlier.since) or outcome.since,
                plan=outcome.plan or (earlier.plan if outcome.stage is not Stage.HELD else ()),
            )
        noted = replace(entry, outcome=outcome, done=done)
        return replace(self, entries={**self.entries, outcome.stack: noted})


def body_digest(body: str) -> str:
    return hashlib.sha256(body.replace("\r", "").strip().encode()).hexdigest()
