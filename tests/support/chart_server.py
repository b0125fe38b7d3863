"""Charts on loopback, both as an HTTP repository and as an OCI registry, under any path."""

import gzip
import hashlib
import io
import json
import re
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_CONFIG = "application/vnd.cncf.helm.config.v1+json"
_CONTENT = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


class ChartServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        # Whatever a repository names is fetched from here, or not at all.
        self.mirrors = {
            "https://": f"http://{self.host}/",
            "http://": f"http://{self.host}/",
            "oci://": f"oci://{self.host}/",
        }
        self.charts, self.blobs = {}, {}
        self.pulled, self.logins = [], []  # the names of charts over HTTP; the headers sent

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def flags(self):
        return [f"--mirror={start}={to}" for start, to in self.mirrors.items()]

    def publish(self, name, version, files):
        """Gives the digest of its OCI manifest."""
        metadata = json.dumps({"apiVersion": "v2", "name": name, "version": version})
        inside = {
            f"{name}/{path}": text for path, text in ({"Chart.yaml": metadata} | files).items()
        }
        return self.push(name, version, {_CONTENT: packed(inside)}, metadata)

    def push(self, name, version, layers, config="{}", **more):
        """Any OCI artifact, from the bytes of its layers by their media types."""
        stored = [self._stored(*each) for each in layers.items()]
        config, layer = self._stored(_CONFIG, config.encode()), stored[0]
        manifest = {"schemaVersion": 2, "config": config, "layers": stored} | more
        digest = self._stored(_MANIFEST, json.dumps(manifest).encode())["digest"]
        self.charts.setdefault(name, {})[version] = digest, layer["digest"]
        return digest

    def archive(self, name, version):
        return self.blobs[self.charts[name][version][1]]

    def answer(self, path):
        self.pulled += re.findall(r"([^/]+)\.tgz$", path)
        if path.endswith("/index.yaml"):
            entries = {
                name: [
                    {"name": name, "version": version, "urls": [f"blobs/{layer}/{name}.tgz"]}
                    for version, (_, layer) in versions.items()
                ]
                for name, versions in self.charts.items()
            }
            return json.dumps({"apiVersion": "v1", "entries": entries}).encode()
        if found := re.search("sha256:[0-9a-f]{64}", path):
            return self.blobs.get(found[0])
        if found := re.search(r"/([^/]+)/tags/list", path):
            return json.dumps({"tags": list(self.charts.get(found[1], ()))}).encode()
        if found := re.search(r"/([^/]+)/manifests/(.+)", path):
            return self.blobs.get(self.charts.get(found[1], {}).get(found[2], [None])[0])
        return b"{}" if path == "/v2/" else None

    def _stored(self, media_type, data):
        self.blobs[_digest(data)] = data
        return {"mediaType": media_type, "digest": _digest(data), "size": len(data)}


def packed(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, text in files.items():
            data = text.encode() if isinstance(text, str) else text
            member = tarfile.TarInfo(path)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return gzip.compress(archive.getvalue(), mtime=0)


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.logins += self.headers.get_all("Authorization", [])
        body = self.server.answer(self.path)
        self.send_response(404 if body is None else 200)
        body = body or b""
        self.send_header("Content-Type", _MANIFEST if "/manifests/" in self.path else "text/plain")
        self.send_header("Docker-Content-Digest", _digest(body))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
