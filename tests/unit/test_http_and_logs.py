"""The controller's HTTP server, with made-up answers behind it, and its logs."""

import json
import socket
import sys
from datetime import datetime
from http import HTTPStatus
from types import SimpleNamespace

import httpx
import pytest

from asbuilt.core.errors import InputError
from asbuilt.server.runtime.http import MOST_WEBHOOK_BYTES, Server
from tests.support.commands import run


@pytest.fixture
def served():
    endpoints = SimpleNamespace(
        exposition=lambda: b"up 1\n",
        why_unhealthy=lambda: "",
        why_unready=lambda: "starting",
        webhook=lambda headers, body: (HTTPStatus.ACCEPTED, f"{headers.get('X-Sign')} {len(body)}"),
    )
    server = Server("127.0.0.1:0", endpoints)
    server.start()
    with httpx.Client(base_url=f"http://{server.address}", trust_env=False) as client:
        yield SimpleNamespace(client=client, endpoints=endpoints, address=server.address)
        server.stop()  # with a connection still open


@pytest.mark.parametrize(
    ("method", "path", "size", "status", "text"),
    [
        ("GET", "/healthz?x=1", 0, 200, "ok"),
        ("GET", "/readyz", 0, 503, "starting"),
        ("GET", "/", 0, 404, "try /metrics"),
        ("GET", "/webhook", 0, 405, "a POST"),
        ("POST", "/metrics", 1, 404, "only /webhook"),
        ("POST", "/webhook", MOST_WEBHOOK_BYTES, 202, f"yes {MOST_WEBHOOK_BYTES}"),
        ("POST", "/webhook", MOST_WEBHOOK_BYTES + 1, 413, "at most 5 MiB"),
    ],
)
def test_answers(served, method, path, size, status, text):
    reply = served.client.request(method, path, content=b"x" * size, headers={"X-Sign": "yes"})
    assert reply.status_code == status
    assert reply.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert text in reply.text


@pytest.mark.parametrize("encoding", ["gzip", "identity"])
def test_metrics_are_compressed_on_request(served, encoding):
    reply = served.client.get("/metrics", headers={"Accept-Encoding": encoding})
    assert (reply.text, reply.headers.get("Content-Encoding", "identity")) == ("up 1\n", encoding)


@pytest.mark.parametrize(("header", "status"), [("", 411), (f"Content-Length: {1 << 40}\r\n", 413)])
def test_a_webhook_of_no_or_huge_length_is_refused_unread(served, header, status):
    with socket.create_connection(served.address.split(":"), timeout=30) as connection:
        connection.sendall(f"POST /webhook HTTP/1.1\r\nHost: x\r\n{header}\r\n".encode())
        assert int(connection.recv(100).split()[1]) == status


def test_a_failure_shows_nothing_and_ends_nothing(served):
    served.endpoints.exposition = lambda: {}["CANARY"]
    reply = served.client.get("/metrics")
    assert (reply.status_code, reply.text) == (500, "Internal Server Error\n")
    assert served.client.get("/healthz").status_code == 200


def test_an_address_that_cannot_be_used(served):
    for listen, words in [(served.address, "cannot listen"), ("8080x", "takes HOST:PORT")]:
        with pytest.raises(InputError, match=words):
            Server(listen, served.endpoints)


LOGGING = """
import logging, pathlib
from asbuilt.server.runtime import logs
logs.configure("info", as_json={})
log = logging.getLogger("asbuilt.test")
log.debug("too fine")
logging.getLogger("httpx").warning("a library's")
log.info("%d → done", 2, extra=dict(file=pathlib.Path("a\\udcff"), count=2))
try:
    1 / 0
except ZeroDivisionError:
    log.exception("failed")
"""


def test_json_logs_keep_their_keys():
    lines = run(sys.executable, "-c", LOGGING.format(True), code=0).err.splitlines()
    done, failed = map(json.loads, lines)
    assert datetime.fromisoformat(done.pop("time")).tzname() == "UTC"
    assert done == {"level": "info", "message": "2 → done", "file": "a\udcff", "count": 2}
    assert list(failed) == ["time", "level", "message", "traceback"]
    assert "ZeroDivisionError" in failed["traceback"]


def test_text_logs():
    done, _ = run(sys.executable, "-c", LOGGING.format(False), code=0).err.splitlines()
    assert done[9:] == 'info    2 → done file="a\\udcff" count=2'


@pytest.mark.parametrize("as_json", [True, False])
def test_logs_hold_no_terminal_escape(as_json):
    program = LOGGING.format(as_json).strip()
    program += '\nlogging.getLogger("asbuilt").info("x", extra={"error": "<\\x1b\\x9b\\u202e>"})'
    last = run(sys.executable, "-c", program, code=0).err.splitlines()[-1]
    assert "u202e>" in last
    assert last.isascii()
    assert last.isprintable()
