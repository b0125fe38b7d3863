"""Real controllers as child processes, and the Stacks that they look after."""

import json
import re
import urllib.error
import urllib.request

import pytest

from asbuilt.core.objects import SECRET, STACK, Kind, ObjectRef
from tests.support.commands import ASBUILT
from tests.support.objects import unique
from tests.support.repositories import LocalRepository
from tests.support.waiting import eventually


class Controller:
    """One `asbuilt run`. `home` is its own namespace, and `cache` holds its mirrors."""

    def __init__(self, process, home, cache):
        self.process, self.home, self.cache = process, home, cache
        self.may_log_traceback = False
        self.url = f"http://{self.wait_for_log('listening')['address']}"

    def logged(self, message=None):
        lines = self.process.log().rpartition("\n")[0].splitlines()
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        return [each for each in entries if message in (None, each["message"])]

    def wait_for_log(self, message):
        def found():
            if self.process.popen.poll() is not None:
                pytest.fail(f"the controller has exited:\n{self.process.log()}")
            return self.logged(message)

        return eventually(found)[-1]

    def request(self, path, body=None, headers=None):
        """The status and the text; a POST if there is a body."""
        try:
            reply = urllib.request.urlopen(
                urllib.request.Request(self.url + path, body, headers or {})
            )
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read().decode()

    def series(self, name, **labels):
        """The value of each series of a metric that has these labels, by its line's start."""
        lines = re.findall(rf"^({name}(?:{{.*}})?) (\S+)$", self.request("/metrics")[1], re.M)
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return {line: float(value) for line, value in lines if all(w in line for w in wanted)}

    def metric(self, name, **labels):
        """The sum of those series."""
        return sum(self.series(name, **labels).values())


class Stack:
    def __init__(self, cluster, namespace, name):
        self.cluster, self.namespace, self.name = cluster, namespace, name
        self.ref = ObjectRef(*STACK, namespace, name)
        self.options = ("--stack", name, "-n", namespace)  # for the command line

    def get(self):
        return self.cluster.get(self.ref)

    @property
    def status(self):
        return self.get().get("status", {})

    def condition(self, kind):
        """Empty if there is none of this type."""
        return next(
            (each for each in self.status.get("conditions", ()) if each["type"] == kind), {}
        )

    def request_sync(self):
        """What `asbuilt sync` does, but for waiting. Gives the token that `lastSync` will have."""
        token = unique("sync")
        self.cluster.patch(self.ref, {"metadata": {"annotations": {"asbuilt.dev/sync": token}}})
        return token

    def sync(self):
        """Returns when the controller has fetched and planned, whatever came of it."""
        token = self.request_sync()
        eventually(lambda: self.status.get("lastSync") == token)

    def edit(self, **spec):
        self.cluster.patch(self.ref, {"spec": spec})

    def set_secret(self, **data):
        ref = ObjectRef(*SECRET, self.namespace, f"{self.name}-git")
        self.cluster.patch(ref, {"stringData": data})

    def wait(self, reason="Applied", revision=None, *, saying="", kind="Ready", timeout=60):
        """The condition, once it has this reason for the current spec."""
        __tracebackhide__ = True

        def reached():
            live = self.get()
            status = live.get("status", {})
            found = next((c for c in status.get("conditions", ()) if c["type"] == kind), {})
            assert found.get("reason") == reason, f"{self.name} is not {reason}: {found}"
            assert saying in found["message"]
            assert status["observedGeneration"] == live["metadata"]["generation"]
            assert revision in (None, status.get("appliedRevision")), status.get("appliedRevision")
            return found

        return eventually(reached, timeout)

    def events(self):
        fields = f"involvedObject.kind=Stack,involvedObject.name={self.name}"
        found = self.cluster.items(Kind("", "Event"), self.namespace, fields=fields)
        return sorted(found, key=lambda each: int(each["metadata"]["resourceVersion"]))

    def reasons(self):
        """Those of its Events, oldest first."""
        return [each["reason"] for each in self.events()]


@pytest.fixture
def start_controller(background, cluster, new_namespace, tmp_path):
    """`start_controller(*flags)`, for a cluster named `test`. All share one Lease and one cache.

    It returns once that process leads, or with `standby=True` once it stands by.
    """
    home, started = new_namespace("asbuilt"), []

    def start(*flags, standby=False, env=None):
        own = ("--listen=127.0.0.1:0", f"--namespace={home}", f"--cache-dir={tmp_path / 'cache'}")
        process = background(*ASBUILT, "run", *own, "--cluster-name=test", *flags, env=env)
        started.append(running := Controller(process, home, tmp_path / "cache"))
        running.wait_for_log("standing by" if standby else "leading")
        cluster.discovery.forget()  # it may have created the CRD
        return running

    yield start
    for each in started:
        assert each.may_log_traceback or "Traceback" not in each.process.log()


@pytest.fixture
def controller(start_controller):
    return start_controller("--allow-local-repos")


@pytest.fixture
def new_stack(cluster, namespace, request):
    """`new_stack(repository, "shop", path="shop", review="strict")` makes what `track` would.

    The repository is one on Gitea, which `bot` then comments on, or anything else with a `url`.
    `source` and `secret` add to those; other keywords are fields of the spec.
    """
    from asbuilt.api.install import ensure_crd
    from asbuilt.client import tracking

    def create(repository, name="shop", *, namespace=namespace, role="admin", **spec):
        source = {"url": repository.url, "path": spec.pop("path", name)} | spec.pop("source", {})
        secret, labels = spec.pop("secret", {}), spec.pop("labels", {})
        if hasattr(repository, "gitea"):
            secret = {"password": request.getfixturevalue("bot").token} | secret
            spec = {"forge": {"gitea": {}}} | spec
        data = {k: v if isinstance(v, bytes) else v.encode() for k, v in secret.items()}
        spec = {"source": source, "interval": "500ms"} | spec
        objects = tracking.bundle((namespace, name), spec, data, role)
        objects[-1]["metadata"]["labels"] = labels
        ensure_crd(cluster)
        for each in objects:
            cluster.apply(each)
        return Stack(cluster, namespace, name)

    return create


@pytest.fixture
def origin(tmp_path):
    """An empty repository on this disk, which `controller` may read."""
    return LocalRepository(tmp_path / "origin")
