"""Git repositories without a forge, which are much quicker to push to, and what to put in them."""

import json

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from tests.support import objects
from tests.support.commands import run


class LocalRepository:
    def __init__(self, folder, algorithm="sha1"):
        self.folder, self.url = folder, f"file://{folder}"
        folder.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main", f"--object-format={algorithm}")

    def git(self, *arguments):
        return run("git", *arguments, cwd=self.folder, code=0).out.strip()

    def push(self, files, message="Update"):
        """Commits on the current branch; None deletes a file."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")


def config_map(name="settings", namespace=None, **data):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})


def deployment(name="web", replicas=1, image="registry.example/web:1"):
    manifest = objects.deployment("", name, replicas, image)
    del manifest["metadata"]["namespace"]
    return json.dumps(manifest)


def data(cluster, namespace, name="settings"):
    """What a live ConfigMap holds, or None."""
    live = cluster.get(ObjectRef(*CONFIG_MAP, namespace, name))
    return live and live.get("data", {})
