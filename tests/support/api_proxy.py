"""A proxy before the sandbox's API server, which fails, holds or delays chosen requests."""

import http.client
import json
import math
import re
import ssl
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.support.api_servers import Serving
from tests.support.waiting import eventually

UNAVAILABLE = {"kind": "Status", "code": 503, "message": "the server is overloaded"}
# A write of this ConfigMap that is no dry run.
WRITE = r"^PATCH \S+/configmaps/{}\?(?!.*dryRun)"
_HOP = ("host", "connection", "content-length", "transfer-encoding")


@dataclass
class Rule:
    action: str
    pattern: str  # searched for in "METHOD /path?query"
    account: str  # only requests made as a service account of this name, if given
    times: float
    hits: int = 0
    answered: int = 0  # by the real server
    ended: threading.Event = field(default_factory=threading.Event)

    def end(self):
        """Lets what it holds go on, and matches no more."""
        self.ended.set()

    def wait(self):
        """Until it has had its effect on a request."""
        eventually(lambda: self.answered if self.action == "hold answer" else self.hits)


class ApiProxy(Serving, ThreadingHTTPServer):
    """A program that is started with `env` reaches the cluster through it."""

    request_queue_size = 128

    def __init__(self, control_plane, folder):
        super().__init__(("127.0.0.1", 0), _Forward)
        keys = control_plane.certificates
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(keys.certificate, keys.key)
        self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.upstream = urlsplit(control_plane.url).netloc
        self.trust = ssl.create_default_context(cafile=keys.authority)
        config = json.loads(control_plane.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self.server_port}"
        (folder / "proxied").write_text(json.dumps(config))
        self.env = {"KUBECONFIG": folder / "proxied"}
        self.closed = threading.Event()
        self.silenced, self.watches = set(), {}
        self._rules, self._lock = [], threading.Lock()

    def __exit__(self, *error):
        for event in (self.closed, *(rule.ended for rule in self._rules)):
            event.set()
        super().__exit__(*error)

    def on(self, action, pattern="", *, account="", times=math.inf):
        """Adds a rule, and gives it. The actions:

        refuse: answers 503.  garble: answers 200, with JSON that breaks off.
        hold: forwards when the rule ends.  hold answer: forwards at once, and answers then.
        deliver late: hangs up, and forwards when the rule ends.
        """
        self._rules.append(rule := Rule(action, pattern, account, times))
        return rule

    def silence(self, resource):
        """The running watches of this resource stay open, and never carry another byte."""
        found = eventually(
            lambda: [k for k, path in self.watches.copy().items() if resource in path]
        )
        self.silenced.update(found)

    def rule_for(self, line, user):
        with self._lock:
            for rule in self._rules:
                active = rule.hits < rule.times and not rule.ended.is_set()
                theirs = rule.account in ("", user.rpartition(":")[2])
                if active and theirs and re.search(rule.pattern, line):
                    rule.hits += 1
                    return rule
        return Rule("forward", "", "", 1)


class _Forward(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.far = http.client.HTTPSConnection(self.server.upstream, context=self.server.trust)
        try:
            super().handle()
        finally:
            self.server.watches.pop(self, None)
            self.far.close()

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        line, user = f"{self.command} {self.path}", self.headers.get("Impersonate-User", "")
        rule = self.server.rule_for(line, user)
        if rule.action == "refuse":
            self._answer(503, json.dumps(UNAVAILABLE).encode())
        elif rule.action == "garble":
            self._answer(200, b'{"kind": ')
        else:
            self._forward(rule, sent)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def _forward(self, rule, sent):
        if rule.action == "deliver late":
            self.connection.shutdown(2)
        if rule.action in ("hold", "deliver late"):
            rule.ended.wait()
        self.far.putrequest(self.command, self.path, skip_accept_encoding=True)
        for name, value in self.headers.items():  # a name can repeat, as Impersonate-Group does
            if name.lower() not in _HOP:
                self.far.putheader(name, value)
        self.far.putheader("Content-Length", len(sent))
        self.far.endheaders(sent)
        reply = self.far.getresponse()
        headers = [each for each in reply.getheaders() if each[0].lower() not in _HOP]
        if "watch=true" in self.path and reply.status == 200:
            self._stream(reply, headers)
            return
        body = reply.read()
        rule.answered += 1
        if rule.action == "hold answer":
            rule.ended.wait()
        self._answer(reply.status, body, headers)

    def _stream(self, reply, headers):
        self._begin(200, [*headers, ("Transfer-Encoding", "chunked")])
        self.server.watches[self] = self.path
        while True:
            chunk = reply.read1()
            if self in self.server.silenced:
                self.server.closed.wait()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            if not chunk:
                break
        del self.server.watches[self]

    def _answer(self, code, body, headers=(("Content-Type", "application/json"),)):
        self._begin(code, [*headers, ("Content-Length", len(body))])
        self.wfile.write(body)

    def _begin(self, code, headers):
        self.send_response_only(code)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def api_proxy(sandbox, tmp_path):
    with ApiProxy(sandbox.control_plane, tmp_path) as running:
        yield running
