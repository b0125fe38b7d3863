"""The fleet's page at 1,000 Stacks, in Chromium."""

import statistics
import time

from playwright.sync_api import expect, sync_playwright

from asbuilt.api.install import ensure_crd
from asbuilt.core import parallel
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.record import store
from asbuilt.record.model import ComponentState, Entry, Record, Release
from asbuilt.sandbox.sandbox import Sandbox
from tests.benchmarks.harness import Result, at_most, timed
from tests.benchmarks.workload import ASBUILT
from tests.support import browser
from tests.support.commands import Background
from tests.support.objects import deployment
from tests.support.ui import put_stack, start_ui
from tests.support.waiting import eventually

ENVIRONMENTS = ("dev", "test", "staging", "production")
# The milliseconds from the start of the navigation until the next frame has been drawn.
_DRAWN = """async () => {
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now();
}"""


def fleet_page(bench):
    """`asbuilt ui` with many Stacks, in Chromium, beside `kubectl get stacks -A`"""
    count = bench.stacks
    with Sandbox() as sandbox, sync_playwright() as playwright:
        _fill(sandbox.control_plane.connect(), count)
        kubeconfig = ("--kubeconfig", sandbox.kubeconfig)
        lists = [timed("kubectl", "get", "stacks", "-A", *kubeconfig) for _ in range(bench.runs)]
        assert lists[-1].out.count("Applied") == count

        def background(*command, env):
            return Background(sandbox.processes, command, "ui", env)

        began = time.perf_counter()
        ui = start_ui(background, *kubeconfig, program=[ASBUILT])
        assert ui.get().text.count("Applied") == count
        first = time.perf_counter() - began
        with browser.launch(playwright) as chromium:
            loaded = statistics.median(_visit(chromium, ui, count) for _ in range(bench.runs))
    kubectl = f"{statistics.median(each.seconds for each in lists):.2f} s"
    title = f"The fleet page of {count:,} Stacks until it is drawn, against `kubectl get stacks -A`"
    yield at_most(title, f"{loaded / 1000:.2f} s", kubectl, round(loaded), 1000, " ms")
    yield Result(
        "From starting `asbuilt ui` to its first answer with all of them", f"{first:.2f} s"
    )


def _visit(chromium, ui, count):
    with chromium.new_context(viewport=browser.DESKTOP) as context:
        complaints, page = browser.watch(context), context.new_page()
        page.goto(ui.link)
        drawn = page.evaluate(_DRAWN)
        expect(page.locator("#stacks .image")).to_have_count(count)
        assert not complaints, complaints
    return drawn


def _fill(cluster, count):
    """As a controller leaves them, which would take minutes: a Stack, a record, a Deployment."""
    ensure_crd(cluster)
    for name in ENVIRONMENTS:
        cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    def add(number):
        row, column = divmod(number, len(ENVIRONMENTS))
        stack = StackId(ENVIRONMENTS[column], f"app-{row}")
        manifest = deployment(*stack, replicas=0)
        manifest["spec"]["paused"] = True  # or Kubernetes would be busy with ReplicaSets
        live = cluster.create(manifest).body
        entry = Entry(ObjectRef.of(live), "main", live["metadata"]["uid"], manifest=manifest)
        history = tuple(
            Release(f"{n:040x}", time.time(), "applied", "1 updated") for n in range(10)
        )
        contents = {"entries": {entry.ref: entry}, "components": {"main": ComponentState("main")}}
        store.save(cluster, Record(stack, history=history, **contents))
        put_stack(cluster, *stack, app=stack.name, env=stack.namespace)
        return entry.ref

    last = parallel.each(add, range(count))[-1]
    eventually(lambda: cluster.get(last)["status"], timeout=600)
