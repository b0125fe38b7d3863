"""The controller's HTTP endpoints: /metrics, /healthz, /readyz and /webhook."""

import contextlib
import gzip
import socket
import threading
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Protocol

from flask import Flask, Response, request
from waitress import wasyncore
from waitress.server import BaseWSGIServer, create_server
from werkzeug.exceptions import HTTPException

from asbuilt.core.errors import InputError
from asbuilt.instances.metrics import CONTENT_TYPE
from asbuilt.server.runtime.relay import is_wildcard

MOST_WEBHOOK_BYTES = 5 << 20
# Up to here a body is read before it is refused. Closing on unread data resets the connection,
# and the client would miss the answer.
_MOST_READ_BYTES = 32 << 20
_MOST_CONNECTIONS = 64
_SILENCE_SECONDS = 10
_THREADS = 8
_REFUSALS = {
    404: "try /metrics, /healthz, /readyz or /webhook",
    405: "a webhook is a POST",
    413: "a webhook has at most 5 MiB",
}


class Endpoints(Protocol):
    def exposition(self) -> bytes: ...

    def why_unhealthy(self) -> str: ...

    def why_unready(self) -> str: ...

    def webhook(self, headers: Mapping[str, str], body: bytes) -> tuple[HTTPStatus, str]: ...


class Server:
    """Holds its address from the start, and answers between `start` and `stop`."""

    def __init__(self, listen: str, endpoints: Endpoints) -> None:
        listener = _listen(listen)
        self.address = f"{listen.rpartition(':')[0]}:{listener.getsockname()[1]}"
        self._connections: dict[int, Any] = {}
        server = create_server(
            _application(endpoints),
            self._connections,
            sockets=[listener],
            ident="asbuilt",
            threads=_THREADS,
            connection_limit=_MOST_CONNECTIONS + 2,  # it counts its listener and its trigger
            channel_timeout=_SILENCE_SECONDS,
            cleanup_interval=1,
            max_request_body_size=_MOST_READ_BYTES,
            log_socket_errors=False,  # a client that has gone is no fault of ours
            asyncore_use_poll=True,  # select() fails once the process has 1,024 files open
        )
        assert isinstance(server, BaseWSGIServer)
        self._server = server
        self._thread = threading.Thread(target=server.run, name="http", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._server.task_dispatcher.shutdown(timeout=1)
        trigger: Any = self._server.trigger  # its stub says int
        # Only the loop's own thread may close its sockets. It ends when none is left.
        with contextlib.suppress(OSError):  # it was awake, and has closed the trigger too
            trigger.pull_trigger(lambda: wasyncore.close_all(self._connections))
        self._thread.join()


def _listen(listen: str) -> socket.socket:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--listen takes HOST:PORT, such as 127.0.0.1:8080, not {listen!r}")
    # As in Go, every address means both families: the same flag must serve a pod with only IPv6.
    both = is_wildcard(host) and socket.has_dualstack_ipv6()
    try:
        return socket.create_server(
            ("::" if both else host.strip("[]"), int(port)),
            family=socket.AF_INET6 if both or ":" in host else socket.AF_INET,
            dualstack_ipv6=both,
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {listen}: {error.strerror}; pick another address with --listen"
        ) from error


def _application(endpoints: Endpoints) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MOST_WEBHOOK_BYTES

    @app.get("/metrics")
    def metrics() -> Response:
        response = Response(endpoints.exposition(), content_type=CONTENT_TYPE)
        if request.accept_encodings["gzip"]:
            response.data, response.content_encoding = gzip.compress(response.data, 1), "gzip"
        return response

    @app.get("/healthz")
    def healthz() -> Response:
        return _probe(endpoints.why_unhealthy())

    @app.get("/readyz")
    def readyz() -> Response:
        return _probe(endpoints.why_unready())

    @app.post("/webhook")
    def webhook() -> Response:
        if request.content_length is None:
            return _text(HTTPStatus.LENGTH_REQUIRED, "a webhook needs a Content-Length")
        return _text(*endpoints.webhook(dict(request.headers), request.get_data()))

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        if request.method == "POST" and request.path != "/webhook":
            return _text(HTTPStatus.NOT_FOUND, "only /webhook takes a POST")
        code = error.code or HTTPStatus.INTERNAL_SERVER_ERROR
        return _text(code, _REFUSALS.get(code, error.name))

    return app


def _probe(problem: str) -> Response:
    return _text(HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK, problem or "ok")


def _text(status: int, text: str) -> Response:
    return Response(f"{text}\n", status, mimetype="text/plain")
