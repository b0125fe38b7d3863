"""Credentials, kept until they expire or the server refuses them."""

import math
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from asbuilt.kube.errors import LoginError


@dataclass(frozen=True, slots=True)
class Credentials:
    token: str = field(default="", repr=False)
    basic: tuple[str, str] | None = field(default=None, repr=False)  # a username and password
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    # By the wall clock, which runs on while a laptop sleeps.
    expires: float = field(default=math.inf, compare=False)


class Login:
    """Threads share one renewal, so a plugin never runs twice at once."""

    def __init__(self, obtain: Callable[[], Credentials]) -> None:
        self._obtain = obtain
        self._held: Credentials | None = None
        self._lock = threading.Lock()

    def current(self, refused: Credentials | None = None) -> Credentials:
        with self._lock:
            if self._held is None or self._held is refused or time.time() >= self._held.expires:
                self._held = self._obtain()
            return self._held


def checked_token(text: str, holder: str) -> str:
    """The HTTP library would quote a token that is unfit for a header."""
    token = text.strip()
    if not re.fullmatch("[ -~]*", token):
        raise LoginError(f"the token of {holder} must be one line of printable ASCII")
    return token
