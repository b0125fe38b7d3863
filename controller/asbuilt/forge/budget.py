"""What one credential may still send to a forge, whichever repository it is used for."""

import contextlib
import hashlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

import httpx

from asbuilt.forge.model import ForgeUnavailableError

_HOUR = 3600
_FIRST_BACKOFF = 60


@dataclass(frozen=True, slots=True)
class Clock:
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


class WriteLimits(NamedTuple):
    gap_seconds: float = 0
    hourly: int = 0  # 0 for no limit


class Budget:
    """Writes can run out while reads go on, since an apply needs only reads."""

    def __init__(self, url: str, clock: Clock, limits: WriteLimits) -> None:
        self.remaining: int | None = None
        self._url, self._clock, self._limits = url, clock, limits
        self._turn = threading.Lock()
        self._writes: deque[float] = deque(maxlen=limits.hourly or 1)  # when the last ones ended
        # For writes under True, and for every request under False.
        self._paused_until = {True: 0.0, False: 0.0}
        self._backoff = dict.fromkeys((True, False), _FIRST_BACKOFF)

    def check(self, *, writes: bool) -> None:
        """Raises during a pause, so that no worker waits it out."""
        until = max(self._paused_until[writes], self._paused_until[False])
        if self._clock.now() < until:
            raise self._waiting("limits our requests", until)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        gap, hourly = self._limits
        with self._turn:
            self.check(writes=True)
            now = self._clock.now()
            if hourly and len(self._writes) == hourly and now < self._writes[0] + _HOUR:
                raise self._waiting(f"takes {hourly} writes an hour", self._writes[0] + _HOUR)
            if self._writes and (wait := self._writes[-1] + gap - now) > 0:
                self._clock.sleep(min(wait, gap))
            try:
                yield
            finally:
                self._writes.append(self._clock.now())

    def obey(self, response: httpx.Response, *, writes: bool) -> None:
        """Raises if the reply says that a limit has been reached."""

        def number(*names: str) -> int | None:
            values = (response.headers.get(name, "") for name in names)
            return next((int(value) for value in values if value.isdecimal()), None)

        remaining = number("x-ratelimit-remaining", "ratelimit-remaining")
        if remaining is not None:
            self.remaining = remaining
        retry_after = number("retry-after")
        if response.status_code != 429 and not (
            response.status_code == 403
            and (remaining == 0 or retry_after is not None or "rate limit" in response.text.lower())
        ):
            self._backoff[writes] = _FIRST_BACKOFF
            return
        now = self._clock.now()
        reset = number("x-ratelimit-reset", "ratelimit-reset")
        if retry_after is not None:
            pause: float = retry_after
        elif remaining == 0 and reset is not None:
            pause = reset - now
        else:
            pause = self._backoff[writes]
            self._backoff[writes] *= 2
        # If the limit covers reads too, the next read is told so.
        self._paused_until[writes] = now + min(max(pause, 1), _HOUR)
        raise self._waiting("limits our requests", self._paused_until[writes])

    def _waiting(self, why: str, until: float) -> ForgeUnavailableError:
        moment = time.strftime("%H:%M:%S UTC", time.gmtime(until))
        return ForgeUnavailableError(
            f"the forge at {self._url} {why}; asbuilt waits until {moment}"
        )


_in_use: WeakValueDictionary[tuple[str, bytes, Clock], Budget] = WeakValueDictionary()
_lock = threading.Lock()


def budget_of(url: str, credential: str, clock: Clock, limits: WriteLimits) -> Budget:
    """The same for as long as any repository of this process uses the credential."""
    key = url, hashlib.sha256(credential.encode()).digest(), clock
    with _lock:
        return _in_use.setdefault(key, Budget(url, clock, limits))
