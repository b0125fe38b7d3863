"""Whether the tool that deploys a stack has brought a merged pull request live."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from asbuilt.core.errors import InputError
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.git.clone import Clone
from asbuilt.plan.review import shown_objects
from asbuilt.report.outcome import Outcome, Stage
from asbuilt.review.model import PullKey, Review
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.progress import Progress

_MOST_NAMED = 50


@dataclass(frozen=True, slots=True)
class Arrival:
    key: PullKey
    outcome: Outcome
    seen: Mapping[ObjectRef, bool]  # what to follow for news, and whether it exists

    @property
    def done(self) -> bool:
        return self.outcome.stage is not Stage.WAITING


def arrivals(planned: StackPlan, clone: Clone, reviews: Iterable[Review]) -> Iterator[Arrival]:
    """For each merge that this stack has commented on, and has not seen live."""
    if planned.progress_since is None:
        return
    stack, revision = planned.plan.stack, planned.plan.revision
    since = functools.cache(planned.progress_since)
    for review in reviews:
        entry = review.entries.get(stack)
        if not entry or entry.done or not (before := _before(clone, review, revision)):
            continue
        try:
            found = since(before)
        except InputError:
            found = Progress({}, (str(stack),), {})
        outcome = _outcome(stack, review.merge_commit, found, shown_objects(entry.shown or {}))
        yield Arrival(review.key, outcome, found.seen if outcome.stage is Stage.WAITING else {})


def _before(clone: Clone, review: Review, revision: str) -> str | None:
    """A commit without the pull request; None if `revision` does not have it yet."""
    if not clone.has_ancestor(revision, review.merge_commit):
        # GitLab can rebase at the merge, and then name only the head that it copied.
        copied = clone.has_changes_of(revision, review.merge_commit)
        return clone.mirror.merge_base(revision, review.merge_commit) if copied else None
    # After a rebase, the merge's parent has part of it.
    parent = clone.mirror.parent(review.merge_commit) or review.merge_commit
    known = review.head and clone.find(review.head)
    return (clone.mirror.merge_base(parent, review.head) if known else None) or parent


def _outcome(stack: StackId, commit: str, found: Progress, shown: frozenset[ObjectRef]) -> Outcome:
    """What other merges have changed holds nothing up, unless the comment named no object."""
    behind = [f"{ref} {words}" for ref, words in found.behind.items() if ref in shown or not shown]
    if behind:
        return Outcome(stack, Stage.WAITING, commit, tuple(sorted(behind)[:_MOST_NAMED]))
    doubts = tuple(f"{each} cannot be followed" for each in found.unknown[:_MOST_NAMED])
    return Outcome(stack, Stage.UNKNOWN if doubts else Stage.LIVE, commit, doubts)
