"""The process that `sender.py` starts. It reads one request, and prints one answer.

Apprise has hundreds of services, and each finds its host in its own way. So the host is checked
where the connection is made, which also covers options and redirects. To check a URL, the same
is done up to the first connection, which is not made.
"""

import json
import logging
import os
import socket
import sys
from collections.abc import Collection
from typing import Any, NoReturn
from urllib.parse import urlsplit

import apprise
import requests
from apprise.plugins import N_MGR, url_to_dict
from urllib3.exceptions import ProtocolError

from asbuilt.notify import hosts
from asbuilt.notify.model import Delivery, Message

_OF_THIS_MACHINE = frozenset({
    "blink1", "cups", "cupss", "dbus", "gio", "glib", "gnome", "growl", "kde", "macosx", "qt",
    "rsyslog", "syslog", "windows",
})  # fmt: skip
_FILE_OPTIONS = ("keyfile", "subfile", "pgp_key", "pgp_privkey")
_NAMES_A_FILE = "has an option that names a file; remove that option"
_UNREADABLE = "is not one that Apprise can use; compare it with Apprise's page for the service"
_REHEARSAL = Message("asbuilt", "This is never sent.", "info")


def answer(delivery: Delivery, why: str = "") -> NoReturn:
    """Ends the process from any thread, past Apprise's handlers and retries."""
    print("\n" + json.dumps([delivery, why]), flush=True)
    os._exit(0)


class Guard:
    """Stands between Apprise and the network."""

    def __init__(self, url: str, allowed_hosts: Collection[str], *, rehearsal: bool) -> None:
        self.fixed: Collection[str] = ()
        self.failure = Delivery.FAILED, "did not take a message"
        self._url, self._allowed_hosts, self._rehearsal = url, allowed_hosts, rehearsal
        self._resolved: set[tuple[str, int]] = set()  # the addresses of hosts that have passed
        self._in_request = False  # one that has passed, and may connect to a proxy

    def install(self) -> None:
        send, resolve = requests.adapters.HTTPAdapter.send, socket.getaddrinfo

        def guarded_send(adapter: Any, request: Any, *args: Any, **options: Any) -> Any:
            parts = urlsplit(request.url)
            self._admit(parts.hostname or "", parts.port or (443, 80)[parts.scheme == "http"])
            self._in_request = True
            try:
                response = send(adapter, request, *args, **options)
            except requests.RequestException as error:
                self.failure = _failure_of(error)
                raise
            finally:
                self._in_request = False
            self.failure = Delivery.FAILED, f"was answered with HTTP status {response.status_code}"
            return response

        def guarded_resolve(host: Any, port: Any, *args: Any, **options: Any) -> Any:
            if not self._in_request:
                self._admit(str(host), int(port or 443))
            found = resolve(host, port, *args, **options)
            self._resolved |= {(str(each[4][0]), int(each[4][1])) for each in found}
            return found

        requests.adapters.HTTPAdapter.send = guarded_send  # type: ignore[method-assign,assignment]
        socket.getaddrinfo = guarded_resolve
        sys.addaudithook(self._audit)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in ("socket.connect", "socket.sendto"):
            return
        if not isinstance(address := args[1], tuple):
            answer(Delivery.REFUSED, "leads to a socket on the controller's own machine")
        if address[:2] not in self._resolved:
            self._admit(*address[:2])

    def _admit(self, host: str, port: int) -> None:
        if why := hosts.refusal(host, port, self._url, self.fixed, self._allowed_hosts):
            answer(Delivery.REFUSED, why)
        if self._rehearsal:
            answer(Delivery.DONE)


def _failure_of(error: requests.RequestException) -> tuple[Delivery, str]:
    hung_up = error.args and isinstance(error.args[0], ProtocolError)
    if hung_up or isinstance(error, requests.ReadTimeout):
        return Delivery.UNKNOWN, "gave no answer, and may not have got a message"
    if isinstance(error, requests.exceptions.SSLError):
        return Delivery.FAILED, "has a certificate that is not trusted, or does not speak TLS"
    return Delivery.FAILED, "cannot be reached"


def _service(url: str) -> Any:
    if (scheme := url.partition("://")[0].lower()) in _OF_THIS_MACHINE:
        answer(Delivery.REFUSED, f"is for a desktop, syslog or D-Bus ({scheme}://); use another")
    if not (options := url_to_dict(url)):  # type: ignore[no-untyped-call]
        answer(Delivery.REFUSED, _UNREADABLE)
    if any(map(options.get, _FILE_OPTIONS)):
        answer(Delivery.REFUSED, _NAMES_A_FILE)
    if not N_MGR[options["schema"]].enabled:
        answer(Delivery.REFUSED, "is for a service whose Python package is not installed")
    asset = apprise.AppriseAsset(
        app_id="asbuilt", app_desc="asbuilt", app_url="", image_url_mask="", image_url_logo="",
        async_mode=False, pgp_autogen=False, pem_autogen=False,
    )  # fmt: skip
    if (service := apprise.Apprise.instantiate(options, asset)) is None:
        answer(Delivery.REFUSED, _UNREADABLE)
    return service


def _refuse_file(*_: object, **__: object) -> NoReturn:
    answer(Delivery.REFUSED, _NAMES_A_FILE)


def main() -> None:
    url, given, allowed_hosts = json.load(sys.stdin)
    logging.disable()  # Apprise logs URLs
    guard = Guard(url, allowed_hosts, rehearsal=given is None)
    guard.install()
    # Templates, and whatever else a service loads from a file or an address.
    apprise.AppriseAttachment.add = _refuse_file  # type: ignore[method-assign]
    try:
        service = _service(url)
    except Exception:  # a parser's own error, which may quote the URL
        answer(Delivery.REFUSED, _UNREADABLE)
    guard.fixed = hosts.fixed_hosts(type(service))
    title, body, tone = given or _REHEARSAL
    if apprise.Apprise(service).notify(body, title, tone, apprise.NotifyFormat.TEXT):
        answer(Delivery.DONE)
    if given is None:
        answer(Delivery.REFUSED, "names nobody to send to")
    answer(*guard.failure)


if __name__ == "__main__":
    main()
