"""A Flux repository beside Helm."""

import json
import shlex

from tests.benchmarks.harness import alternate, faster, timed
from tests.benchmarks.workload import ASBUILT, CHANGED, app, image
from tests.support import deployers
from tests.support.chart_server import ChartServer
from tests.support.objects import create_namespace, unique
from tests.support.repositories import LocalRepository

RELEASES = 200


def expand(bench):
    """`diff --expand --base` of 200 HelmReleases against `helm template` at both commits"""
    namespace = create_namespace(bench.cluster, unique("flux"))
    folder = bench.sandbox.processes.folder / namespace
    fleet, names = LocalRepository(folder / "fleet"), [f"app-{n}" for n in range(RELEASES)]
    fleet.git("config", "user.name", "dev")
    fleet.git("config", "user.email", "dev@sandbox.example")
    templates = {"templates/app.yaml": app("{{ .Release.Name }}", "{{ .Values.tag }}")}

    def release(name, tag):
        text = deployers.helm_release(name, name, namespace, values={"tag": tag})
        return {f"apps/{name}.yaml": text}

    def template(name, tag):
        chart = folder / f"{name}.tgz"
        return shlex.join(["helm", "template", name, str(chart), f"--set=tag={tag}"])

    files = {
        "cluster/apps.yaml": deployers.kustomization("apps", "./apps"),
        "apps/charts.yaml": deployers.helm_repository(namespace),
    }
    with ChartServer() as charts:
        for name in names:
            charts.publish(name, "1.0.0", templates)
            (folder / f"{name}.tgz").write_bytes(charts.archive(name, "1.0.0"))
            files |= release(name, "base")
        base = fleet.push(files)
        fleet.push(release(CHANGED, "proposed"))
        # The others are never looked for in the cluster.
        chart = folder / f"{CHANGED}.tgz"
        timed("helm", "install", CHANGED, chart, "--set=tag=base", "-n", namespace)
        commands = [template(name, "base") for name in names]
        commands += [template(name, "proposed" if name == CHANGED else "base") for name in names]

        def ours(_):
            charts.pulled.clear()
            flags = ("--expand", "--base", base, "--mirror", f"{deployers.CHARTS}={charts.url}")
            run = timed(ASBUILT, "diff", fleet.folder / "cluster", *flags, "-o", "json", code=1)
            stacks = json.loads(run.out)["stacks"]
            assert [each["deployer"]["name"] for each in stacks] == ["apps", CHANGED], run.out
            assert image("proposed") in json.dumps(stacks[1]["objects"]), run.out
            assert charts.pulled == [CHANGED], charts.pulled
            return run

        times = alternate(bench.runs, asbuilt=ours)
        times |= alternate(1, helm=lambda _: timed("sh", "-ec", "\n".join(commands)))
    title = f"`diff --expand --base` of {RELEASES} HelmReleases, against `helm template`"
    yield faster(title, times["asbuilt"], times["helm"], 10)
