"""Which Stack uses which repository. Stacks with the same URL and credential share one."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import set_behind
from asbuilt.api.stack import StackSpec
from asbuilt.core.objects import StackId
from asbuilt.server.repositories.repository import (
    WEBHOOK_SECRET,
    Repository,
    SecretData,
    repository_key,
)

Opener = Callable[[str, StackSpec, SecretData], Repository]


class User(NamedTuple):
    created: str
    interval: float
    webhook_secret: bytes


class Repositories:
    """A Stack is attached and detached only by its own job, and so is a set's `reader`."""

    def __init__(self, open_repository: Opener) -> None:
        self._open = open_repository
        self._lock = threading.RLock()
        self._by_key: dict[str, Repository] = {}
        self._keys: dict[StackId, str] = {}
        self._users: dict[Repository, dict[StackId, User]] = {}

    def all(self) -> list[Repository]:
        with self._lock:
            return list(self._users)

    def of(self, stack: StackId) -> Repository | None:
        return self._by_key.get(self._keys.get(stack, ""))

    def of_project(self, project: str) -> list[Repository]:
        """That of the oldest Stack first, so that a comment keeps its author."""
        with self._lock:
            found = [each for each in self._users if each.project == project]
            return sorted(found, key=self._age) if len(found) > 1 else found

    def users(self, repository: Repository) -> Mapping[StackId, User]:
        with self._lock:
            return dict(self._users.get(repository, {}))

    def for_each_user(self, repository: Repository, action: Callable[[StackId], None]) -> None:
        """No Stack leaves meanwhile, so a metric set here cannot outlive its Stack."""
        with self._lock:
            for stack in self._users.get(repository, ()):
                if not set_behind(stack):  # a set has no metrics
                    action(stack)

    def attach(self, stack: StackResource, secret: SecretData) -> tuple[Repository, bool]:
        """Also whether it has to be polled now. A new credential gets a mirror of its own."""
        key, earlier = repository_key(stack.spec, secret), self.of(stack.id)
        user = User(stack.created, stack.interval, secret.get(WEBHOOK_SECRET, b""))
        with self._lock:
            if (repository := self._by_key.get(key)) is None:
                repository = self._by_key[key] = self._open(key, stack.spec, secret)
                if earlier and earlier.folder and earlier.url == repository.url:
                    repository.clone.mirror.seed_from(earlier.clone.mirror)
            if earlier is not repository:
                self.detach(stack.id)
            users = self._users.setdefault(repository, {})
            sooner = all(user.interval < each.interval for each in users.values())
            self._keys[stack.id], users[stack.id] = key, user
        return repository, sooner

    def detach(self, stack: StackId) -> None:
        with self._lock:
            if (key := self._keys.pop(stack, None)) is None:
                return
            repository = self._by_key[key]
            del self._users[repository][stack]
            if not self._users[repository]:
                del self._by_key[key], self._users[repository]
                repository.close(erase=True)

    def with_keys(self, action: Callable[[Iterable[str]], None]) -> None:
        """No repository is opened meanwhile."""
        with self._lock:
            action(self._by_key)

    def close(self) -> None:
        with self._lock:
            repositories, self._users = list(self._users), {}
            self._by_key, self._keys = {}, {}
        for repository in repositories:
            repository.close(erase=False)

    def _age(self, repository: Repository) -> tuple[str, StackId]:
        return min((user.created, stack) for stack, user in self._users[repository].items())
