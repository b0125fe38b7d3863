"""Stacks that the last release applied, carried on with this code."""

import json
import shutil
from pathlib import Path

import pytest

from asbuilt.core import marks
from asbuilt.core.objects import CONFIG_MAP, JOB, SECRET, ObjectRef
from tests.support.commands import run
from tests.support.objects import live_pods


@pytest.fixture
def ledger(tmp_path):
    """A blueprint with a chart, outside any Git repository."""
    return shutil.copytree(Path(__file__).parent / "ledger", tmp_path / "ledger")


@pytest.fixture
def untouched(asbuilt, audit):
    """Checks that this code finds nothing to do, and that its apply writes only the record."""

    def check(*stack):
        for more in ((), ("--full",)):
            asbuilt("diff", *stack, *more, code=0)
        with audit() as requests:
            asbuilt("apply", *stack, "--yes", code=0)
        written = {each.name for each in requests if each.writes and each.code < 300}
        assert {n for n in written if n and not n.startswith(marks.INTERNAL_PREFIX)} == set()
        assert asbuilt("diff", *stack, "-o", "json", code=0).json()["hookChanges"] == []

    return check


def uids(cluster, namespace, kind):
    return {o["metadata"]["name"]: o["metadata"]["uid"] for o in cluster.items(kind, namespace)}


def secret(cluster, namespace, name):
    found = cluster.get(ObjectRef(*SECRET, namespace, name))
    return found["metadata"]["uid"], found["data"]


def images(cluster, namespace):
    pods = live_pods(cluster, namespace).values()
    return {pod["spec"]["containers"][0]["image"].rpartition("/")[2] for pod in pods}


def test_the_samples_show_no_change_and_a_saved_plan_applies(
    release, asbuilt, cluster, new_namespace, untouched, tmp_path
):
    stacks = {f.name: (f, "-n", new_namespace()) for f in sorted(release.samples.iterdir())}
    assert {"payments", "shop", "wiki"} <= stacks.keys()
    for stack in stacks.values():
        release("apply", *stack, "--yes", code=0)
    payments, saved = (*stacks["payments"], "--input", "release=2.11"), tmp_path / "plan.json"
    release("diff", *payments, "--out", saved, code=1)

    for stack in stacks.values():
        untouched(*stack)

    assert json.loads(saved.read_text())["version"] == 1
    applied = asbuilt("apply", *payments, "--plan", saved, code=0)
    assert "started the hook Job" in applied.out
    assert images(cluster, payments[2]) == {"service:2.11"}


def test_a_chart_shows_no_change_and_then_upgrades(
    release, asbuilt, cluster, namespace, ledger, untouched
):
    stack = (ledger, "-n", namespace)
    release("apply", *stack, "--yes", code=0)
    drawn = [secret(cluster, namespace, name) for name in ("key", "password")]
    jobs = uids(cluster, namespace, JOB)

    untouched(*stack)
    asbuilt("apply", *stack, "--input", "tag=2", "--input", "level=debug", "--yes", code=0)

    assert "ledger:2" in images(cluster, namespace)
    assert cluster.get(ObjectRef(*CONFIG_MAP, namespace, "settings"))["data"] == {"level": "debug"}
    assert [secret(cluster, namespace, name) for name in ("key", "password")] == drawn
    after = uids(cluster, namespace, JOB)
    assert (jobs.keys(), after.keys()) == ({"migrate", "seed"}, {"migrate", "convert"})
    assert after["migrate"] != jobs["migrate"]
    asbuilt("diff", *stack, "--input", "tag=2", "--input", "level=debug", code=0)


def test_the_first_change_after_the_upgrade_may_be_to_a_hook_or_a_saved_plan(
    release, asbuilt, cluster, namespace, ledger, tmp_path
):
    stack, saved = (ledger, "-n", namespace, "--input", "branches=false"), tmp_path / "plan.json"
    release("apply", *stack, "--yes", code=0)
    release("diff", *stack, "--input", "tag=2", "--out", saved, code=1)
    key = secret(cluster, namespace, "key")

    def planned(setting):
        plan = asbuilt("diff", *stack, "--input", setting, "-o", "json", code=1).json()
        return [[each["name"] for each in plan[part]] for part in ("objects", "hookChanges")]

    objects, hooks = planned("task=down")
    # The second leaves no Job to compare with, so it is shown whole before it runs.
    assert (objects, [name.partition("-")[0] for name in hooks]) == ([], ["migrate", "announce"])
    assert "settings" in planned("level=debug")[0]

    asbuilt("apply", *stack, "--input", "tag=2", "--plan", saved, code=0)
    assert "ledger:2" in images(cluster, namespace)
    assert secret(cluster, namespace, "key") == key


def test_a_change_that_the_release_missed_arrives_with_the_next_commit(
    release, asbuilt, cluster, namespace, ledger, untouched
):
    def commit():
        run("git", "add", ".", cwd=ledger, code=0)
        run("git", "commit", "--allow-empty", "-m", "Update", cwd=ledger, code=0)

    run("git", "init", cwd=ledger, code=0)
    commit()
    first = (ledger, "-n", namespace, "--input", "branches=false")
    second = (*first, "--input", "level=debug")
    for stack in (first, second):
        release("apply", *stack, "--yes", code=0)

    untouched(*second)
    assert "hooks-not-on-record" in asbuilt("diff", *second, code=0).out
    commit()
    asbuilt("apply", *second, "--yes", code=0)

    assert cluster.get(ObjectRef(*CONFIG_MAP, namespace, "settings"))["data"] == {"level": "debug"}
