"""An HTTP server on loopback that records its requests and can be told to misbehave."""

import json
import re
import ssl
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import httpx


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    content: bytes
    code: int = 0

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def json(self):
        return json.loads(self.content)


@dataclass
class Reply:
    code: int
    body: object = None  # JSON, or bytes
    headers: dict = field(default_factory=dict)


@dataclass
class Fault:
    pattern: str  # searched for in "METHOD /path"
    reply: Reply | None  # None hangs up
    times: float
    handled: bool  # the request takes effect all the same


class Server:
    def __init__(self, certificates=None):
        self.requests, self.faults = [], []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates.certificate, certificates.key)
            self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        self.host = f"127.0.0.1:{self._http.server_port}"
        self.url = f"{'https' if certificates else 'http'}://{self.host}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._http.shutdown()
        self._http.server_close()

    def fail(self, pattern, reply=None, times=float("inf"), handled=False):
        self.faults.append(Fault(pattern, reply, times, handled))

    def writes(self):
        return [each for each in self.requests if each.method != "GET"]

    def handle(self, request):
        """A bare server has only the replies that `fail` has given it."""
        return Reply(501)

    def answer(self, request):
        self.requests.append(request)
        for fault in self.faults:
            if fault.times and re.search(fault.pattern, f"{request.method} {request.path}"):
                fault.times -= 1
                if fault.handled:
                    self.handle(request)
                return fault.reply
        return self.handle(request)


class Proxy(Server):
    def __init__(self, upstream):
        self._client = httpx.Client(base_url=upstream, trust_env=False, timeout=60)
        super().__init__()

    def __exit__(self, *error):
        super().__exit__()
        self._client.close()

    def handle(self, request):
        hop = ("host", "connection", "content-length", "content-encoding", "transfer-encoding")
        sent = {name: value for name, value in request.headers.items() if name not in hop}
        got = self._client.request(
            request.method, request.target, headers=sent, content=request.content
        )
        headers = {name: value for name, value in got.headers.items() if name not in hop}
        return Reply(got.status_code, got.content, headers)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, content)
        if not (reply := self.server.owner.answer(request)):
            return
        request.code = reply.code
        body = b"" if reply.body is None else reply.body
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(reply.code)
        for name, value in {**reply.headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass
