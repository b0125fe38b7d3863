"""The job for one pull request, and what sets it off."""

import logging
from dataclasses import dataclass, field

from asbuilt.core.errors import AsbuiltError
from asbuilt.forge.model import ForgeRefusedError
from asbuilt.review.store import PullKey
from asbuilt.server.comments import sources_of
from asbuilt.server.open_pull import OpenPull
from asbuilt.server.outcomes import Aftermath
from asbuilt.server.repositories.repository import Source
from asbuilt.server.runtime.queue import Backoff
from asbuilt.server.shared import Shared
from asbuilt.server.tracked import Tracked

_PATIENCE_SECONDS = 15.0  # after this, a job that hangs no longer counts against the workers
_RETRY_CEILING_SECONDS = (2.0, 60.0)  # between these, it is the shortest interval
log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Progress:
    aftermath: Aftermath
    open: OpenPull | None = None
    refusal: str = ""  # what the forge said to the last try
    retries: Backoff = field(default_factory=lambda: Backoff(1))


class Pulls:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._progress: dict[PullKey, _Progress] = {}

    def notice(self, source: Source) -> None:
        """After a poll: take up what has moved, which is mostly nothing."""
        with source.noticing:
            if source.pulls is None:
                return
            bases = source.refs.branches if source.refs else {}
            before = source.noticed
            source.noticed = now = {
                number: (pull, bases.get(pull.base), pull.fork and pull.updated)
                for number, pull in source.pulls.items()
            }
        if before is None:  # some may have been closed while nobody looked
            before = {each.key.number: () for each in self._shared.shown.of_project(source.project)}
        for number in now.keys() | before.keys():
            if now.get(number) != before.get(number):
                self._shared.pull_queue.add(PullKey(source.project, number))

    def pods_changed(self, tracked: Tracked) -> None:
        tracked.epoch += 1
        for key in tracked.pulls:
            if (progress := self._progress.get(key)) and (current := progress.open):
                self._shared.pull_queue.add(key, after=current.churn_pause)

    def sweep(self) -> None:
        """Let go of what belongs to Stacks that are gone."""
        shared = self._shared
        projects = {each.project for each in shared.sources.all()}
        orphans = [each for each in list(self._progress) if each.project not in projects]
        lost = (each for each in shared.shown.all() if each.entries.keys() - shared.stacks.keys())
        for key in (*orphans, *(each.key for each in lost)):
            shared.pull_queue.add(key)

    def run(self, key: PullKey) -> None:
        shared = self._shared
        shared.pull_queue.step_aside(key, _PATIENCE_SECONDS)
        progress = self._progress.setdefault(key, _Progress(Aftermath(shared, key)))
        sources = sources_of(shared, key.project)
        try:
            self._advance(key, progress, sources)
        except (AsbuiltError, OSError) as error:
            if shared.stopping.is_set():
                return
            log.warning("will try again", extra={"pull_request": str(key), "error": str(error)})
            progress.refusal = str(error) if isinstance(error, ForgeRefusedError) else ""
            least, most = _RETRY_CEILING_SECONDS
            ceiling = min([most, *(gap for source in sources for gap in source.stacks.values())])
            shared.pull_queue.add(key, after=progress.retries.fail(max(least, ceiling)))
        else:
            progress.refusal = ""
            progress.retries.forgive()
            if not (progress.open or shared.shown.get(key).entries):
                del self._progress[key]
        self._tell_stacks(key.project, sources)

    def _advance(self, key: PullKey, progress: _Progress, sources: list[Source]) -> None:
        newest = max(sources, key=lambda each: each.listed_at, default=None)
        if pull := newest and newest.pulls and newest.pulls.get(key.number):
            progress.aftermath.reopen()
            progress.open = progress.open or OpenPull(self._shared, key)
            progress.open.review(pull, sources)
        else:
            if progress.open:
                progress.open.close()
                progress.open = None
            progress.aftermath.close(reachable=bool(sources))
        if sources:
            progress.aftermath.post()

    def _tell_stacks(self, project: str, sources: list[Source]) -> None:
        """A token that may read but not comment shows in their status."""
        ours = (each for key, each in list(self._progress.items()) if key.project == project)
        refusal = next((each.refusal for each in ours if each.refusal), "")
        for source in sources:
            self._shared.sources.repair(source)
            if source.refusal != refusal:
                source.refusal = refusal
                for stack in source.stacks:
                    self._shared.stack_queue.add(stack, urgent=False)
