"""The controller's HTTP endpoints: /metrics, /healthz, /readyz and /webhook."""

import gzip
import logging
import socket
import socketserver
import threading
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, Protocol

from asbuilt.core.errors import InputError
from asbuilt.instances.metrics import CONTENT_TYPE

MOST_WEBHOOK_BYTES = 5 << 20
_MOST_CONNECTIONS = 64
_DRAINED_BYTES = 32 << 20
log = logging.getLogger(__name__)


class Endpoints(Protocol):
    def exposition(self) -> bytes: ...

    def why_unhealthy(self) -> str: ...

    def why_unready(self) -> str: ...

    def webhook(self, headers: Mapping[str, str], body: bytes) -> tuple[HTTPStatus, str]: ...


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, listen: str, endpoints: Endpoints) -> None:
        host, _, port = listen.rpartition(":")
        if not port.isdecimal() or int(port) > 65535:
            raise InputError(f"--listen takes HOST:PORT, such as 127.0.0.1:8080, not {listen!r}")
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.endpoints = endpoints
        self._room = threading.Semaphore(_MOST_CONNECTIONS)
        try:
            super().__init__((host.strip("[]"), int(port)), _Handler)
        except OSError as error:
            raise InputError(
                f"cannot listen on {listen}: {error.strerror}; pick another address with --listen"
            ) from error
        self.address = f"{host}:{self.server_address[1]}"

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.1,), name="http", daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except OSError:
            pass  # the client has gone
        except Exception:
            log.exception("a request failed unexpectedly")
        finally:
            self._room.release()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10
    server_version, sys_version = "asbuilt", ""

    def do_GET(self) -> None:
        endpoints = self.server.endpoints
        match self.path.partition("?")[0]:
            case "/metrics":
                self._send_metrics(endpoints.exposition())
            case "/healthz":
                self._say_probe(endpoints.why_unhealthy())
            case "/readyz":
                self._say_probe(endpoints.why_unready())
            case "/webhook":
                self._say(HTTPStatus.METHOD_NOT_ALLOWED, "a webhook is a POST")
            case _:
                self._say(HTTPStatus.NOT_FOUND, "try /metrics, /healthz, /readyz or /webhook")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.path.partition("?")[0] != "/webhook":
            self._say(HTTPStatus.NOT_FOUND, "only /webhook takes a POST")
        elif not (length.isdecimal() and len(length) < 20):
            self._say(HTTPStatus.LENGTH_REQUIRED, "a webhook needs a Content-Length")
        elif int(length) > MOST_WEBHOOK_BYTES:
            self._say(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "a webhook has at most 5 MiB")
            self._drain(min(int(length), _DRAINED_BYTES))
        else:
            body = self.rfile.read(int(length))
            self._say(*self.server.endpoints.webhook(dict(self.headers), body))

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _drain(self, left: int) -> None:
        """Closing on unread data resets the connection, and the client would miss the answer."""
        while left > 0 and (chunk := self.rfile.read(min(left, 1 << 16))):
            left -= len(chunk)

    def _say_probe(self, problem: str) -> None:
        self._say(HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK, problem or "ok")

    def _say(self, status: HTTPStatus, text: str) -> None:
        self._send(status, f"{text}\n".encode(), {"Content-Type": "text/plain; charset=utf-8"})

    def _send_metrics(self, body: bytes) -> None:
        headers = {"Content-Type": CONTENT_TYPE}
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        self._send(HTTPStatus.OK, body, headers)

    def _send(self, status: HTTPStatus, body: bytes, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
