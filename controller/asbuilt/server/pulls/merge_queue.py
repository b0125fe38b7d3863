"""GitHub's merge queue wants a required status again, on a branch that it makes for each entry.

The tip of that branch has the base, the pull request, and all that are ahead of it in the queue.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from asbuilt.forge.model import PullRequest, State
from asbuilt.review import status
from asbuilt.review.proposal import Proposal
from asbuilt.review.store import ReviewStore
from asbuilt.server.pulls.members import Members
from asbuilt.server.pulls.state import OpenState, PullState
from asbuilt.server.repositories.repository import Fetched, Repository
from asbuilt.server.runtime.queue import Clock

_BRANCH = re.compile(r"gh-readonly-queue/(?P<base>.+)/pr-(?P<number>[0-9]{1,10})-[0-9a-f]+")
_RETRY_SECONDS = 10.0


class Entry(NamedTuple):
    number: int
    base: str
    branch: str
    tip: str


def entries(fetched: Fetched) -> set[Entry]:
    branches: Mapping[str, str] = fetched.refs.branches if fetched.refs else {}
    named = filter(None, map(_BRANCH.fullmatch, branches))
    return {Entry(int(each["number"]), each["base"], each[0], branches[each[0]]) for each in named}


class MergeQueue:
    def __init__(
        self,
        members: Members,
        reviews: ReviewStore,
        new_proposal: Callable[[], Proposal],
        clock: Clock,
    ) -> None:
        self._members, self._reviews = members, reviews
        self._new_proposal, self._clock = new_proposal, clock

    def review(
        self, state: PullState, own: OpenState, pull: PullRequest, repositories: list[Repository]
    ) -> float:
        """Plans each of its tips until that has an answer. Gives the time at which to try again."""
        if self._members.are_starting(repositories):
            return math.inf  # the pull request's own review comes back
        newest = max((each.fetched for each in repositories), key=lambda each: each.worked_at or 0)
        # A tip that is the head itself has the pull request's own status.
        tips = {e.tip: e for e in entries(newest) if e.number == pull.number and e.tip != pull.head}
        own.answered_tips.intersection_update(tips)
        for tip, entry in sorted(tips.items()):
            ref = f"refs/heads/{entry.branch}"
            queued = replace(pull, head=tip, head_ref=ref, base=entry.base)
            if tip not in own.answered_tips and self._answer(state, queued, own.url, repositories):
                own.answered_tips.add(tip)
        return math.inf if own.answered_tips == tips.keys() else self._clock() + _RETRY_SECONDS

    def _answer(
        self, state: PullState, queued: PullRequest, url: str, repositories: list[Repository]
    ) -> bool:
        """False while it is not known. The comment and the stored review stay as they are."""
        members = self._members
        stacks = members.following(queued.base, self._reviews.get(state.key), repositories)
        if not (stacks or members.readers(queued.base, repositories)):
            return False
        candidates = members.candidates(queued, stacks, repositories)
        if any(e.clone.has_ancestor(e.merge.base, queued.head) for e in candidates.values()):
            return True  # the queue has merged it
        family = members.family(queued, candidates, repositories)
        affected = {stack: each for stack, each in candidates.items() if each.may_be_affected}
        touched = any(each.is_surely_touched for each in affected.values())
        previews = self._new_proposal().previews(queued, affected, family)
        conclusion = status.conclude(previews, url, touched=touched)
        state.commenter.set_status(queued, conclusion)
        return conclusion.state is not State.PENDING
