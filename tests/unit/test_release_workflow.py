"""The release workflow, as far as it can be checked without GitHub."""

import os
import shutil
import tomllib

import pytest
import yaml

from asbuilt.sandbox import programs
from tests.support.commands import run
from tests.support.runner import LINTERS, ROOT

FILE = ROOT / ".github" / "workflows" / "release.yml"
WORKFLOW = yaml.safe_load(FILE.read_text())
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
CHART = "charts/asbuilt/Chart.yaml"


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "charts", tmp_path / "charts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    return tmp_path


def check_tag(checkout, tag):
    [step] = (s for s in WORKFLOW["jobs"]["build"]["steps"] if s.get("name") == "Check the tag")
    env = {"GITHUB_REF_NAME": tag}
    return run("bash", "-eo", "pipefail", "-c", step["run"], env=env, cwd=checkout)


def test_actionlint_accepts_it(monkeypatch):
    monkeypatch.setenv("PATH", str(programs.fetch(LINTERS)), prepend=os.pathsep)
    run("actionlint", FILE, code=0)


def test_the_job_that_may_write_runs_nothing_of_the_repository():
    assert WORKFLOW["permissions"] == {}
    [writer] = (job for job in WORKFLOW["jobs"].values() if "write" in job["permissions"].values())
    assert not [step for step in writer["steps"] if "checkout" in step.get("uses", "")]


def test_the_package_and_the_chart_have_one_version(checkout):
    check_tag(checkout, f"v{VERSION}").expect(0)


@pytest.mark.parametrize("tag", ["v99.0.0", VERSION, f"v{VERSION}-rc1", f"v{VERSION[:-2]}"])
def test_another_tag_is_refused(checkout, tag):
    assert f"pyproject.toml version {VERSION}" in check_tag(checkout, tag).expect(1).err


@pytest.mark.parametrize(
    ("name", "line"),
    [("pyproject.toml", '\nversion = "'), (CHART, "\nversion: "), (CHART, "\nappVersion: ")],
)
def test_a_version_that_was_left_behind_is_refused(checkout, name, line):
    file = checkout / name
    file.write_text(file.read_text().replace(line + VERSION, line + "0.0.1"))
    assert " 0.0.1" in check_tag(checkout, f"v{VERSION}").expect(1).err
