"""A cluster of its own for a row, with Stacks as `asbuilt track` makes them, and a controller."""

import hmac
import threading
import time
from contextlib import contextmanager

import httpx

from asbuilt.api.install import ensure_crd
from asbuilt.client import tracking
from asbuilt.core import parallel
from asbuilt.core.objects import STACK, ObjectRef, StackId
from asbuilt.kube.watch import Watch
from asbuilt.sandbox.processes import free_port
from asbuilt.sandbox.repository import Repository
from asbuilt.sandbox.sandbox import Sandbox
from tests.benchmarks.harness import cpu_seconds, say
from tests.benchmarks.workload import ASBUILT, app
from tests.support.commands import Background
from tests.support.instances import samples
from tests.support.objects import create_namespace

POLL_SECONDS = 2
_WEBHOOK_SECRET = b"bench"


def running_app(name, tag):
    """The usual four objects, with one pod."""
    return app(name, tag).replace("replicas: 0", "replicas: 1")


class Tally:
    """Follows what `describe` says of each object of a kind. Listing would load the cluster."""

    def __init__(self, cluster, kind, describe):
        self._kind, self._changed = kind, threading.Condition()
        self._watch = Watch(cluster, kind, describe, on_change=self._note).start()
        assert self._watch.synced.wait(120)

    def of(self, name):
        return self._watch.get(ObjectRef(*self._kind, *name))

    def wait(self, names, wanted, timeout):
        """Until that is said of all of them."""
        deadline, waiting = time.monotonic() + timeout, list(names)
        with self._changed:
            while waiting:
                if (said := self.of(waiting[-1])) == wanted:
                    waiting.pop()
                    continue
                left = deadline - time.monotonic()
                assert left > 0, f"{waiting[-1]} is still {said}, and not {wanted}"
                self._changed.wait(left)

    def stop(self):
        self._watch.stop()

    def _note(self, *_):
        with self._changed:
            self._changed.notify_all()


class Fleet:
    def __init__(self, sandbox):
        self.sandbox, self.cluster = sandbox, sandbox.control_plane.connect()
        self.stacks = []

    @classmethod
    @contextmanager
    def new(cls, *, audit=False):
        """The controller watches whole kinds, so what other rows left would count against it."""
        with Sandbox(audit=audit) as sandbox:
            yield cls(sandbox)

    def spread(self, count, namespaces):
        """Names for so many apps, in new namespaces."""
        made = [create_namespace(self.cluster, f"team-{n}") for n in range(min(namespaces, count))]
        return [StackId(made[n % len(made)], f"app-{n}") for n in range(count)]

    def track(self, stacks, files, interval=f"{POLL_SECONDS}s"):
        """Each Stack has a folder of its name, and its own account, binding and Secret."""
        gitea = self.sandbox.gitea
        self.stacks, self.repository = stacks, Repository.create(gitea, "deploy")
        self.commit = self.repository.push(files)
        self.repository.grant(bot := gitea.create_user("bot"))
        secret = {"password": bot.token.encode(), "webhookSecret": _WEBHOOK_SECRET}
        ensure_crd(self.cluster)

        def create(stack):
            spec = {
                "source": {"url": self.repository.url, "path": stack.name},
                "forge": {"gitea": {}},
                "interval": interval,
                "serviceAccountName": f"{stack.name}-deployer",
                "timeout": "30m",
            }
            for each in tracking.bundle(stack, spec, secret, "admin"):
                self.cluster.create(each)

        parallel.each(create, stacks)

    @contextmanager
    def controller(self):
        """Runs `asbuilt run` with its default settings."""
        address = f"127.0.0.1:{free_port()}"
        self.states = Tally(self.cluster, STACK, _state)
        self._http = httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=120)
        command = ASBUILT, "run", "--listen", address, "-n", "default"
        env = {"KUBECONFIG": self.sandbox.kubeconfig, "HOME": self.sandbox.processes.folder}
        self.process = Background(self.sandbox.processes, command, "controller", env)
        say(f"  the controller is process {self.process.pid}")
        try:
            yield
            assert "Traceback" not in self.process.log()
        except Exception:
            say(self.process.log()[-5000:])
            raise
        finally:
            self.process.kill()
            self.states.stop()
            self._http.close()

    def send_webhook(self):
        body = self.repository.full_name.encode()
        headers = {"X-Gitea-Signature": hmac.digest(_WEBHOOK_SECRET, body, "sha256").hex()}
        self._http.post("/webhook", content=body, headers=headers).raise_for_status()

    def wait_until_applied(self, commit, stacks=None):
        self.states.wait(stacks or self.stacks, ("Applied", commit), 120 + len(self.stacks))

    def wait_until_quiet(self, seconds=POLL_SECONDS + 0.5):
        """Until so long has passed without a plan or a comment."""
        done = None
        for _ in range(100):
            if done == (done := (self.steps("plan"), self.steps("comment"))):
                return
            time.sleep(seconds)
        raise AssertionError("the controller never comes to rest")

    def steps(self, step):
        found = samples(self._http.get("/metrics").content, "asbuilt_step_duration_seconds_count")
        return next(int(each.value) for each in found if each.labels["step"] == step)

    def kubernetes_cpu(self):
        """Of etcd, the API server, the controller manager, and this process, which is the node."""
        servers = self.sandbox.control_plane.running.values()
        return time.process_time() + sum(cpu_seconds(each.child.pid) for each in servers)


def _state(stack):
    status = stack.get("status", {})
    ready = next((each for each in status.get("conditions", ()) if each["type"] == "Ready"), {})
    return ready.get("reason", ""), status.get("appliedRevision", "")
