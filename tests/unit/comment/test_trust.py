"""A job renders a pull request as one that anyone could have written."""

import json
import shutil

import pytest

from asbuilt.review.named_hosts import hosts_in
from tests.support.chart_server import ChartServer
from tests.support.repositories import deployment


@pytest.mark.parametrize(
    ("name", "text", "hosts"),
    [
        ("a.yaml", "kind: HelmRepository\nspec:\n  url: https://c.example/x", ["c.example"]),
        (
            "a.yaml",
            "kind: GitRepository\nspec: {url: 'ssh://g.example:22/x'}",
            ["g.example:22"],
        ),
        ("a.json", '{"kind": "OCIRepository", "url": "oci://r.example/x"}', ["r.example"]),
        ("a.yaml", "repoURL: r.example/charts\r\n", ["r.example"]),
        ("a.yaml", "repoURL: git@g.example:ops/x.git", ["g.example"]),
        ("Chart.yaml", "dependencies:\n- repository: https://c.example", ["c.example"]),
        ("blueprint.yaml", "helm: {repo: oci://r.example/x, chart: y}", ["r.example"]),
        ("a/kustomization.yaml", "resources:\n- https://g.example/x//y?ref=1", ["g.example"]),
        ("kustomization.yaml", "resources: [../base, github.com/o/r/y]", ["github.com"]),
        ("a.yaml", "kind: ConfigMap\ndata:\n  url: http://database:5432", []),
        ("a.yaml", "DATABASE_url: http://a\nkind: HelmRepository", []),
        ("a.yaml", "# repoURL: https://old.example", []),
        ("a.yaml", "args:\n- http://internal.example", []),
        ("values.yaml", "image:\n  repository: r.example:5000/web", []),
        ("a.yaml", "repoURL: '{{ .url }}'", []),
        ("Chart.yaml", "repository: file://../common", []),
    ],
)
def test_only_what_a_file_fetches_from_counts_as_named(name, text, hosts):
    assert list(hosts_in(name, text)) == hosts


@pytest.fixture
def charts(tools):
    with ChartServer() as server:
        for version in ("1.0.0", "2.0.0"):
            made = deployment("api", image=f"registry.example/api:{version}")
            server.publish("api", version, {"templates/api.yaml": made})
        yield server


def release(url, version):
    def flux(group, kind, spec):
        metadata = {"name": "api", "namespace": "shop"}
        return json.dumps({"apiVersion": group, "kind": kind, "metadata": metadata, "spec": spec})

    source = {"kind": "HelmRepository", "name": "api"}
    chart = {"spec": {"chart": "api", "version": version, "sourceRef": source}}
    return {
        "deploy/source.yaml": flux("source.toolkit.fluxcd.io/v1", "HelmRepository", {"url": url}),
        "deploy/release.yaml": flux("helm.toolkit.fluxcd.io/v2", "HelmRelease", {"chart": chart}),
    }


def test_a_host_that_only_the_pull_request_names_needs_a_flag(forge, job, charts):
    number = forge.propose(release(charts.url, "1.0.0"))
    job(number, "--expand")
    assert "--allow-host" in forge.comments(number)[0][1]
    assert charts.pulled == []

    job(number, "--expand", "--allow-host", charts.host)
    assert "api:1.0.0" in forge.comments(number)[0][1]


def test_a_mirror_is_allowed(forge, job, charts):
    number = forge.propose(release("https://charts.example", "1.0.0"))
    job(number, "--expand", *charts.flags)
    assert "api:1.0.0" in forge.comments(number)[0][1]


def test_a_host_of_the_base_is_used_with_none_of_the_jobs_variables(
    forge, job, charts, tmp_path, monkeypatch
):
    (spy := tmp_path / "bin" / "helm").parent.mkdir()
    spy.write_text(f'#!/bin/sh\nenv >>{tmp_path}/seen\nexec {shutil.which("helm")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", str(spy.parent), prepend=":")
    forge.origin.push(release(charts.url, "1.0.0"))
    number = forge.propose(release(charts.url, "2.0.0"))

    stacks = job(number, "--expand", "-o", "json").json()["stacks"]
    assert "HelmRelease" in [each["deployer"]["kind"] for each in stacks]
    assert "api:2.0.0" in forge.comments(number)[0][1]
    seen = (tmp_path / "seen").read_text()
    assert "PATH=" in seen
    assert forge.job_token not in seen
    assert "GITHUB_" not in seen
