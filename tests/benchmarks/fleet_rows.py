"""Many Stacks with real pods: their first apply, and one apply beside others that hang."""

import itertools
import resource
import statistics
import time
from typing import NamedTuple

from asbuilt.core.objects import DEPLOYMENT, POD, dig
from asbuilt.core.readiness import condition
from tests.benchmarks.fleet import POLL_SECONDS, Fleet, Tally, running_app
from tests.benchmarks.harness import CORES, Result, at_most, cpu_seconds, memory_mb, say, timed
from tests.benchmarks.workload import image, live_image

NAMESPACES = 30
SLOW, HANGS = "sandbox-slow", "sandbox-unready"


class Cost(NamedTuple):
    seconds: float
    own_cpu: float
    kubernetes_cpu: float

    def cpu(self):
        return f"{self.own_cpu:.0f} s, and Kubernetes {self.kubernetes_cpu:.0f} s"


def fleet(bench):
    """from start until all Stacks are ready, against `kubectl apply`"""
    for count in sorted({max(1, bench.stacks * 3 // 10), bench.stacks}):
        title, theirs = f"{count:,} Stacks", _by_kubectl(count)
        with Fleet.new() as own:
            stacks = own.spread(count, NAMESPACES)
            own.track(stacks, _files(stacks, SLOW))
            began, before = time.monotonic(), own.kubernetes_cpu()
            with own.controller():
                own.wait_until_applied(own.commit)
                seconds, pid = time.monotonic() - began, own.process.pid
                ours = Cost(seconds, cpu_seconds(pid), own.kubernetes_cpu() - before)
                _check_pods(own.cluster, stacks)
                times = f"{ours.seconds:.1f} s", f"{theirs.seconds:.1f} s"
                ratio = ours.seconds / theirs.seconds
                yield at_most(
                    f"{title}: until all are ready, against kubectl", *times, ratio, 2, "x"
                )
                yield Result(f"{title}: CPU for that", ours.cpu(), theirs.cpu())
                yield from _commit_to_one(own, title)
                yield at_most(f"{title}: peak memory", "", "", memory_mb(pid, "VmHWM"), 300, " MB")


def _by_kubectl(count):
    with Fleet.new() as peer:
        stacks, folder = peer.spread(count, NAMESPACES), peer.sandbox.processes.folder / "apps"
        folder.mkdir()
        for namespace, name in stacks:
            placed = f"\nmetadata:\n  namespace: {namespace}\n"
            (folder / f"{name}.yaml").write_text(
                running_app(name, SLOW).replace("\nmetadata:\n", placed)
            )
        kubectl = peer.sandbox.tools / "kubectl", "--kubeconfig", peer.sandbox.kubeconfig
        available = Tally(peer.cluster, DEPLOYMENT, lambda d: dig(d, "status", "availableReplicas"))
        try:
            began, own, before = time.monotonic(), _children_cpu(), peer.kubernetes_cpu()
            timed(*kubectl, "apply", "--server-side", "-f", folder)
            available.wait(stacks, 1, 120 + count)
            cost = Cost(
                time.monotonic() - began, _children_cpu() - own, peer.kubernetes_cpu() - before
            )
        finally:
            available.stop()
        _check_pods(peer.cluster, stacks)
    say(f"  kubectl: {cost.seconds:.1f} s")
    return cost


def _children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _check_pods(cluster, stacks):
    ready = [
        (pod["metadata"]["namespace"], pod["metadata"]["labels"]["app"])
        for pod in cluster.items(POD)
        if condition(pod, "Ready").get("status") == "True"
    ]
    assert sorted(ready) == sorted(stacks), f"{len(ready)} of {len(stacks)} pods are ready"


def _commit_to_one(own, title):
    own.wait_until_quiet()
    (namespace, name), plans, fetches = own.stacks[0], own.steps("plan"), own.steps("poll")
    began = time.monotonic()
    own.wait_until_applied(own.repository.push(_files(own.stacks[:1], "next")))
    assert live_image(own.cluster, namespace, name) == image("next")
    own.wait_until_quiet()
    plans, fetches = own.steps("plan") - plans, own.steps("poll") - fetches
    polls = int((time.monotonic() - began) / POLL_SECONDS) + 2  # one may straddle each end
    # One plan to apply, and one more if it looks again at what it has applied.
    yield at_most(f"{title}: plans after a commit to one", "", "", plans, 2)
    yield at_most(f"{title}: fetches a poll", f"{fetches} in {polls}", "", fetches / polls, 1)


def hanging(bench):
    """a healthy Stack's apply beside others that hang, against its time alone"""
    with Fleet.new() as own:
        # In one namespace, and last by name, so that nothing puts it first.
        *sick, healthy = stacks = sorted(own.spread(bench.neighbours + 1, 1))
        own.track(stacks, _files(stacks, "base"), interval="24h")
        tags = (f"v{number}" for number in itertools.count())

        def change(others):
            """Seconds until it is ready, and their floor. `others` are in the same commit."""
            commit = own.repository.push(others | _files([healthy], tag := next(tags)))
            before, began = own.kubernetes_cpu(), time.perf_counter()
            own.send_webhook()
            own.wait_until_applied(commit, [healthy])
            seconds, floor = time.perf_counter() - began, (own.kubernetes_cpu() - before) / CORES
            assert live_image(own.cluster, *healthy) == image(tag)
            own.wait_until_quiet(1)
            return {"seconds": seconds, "floor": floor}

        alone, together, later = [], [], []
        with own.controller():
            own.wait_until_applied(own.commit)
            for _ in range(bench.runs):
                alone.append(change({}))
                together.append(change(_files(sick, HANGS)))
                later.append(change({}))
                assert {own.states.of(each)[0] for each in sick} == {"Applying"}
                assert {live_image(own.cluster, *each) for each in sick} == {image(HANGS)}
                mended = own.repository.push(_files(sick, "base"))
                own.send_webhook()
                own.wait_until_applied(mended)
                own.wait_until_quiet(1)
    usual = statistics.median(each["seconds"] for each in alone)
    title = f"One apply beside {len(sick)}"

    def compared(runs, measure="seconds"):
        seconds = statistics.median(each[measure] for each in runs)
        return f"{seconds:.2f} s", f"{usual:.2f} s", seconds / usual

    yield at_most(f"{title} that hang, against alone", *compared(later), 1.5, "x")
    *times, ratio = compared(together)
    yield Result(f"{title} that the same commit makes hang, last in line", *times, f"{ratio:.1f}x")
    *times, ratio = compared(together, "floor")
    yield Result("Its floor: Kubernetes' CPU time, over all cores", *times, f"{ratio:.1f}x")


def _files(stacks, tag):
    return {f"{each.name}/app.yaml": running_app(each.name, tag) for each in stacks}
