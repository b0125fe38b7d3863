"""What wakes a set's job. It needs no message: each run reads all afresh."""

from collections.abc import Collection

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource, set_behind
from asbuilt.core.objects import StackId
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Fetched, Listed, Repository
from asbuilt.server.runtime.queue import Queue
from asbuilt.server.targets.sets import SetIndex
from asbuilt.stacks.sets.previews import pull_of

_BURST_SECONDS = 0.05
_STATUS_SECONDS = 0.5  # where only the set's status can have changed


class SetTriggers:
    def __init__(self, sets: SetIndex, queue: Queue[StackId], repositories: Repositories) -> None:
        self._sets, self._queue, self._repositories = sets, queue, repositories

    def wake(self, name: StackId) -> None:
        self._queue.add(name)

    def set_changed(self, name: StackId, old: SetResource | None, new: SetResource | None) -> None:
        if not (old and new and (old.edition, old.approved) == (new.edition, new.approved)):
            self.wake(name)

    def stack_changed(self, old: StackResource | None, new: StackResource | None) -> None:
        if _written(old) != _written(new):
            for stack in filter(None, (old, new)):
                for owner in self._sets.all():  # any may be waiting for its name to come free
                    if owner.id.namespace == stack.id.namespace:
                        self._queue.add(owner.id, _BURST_SECONDS)
        elif old and new and new.set and _shown(old) != _shown(new) and self._sets.own(new.set):
            self._queue.add(new.set, _STATUS_SECONDS)

    def rights_changed(self, namespace: str) -> None:
        for owner in self._sets.all():
            if namespace in ("", owner.id.namespace):
                self._queue.add(owner.id, urgent=False)

    def fetched(self, repository: Repository, before: Fetched, _: Collection[StackId]) -> None:
        now = repository.fetched
        if (before.refs, before.error) != (now.refs, now.error):
            self._wake_readers(repository)

    def listed(self, repository: Repository, before: Listed) -> None:
        if _appearances(before) != _appearances(repository.listed):
            self._wake_readers(repository, previews=True)

    def _wake_readers(self, repository: Repository, *, previews: bool = False) -> None:
        for name in filter(None, map(set_behind, self._repositories.users(repository))):
            owner = self._sets.own(name)
            if not previews or (owner and owner.reader and owner.spec.generate.pull_requests):
                self.wake(name)


def _appearances(listed: Listed) -> object:
    """A label that is set anew shows only as activity."""
    pulls = [(each, each.updated) for each in (listed.pulls or {}).values()]
    return pulls, listed.pulls is None, listed.error


def _shown(stack: StackResource) -> object:
    """What a set's status takes from it."""
    return stack.ready, pull_of(stack) and stack.status.get("conditions")


def _written(stack: StackResource | None) -> object:
    return stack and (stack.edition, stack.labels, stack.annotations)
