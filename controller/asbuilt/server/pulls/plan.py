"""An open pull request: when it is planned, and when its comment and status are written."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from asbuilt.core.objects import StackId
from asbuilt.forge.model import PullRequest
from asbuilt.instances.metrics import Metrics, Step
from asbuilt.plan.model import Action
from asbuilt.report.markdown import Section
from asbuilt.review import status
from asbuilt.review.affected import Candidate
from asbuilt.review.family import Family
from asbuilt.review.life import Life
from asbuilt.review.model import PullKey
from asbuilt.review.proposal import Preview
from asbuilt.review.status import Conclusion
from asbuilt.review.store import ReviewStore
from asbuilt.server.pulls.members import Members
from asbuilt.server.pulls.state import Message, OpenState, PullIndex, PullState, Replan
from asbuilt.server.reconcile.state import RESYNC_SECONDS
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.runtime.queue import Clock
from asbuilt.server.targets.all_watches import AllWatches, Followed

_CHURN_SECONDS = 300.0  # the least time between two comments that differ only in their pods
_CHURN_PLAN_SECONDS = 30.0
_LULL_SECONDS = 10.0  # the most that a comment waits for things to come to rest
_FORGE_LAG_SECONDS = 60.0
_RECHECK_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 30.0
_POLLS_PER_CHECK = 20  # a forge's listing does not show that a comment was edited


class OpenPulls:
    def __init__(
        self,
        members: Members,
        reviews: ReviewStore,
        index: PullIndex,
        watches: AllWatches,
        metrics: Metrics,
        post: Callable[[PullKey, Message], None],
        clock: Clock,
    ) -> None:
        self._members, self._reviews, self._index = members, reviews, index
        self._watches, self._metrics, self._post, self._clock = watches, metrics, post, clock

    def review(
        self, state: PullState, own: OpenState, pull: PullRequest, repositories: list[Repository]
    ) -> float:
        """Gives the time at which to look again."""
        key, now = state.key, self._clock()
        if self._members.are_starting(repositories):
            return now + _RECHECK_SECONDS
        state.commenter.post_previews(self._members.preview_notes(pull.number, repositories))
        stacks = self._members.following(pull.base, self._reviews.get(key), repositories)
        sources = [*stacks, *self._members.readers(pull.base, repositories)]
        if not sources:  # a green status would pass a required check once it is retargeted
            self.close(key)
            return math.inf
        if pull.fork and not state.commenter.ask(lambda forge: forge.vouched(pull)):
            self._index.set_affected(key, ())
            self._set_status(state, pull, status.UNLABELLED, repositories)
            return now + RESYNC_SECONDS
        candidates = self._members.candidates(pull, stacks, repositories)
        affected = {stack: each for stack, each in candidates.items() if each.may_be_affected}
        family = self._members.family(pull, candidates, repositories)
        if (until := self._waits_until(key, own, pull, family, now)) is not None:
            if own.waiting_since is not None and now >= own.waiting_since + RESYNC_SECONDS:
                self._set_status(state, pull, status.LANDED, repositories)  # no forge lags so long
            return until
        self._index.set_affected(key, affected)  # first, so that no change during the plan is lost
        check_after = min(_POLLS_PER_CHECK * min(each.interval for each in sources), RESYNC_SECONDS)
        if pull.updated != own.activity or now >= (own.checked_at or 0.0) + check_after:
            own.checked_at = None
        previews = self._plan(state, own, pull, affected, family, repositories)
        self._index.set_affected(
            key, {*affected, *(e.section.stack for e in previews if e.section)}
        )
        if not self._comment(state, own, pull, previews, repositories[0]):
            return math.inf
        touched = any(each.is_surely_touched for each in affected.values())
        self._set_status(
            state, pull, status.conclude(previews, own.url, touched=touched), repositories
        )
        own.concluded = pull.head, pull.base
        self._follow_new_objects(key, previews, now)
        retry_at = own.failures.until if own.proposal.unsettled else math.inf
        return min(retry_at, _churn_due(own), now + (check_after if own.body else RESYNC_SECONDS))

    def close(self, key: PullKey) -> None:
        self._index.close(key)
        self._watches.forget(key)

    def _waits_until(
        self,
        key: PullKey,
        own: OpenState,
        pull: PullRequest,
        family: Family,
        now: float,
    ) -> float | None:
        review = self._reviews.get(key)
        # A forge calls it merged a moment after the base has its changes. Its comment must stay.
        landed = review.exists and any(each.landed for each in family.merges)
        if landed and review.has_outcomes:
            own.waiting_since = now if own.waiting_since is None else own.waiting_since
            return now + RESYNC_SECONDS
        if review.at_head(pull.head).has_outcomes:  # a later commit may have changed the same lines
            own.waiting_since = now if own.waiting_since is None else own.waiting_since
            if now < own.waiting_since + _FORGE_LAG_SECONDS:
                return own.waiting_since + _FORGE_LAG_SECONDS
        said = (pull.head, pull.base) == own.concluded or pull.head == review.head
        affected = [each for each in family.following.values() if each.may_be_affected]
        if not (landed or (said and self._members.are_catching_up(affected))):
            own.waiting_since = None
            return None
        own.waiting_since = now if own.waiting_since is None else own.waiting_since
        return now + _RECHECK_SECONDS if now < own.waiting_since + _LULL_SECONDS else None

    def _plan(
        self,
        state: PullState,
        own: OpenState,
        pull: PullRequest,
        affected: dict[StackId, Candidate],
        family: Family,
        repositories: list[Repository],
    ) -> list[Preview]:
        now, review = self._clock(), self._reviews.get(state.key)
        if now >= _churn_due(own):
            own.proposal.outdate(own.churned)
            own.churned, own.planned_at = set(), now
        if retrying := now >= own.failures.until:
            own.proposal.outdate(own.proposal.unsettled)
        is_new = (pull.head, pull.base) not in (
            own.concluded,
            (review.head, review.base or pull.base),
        )
        with ThreadPoolExecutor(1, "status") as aside:  # so that planning need not wait for it
            if is_new and any(each.is_surely_touched for each in affected.values()):
                aside.submit(self._set_status, state, pull, status.PLANNING, repositories)
            previews = own.proposal.previews(pull, affected, family)
        if not own.proposal.unsettled:
            own.failures = own.failures.reset()
        elif retrying:
            unknown = any(each.unknown for each in previews)
            longest = _LONGEST_RETRY_SECONDS if unknown else RESYNC_SECONDS
            own.failures = own.failures.failed(self._clock(), longest)
        return previews

    def _comment(
        self,
        state: PullState,
        own: OpenState,
        pull: PullRequest,
        previews: list[Preview],
        repository: Repository,
    ) -> bool:
        """False if the pull request turns out to be closed."""
        commenter, now = state.commenter, self._clock()
        review = commenter.resolve_doubt()
        sections = [each.section for each in previews if each.section]
        if not (sections or review.entries or own.body):
            return commenter.note_no_change(pull, repository.id)
        current = (review.head, review.base or pull.base) == (pull.head, pull.base)
        unknown = [each.section.stack for each in previews if each.section and each.unknown]
        if current and any((e := review.entries.get(stack)) and e.shown for stack in unknown):
            return True  # the comment has a plan of this head, which beats saying there is none
        body = commenter.body(sections)
        gist = [pull.head, pull.base, commenter.previews, *map(_gist, sections)]
        if gist == own.gist and body != own.body and now < own.posted_at + _CHURN_SECONDS:
            body = own.body
            own.churned.update(each.stack for each in sections)
        lives = {each.section.stack: each.life for each in previews if each.section and each.life}
        stored = {stack: Life.of(each.shown) for stack, each in review.entries.items()}
        current &= all(stored.get(stack) == life for stack, life in lives.items())
        with self._metrics.step(
            Step.COMMENT, *filter(self._members.has, (e.stack for e in sections))
        ):
            if body != own.body or not current:
                own.body, own.gist = "", None  # after an error, only the forge knows
                if (url := commenter.post_plan(pull, repository.id, sections, body, lives)) is None:
                    return False
                own.body, own.gist, own.url, own.posted_at = body, gist, url, now
            elif own.checked_at is None:
                if review.has_outcomes:
                    return True
                own.url = commenter.put(body)  # which restores it if someone has changed it
            else:
                return True
        own.checked_at, own.activity = now, pull.updated
        return True

    def _set_status(
        self, state: PullState, pull: PullRequest, own: Conclusion, repositories: list[Repository]
    ) -> None:
        key, review = state.key, self._reviews.get(state.key)
        listed = max(repositories, key=lambda each: each.listed.worked_at).listed.pulls or {}
        twins = [
            each
            for each in listed.values()
            if each.head == pull.head
            and each.number != pull.number
            and self._members.following(each.base, review, repositories)
        ]
        with self._index.status_lock(key.project):
            self._index.set_conclusion(key, pull, own)
            theirs = (
                self._index.conclusion(key.project, each) or status.PLANNING for each in twins
            )
            by_number = sorted(
                zip((each.number for each in (pull, *twins)), (own, *theirs), strict=True)
            )
            worst = status.worst(each for _, each in by_number)
            for each in (pull, *twins):  # on GitLab, each can have a pipeline of its own
                state.commenter.set_status(each, worst)

    def _follow_new_objects(self, key: PullKey, previews: list[Preview], since: float) -> None:
        """No stack follows these yet, and someone else could create them first."""
        plans = [each.section.plan for each in previews if each.section and each.section.plan]
        refs: Followed = {
            plan.stack: [c.ref for c in plan.objects if c.action is Action.CREATE and not c.note]
            for plan in plans
        }
        stacks = [plan.stack for plan in plans]

        def wake() -> None:
            for stack in stacks:
                self._post(key, Replan(stack))

        self._watches.follow(key, refs, wake, since=since)


def _churn_due(own: OpenState) -> float:
    if not own.churned:
        return math.inf
    return max(own.posted_at + _CHURN_SECONDS, own.planned_at + _CHURN_PLAN_SECONDS)


def _gist(section: Section) -> object:
    """What a section says, apart from which pods there are and how many an autoscaler wants."""
    if not (plan := section.plan):
        return section.stack, section.problems
    sizes = [(each.size_before, each.size_after) for each in plan.workloads if not each.autoscaled]
    fields = [(field.path, field.before) for each in plan.objects for field in each.fields]
    codes = [each.code for each in plan.warnings]
    return plan.digest, section.problems, section.obstacles, codes, sizes, fields
