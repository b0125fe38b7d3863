"""The running controller, with a real Gitea."""

import hmac
import json
import time
from contextlib import contextmanager

import httpx

from asbuilt.core.objects import ObjectRef
from asbuilt.sandbox.processes import free_port
from asbuilt.sandbox.repository import Repository
from tests.benchmarks.command_rows import kubectl_diff
from tests.benchmarks.harness import Run, alternate, at_most, faster, say, timed
from tests.benchmarks.workload import ASBUILT, CHANGED, app, image, settle
from tests.support.audit import recording
from tests.support.commands import Background, run
from tests.support.instances import namespace_admin, samples
from tests.support.objects import create_namespace, unique
from tests.support.waiting import eventually

WEBHOOK_SECRET = "bench"
POLL_SECONDS = 2


class Controller:
    """`asbuilt run`, and one repository and namespace for its Stack."""

    def __init__(self, bench, files):
        self.bench, self.cluster, gitea = bench, bench.cluster, bench.sandbox.gitea
        self.namespace = create_namespace(self.cluster, unique("tracked"))
        namespace_admin(self.cluster, self.namespace)
        self.repository = Repository.create(gitea, self.namespace)
        self.repository.push(files)
        self.repository.grant(bot := gitea.create_user(unique("bot")))
        credential = {"username": bot.name, "password": bot.token, "webhookSecret": WEBHOOK_SECRET}
        metadata = {"name": "git", "namespace": self.namespace}
        self.cluster.apply(
            {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": credential}
        )
        self.address = f"127.0.0.1:{free_port()}"
        self.http = httpx.Client(base_url=f"http://{self.address}", trust_env=False, timeout=120)

    @contextmanager
    def running(self, name, interval):
        """Starts it on a Stack for that folder, and waits until it is ready."""
        crd = timed(ASBUILT, "schema", "crd").out
        run("kubectl", "apply", "--server-side", "-f", "-", input=crd, code=0)
        run("kubectl", "wait", "--for=condition=Established", "crd/stacks.asbuilt.dev", code=0)
        self.cluster.discovery.forget()
        stack = ObjectRef.of(self.cluster.apply(self._stack(name, interval)).body)
        command = ASBUILT, "run", "--listen", self.address, "-n", self.namespace
        self.process = Background(self.bench.sandbox.processes, command, self.namespace)
        try:
            eventually(lambda: _is_ready(self.cluster.get(stack)), 120 + self.bench.apps / 2)
            settle(self.cluster, self.namespace)
            self.wait_until_quiet()
            yield self
        except Exception:
            say(self.process.log()[-5000:])
            raise
        finally:
            self.process.kill()
            self.http.close()
            self.cluster.delete(stack)

    def wait_until_quiet(self):
        """Until a whole poll has passed without a plan."""
        plans = None
        for _ in range(100):
            if plans == (plans := self.steps("plan")):
                return
            time.sleep(POLL_SECONDS + 0.5)
        raise AssertionError("the controller never stops planning")

    def steps(self, step):
        found = samples(self.http.get("/metrics").content, "asbuilt_step_duration_seconds_count")
        return next(int(each.value) for each in found if each.labels["step"] == step)

    def send_webhook(self):
        repository = {
            "full_name": self.repository.full_name,
            "html_url": self.repository.page,
            "clone_url": self.repository.url,
        }
        body = json.dumps({"action": "synchronized", "repository": repository}).encode()
        signature = hmac.digest(WEBHOOK_SECRET.encode(), body, "sha256").hex()
        headers = {"X-Gitea-Event": "pull_request", "X-Gitea-Signature": signature}
        self.http.post("/webhook", content=body, headers=headers).raise_for_status()

    def _stack(self, name, interval):
        source = {"url": self.repository.url, "path": name, "secretRef": {"name": "git"}}
        spec = {"source": source, "forge": {"gitea": {}}, "interval": interval}
        return {
            "apiVersion": "asbuilt.dev/v1alpha1",
            "kind": "Stack",
            "metadata": {"name": name, "namespace": self.namespace},
            "spec": spec | {"serviceAccountName": "default"},
        }


def _is_ready(stack):
    conditions = stack.get("status", {}).get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _one_large_stack(bench):
    return Controller(bench, {f"apps/app-{n}.yaml": app(f"app-{n}") for n in range(bench.apps)})


def webhook(bench):
    """from a webhook to the posted comment, against `kubectl diff`"""
    theirs = bench.kubectl_diff or alternate(bench.runs, k=lambda _: kubectl_diff(bench))["k"]
    # With so long an interval, only the webhook can bring the news.
    with _one_large_stack(bench).running("apps", "24h") as controller:
        repository = controller.repository

        def comment(number):
            tag = f"pull-{number}"
            pull = repository.propose({f"apps/{CHANGED}.yaml": app(CHANGED, tag)}, tag)
            eventually(lambda: repository.api("GET", f"/pulls/{pull.number}")["mergeable"])
            assert pull.comments() == []
            posted = controller.process.log().count('"commented"')
            began = time.perf_counter()
            controller.send_webhook()
            # Its log says so just after Gitea has answered. Asking Gitea would slow that down.
            while controller.process.log().count('"commented"') == posted:
                assert time.perf_counter() < began + 120, "no comment came"
                time.sleep(0.005)
            seconds = time.perf_counter() - began
            (body,) = (each["body"] for each in pull.comments())
            assert image(tag) in body, body
            assert body.count("```diff") == 1, body
            eventually(lambda: [s for s in pull.statuses().values() if s["status"] == "success"])
            pull.close()
            return Run(seconds, 0, body, "")

        times = alternate(bench.runs, webhook=comment)
    title = "From the webhook to the comment, against `kubectl diff`"
    yield faster(title, times["webhook"], theirs, 15)


def idle(bench):
    """the requests of a controller with nothing to do"""
    with _one_large_stack(bench).running("apps", f"{POLL_SECONDS}s") as controller:
        polls = controller.steps("poll")
        with recording(bench.sandbox.control_plane.audit_log) as seen:
            time.sleep(bench.idle)
        polls = controller.steps("poll") - polls
    assert polls, "the controller has stopped polling"
    leases = [each for each in seen if (each.resource, each.name) == ("leases", "asbuilt.leader")]
    assert leases, "the controller has stopped renewing its Lease"
    others = [each for each in seen if each not in leases]
    title = f"Idle for {bench.idle:g} s and {polls} polls"
    counts = f"{len(others)}, and {len(leases)} for its Lease"
    kinds = ("configmaps", "serviceaccounts", "services", "deployments")
    reads = sum(each.verb != "watch" and each.resource in kinds for each in others)
    yield at_most(f"{title}: requests for the stack's objects", counts, "", reads, 0)
    yield at_most(f"{title}: writes but its Lease", "", "", sum(r.writes for r in others), 0)
