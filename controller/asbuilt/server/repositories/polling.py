"""Polling: one fetch and one listing of pull requests for each source, however many share it."""

import logging
import re
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Mapping
from datetime import UTC

from apscheduler.schedulers.background import BackgroundScheduler

from asbuilt.api.resource import StackResource
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.hashing import keyed_digest
from asbuilt.core.objects import StackId
from asbuilt.instances.metrics import Metrics, Step
from asbuilt.server.repositories.repository import Source, source_key
from asbuilt.server.runtime.queue import WorkQueue
from asbuilt.server.runtime.settings import Settings

_POLLERS = 8
_PATIENCE_SECONDS = 2.0  # after this, a remote that hangs no longer counts against the pollers
log = logging.getLogger(__name__)


class Sources:
    """`on_fetch(source, moved)` and `on_listing(source, error_changed)` follow every poll."""

    def __init__(
        self,
        settings: Settings,
        metrics: Metrics,
        on_fetch: Callable[[Source, bool], None],
        on_listing: Callable[[Source, bool], None],
    ) -> None:
        self._settings, self._metrics = settings, metrics
        self._on_fetch, self._on_listing = on_fetch, on_listing
        self._lock = threading.Lock()
        self._sources: dict[str, Source] = {}
        self._of_stack: dict[StackId, Source] = {}
        self._periods: dict[str, float] = {}
        # Apart, so that a forge that hangs delays no fetch, and a webhook starts both at once.
        self.fetches = WorkQueue("fetch", self._fetch, _host, _POLLERS)
        self.listings = WorkQueue("list", self._list, _host, _POLLERS)
        # Its jobs only add keys. One that ran for long, or late, would be dropped.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": {"type": "threadpool", "max_workers": 1}},
            job_defaults={"misfire_grace_time": None},
        )
        self._salt = _salt(settings)

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
        for source in self.all():
            source.stacks = {}
            source.close(erase=False)

    def every(self, period: float, job: Callable[[], None]) -> None:
        self._scheduler.add_job(job, "interval", seconds=period)

    def all(self) -> list[Source]:
        return list(self._sources.values())

    def of(self, stack: StackId) -> Source | None:
        return self._of_stack.get(stack)

    def attach(self, stack: StackResource, secret: Mapping[str, bytes]) -> Source:
        """A new credential gives a new source, which starts from an empty mirror."""
        key = source_key(stack.spec, secret)
        if (old := self.of(stack.id)) and old.key != key:
            self.detach(stack.id)
        with self._lock:
            if (source := self._sources.get(key)) is None:
                home = self._settings.cache / self._folder_name(key)
                source = self._sources[key] = Source(key, stack.spec, secret, self._settings, home)
                self.poll(source)
            self._of_stack[stack.id] = source
            if source.stacks.get(stack.id) != (interval := stack.interval):
                source.stacks = source.stacks | {stack.id: interval}
                self._schedule(source)
        return source

    def detach(self, stack: StackId) -> None:
        with self._lock:
            if source := self._of_stack.pop(stack, None):
                source.stacks = {id_: gap for id_, gap in source.stacks.items() if id_ != stack}
                self._schedule(source)

    def poll(self, source: Source) -> None:
        self.fetches.add(source)
        if source.forge:
            self.listings.add(source)

    def repair(self, source: Source | None) -> None:
        """A damaged mirror need not wait for its next poll."""
        if source and source.mirror.damaged and not source.git_error:
            self.fetches.add(source)

    def sweep(self) -> None:
        """Remove mirrors that an earlier run left, and no Stack has claimed."""
        with self._lock:
            used = {self._folder_name(key) for key in self._sources}
            for folder in self._settings.cache.glob("source-*"):
                if folder.name not in used:
                    shutil.rmtree(folder, ignore_errors=True)

    def _folder_name(self, key: str) -> str:
        return f"source-{keyed_digest(self._salt, key)}"  # error messages can show it

    def _schedule(self, source: Source) -> None:
        if not source.stacks:
            del self._sources[source.key], self._periods[source.key]
            self._scheduler.remove_job(source.key)
            source.close(erase=True)
        elif (period := min(source.stacks.values())) != self._periods.get(source.key):
            self._periods[source.key] = period
            self._scheduler.add_job(
                self.poll,
                "interval",
                [source],
                seconds=period,
                id=source.key,
                replace_existing=True,
            )

    def _fetch(self, source: Source) -> None:
        if not source.stacks:
            return
        self.fetches.step_aside(source, _PATIENCE_SECONDS)
        began, before = time.monotonic(), (source.refs, str(source.git_error))
        try:
            with self._metrics.step(Step.POLL, *source.stacks):
                source.refs, source.git_error = source.mirror.fetch(), None
        except (AsbuiltError, OSError) as error:
            source.git_error = _noted(source, error, source.git_error)
        source.fetched_at = began
        self._on_fetch(source, before != (source.refs, str(source.git_error)))

    def _list(self, source: Source) -> None:
        if not (source.stacks and source.forge):
            return
        self.listings.step_aside(source, _PATIENCE_SECONDS)
        began, last_error = time.monotonic(), source.forge_error
        try:
            source.pulls = {pull.number: pull for pull in source.forge.open_pull_requests()}
            source.listed_at, source.forge_error = began, None
        except AsbuiltError as error:
            self._metrics.failed(Step.POLL, *source.stacks)
            source.forge_error = _noted(source, error, source.forge_error)
        if (remaining := source.forge.remaining) is not None:
            for stack in source.stacks:
                self._metrics.forge_requests_remaining(stack, remaining)
        self._on_listing(source, source.forge_error is not last_error)


def _host(source: Source) -> str:
    return source.address.host


def _noted(source: Source, error: Exception, last: AsbuiltError | None) -> AsbuiltError:
    """The last error if this one differs only in numbers, so that a status is written once."""
    if last and re.sub(r"\d+ m?s\b", "", str(last)) == re.sub(r"\d+ m?s\b", "", str(error)):
        return last
    if source.stacks:
        log.warning("poll failed", extra={"source": str(source), "error": str(error)})
    if isinstance(error, AsbuiltError):
        return error.with_traceback(None)
    return AsbuiltError(f"cannot use the cache folder: {error}")


def _salt(settings: Settings) -> bytes:
    file = settings.cache / "salt"
    if not file.exists():
        settings.cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        file.write_bytes(secrets.token_bytes(16))
    return file.read_bytes()
