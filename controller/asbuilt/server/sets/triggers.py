"""What wakes a set's job. It needs no message: each run reads all afresh."""

from collections.abc import Collection

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource, set_behind
from asbuilt.core.objects import StackId
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Fetched, Listed, Repository
from asbuilt.server.runtime.queue import Queue
from asbuilt.server.targets.sets import SetIndex

_BURST_SECONDS = 0.05
_COUNT_SECONDS = 1.0  # where only the count of ready Stacks can have changed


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
        elif old and new and new.set and old.ready != new.ready and self._sets.own(new.set):
            self._queue.add(new.set, _COUNT_SECONDS)

    def rights_changed(self, namespace: str) -> None:
        for owner in self._sets.all():
            if namespace in ("", owner.id.namespace):
                self._queue.add(owner.id, urgent=False)

    def fetched(self, repository: Repository, before: Fetched, _: Collection[StackId]) -> None:
        now = repository.fetched
        if (before.refs, before.error) != (now.refs, now.error):
            self._wake_readers(repository)

    def listed(self, repository: Repository, before: Listed) -> None:
        pass

    def _wake_readers(self, repository: Repository) -> None:
        for name in filter(None, map(set_behind, self._repositories.users(repository))):
            self.wake(name)


def _written(stack: StackResource | None) -> object:
    return stack and (stack.edition, stack.labels, stack.annotations)
