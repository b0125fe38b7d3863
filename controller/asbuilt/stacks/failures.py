"""Which errors pass by themselves, and what may be said of them."""

import logging

from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.kube.errors import ApiError

log = logging.getLogger(__name__)


def is_terminal(error: Exception) -> bool:
    """Whether it stays until someone acts. An error that nobody foresaw is not known to."""
    for each in (error, error.__cause__):
        if isinstance(each, ApiError) and (each.code >= 500 or each.code in (401, 408, 409, 429)):
            return False
    return isinstance(error, AsbuiltError) and not isinstance(error, TemporaryError)


def describe(error: Exception) -> str:
    """For a status or a comment. Only our own messages are known to hold no secret."""
    if isinstance(error, AsbuiltError | OSError):
        return str(error)
    log.error("unexpected error", exc_info=error)
    name = type(error).__name__
    return f"an unexpected {name} in asbuilt; its log has the details, for a bug report"
