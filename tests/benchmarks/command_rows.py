"""The command line beside kubectl and Helm."""

import json
import os
import re
import sys
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import CORES, Result, alternate, at_most, cpu_seconds, faster, timed
from tests.benchmarks.workload import ASBUILT, CHANGED, Copy, image, live_image
from tests.support.audit import recording
from tests.support.imports import imported_by


def changed_by_kubectl(run):
    """Its files are named [group.]version.Kind.namespace.name."""
    names = re.findall(r"^diff -u -N \S+/(\S+) ", run.out, re.MULTILINE)
    return {re.search(r"\.([A-Z]\w*)\.[^.]*\.(.*)", name).groups() for name in names}


def changed_by_asbuilt(run):
    return {(each["kind"], each["name"]) for each in json.loads(run.out)["objects"]}


def kubectl_diff(bench):
    run = bench.edited("kubectl").diff()
    assert changed_by_kubectl(run) == {("Deployment", CHANGED)}, run.out[:2000]
    return run


def asbuilt_diff(copy, *flags):
    copy.edit("proposed")
    run = copy.diff(*flags)
    assert image("proposed") in run.out, run.out[:2000]
    return run


def floor(bench):
    ours = bench.applied("asbuilt")
    program = Path(__file__).with_name("floor.py")
    run = timed(sys.executable, "-P", program, ours.folder, ours.namespace)
    assert [int(each) for each in run.out.split()] == [bench.apps, 4 * bench.apps, 4 * bench.apps]
    return run


def check_plan(copy):
    plan = copy.diff("-o", "json")
    assert changed_by_asbuilt(plan) == {("Deployment", CHANGED)}, plan.out[:2000]
    return json.loads(plan.out)


def diff(bench):
    """`diff`, with and without its cache, and `diff --full` against `kubectl diff`"""
    ours, _ = bench.edited("asbuilt"), bench.edited("kubectl")
    assert check_plan(ours) == json.loads(ours.diff("-o", "json", "--full").out)

    def cold(_):
        bench.empty_cache()
        return asbuilt_diff(ours)

    times = alternate(
        bench.runs,
        warm=lambda _: asbuilt_diff(ours),
        cold=cold,
        full=lambda _: asbuilt_diff(ours, "--full"),
        floor=lambda _: floor(bench),
        kubectl=lambda _: kubectl_diff(bench),
    )
    assert times["warm"].out == times["cold"].out == times["full"].out
    theirs = bench.kubectl_diff = times["kubectl"]
    yield faster("`diff`, against `kubectl diff`", times["warm"], theirs, 25)
    yield faster("The same with an empty cache", times["cold"], theirs)
    yield faster("Its floor: a program that only reads the same", times["floor"], theirs)
    yield faster("`diff --full`, against `kubectl diff`", times["full"], theirs, 3)


def requests(bench):
    """the API requests of that diff"""
    ours, _ = bench.edited("asbuilt"), bench.edited("kubectl")
    log = bench.sandbox.control_plane.audit_log
    with recording(log) as mine:
        asbuilt_diff(ours)
    with recording(log) as theirs:
        kubectl_diff(bench)
    assert not [request for request in mine if request.writes]
    pages = sum(request.verb == "list" for request in mine)
    others = len(mine) - pages
    title = "API requests for `diff`, apart from list pages"
    yield at_most(title, f"{others} and {pages} pages", f"{len(theirs):,}", others, 49)


def first_apply(bench):
    """the first apply against kubectl's"""
    tools = "asbuilt", "kubectl"
    _check_alike(bench, [bench.applied(tool) for tool in tools])
    times = (bench.first_applies[tool, bench.apps] for tool in tools)
    yield faster("First `apply`, against kubectl's", *times, 1)


