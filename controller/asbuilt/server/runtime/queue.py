"""Fair, bounded work. Whoever notices something only adds a key; the job then reads the state."""

import heapq
import itertools
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, Protocol, TypeVar

K = TypeVar("K", bound=Hashable)
K_in = TypeVar("K_in", bound=Hashable, contravariant=True)
Clock = Callable[[], float]
Job = Callable[[K], float | None]  # gives the seconds until it is to run again, if it is

_MOST_THREADS = 1024
_RETRY_SECONDS = 5.0
_SPARE_TIME = object()  # the lane of work that is done when no other waits
log = logging.getLogger(__name__)


class Queue(Protocol[K_in]):
    def add(self, key: K_in, after: float = 0.0, *, urgent: bool = True) -> None: ...

    def step_aside(self, key: K_in, after: float) -> None: ...


class Queues(Protocol):
    def create(
        self, name: str, job: Job[K], lane: Callable[[K], Hashable], workers: int, patience: float
    ) -> Queue[K]: ...


class WorkQueues:
    """All the queues of one leader, which start and stop together."""

    def __init__(self) -> None:
        self._queues: dict[str, WorkQueue[Any]] = {}

    def create(
        self, name: str, job: Job[K], lane: Callable[[K], Hashable], workers: int, patience: float
    ) -> Queue[K]:
        self._queues[name] = queue = WorkQueue(name, job, lane, workers, patience)
        return queue

    def start(self) -> None:
        for queue in self._queues.values():
            queue.start()

    def stop(self) -> None:
        for queue in self._queues.values():
            queue.stop()

    def join(self, names: Iterable[str], timeout: float) -> bool:
        """Whether the jobs of these have ended in time."""
        deadline = time.monotonic() + timeout
        return all(self._queues[n].join(max(0, deadline - time.monotonic())) for n in names)

    @property
    def alive(self) -> bool:
        return all(queue.alive for queue in self._queues.values())


class WorkQueue(Generic[K]):
    """Runs one job for a key at a time, and again if the key was added meanwhile.

    Lanes take turns, so a thousand keys in one lane delay another lane by one job. A job that
    only waits can step aside, and so keep no worker from the others. One that takes longer than
    `patience` is taken to be waiting.
    """

    def __init__(
        self,
        name: str,
        job: Job[K],
        lane: Callable[[K], Hashable],
        workers: int,
        patience: float = math.inf,
    ) -> None:
        self._patience = patience
        self._name, self._job, self._lane, self._workers = name, job, lane, workers
        self._changed = threading.Condition()
        self._lanes: dict[Hashable, deque[K]] = {}  # the next to have its turn is first
        self._ready: dict[K, Hashable] = {}
        self._due: dict[K, float] = {}
        self._timers: list[tuple[float, int, K]] = []
        self._order = itertools.count()
        self._running: set[K] = set()
        self._working: dict[K, float] = {}  # until when each of those counts as a worker
        self._again: dict[K, Hashable] = {}
        self._stopping = False
        self._dispatcher = threading.Thread(target=self._dispatch, name=name, daemon=True)

    def start(self) -> None:
        self._dispatcher.start()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def join(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._running, timeout)

    @property
    def alive(self) -> bool:
        return self._stopping or self._dispatcher.ident is None or self._dispatcher.is_alive()

    def add(self, key: K, after: float = 0.0, *, urgent: bool = True) -> None:
        """Of several times for one key, the earliest holds."""
        with self._changed:
            if after <= 0:
                self._enqueue(key, self._lane(key) if urgent else _SPARE_TIME)
            elif (due := time.monotonic() + after) < self._due.get(key, math.inf):
                self._due[key] = due
                heapq.heappush(self._timers, (due, next(self._order), key))
                if self._timers[0][0] == due:
                    self._changed.notify_all()

    def step_aside(self, key: K, after: float) -> None:
        """If this job still runs in so many seconds, let another start beside it."""
        with self._changed:
            if key in self._working:
                self._working[key] = min(self._working[key], time.monotonic() + after)
                self._changed.notify_all()

    def _enqueue(self, key: K, lane: Hashable) -> None:
        waiting = self._again if key in self._running else self._ready
        if key in waiting and (lane is _SPARE_TIME or waiting[key] is not _SPARE_TIME):
            return
        waiting[key] = lane
        if waiting is self._ready:
            if not self._lanes:  # or else the dispatcher is already waiting for a worker
                self._changed.notify_all()
            self._lanes.setdefault(lane, deque()).append(key)

    def _dispatch(self) -> None:
        with self._changed:
            while not self._stopping:
                now = time.monotonic()
                while self._timers and self._timers[0][0] <= now:
                    due, _, key = heapq.heappop(self._timers)
                    if self._due.get(key) == due:
                        del self._due[key]
                        self._enqueue(key, self._lane(key))
                while keys := self._take_next():
                    threading.Thread(
                        target=self._work, args=[keys], name=self._name, daemon=True
                    ).start()
                timer = self._timers[0][0] if self._timers else math.inf
                soonest = min([timer, *self._working.values()])
                self._changed.wait(None if soonest == math.inf else soonest - time.monotonic())

    def _take_next(self) -> list[K]:
        """The key whose turn it is, if there is one and a worker is free."""
        now = time.monotonic()
        self._working = {key: until for key, until in self._working.items() if until > now}
        if len(self._working) >= self._workers or len(self._running) >= _MOST_THREADS:
            return []
        while self._lanes and not self._stopping:
            lane = next((each for each in self._lanes if each is not _SPARE_TIME), _SPARE_TIME)
            keys = self._lanes.pop(lane)
            key = keys.popleft()
            if keys:
                self._lanes[lane] = keys
            if key in self._ready and self._ready[key] == lane:  # else it has become urgent since
                del self._ready[key]
                self._running.add(key)
                self._working[key] = now + self._patience
                return [key]
        return []

    def _work(self, keys: list[K]) -> None:
        """Goes on to the next key while there is one, which spares a thread for each job."""
        while keys:
            key = keys.pop()
            try:
                if (again := self._job(key)) is not None:
                    self.add(key, again)
            except Exception:
                log.exception("a job failed unexpectedly", extra={"job": f"{self._name} {key}"})
                self.add(key, after=_RETRY_SECONDS)
            finally:
                with self._changed:
                    self._running.remove(key)
                    counted = self._working.pop(key, None) is not None
                    if key in self._again:
                        self._enqueue(key, self._again.pop(key))
                    keys = self._take_next()
                    # The dispatcher has to time a new worker's patience, and `join` to end.
                    if not (counted and self._running):
                        self._changed.notify_all()
