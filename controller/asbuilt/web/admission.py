"""Who gets an answer: only a request to our own address that has this run's token.

The token is in every link, and in no cookie: browsers send a host's cookies to all of its ports.
"""

import hmac
import secrets
from http import HTTPStatus
from ipaddress import IPv4Address

from flask import Flask, Response, redirect, request
from werkzeug import Response as BaseResponse

from asbuilt.core.errors import InputError


def require_loopback(listen: str) -> None:
    """Only as a browser would spell it, since `Host` is compared with it."""
    host, colon, _ = listen.rpartition(":")
    if not colon:
        raise InputError(f"--listen takes HOST:PORT, such as 127.0.0.1:8700, not {listen!r}")
    try:
        is_local = host in ("localhost", "[::1]") or IPv4Address(host).is_loopback
    except ValueError:
        is_local = False
    if not is_local:
        raise InputError(
            f"--listen takes a loopback address and a port, such as 127.0.0.1:8700 or [::1]:8700, "
            f"not {listen!r}: the pages are shown with your credentials. From another machine, "
            "forward the port with `ssh -L`"
        )


class Admission:
    def __init__(self, policy: str) -> None:
        self.token = secrets.token_urlsafe(24)
        self.address = ""  # HOST:PORT, once that is known
        self._tickets: set[str] = set()
        self._headers = {
            "Content-Security-Policy": f"{policy}; frame-ancestors 'none'",
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Resource-Policy": "same-origin",
        }

    @property
    def link(self) -> str:
        return f"http://{self.address}/?token={self.token}"

    def single_use_link(self) -> str:
        """For a browser's command line, which other users of the machine can read."""
        self._tickets.add(ticket := secrets.token_urlsafe(24))
        return f"http://{self.address}/?ticket={ticket}"

    def protect(self, app: Flask) -> None:
        app.before_request(self._check)
        app.after_request(self._add_headers)

    def _check(self) -> BaseResponse | None:
        names = (self.address, f"localhost:{self.address.rpartition(':')[2]}")
        host = request.headers.get("Host", "").lower()
        if host not in names and f"{host}:80" not in names:
            return _refusal("This is not the address that `asbuilt ui` printed.")
        if hmac.compare_digest(request.args.get("token", "").encode(), self.token.encode()):
            return None
        try:
            self._tickets.remove(request.args.get("ticket", ""))
        except KeyError:
            return _refusal("Open the link that `asbuilt ui` printed. Each run has a new token.")
        return redirect(self.link)

    def _add_headers(self, response: Response) -> Response:
        response.headers.update(self._headers)
        return response


def _refusal(text: str) -> Response:
    return Response(f"{text}\n", HTTPStatus.FORBIDDEN, mimetype="text/plain")
