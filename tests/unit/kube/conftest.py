import json
import os
import shutil
from contextlib import ExitStack

import pytest

from asbuilt.core.errors import AsbuiltError
from asbuilt.kube.cluster import Cluster
from asbuilt.sandbox import certificates
from tests.support import commands
from tests.support.api_servers import ApiServer, client_certificate


class Desk:
    """A home folder with kubeconfigs, the servers that they may name, and two clients."""

    def __init__(self, folder, servers):
        self.folder, self.servers = folder, servers
        self.server = servers["staging"]

    def config(self, name="staging", *, cluster=(), user=None, context=(), **top):
        """One context, cluster and user, all called `name`. A field set to None is left out."""
        place = {"server": self.servers[name].url}
        place["certificate-authority"] = str(self.folder / "keys/ca.crt")
        parts = {
            "cluster": place | dict(cluster),
            "user": {"token": f"{name}-token"} if user is None else user,
            "context": {"cluster": name, "user": name} | dict(context),
        }
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            **{
                f"{part}s": [{"name": name, part: {k: v for k, v in body.items() if v is not None}}]
                for part, body in parts.items()
            },
        } | top

    def write(self, name, content):
        (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def connect(self, **settings):
        return Cluster.connect(str(self.write("config", self.config(**settings))))

    def agreed(self, kubeconfig=None, context=None):
        """Which server both clients call, as whom, and in which namespace; None if neither can."""
        flags = [f"--kubeconfig={kubeconfig}"] * bool(kubeconfig)
        flags += [f"--context={context}"] * bool(context)
        result = commands.run("kubectl", "get", "configmaps", *flags)
        theirs = self._called()
        try:
            cluster = Cluster.connect(kubeconfig, context)
            cluster.request("GET", f"/api/v1/namespaces/{cluster.default_namespace}/configmaps")
            self.error = ""
        except AsbuiltError as error:
            self.error = str(error)
        assert self._called() == theirs, f"kubectl: {result.err}\nasbuilt: {self.error}"
        return theirs

    def _called(self):
        found = None
        for name, server in self.servers.items():
            for call in server.calls if name != "default" else ():
                if call.path.endswith("/configmaps"):
                    place = name + call.path.partition("/api/")[0]
                    found = (place, call.user, call.path.split("/")[-2], *call.impersonated)
            server.calls.clear()
        return found


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    certificates.issue(folder := tmp_path_factory.mktemp("keys"))
    for name in ("ada", "lin"):
        client_certificate(folder, name)
    return folder


@pytest.fixture
def desk(tmp_path, keys, tools, monkeypatch):
    shutil.copytree(keys, tmp_path / "keys")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("KUBECONFIG", "POD_NAMESPACE"):
            monkeypatch.delenv(name)
    with ExitStack() as stack:
        kinds = {"staging": keys, "prod": keys, "plain": None, "default": None}
        servers = {name: stack.enter_context(ApiServer(tls)) for name, tls in kinds.items()}
        # Or kubectl, with no usable kubeconfig, would call whatever listens on port 8080.
        monkeypatch.setenv("KUBERNETES_MASTER", servers["default"].url)
        yield Desk(tmp_path, servers)
