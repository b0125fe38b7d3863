"""`asbuilt ui` as a process or in this one, and its pages as text."""

import html
import json
import re
import urllib.error
import urllib.request
from contextlib import contextmanager
from typing import NamedTuple

from asbuilt.api.install import ensure_crd
from asbuilt.core.objects import STACK
from tests.support import kubeconfigs
from tests.support.commands import ASBUILT
from tests.support.objects import token_of
from tests.support.waiting import eventually


class Answer(NamedTuple):
    status: int
    headers: dict
    html: str

    @property
    def text(self):
        """Of the main part, on one line."""
        main = self.html.partition("<main")[2].partition(">")[2].partition("</main>")[0]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def fetch(url, method="GET", **headers):
    """Underscores in the names of headers stand for dashes."""
    given = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        reply = urllib.request.urlopen(urllib.request.Request(url, None, given, method=method))
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return Answer(reply.status, dict(reply.headers), reply.read().decode())


class Ui(NamedTuple):
    link: str
    process: object = None

    def url(self, path="/", query=""):
        return self.link.replace("/?", f"{path}?{query}{'&' * bool(query)}")

    def get(self, path="/", query="", **headers):
        return fetch(self.url(path, query), **headers)

    def showing(self, path, *words, **headers):
        """The page, once it has all of these."""
        __tracebackhide__ = True

        def shown():
            answer = self.get(path, **headers)
            assert all(each in answer.text for each in words), answer.text
            return answer

        return eventually(shown)


def start_ui(background, *flags, program=ASBUILT, env=None):
    process = background(*program, "ui", "--no-browser", *flags, env=env)

    def link():
        if process.popen.poll() is not None:
            raise RuntimeError(f"`asbuilt ui` has exited:\n{process.log()}")
        return re.search(r"http://\S+\n", process.log())

    return Ui(eventually(link)[0].strip(), process)


@contextmanager
def ui_of(cluster, namespace="", kubeconfig=None):
    """In this process, which is much quicker."""
    from asbuilt.web.serve import serving
    from asbuilt.web.viewer import Viewer

    with serving(Viewer(cluster, namespace, kubeconfig), "127.0.0.1:0") as pages:
        yield Ui(pages.admission.link)


def put_stack(
    cluster, namespace, name, reason="Applied", message="", url="git@a.example:b", **labels
):
    """A Stack that no controller serves, with the status that one could write."""
    labels["asbuilt.dev/shard"] = "nobody"
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    stack = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": STACK.name, "metadata": metadata}
    ensure_crd(cluster)
    cluster.apply(stack | {"spec": {"source": {"url": url, "path": message or "."}}})
    ready = {"type": "Ready", "status": str(reason == "Applied"), "reason": reason}
    ready |= {"message": message, "lastTransitionTime": "2026-01-01T00:00:00Z"}
    pending = {"revision": message, "digest": message, "plan": message}
    status = {"observedGeneration": 1, "conditions": [ready], "appliedRevision": "a" * 40}
    status |= {"pending": pending} if reason == "Held" else {}
    cluster.apply(stack | {"status": status}, subresource="status")


def kubeconfig_of(sandbox, namespace, account, folder):
    """A file whose context has that service account, and its namespace."""
    token = token_of(sandbox.control_plane.connect(), namespace, account)
    config = kubeconfigs.leading_to(sandbox, {"token": token})
    config["contexts"][0]["context"]["namespace"] = namespace
    (path := folder / account).write_text(json.dumps(config))
    return str(path)
