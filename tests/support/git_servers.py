"""Real Git servers on loopback for a LocalRepository: git's own HTTP backend, and OpenSSH."""

import base64
import getpass
import os
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from asbuilt.sandbox.processes import free_port
from tests.support.commands import run
from tests.support.waiting import eventually


class HttpGit(ThreadingHTTPServer):
    """Set `mode` to "hang" or "down", and `tokens` to those that it takes."""

    def __init__(self, repository, tokens=(), certificates=None):
        super().__init__(("127.0.0.1", 0), _Backend)
        self.repository, self.tokens, self.mode = repository, set(tokens), "up"
        self.fetches, self.packs, self.hung = 0, 0, 0
        # `moved` maps the start of a path to where it redirects; `logins` has the passwords sent.
        self.moved, self.redirect_code, self.logins = {}, 302, []
        if certificates:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificates.certificate, certificates.key)
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        scheme = "https" if certificates else "http"
        self.url = f"{scheme}://127.0.0.1:{self.server_port}/{repository.folder.name}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # clients are cut off on purpose


class _Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        server.logins += [login.decode().partition(":")[2]] if login else []
        moved = next((start for start in server.moved if path.startswith(start)), None)
        if server.mode == "hang":
            server.hung += 1
            self.rfile.read()  # until the client gives up
            server.hung -= 1
        elif server.mode == "down":
            self.send_error(503)
        elif server.tokens and login.decode().partition(":")[2] not in server.tokens:
            self.send_error(401)
        elif moved:
            self.send_response(server.redirect_code)
            self.send_header("Location", server.moved[moved] + self.path.removeprefix(moved))
            self.send_header("Content-Length", "0")
            self.end_headers()
        else:
            server.fetches += path.endswith("/info/refs")
            variables = {
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": str(server.repository.folder.parent),
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            }
            reply = subprocess.run(
                ["git", "http-backend"], input=body, env=variables, capture_output=True
            ).stdout
            head, _, content = reply.partition(b"\r\n\r\n")
            server.packs += b"packfile\n" in content
            status = head.split(b"\r\n")[0][8:] if head.startswith(b"Status: ") else b"200 OK"
            framing = (status, len(content), head, content)
            self.wfile.write(b"HTTP/1.0 %b\r\nContent-Length: %d\r\n%b\r\n\r\n%b" % framing)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


def ssh_key(path):
    """The private and the public half."""
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path, code=0)
    return path.read_bytes(), path.with_suffix(".pub").read_bytes()


@contextmanager
def sshd(repository, folder, port=None):
    """Gives its `url`, and the `identity` and `known_hosts` that it needs."""
    program = Path("/usr/sbin/sshd")
    if not program.exists():
        pytest.skip("install OpenSSH's server to test Git over SSH")
    if os.geteuid() == 0:  # what its service unit would do
        Path("/run/sshd").mkdir(exist_ok=True)
    (_, host_key), (identity, _) = ssh_key(folder / "host"), ssh_key(folder / "user")
    port = port or free_port()
    options = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
        "AuthenticationMethods": "publickey",
        "PidFile": "none",
        "StrictModes": "no",
    }
    flags = [f"-o{name}={value}" for name, value in options.items()]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-D", "-e", "-f", os.devnull, *flags]) as server:
        try:
            eventually(listening)
            yield SimpleNamespace(
                url=f"ssh://{getpass.getuser()}@127.0.0.1:{port}{repository.folder}",
                identity=identity,
                known_hosts=f"[127.0.0.1]:{port} ".encode() + host_key,
            )
        finally:
            server.terminate()
