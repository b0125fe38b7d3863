"""How anything reaches a job: others add to its inbox, and it takes all that is there at once."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from asbuilt.server.runtime.queue import Queue

K = TypeVar("K", bound=Hashable)
M = TypeVar("M")


class CancelToken:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], None]] = []
        self.cancelled = False

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            callbacks, self._callbacks = self._callbacks, []
        for callback in callbacks:
            callback()

    def on_cancel(self, callback: Callable[[], None] | None) -> None:
        """In place of any earlier one. It is called at once if the token is cancelled already."""
        with self._lock:
            self._callbacks = [callback] if callback else []
        if self.cancelled:
            self.cancel()


class Mail(NamedTuple, Generic[M]):
    messages: tuple[M, ...]
    # For work that the job starts now. Any cancel since the mail was taken reaches it.
    token: CancelToken


class Inboxes(Generic[K, M]):
    def __init__(self, queue: Queue[K]) -> None:
        self._queue = queue
        self._lock = threading.Lock()
        self._messages: dict[K, list[M]] = {}
        self._tokens: dict[K, CancelToken] = {}
        self._closed = False

    def post(self, key: K, *messages: M, after: float = 0.0, urgent: bool = True) -> None:
        """With no message, it only has the job look."""
        if messages:
            with self._lock:
                waiting = self._messages.setdefault(key, [])
                waiting += (each for each in messages if each not in waiting[-1:])
        self._queue.add(key, after, urgent=urgent)

    def take(self, key: K) -> Mail[M]:
        with self._lock:
            token = self._tokens.get(key)
            if token is None or token.cancelled:
                token = self._tokens[key] = CancelToken()
                token.cancelled = self._closed
            return Mail(tuple(self._messages.pop(key, ())), token)

    def cancel(self, key: K) -> None:
        if token := self._tokens.get(key):
            token.cancel()

    def forget(self, key: K) -> None:
        """For the job, once it has nothing running."""
        with self._lock:
            self._tokens.pop(key, None)

    def close(self) -> None:
        """Cancels all that runs, and all that would."""
        with self._lock:
            self._closed, tokens = True, list(self._tokens.values())
        for token in tokens:
            token.cancel()
