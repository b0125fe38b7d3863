"""Small servers on loopback that note who calls: an API server, and proxies in front of it."""

import base64
import json
import select
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from asbuilt.sandbox import certificates

_CONFIG_MAPS = {"resource": "configmaps", "scope": "Namespaced", "verbs": ["list"]}
_CONFIG_MAPS["responseKind"] = {"group": "", "version": "v1", "kind": "ConfigMap"}
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
EMPTY_LIST = {"apiVersion": "v1", "kind": "ConfigMapList", "items": []}
EMPTY_LIST["metadata"] = {"resourceVersion": "7"}


class Call(NamedTuple):
    method: str
    path: str
    query: dict
    user: str  # the token, or else the username, or else the certificate's name
    impersonated: list
    body: str


class Answer(NamedTuple):
    code: int = 200
    body: object = EMPTY_LIST
    headers: tuple = ()


def client_certificate(folder, name):
    """Writes NAME.crt, which signs itself, and NAME.key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    hour = timedelta(hours=1)
    draft = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - hour, now + hour)
    pem = draft.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    (folder / f"{name}.crt").write_bytes(pem)
    certificates.write_key(folder / f"{name}.key", key)


class Serving:
    daemon_threads = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # a client that hangs up


class ApiServer(Serving, ThreadingHTTPServer):
    """Serves discovery itself. Other calls are noted in `calls`, and get `answer(call)`."""

    def __init__(self, keys=None):
        """`keys` is a folder from `certificates.issue`; every certificate in it is trusted."""
        super().__init__(("127.0.0.1", 0), _Api)
        self.url = f"{'https' if keys else 'http'}://127.0.0.1:{self.server_port}"
        self.calls, self.answer = [], lambda call: Answer()
        if keys:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(keys / "server.crt", keys / "server.key")
            tls.verify_mode = ssl.CERT_OPTIONAL
            for file in keys.glob("*.crt"):
                tls.load_verify_locations(file)
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)

    @property
    def users(self):
        return [call.user for call in self.calls]


class _Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if url.path.endswith(("/api", "/apis")):
            core = url.path.endswith("/api")
            version = {"version": "v1", "resources": [_CONFIG_MAPS] * core}
            group = {"metadata": {"name": "" if core else "apps"}, "versions": [version]}
            head = {"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList"}
            answer = Answer(200, head | {"items": [group]}, [("Content-Type", _DISCOVERY)])
        else:
            impersonated = sorted(
                f"{name.lower()}={value.encode('latin-1').decode()}"
                for name, value in self.headers.items()
                if name.startswith("Impersonate-")
            )
            query = dict(parse_qsl(url.query))
            call = Call(self.command, url.path, query, self._user(), impersonated, sent)
            self.server.calls.append(call)
            answer = self.server.answer(call)
        self.send_response(answer.code)
        for name, value in ({"Content-Type": "application/json"} | dict(answer.headers)).items():
            self.send_header(name, value)
        if callable(answer.body):  # a stream, silent until that returns
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            answer.body()
            self.wfile.write(b"0\r\n\r\n")
            return
        body = json.dumps(answer.body).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_PUT = do_GET  # noqa: N815

    def _user(self):
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        if scheme:
            return base64.b64decode(value).decode() if scheme == "Basic" else value
        peer = isinstance(self.connection, ssl.SSLSocket) and self.connection.getpeercert()
        return peer["subject"][0][0][1] if peer else ""

    def log_message(self, *_):
        pass


class Proxy(Serving, ThreadingTCPServer):
    """Speaks CONNECT and SOCKS5. It notes what it is asked for, and always leads to `server`."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.target, self.asked = server.server_address, set()


class _Tunnel(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        self.server.asked.add(self._socks() if self.rfile.read(1) == b"\5" else self._connect())
        with socket.create_connection(self.server.target) as far:
            other = {self.connection: far, far: self.connection}
            while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                other[end].sendall(data)

    def _connect(self):
        host, login = self.rfile.readline().split()[1].decode().rpartition(":")[0], ""
        while line := self.rfile.readline().strip():
            if line.lower().startswith(b"proxy-authorization"):
                login = base64.b64decode(line.split()[-1]).decode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return host, login

    def _socks(self):
        def counted():
            return self.rfile.read(self.rfile.read(1)[0])

        login = ""
        if 2 in counted():
            self.wfile.write(b"\5\2")
            self.rfile.read(1)
            login = f"{counted().decode()}:{counted().decode()}"
            self.wfile.write(b"\1\0")
        else:
            self.wfile.write(b"\5\0")
        named = self.rfile.read(4)[3] == 3
        host = counted().decode() if named else socket.inet_ntoa(self.rfile.read(4))
        self.rfile.read(2)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        return host, login
