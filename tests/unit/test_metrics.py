"""The exposition of a fleet that is given, not watched; and the shipped rules."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.instances.members import Member, Place
from asbuilt.instances.metrics import Metrics, Reach, Step
from asbuilt.instances.model import Instance
from asbuilt.instances.usage import Usage, read_usage
from asbuilt.kube.cluster import Reply
from tests.support.commands import run
from tests.support.instances import needs_promtool, samples

SHOP, WIKI = StackId("prod", "shop"), StackId("prod", "wiki")
OWNER = ObjectRef("apps", "StatefulSet", "web", "db")
POD = Instance("u1", "db-0", "web", "0", 0, 0, OWNER, ready=True, created=100, started=101)


@pytest.fixture
def fleet():
    member = Member(POD, Place(SHOP, "db", OWNER, "abc", 7, True))
    return SimpleNamespace(members=lambda: (member,), usage={}, forget=lambda _: None)


@pytest.fixture
def metrics(fleet):
    metrics = Metrics(fleet, lambda: {SHOP: Reach("edge", True, False)})
    metrics.set_stack(SHOP, ready=True, url="https://bot:s3cret@git.example/a@b", path='a"\\\nb')
    return metrics


def values(metrics, name):
    return [sample.value for sample in samples(metrics.exposition(), name)]


def test_an_instance_has_its_stacks_namespace_and_its_own(metrics):
    (info,) = samples(metrics.exposition(), "asbuilt_instance_info")
    assert info.labels == {
        "namespace": "prod", "stack": "shop", "uid": "u1", "pod": "db-0", "pod_namespace": "web",
        "id": "0", "index": "0", "component": "db", "workload": "db", "revision": "abc",
        "pull_request": "7",
    }  # fmt: skip


def test_a_large_fleet_has_every_series_and_one_header(metrics, fleet):
    (member,) = fleet.members()
    uids = [f"u{number}" for number in range(1001)]
    fleet.members = lambda: [member._replace(instance=replace(POD, uid=uid)) for uid in uids]
    text = metrics.exposition()
    assert [each.labels["uid"] for each in samples(text, "asbuilt_instance_ready")] == uids
    assert text.count(b" asbuilt_instance_ready ") == 2


def test_usage_is_absent_until_it_is_known_and_after(metrics, fleet):
    for usage, cpu in (({}, []), ({"u1": Usage(0.0, None), "gone": Usage(1, 1)}, [0]), ({}, [])):
        fleet.usage = usage
        assert values(metrics, "asbuilt_instance_cpu_cores") == cpu
        assert values(metrics, "asbuilt_instance_memory_bytes") == []


@pytest.mark.parametrize(("second", "usage"), [("39", {}), ("41", {"u1": Usage(0.005, None)})])
def test_a_new_pod_does_not_inherit_the_usage_of_its_namesake(second, usage):
    sample = {
        "metadata": {"namespace": "web", "name": "db-0"},
        "timestamp": f"1970-01-01T00:01:{second}Z",
        "containers": [{"usage": {"cpu": "5m"}}],
    }
    cluster = SimpleNamespace(request=lambda *_, **__: Reply({"items": [sample]}))
    assert read_usage(cluster, [POD]) == usage


def test_a_stack_keeps_what_is_not_set_again_and_hides_credentials(metrics):
    metrics.set_stack(SHOP, held=True)
    assert values(metrics, "asbuilt_stack_ready") == values(metrics, "asbuilt_stack_held") == [1]
    assert values(metrics, "asbuilt_stack_last_applied_timestamp_seconds") == []
    (info,) = samples(metrics.exposition(), "asbuilt_stack_info")
    assert (info.labels["url"], info.labels["path"]) == ("https://git.example/a@b", 'a"\\\nb')


def test_a_shared_step_is_timed_once_and_fails_for_each_stack(metrics):
    assert values(metrics, "asbuilt_step_failures_total") == [0, 0, 0, 0]
    with pytest.raises(OSError, match="down"), metrics.step(Step.POLL, SHOP, WIKI):
        raise OSError("down")
    with metrics.step(Step.PLAN, SHOP):
        pass
    assert values(metrics, "asbuilt_step_failures_total") == [1, 0, 0, 0] * 2
    counts = samples(metrics.exposition(), "asbuilt_step_duration_seconds_count")
    assert [each.labels for each in counts if each.value == 1] == [
        {"step": "poll"},
        {"step": "plan"},
    ]
    metrics.forget(WIKI)
    assert b"wiki" not in metrics.exposition()


@needs_promtool
def test_promtool_accepts_every_metric_and_the_manual_lists_it(metrics, fleet):
    fleet.usage = {"u1": Usage(0.1, 1024)}
    metrics.set_stack(SHOP, last_applied=5.0, commit_to_ready=3.0, requests_remaining=9)
    text = metrics.exposition().decode()
    run("promtool", "check", "metrics", input=text, code=0)
    names = [line.split()[2] for line in text.splitlines() if line.startswith("# TYPE")]
    manual = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
    assert len(names) == 22
    assert [name for name in names if f"`{name}`" not in manual] == []


@needs_promtool
@pytest.mark.parametrize("name", ["rules", "alerts"])
def test_the_shipped_rules(name):
    run("promtool", "test", "rules", Path(__file__).parent / "prometheus" / f"{name}.yaml", code=0)
