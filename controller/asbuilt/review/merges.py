"""Which pull requests were merged since a stack's last apply, and what was said of them."""

import contextlib
import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from cachetools import LRUCache, TTLCache

from asbuilt.core.objects import StackId
from asbuilt.forge.model import Forge, PullRequest
from asbuilt.git.clone import Clone
from asbuilt.git.errors import MissingRefError, RemoteError
from asbuilt.report.outcome import Coverage, Stage
from asbuilt.review.gate import MergedPull, Reviews
from asbuilt.review.life import Life
from asbuilt.review.model import PullKey, Review, StackReview

_MOST_COMMITS = 100
_MOST_COMPARED = 20  # by content, which costs a merge each
_LAG_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Span:
    """The way of one stack from the commit that it is at to the one that it is to go to."""

    stack: StackId
    branch: str  # empty if it follows a tag or a commit
    applied: str  # empty before its first apply
    revision: str
    touches: Callable[[tuple[str, ...]], bool]


class _Place(Enum):
    NEW = auto()  # within the span
    PASSED = auto()  # before it
    REMOVED = auto()  # it was within it, until a force-push
    ELSEWHERE = auto()  # not merged, or later


class MergeHistory:
    """One repository's. The stacks that a commit touches all ask the forge the same."""

    def __init__(self, clone: Clone, forge: Forge, clock: Callable[[], float]) -> None:
        self._clone, self._forge = clone, forge
        self._lock = threading.Lock()
        self._merged_by = LRUCache[str, list[PullRequest]](512)
        # A forge moves the branch first, and calls the pull request merged a moment later.
        self._merged_by_none = TTLCache[str, list[PullRequest]](512, _LAG_SECONDS, clock)
        self._open_after = functools.lru_cache(4)(self._list_open)

    def since(self, span: Span, stored: Mapping[int, Review]) -> Reviews:
        """Raises while the forge cannot tell, so that a reviewed merge never passes as a push."""
        touching = self._touching(span)
        found = {pull.number: (pull, _Place.NEW) for pull in reversed(touching.values()) if pull}
        doubt = None in touching.values()
        for number, review in sorted(stored.items()):
            if number not in found and self._may_matter(review, span, doubt=doubt):
                pull = self._pull(review, span.revision)
                if (place := self._place(pull, review, span)) is not _Place.ELSEWHERE:
                    found[number] = pull, place
                if place is _Place.NEW:
                    touching |= self._rebased_at_merge(pull, touching, span)
        pulls = []
        for number, (pull, place) in found.items():
            review = stored.get(number) or Review(PullKey(self._forge.address, number))
            if review.offered_body:
                why = f"it is not known yet whether pull request {number} got its last comment"
                return Reviews(unknown=why)
            pulls.append(_merged(pull, review.at_head(pull.head), place, span))
        covered = {each.key.number for each in pulls if each.shown is not None}
        unreviewed = any(not each or each.number not in covered for each in touching.values())
        pushed = tuple(commit for commit, pull in touching.items() if commit and not pull)
        return Reviews(tuple(pulls), unreviewed, pushed=pushed)

    def _touching(self, span: Span) -> dict[str, PullRequest | None]:
        """For each new commit that touches the stack, newest first: its pull request, if any.

        The empty key stands for commits that cannot be listed.
        """
        if span.applied == span.revision:
            return {}
        if not self._clone.has_ancestor(span.revision, span.applied):
            return {"": None}
        mirror = self._clone.mirror
        commits = mirror.first_parents(span.applied, span.revision, _MOST_COMMITS)
        found: dict[str, PullRequest | None] = {"": None} if len(commits) == _MOST_COMMITS else {}
        last: PullRequest | None = None
        for commit, parent in zip(commits, (*commits[1:], span.applied), strict=True):
            merged = [each for each in self._pulls_of(commit) if span.branch in ("", each.base)]
            last = merged[0] if merged else last
            if span.touches(mirror.changed(parent, commit)):
                # Of a rebase, the forge may know only the newest commit.
                found[commit] = last if last and (merged or self._rebased(last, commit)) else None
        return found

    def _may_matter(self, review: Review, span: Span, *, doubt: bool) -> bool:
        """`doubt` says that the forge named no pull request for some commit."""
        entry = review.entries.get(span.stack)
        if entry and not entry.done and (entry.outcome or review.merge_commit):
            return True
        if entry and not (entry.done or review.closed_at) and Life.of(entry.shown):
            return True  # it need not touch any file of the stack
        if not (doubt and (entry or (span.applied and span.branch))):
            return False
        if review.merge_commit:
            return not entry
        if not (review.closed_at or (entry and entry.done)):
            return True
        # It seemed to be over, but may have been reopened or pushed to since its job last looked.
        pull = self._open_after(span.revision).get(review.key.number)
        if pull is None:  # or even merged, under a commit that has been rewritten since
            if entry is None or entry.done:
                return False
            clone, head = self._clone, review.head
            landed = not clone.find(head) or clone.has_changes_of(span.revision, head)
            return landed or self._was_overwritten(head, span)
        return not review.at_head(pull.head).entries.get(span.stack, StackReview()).done

    def _place(self, pull: PullRequest, review: Review, span: Span) -> _Place:
        clone, merge, entry = self._clone, pull.merge_commit, review.entries.get(span.stack)
        if not (merge or pull.open) or (pull.base != span.branch and not entry):
            return _Place.ELSEWHERE
        if clone.has_ancestor(span.applied, merge) and clone.has_ancestor(span.revision, merge):
            return _Place.PASSED if entry else _Place.ELSEWHERE
        heads = self._heads(pull, review)
        if not (entry or self._touches(heads, merge, span)):
            return _Place.ELSEWHERE
        if clone.has_ancestor(span.revision, merge):
            return _Place.NEW
        # By content: the forge lags, or the branch has been rewritten.
        landed = [head for head in heads if clone.has_changes_of(span.revision, head)]
        if any(entry or not clone.has_changes_of(span.applied, head) for head in landed):
            return _Place.NEW
        if any(self._was_overwritten(head, span) for head in heads):
            return _Place.NEW
        seen = entry and entry.outcome and entry.outcome.stage is not Stage.SKIPPED
        return _Place.REMOVED if seen else _Place.ELSEWHERE

    def _was_overwritten(self, head: str, span: Span) -> bool:
        """Whether its changes came within the span, and a later commit changed the same lines."""
        clone = self._clone
        earlier = clone.mirror.first_parents(span.applied, span.revision, _MOST_COMPARED)[1:]
        came = any(clone.has_changes_of(commit, head) for commit in earlier)
        return came and not clone.has_changes_of(span.applied, head)

    def _heads(self, pull: PullRequest, review: Review) -> list[str]:
        """Those at hand. A fork's is fetched only if it has been reviewed, or merged."""
        if pull.open and not (pull.fork and pull.head != review.head):
            self._clone.ensure(pull.head, pull.head_ref)
        elif not pull.open:
            with contextlib.suppress(RemoteError):  # a forge may drop the refs of old ones
                self._clone.ensure(pull.head, pull.head_ref)
        heads = dict.fromkeys((pull.head, review.head))
        return [each for each in heads if each and self._clone.find(each)]

    def _touches(self, heads: Sequence[str], merge: str, span: Span) -> bool:
        """By its own changes: its branch may also hold base commits that are not applied yet."""
        clone, mirror = self._clone, self._clone.mirror
        start = span.applied if clone.find(span.applied) else span.revision
        tip = merge if clone.has_ancestor(span.revision, merge) else span.revision
        line = mirror.first_parents(start, tip, _MOST_COMMITS)

        def fork_point(head: str) -> str:
            # After a fast-forward, nothing tells its commits from those of the base.
            before = () if head in line else (c for c in line if not mirror.is_ancestor(head, c))
            return mirror.merge_base(next(iter(before), start), head) or start

        return not heads or any(span.touches(mirror.changed(fork_point(h), h)) for h in heads)

    def _rebased_at_merge(
        self, pull: PullRequest, touching: Mapping[str, PullRequest | None], span: Span
    ) -> dict[str, PullRequest]:
        """GitLab can copy its commits onto the branch, and then name only the old head."""
        if pull.merge_commit != pull.head or self._clone.has_ancestor(span.revision, pull.head):
            return {}
        unclaimed = (commit for commit, by in touching.items() if commit and not by)
        return {commit: pull for commit in unclaimed if self._rebased(pull, commit)}

    def _rebased(self, pull: PullRequest, commit: str) -> bool:
        try:
            self._clone.ensure(pull.head, pull.head_ref)
        except MissingRefError:  # GitLab drops it after 14 days; waiting would not bring it back
            return False
        return self._clone.mirror.is_copied_from(commit, pull.head, self._forge.commit_count(pull))

    def _pulls_of(self, commit: str) -> list[PullRequest]:
        with self._lock:
            known = self._merged_by.get(commit, self._merged_by_none.get(commit))
        if known is None:
            known = self._forge.merged_by(commit)
            with self._lock:
                (self._merged_by if known else self._merged_by_none)[commit] = known
        return known

    def _pull(self, review: Review, revision: str) -> PullRequest:
        listed = None if review.closed_at else self._open_after(revision).get(review.key.number)
        return listed or self._forge.pull_request(review.key.number)

    def _list_open(self, _revision: str) -> dict[int, PullRequest]:
        """The last poll's list can be older than the commit, and so miss the head that merged."""
        return {pull.number: pull for pull in self._forge.open_pull_requests()}


def _merged(pull: PullRequest, review: Review, place: _Place, span: Span) -> MergedPull:
    entry = review.entries.get(span.stack, StackReview())
    # A comment speaks for the stacks that follow the base, and for each of them once.
    spoke = (entry.shown is not None or span.branch == pull.base) and not entry.done
    coverage = review.coverage(pull) if spoke or entry.done else Coverage.NOTHING
    life = None if entry.done else Life.of(entry.shown)
    # An edit of the Stack arrives after the commit that asks for it.
    counts = spoke and coverage is not Coverage.NOTHING and (place is not _Place.PASSED or life)
    if life and life.unknown and coverage is Coverage.MERGED_HEAD:
        counts = False  # nothing was promised, so it is judged as a push is
    shown = (entry.shown or {}) if counts else None
    removed = place is _Place.REMOVED
    return MergedPull(review.key, pull.head, coverage, shown, removed, life, pull.url, pull.author)
