"""A Helm repository on loopback, which notes what it is asked for."""

import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ChartRepository(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.archives, self.entries, self.pulled, self.logins = {}, {}, [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def publish(self, name, version, files):
        """Gives the chart's archive."""
        chart = {"apiVersion": "v2", "name": name, "version": version}
        packed, file = io.BytesIO(), f"{name}-{version}.tgz"
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, text in {"Chart.yaml": json.dumps(chart), **files}.items():
                member = tarfile.TarInfo(f"{name}/{path}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        self.archives[file] = packed.getvalue()
        self.entries.setdefault(name, []).append(chart | {"urls": [file]})
        return self.archives[file]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.lstrip("/")
        if login := self.headers.get("Authorization"):
            server.logins.append(login)
        if name == "index.yaml":
            body = json.dumps({"apiVersion": "v1", "entries": server.entries}).encode()
        elif body := server.archives.get(name):
            server.pulled.append(name)
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        return None

    def log_message(self, *_):
        pass
