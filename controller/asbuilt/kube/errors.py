"""How requests to the API server fail."""

from collections.abc import Mapping
from typing import NamedTuple

import orjson

from asbuilt.core.errors import AsbuiltError, TemporaryError


class Cause(NamedTuple):
    field: str
    message: str


class UnreachableError(TemporaryError):
    """No answer came. A write may or may not have happened."""


class LoginError(TemporaryError):
    """No credentials could be had, so nothing was sent."""


class SilentGroupError(TemporaryError):
    """The cluster answers, but not the server behind one of its API groups."""


class UnknownKindError(AsbuiltError):
    """The cluster does not serve this kind, or not in this version."""


class ApiError(AsbuiltError):
    """The server said no. Its words can quote the request, so clean them if that held secrets."""

    def __init__(self, code: int, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        try:
            status = orjson.loads(body)
        except orjson.JSONDecodeError:
            status = None
        self.code = code
        # A 404 in plain text is about the route, and says nothing of the object.
        self.structured = isinstance(status, dict) and status.get("kind") == "Status"
        if not self.structured:
            status = {"message": body[:300].decode(errors="replace").strip()}
        details = status.get("details") or {}
        self.reason: str = status.get("reason", "")
        self.about: str = details.get("kind", "")
        self.causes = tuple(
            Cause(cause.get("field", ""), cause.get("message", ""))
            for cause in details.get("causes") or ()
        )
        pause = (headers or {}).get("Retry-After", "") or str(details.get("retryAfterSeconds"))
        # An eviction's 429 is a disruption budget's answer, not throttling.
        busy = (code == 429 and not self.causes) or code >= 500
        self.retry_after = int(pause) if busy and pause.isdecimal() and len(pause) < 9 else None
        message = status.get("message") or f"HTTP {code}"
        if code == 401:
            message = "the cluster refused the credentials; log in again, or pick another --context"
        super().__init__(message)


def root_cause(error: BaseException) -> str:
    """The system's own words. The layers above them repeat addresses, and logins with them."""
    while error.__cause__ or error.__context__:
        error = error.__cause__ or error.__context__ or error
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