def apply(bench):
    """`apply --no-wait` against `kubectl apply --server-side` and `helm upgrade`"""
    copies = {tool: bench.applied(tool) for tool in ("asbuilt", "kubectl", "helm")}

    def change(tool, number):
        (copy := copies[tool]).edit(f"v{number}")
        run = copy.apply()
        assert live_image(bench.cluster, copy.namespace) == image(f"v{number}")
        return run

    def cold(number):
        bench.empty_cache()
        return change("asbuilt", f"{number}-cold")

    times = alternate(bench.runs, cold=cold, floor=lambda _: floor(bench))
    times |= alternate(bench.runs, **{t: partial(change, t) for t in ("asbuilt", "kubectl")})
    times |= alternate(1, helm=lambda _: change("helm", bench.runs - 1))
    _check_alike(bench, copies.values())
    yield faster("`apply`, against `kubectl apply`", times["asbuilt"], times["kubectl"], 10)
    yield faster("The same with an empty cache", times["cold"], times["kubectl"])
    yield faster("Its floor: a program that only reads the same", times["floor"], times["kubectl"])
    yield faster("`apply`, against `helm upgrade`", times["asbuilt"], times["helm"], 10)


def scale(bench):
    """`diff` of ten times the objects"""
    small, large = bench.edited("asbuilt"), bench.edited("asbuilt", 10 * bench.apps)
    check_plan(large)
    few, many = alternate(
        bench.runs, small=lambda _: asbuilt_diff(small), large=lambda _: asbuilt_diff(large)
    ).values()
    title = f"`diff` of {40 * bench.apps:,} objects, against {4 * bench.apps:,}"
    seconds = f"{many.seconds:.2f} s", f"{few.seconds:.2f} s"
    yield at_most(f"{title}: time", *seconds, many.seconds / few.seconds, 12, "x")
    memory = f"{many.megabytes:.0f} MB", f"{few.megabytes:.0f} MB"
    yield at_most(f"{title}: memory", *memory, many.megabytes / few.megabytes, 12, "x")


def imports(bench):
    """`--help` and `validate` load neither the Kubernetes client nor Git"""
    folder = Copy(bench, "asbuilt", 1).folder
    for words in (["--help"], ["validate", folder]):
        heavy = imported_by(*words) & {"urllib3", "git"}
        (run,) = alternate(bench.runs, asbuilt=lambda _, w=words: timed(ASBUILT, *w)).values()
        title = f"`{words[0]}`: imports of the Kubernetes client or Git"
        yield at_most(title, f"{run.seconds:.2f} s", "", len(heavy), 0)


def corpus(bench):
    """`diff` of kube-prometheus, from $ASBUILT_CORPUS, against kubectl's"""
    title = "`diff` of kube-prometheus with an empty cache, against `kubectl diff`"
    if not (root := os.environ.get("ASBUILT_CORPUS")):
        yield Result(title, "", "", "not run: ASBUILT_CORPUS is not set")
        return
    before, after = (Path(root, "kube-prometheus", side) for side in ("before", "after"))
    stack = "--stack", "kube-prometheus", "-n", "default"
    timed(ASBUILT, "apply", before, "--yes", "--no-wait", *stack)
    # Its objects have fixed names, so both tools look at the ones that asbuilt applied.
    theirs = "kubectl", "diff", "--server-side", "--force-conflicts", "--recursive", "-f", after

    server, served = bench.sandbox.control_plane.running["kube-apiserver"].child.pid, []

    def ours(_):
        bench.empty_cache()  # nearly all of its files are new
        began = cpu_seconds(server)
        run = timed(ASBUILT, "diff", after, *stack, code=1)
        served.append(cpu_seconds(server) - began)
        return run

    times = alternate(bench.runs, asbuilt=ours, kubectl=lambda _: timed(*theirs, code=1))
    mine = changed_by_asbuilt(timed(ASBUILT, "diff", after, "-o", "json", *stack, code=1))
    assert not (disputed := mine ^ changed_by_kubectl(times["kubectl"])), disputed
    yield faster(title, times["asbuilt"], times["kubectl"], 3)
    least = times["asbuilt"]._replace(seconds=min(served) / CORES)
    yield faster("Its floor: the API server's CPU time, over all cores", least, times["kubectl"])


def _check_alike(bench, copies):
    first, *others = (copy.live() for copy in copies)
    assert len(first) == 4 * bench.apps
    assert all(other == first for other in others), "the tools left different objects"
