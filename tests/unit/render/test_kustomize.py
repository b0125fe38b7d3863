"""Kustomizations, built by the real program."""

import shutil
import sys

import pytest

from asbuilt.core import limits
from asbuilt.core.errors import InputError
from asbuilt.render import programs
from tests.support.blueprints import CANARY, config_map, find, names

pytestmark = pytest.mark.usefixtures("tools")
CONTROLLER = {"allowed_hosts": ()}
REMOTE = "127.0.0.1:0"  # nothing can listen there, should a check ever let it through


@pytest.fixture
def overlay(project):
    return project.write({
        "../base/kustomization.yaml": "resources: [a.yaml]",
        "../base/a.yaml": config_map(level="info"),
        "../base/unused.yaml": config_map("unused"),
        "kustomization.yaml": "resources: [../base]\nnamePrefix: x-\npatches: [{path: p.yaml}]",
        "p.yaml": config_map(level="debug"),
    })  # fmt: skip


@pytest.mark.parametrize("program", ["kustomize", "kubectl"])
def test_a_base_may_be_anywhere_in_the_repository(overlay, program, tmp_path, monkeypatch):
    (tmp_path / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path))
    desired = overlay.render(options=CONTROLLER)
    assert names(desired) == ["ConfigMap team/x-settings"]
    assert find(desired, "ConfigMap").manifest["data"] == {"level": "debug"}


def test_touches_follows_the_bases(overlay):
    renderer = overlay.renderer("kustomization.yaml")
    renderer.render()
    assert all(
        renderer.touches([path]) for path in ("base/a.yaml", "shop/p.yaml", "shop/Chart.yaml")
    )
    assert not renderer.touches(["base/unused.yaml", "shop/README.md"])


def test_a_missing_program_is_named(overlay, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "needs kustomize or kubectl, and neither is on PATH" in overlay.problem()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("resources: [../../outside]", "1:13: ../../outside leaves the repository"),
        ("Resources: [../../outside]", "leaves the repository"),
        ("components: [link]", "the symbolic link shop/link leaves the repository"),
        ("resources: [/etc]", "must be a relative one"),
        ("configMapGenerator: [{name: a, files: [k=link/a.yaml]}]", "leaves the repository"),
        ("resources: ['file:///outside']", "a file:// base leaves the repository"),
        ("resources: [aa.yaml]", "shop/aa.yaml does not exist; did you mean a.yaml?"),
        (f"resources: ['https://{REMOTE}/a//b']", "--allow-host 127.0.0.1"),
        (f"resources: ['ssh://git@{REMOTE}/a']", "--allow-host 127.0.0.1"),
        (f"patches: [{{path: 'http://{REMOTE}/p.yaml'}}]", "--allow-host 127.0.0.1"),
        ("transformers: [plugin.yaml]", "plugin.yaml:3:7: asbuilt may not fetch"),
        ("helmChartInflationGenerator: [{chartName: a}]", "list the chart under helmCharts"),
        ("helmCharts: [{name: a}]", "1:21: shop/charts/a does not exist"),
        (f"helmCharts: [{{name: a, repo: 'http://{REMOTE}'}}]", "--allow-host 127.0.0.1"),
        ("helmCharts: [{name: a, releaseName: --debug}]", "1:37: helmCharts: "),
        ("helmCharts: [{name: a, valueFile: v}]", "did you mean valuesFile?"),
        ("helmCharts: [{name: outside}]\nhelmGlobals: {chartHome: ../..}", "leaves the repo"),
        ("resources: [bomb.yaml]", "aliases expand past the limit"),
        ("resources: [broken.yaml]", "shop/broken.yaml:2:1: broken YAML"),
        ("resources: [a.yaml]\nnamePrefx: a", 'unknown field "namePrefx"'),
        ("resources: [.]", "cycle detected"),
    ],
)
def test_a_faulty_kustomization_is_refused(project, tmp_path, text, words):
    (tmp_path / "outside").mkdir()
    (project.folder / "link").symlink_to(tmp_path / "outside")
    levels = (f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 12))
    project.write({
        "kustomization.yaml": text,
        "a.yaml": config_map(),
        "broken.yaml": "a: b\n\tc: d\n",
        "bomb.yaml": config_map() + "l0: &l0 x\n" + "".join(levels),
        "plugin.yaml": f"apiVersion: builtin\nkind: PatchTransformer\npath: http://{REMOTE}/p\n",
    })  # fmt: skip
    assert words in project.problem(options=CONTROLLER)


def test_no_plugin_runs(project):
    project.write({
        "kustomization.yaml": "generators: [plugin.yaml]",
        "run.sh": f"#!/bin/sh\ntouch {project.folder}/ran\n",
        "plugin.yaml": """
            apiVersion: example.dev/v1
            kind: Own
            metadata:
              name: a
              annotations: {config.kubernetes.io/function: "exec: {path: ./run.sh}"}
        """,
    })  # fmt: skip
    (project.folder / "run.sh").chmod(0o755)
    assert "external plugins disabled" in project.problem()
    assert not (project.folder / "ran").exists()


@pytest.mark.parametrize(
    "files",
    [
        {"kustomization.yaml": f"secretGenerator: [{{name: a, literals: [{CANARY}]}}]"},
        {"kustomization.yaml": f"secretGenerator: [{{name: a, literals: [k={CANARY}, k=b]}}]"},
        {"kustomization.yaml": f"patches: [{{patch: 'stringData: [{CANARY}'}}]"},
        {
            "kustomization.yaml": "resources: [a.yaml]",
            "a.yaml": f"apiVersion: v1\nkind: Secret\nstringData: {{p: {CANARY}}}",
        },
    ],
)
def test_no_complaint_of_kustomize_quotes_a_secret(project, files):
    problem = project.write(files).problem()
    assert problem.startswith("shop/kustomization.yaml: kustomize: ")
    assert CANARY not in problem


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and /dev/shm")
def test_a_python_without_memfd_still_keeps_a_programs_input_off_the_disk(tmp_path, monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    tell = "import os; print(input(), os.readlink('/proc/self/fd/0'))"
    said = programs.run([sys.executable, "-c", tell], {}, tmp_path, b"secret")
    assert said.startswith(b"secret /dev/shm/")


def test_a_program_is_stopped_at_its_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="printed past the limit of 32 MiB"):
        programs.run([sys.executable, "-c", "while True: print('x' * 10**6)"], {}, tmp_path)
    monkeypatch.setattr(limits, "PROGRAM_SECONDS", 0.1)
    with pytest.raises(InputError, match=r"ran past the limit of 0\.1 seconds"):
        programs.run([sys.executable, "-c", "import signal; signal.pause()"], {}, tmp_path)
