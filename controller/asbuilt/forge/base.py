"""What the three adapters share: one comment, one status, and no write that changes nothing."""

import re
import threading
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from cachetools import LRUCache

from asbuilt.forge.api import Api
from asbuilt.forge.model import PLAN_LABEL, Comment, PullRequest, State, Status

K = TypeVar("K")
V = TypeVar("V")

_DESCRIPTION_LIMIT = 140  # GitHub's, which is the lowest
_REMEMBERED = 5000
_DOUBT_SECONDS = 300


class StatusPlace(NamedTuple):
    commit: str
    ref: str = ""  # with `pipeline`, only on GitLab
    pipeline: int = 0


class _Recent(Generic[K, V]):
    """A cache that threads may share."""

    def __init__(self) -> None:
        self._items: LRUCache[K, V | None] = LRUCache(_REMEMBERED)
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            return self._items.get(key)

    def put(self, key: K, value: V | None) -> None:
        with self._lock:
            self._items[key] = value


class BaseForge(ABC):
    # The other two take a megabyte, but no browser shows that with pleasure.
    comment_limit = 250_000

    def __init__(self, api: Api) -> None:
        self._api = api
        self._writing = threading.RLock()
        self._statuses: _Recent[tuple[StatusPlace, str], Status] = _Recent()
        self._vouched: _Recent[tuple[int, str], str] = _Recent()
        self._unvouched: _Recent[tuple[int, str], tuple[str, str, float]] = _Recent()

    @property
    def remaining(self) -> int | None:
        return self._api.budget.remaining

    def find_comment(self, number: int, marker: str) -> Comment | None:
        return next(iter(self._marked(number, marker)), None)

    def put_comment(self, number: int, marker: str, body: str) -> Comment:
        with self._writing:
            found = self._marked(number, marker)
            if not found:
                return self._create_comment(number, body)
            # A create that timed out can still land, even after the next try has looked for it.
            for extra in found[1:]:
                if extra.body.startswith(marker):
                    self._delete_comment(number, extra.id)
            if found[0].body.strip() == body.strip():
                return found[0]
            return self._edit_comment(number, found[0].id, body)

    def set_status(self, pull: PullRequest, status: Status) -> None:
        self._set_status(pull, self._status_place(pull), status)

    def set_branch_status(self, commit: str, branch: str, status: Status) -> None:
        self._set_status(None, StatusPlace(commit, branch), status)

    def _set_status(self, pull: PullRequest | None, place: StatusPlace, status: Status) -> None:
        status = replace(status, description=_fit(status.description))
        key = (place, status.context)
        with self._writing:
            current = self._statuses.get(key) or self._read_status(place, status.context)
            if current is None or _gist(current) != _gist(status):
                self._statuses.put(key, None)  # after an error, only the forge knows
                self._write_status(pull, place, status)
            self._statuses.put(key, status)

    def vouched(self, pull: PullRequest, label: str = PLAN_LABEL) -> bool:
        key = pull.number, label
        if label not in pull.labels:
            self._vouched.put(key, None)
            self._unvouched.put(key, None)
            return False
        if self._vouched.get(key) == pull.head:
            return True
        now = self._api.clock.now()
        # `updated` counts in seconds, so it can miss a change: a no is not kept for ever.
        denied = self._unvouched.get(key)
        if denied and denied[:2] == (pull.head, pull.updated) and now < denied[2]:
            return False
        if self._labelled_at_head(pull, label):
            self._vouched.put(key, pull.head)
            return True
        self._unvouched.put(key, (pull.head, pull.updated, now + _DOUBT_SECONDS))
        return False

    def close(self) -> None:
        self._api.close()

    def _marked(self, number: int, marker: str) -> list[Comment]:
        # A whole line: the account may be a person's, who quotes the comment in a reply.
        ours = (each for each in self._own_comments(number) if marker in each.body.splitlines())
        return sorted(ours, key=lambda each: each.id)

    def _status_place(self, pull: PullRequest) -> StatusPlace:
        return StatusPlace(pull.head)

    @abstractmethod
    def _own_comments(self, number: int) -> list[Comment]: ...

    @abstractmethod
    def _create_comment(self, number: int, body: str) -> Comment: ...

    @abstractmethod
    def _edit_comment(self, number: int, comment: int, body: str) -> Comment: ...

    @abstractmethod
    def _delete_comment(self, number: int, comment: int) -> None: ...

    @abstractmethod
    def _read_status(self, place: StatusPlace, context: str) -> Status | None: ...

    @abstractmethod
    def _write_status(
        self, pull: PullRequest | None, place: StatusPlace, status: Status
    ) -> None: ...

    @abstractmethod
    def _labelled_at_head(self, pull: PullRequest, name: str) -> bool: ...


def _gist(status: Status) -> Status:
    """Without its numbers of instances, which move with every autoscaler."""
    if status.state is not State.SUCCESS:
        return status
    instances, _, objects = status.description.partition(";")
    return replace(status, description=re.sub(r"\d+(,\d+)*|s\b", "", instances) + objects)


def _fit(description: str) -> str:
    """One short line, without the four-byte characters that GitHub refuses."""
    text = " ".join(re.sub("[\0\ud800-\udfff\U00010000-\U0010ffff]", "?", description).split())
    return text if len(text) <= _DESCRIPTION_LIMIT else text[: _DESCRIPTION_LIMIT - 1] + "…"
