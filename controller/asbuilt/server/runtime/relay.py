"""A standby passes a webhook on to the leader, which alone knows the secrets that sign them."""

import contextlib
import http.client
import ipaddress
import logging
import socket
from collections.abc import Mapping
from http import HTTPStatus

_RELAYED = "X-Asbuilt-Relayed"
_SECONDS = 3.0  # forges wait five to ten
UNSIGNED = HTTPStatus.UNAUTHORIZED, "no Stack's webhookSecret gives this signature"
LEFT_TO_POLLING = HTTPStatus.ACCEPTED, "no leader can take this just now; the next poll will do"
log = logging.getLogger(__name__)


def with_address(holder: str, listening: str) -> str:
    """A replica's name on the Lease, which tells the others where to reach it."""
    host, _, port = listening.rpartition(":")
    if is_wildcard(host):
        try:  # a pod's host name stands for its own address
            host = str(socket.getaddrinfo(socket.gethostname(), None)[0][4][0])
        except OSError:
            return holder
    host = host.strip("[]")
    return f"{holder}@[{host}]:{port}" if ":" in host else f"{holder}@{host}:{port}"


def is_wildcard(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return not host or ipaddress.ip_address(host.strip("[]")).is_unspecified
    return False


def relay(leader: str, headers: Mapping[str, str], body: bytes) -> tuple[HTTPStatus, str]:
    """The leader's answer. Without one it is accepted, since GitLab turns off a hook that fails."""
    _, known, address = leader.partition("@")
    if known and _RELAYED not in headers:
        try:
            connection = http.client.HTTPConnection(address, timeout=_SECONDS)
            with contextlib.closing(connection):
                connection.request("POST", "/webhook", body, {**headers, _RELAYED: "true"})
                answer = connection.getresponse().status
            if answer == HTTPStatus.UNAUTHORIZED:
                return UNSIGNED
            if answer == HTTPStatus.ACCEPTED:
                return HTTPStatus.ACCEPTED, "passed on to the leader"
            trouble = f"it answers {answer}"
        except (OSError, ValueError, http.client.HTTPException) as error:
            trouble = type(error).__name__  # its text can quote a header, which can be the secret
        log.warning("cannot pass a webhook on", extra={"leader": leader, "error": trouble})
    return LEFT_TO_POLLING
