"""The cluster's Stacks as the watch last showed them, with indexes to look them up by."""

import threading
from collections.abc import Hashable

from asbuilt.api.resource import StackResource
from asbuilt.core.objects import StackId
from asbuilt.git.identity import RepositoryId
from asbuilt.stacks import dependencies


class StackIndex:
    """Written only by the watch of Stacks."""

    def __init__(self, shard: str) -> None:
        self._shard = shard
        self._lock = threading.Lock()
        self._stacks: dict[StackId, StackResource] = {}
        self._index: dict[Hashable, set[StackId]] = {}

    def get(self, stack: StackId) -> StackResource | None:
        """Of any shard."""
        return self._stacks.get(stack)

    def own(self, stack: StackId) -> StackResource | None:
        found = self._stacks.get(stack)
        return found if found and found.shard == self._shard else None

    def of_set(self, owner: StackId) -> list[StackResource]:
        """Of any shard, since a set takes its Stacks along to another."""
        with self._lock:
            return [self._stacks[each] for each in sorted(self._index.get(("set", owner), ()))]

    # These give Stacks of this shard.

    def all(self) -> list[StackId]:
        return self._find("all")

    def in_namespace(self, namespace: str) -> list[StackId]:
        return self._find(("namespace", namespace))

    def of_repository(self, repository: RepositoryId | None) -> list[StackId]:
        return self._find(("repository", repository)) if repository else []

    def dependants(self, stack: StackId) -> list[StackId]:
        return self._find(("needs", stack))

    def put(self, stack: StackId, new: StackResource | None) -> None:
        with self._lock:
            for key in self._keys(self._stacks.get(stack)):
                self._index[key].discard(stack)
                if not self._index[key]:
                    del self._index[key]
            if new is None:
                self._stacks.pop(stack, None)
            else:
                self._stacks[stack] = new
            for key in self._keys(new):
                self._index.setdefault(key, set()).add(stack)

    def _find(self, key: Hashable) -> list[StackId]:
        with self._lock:
            return sorted(self._index.get(key, ()))

    def _keys(self, stack: StackResource | None) -> set[Hashable]:
        keys: set[Hashable] = {("set", stack.set)} if stack and stack.set else set()
        if stack is None or stack.shard != self._shard:
            return keys
        keys |= {("needs", each) for each in dependencies.needs(stack)}
        return keys | {"all", ("namespace", stack.id.namespace), ("repository", stack.repository)}
