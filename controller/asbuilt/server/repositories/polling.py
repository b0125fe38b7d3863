"""The poll jobs: one fetch and one listing of pull requests for each repository."""

import functools
import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Protocol

from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import StackId
from asbuilt.forge.webhook import is_signed
from asbuilt.instances.metrics import Metrics, Step
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Fetched, Listed, Repository
from asbuilt.server.runtime.inbox import Inboxes
from asbuilt.server.runtime.queue import Clock, Queues
from asbuilt.stacks.failures import describe

_POLLERS = 8
_PATIENCE_SECONDS = 2.0
log = logging.getLogger(__name__)


class PollListener(Protocol):
    """Told after every poll, when its result can already be read."""

    def fetched(self, repository: Repository, before: Fetched, askers: Collection[StackId]) -> None:
        """`askers` wanted to hear of this fetch, whatever it found."""

    def listed(self, repository: Repository, before: Listed) -> None: ...


class Polling:
    def __init__(
        self, repositories: Repositories, queues: Queues, metrics: Metrics, clock: Clock
    ) -> None:
        self._repositories, self._metrics, self._clock = repositories, metrics, clock
        self.listeners: list[PollListener] = []
        # Apart, so that a forge that hangs delays no fetch, and a webhook starts both at once.
        fetches = queues.create("fetch", self._fetch, _host, _POLLERS, _PATIENCE_SECONDS)
        self._fetches = Inboxes[Repository, StackId](fetches)
        self._listings = queues.create("list", self._list, _host, _POLLERS, _PATIENCE_SECONDS)

    def poll(self, repository: Repository, *askers: StackId) -> None:
        self._fetches.post(repository, *askers)
        if repository.forge:
            self._listings.add(repository)

    def repair(self, repository: Repository | None) -> None:
        """A damaged mirror need not wait for its next poll."""
        if repository and repository.clone.mirror.damaged and not repository.fetched.error:
            self._fetches.post(repository)

    def webhook(self, headers: Mapping[str, str], body: bytes) -> bool:
        """Polls each repository whose secret has signed this, and says whether there is one."""
        signed = functools.cache(lambda secret: is_signed(headers, body, secret))
        found = [
            each
            for each in self._repositories.all()
            if any(signed(user.webhook_secret) for user in self._repositories.users(each).values())
        ]
        # Repositories may share a secret. Every forge's payload has the repository's name.
        text = body.lower()
        for repository in [each for each in found if each.id.name.encode() in text] or found:
            self.poll(repository)
        return bool(found)

    def _fetch(self, repository: Repository) -> float | None:
        askers = self._fetches.take(repository).messages
        if not self._repositories.users(repository):
            self._fetches.forget(repository)
            return None
        before, began = repository.fetched, self._clock()
        try:
            with self._metrics.step(Step.POLL):
                refs = repository.clone.fetch()
            moved_at = before.moved_at if refs == before.refs else self._clock()
            repository.fetched = Fetched(refs, None, began, began, moved_at)
        except Exception as error:
            failure = self._failure(repository, error, before.error)
            repository.fetched = replace(before, error=failure, tried_at=began)
        for listener in self.listeners:
            listener.fetched(repository, before, askers)
        return self._pause(repository, began)

    def _list(self, repository: Repository) -> float | None:
        if not (repository.forge and self._repositories.users(repository)):
            return None
        before, began = repository.listed, self._clock()
        try:
            pulls = {pull.number: pull for pull in repository.forge.open_pull_requests()}
            repository.listed = Listed(pulls, None, began)
        except Exception as error:
            repository.listed = replace(
                before, error=self._failure(repository, error, before.error)
            )
        if (left := repository.forge.remaining) is not None:
            note = functools.partial(self._metrics.forge_requests_remaining, count=left)
            self._repositories.for_each_user(repository, note)
        for listener in self.listeners:
            listener.listed(repository, before)
        return self._pause(repository, began)

    def _pause(self, repository: Repository, began: float) -> float:
        """The shortest interval that any of its Stacks asks for, from start to start."""
        intervals = (user.interval for user in self._repositories.users(repository).values())
        interval = min(intervals, default=0.0)
        return max(began + interval - self._clock(), interval / 10)

    def _failure(
        self, repository: Repository, error: Exception, last: AsbuiltError | None
    ) -> AsbuiltError:
        """The last one if this differs only in numbers, so that a status is written once."""
        count = functools.partial(self._metrics.failed, Step.POLL)
        self._repositories.for_each_user(repository, count)
        if not isinstance(error, AsbuiltError):
            about = "cannot use the cache folder: " * isinstance(error, OSError)
            error = AsbuiltError(about + describe(error))
        if last and re.sub(r"\d+ m?s\b", "", str(last)) == re.sub(r"\d+ m?s\b", "", str(error)):
            return last
        if self._repositories.users(repository):
            log.warning("poll failed", extra={"source": str(repository), "error": str(error)})
        return error.with_traceback(None)


def _host(repository: Repository) -> str:
    return repository.id.host
