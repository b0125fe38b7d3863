"""The controller's HTTP endpoints: /metrics, /healthz, /readyz and /webhook."""

import gzip
from collections.abc import Mapping
from http import HTTPStatus
from typing import Protocol

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from asbuilt.instances.metrics import CONTENT_TYPE
from asbuilt.server.runtime.wsgi import WsgiServer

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


class Server(WsgiServer):
    def __init__(self, listen: str, endpoints: Endpoints) -> None:
        super().__init__(
            listen,
            _application(endpoints),
            threads=_THREADS,
            connection_limit=_MOST_CONNECTIONS + 2,  # it counts its listener and its trigger
            channel_timeout=_SILENCE_SECONDS,
            max_request_body_size=_MOST_READ_BYTES,
        )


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
