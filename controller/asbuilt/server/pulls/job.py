"""The job for one pull request, which alone writes its review, its comment and its status."""

import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from asbuilt.forge.model import Forge, ForgeRefusedError, PullRequest
from asbuilt.review.comment import Commenter
from asbuilt.review.model import PullKey, Review
from asbuilt.review.proposal import Proposal
from asbuilt.review.store import ReviewStore
from asbuilt.server.pulls.commands import Commands
from asbuilt.server.pulls.merge_queue import MergeQueue
from asbuilt.server.pulls.outcome import Outcomes
from asbuilt.server.pulls.plan import OpenPulls
from asbuilt.server.pulls.state import (
    Message,
    OpenState,
    PullIndex,
    PullState,
    Recheck,
    Replan,
    Told,
)
from asbuilt.server.reconcile.triggers import StackTriggers
from asbuilt.server.repositories.polling import Polling
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.runtime.inbox import Inboxes
from asbuilt.server.runtime.leader import Term
from asbuilt.server.runtime.queue import Clock
from asbuilt.stacks.failures import describe

_RETRY_CEILING_SECONDS = (2.0, 60.0)  # between these, it is the shortest interval
log = logging.getLogger(__name__)


class PullJob:
    def __init__(
        self,
        inboxes: Inboxes[PullKey, Message],
        repositories: Repositories,
        polling: Polling,
        reviews: ReviewStore,
        index: PullIndex,
        open_pulls: OpenPulls,
        merge_queue: MergeQueue,
        outcomes: Outcomes,
        commands: Commands,
        stacks: StackTriggers,
        new_proposal: Callable[[], Proposal],
        term: Term,
        cluster_name: str,
        clock: Clock,
        time_of_day: Clock,
    ) -> None:
        self._inboxes, self._repositories, self._polling = inboxes, repositories, polling
        self._reviews, self._index, self._stacks = reviews, index, stacks
        self._open, self._outcomes, self._new_proposal = open_pulls, outcomes, new_proposal
        self._merge_queue, self._term, self._cluster_name = merge_queue, term, cluster_name
        self._clock, self._time_of_day = clock, time_of_day
        self._commands = commands
        self._states: dict[PullKey, PullState] = {}

    def run(self, key: PullKey) -> float | None:
        mail = self._inboxes.take(key)
        state = self._states.get(key) or self._states.setdefault(key, self._new_state(key))
        _receive(state, mail.messages)
        repositories, before, refusal = (
            self._repositories.of_project(key.project),
            self._reviews.get(key),
            "",
        )
        try:
            wake_at = self._advance(state, repositories)
            state.retries = state.retries.reset()
        except Exception as error:
            if mail.token.cancelled:
                return None
            log.warning(
                "will try again", extra={"pull_request": str(key), "error": describe(error)}
            )
            refusal = str(error) if isinstance(error, ForgeRefusedError) else ""
            state.retries = state.retries.failed(self._clock(), self._longest_retry(repositories))
            wake_at = state.retries.until
        else:
            if not (state.open or self._reviews.get(key).has_outcomes):
                del self._states[key]
                self._inboxes.forget(key)
        self._tell_stacks(before, repositories, refusal)
        return None if wake_at == math.inf else wake_at - self._clock()

    def _advance(self, state: PullState, repositories: list[Repository]) -> float:
        key, wake_at = state.key, math.inf
        if repositories:
            state.commenter.resolve_doubt()
        news = bool(state.told)
        self._outcomes.store(state)
        if pull := self._if_open(state, repositories, news=news):
            state.open = state.open or OpenState(self._new_proposal())
            wake_at = self._open.review(state, state.open, pull, repositories)
            wake_at = min(wake_at, self._merge_queue.review(state, state.open, pull, repositories))
        else:
            state.open = None
            self._open.close(key)
            self._outcomes.store(state)
        if (review := self._reviews.get(key)).merge_commit:
            known_for = self._time_of_day() - review.closed_at
            self._outcomes.close_removed(review, self._clock() - known_for)
        if repositories:
            self._outcomes.post(state)
            if state.commands_due:
                self._commands.answer(state)
                state.commands_due = False
        review = self._reviews.get(key)
        if review.merge_commit:
            self._outcomes.remind(review)
        if review.exists and not self._outcomes.is_needed(review, self._time_of_day()):
            self._reviews.put(Review(key))
        return wake_at

    def _if_open(
        self, state: PullState, repositories: list[Repository], *, news: bool
    ) -> PullRequest | None:
        """Notes in the review that it has closed. `news` says that a stack takes it for merged."""
        key, review = state.key, self._reviews.get(state.key)
        seeing = [each for each in repositories if each.listed.pulls is not None]
        if review.merge_commit or not seeing:
            return None
        listed = (max(seeing, key=lambda each: each.listed.worked_at).listed.pulls or {}).get(
            key.number
        )
        # The last listing will do unless the review says otherwise.
        agrees = not (review.closed_at or news) if listed else (bool(review.closed_at) and not news)
        if agrees or not (listed or review.exists):
            return listed
        pull = state.commenter.pull_request()
        earlier = 0.0 if pull.merge_commit else review.closed_at  # it may have been reopened since
        closed_at = 0.0 if pull.open else earlier or self._time_of_day()
        repository = review.repository or seeing[0].id
        review = review.at_head(pull.head)
        self._reviews.put(
            replace(
                review, closed_at=closed_at, merge_commit=pull.merge_commit, repository=repository
            )
        )
        return pull if pull.open else None

    def _tell_stacks(self, before: Review, repositories: list[Repository], refusal: str) -> None:
        key = before.key
        if before.offered_body and not self._reviews.get(key).offered_body:
            for stack in before.entries:  # its gate may have been waiting for this
                self._stacks.request_replan(stack)
        changed = self._index.set_refusal(key, refusal)
        for repository in repositories:
            self._polling.repair(repository)
            if changed:  # a token that may read but not comment shows in their status
                self._stacks.commenting_changed(repository)

    def _new_state(self, key: PullKey) -> PullState:
        def forges() -> Iterable[Forge]:
            self._term.check()
            return [each.forge for each in self._repositories.of_project(key.project) if each.forge]

        return PullState(key, Commenter(key, self._reviews, forges, self._cluster_name))

    def _longest_retry(self, repositories: list[Repository]) -> float:
        least, most = _RETRY_CEILING_SECONDS
        users = (user for each in repositories for user in self._repositories.users(each).values())
        return max(least, min([most, *(user.interval for user in users)]))


def _receive(state: PullState, messages: Iterable[Message]) -> None:
    for message in messages:
        if isinstance(message, Told):
            state.told.append(message)
        elif message is Recheck.COMMANDS:
            state.commands_due = True
        elif (own := state.open) is None:
            continue
        elif isinstance(message, Replan) and message.only_pods:
            own.churned.add(message.stack)
        elif isinstance(message, Replan):
            own.proposal.outdate([message.stack])
        elif message is Recheck.FAILURES:
            own.failures = own.failures.reset()
        else:
            own.checked_at = None
