"""The kubelet judges `stale`: a pod is so exactly if it does not come to see what was applied."""

import pytest

from asbuilt.core.objects import ObjectRef
from tests.node.readings import READINGS, Reading, reader, sources
from tests.node.workloads import eventually

pytestmark = pytest.mark.slow


def seen(app, readings):
    """What the one pod's containers print now."""
    (pod,) = app.pods()
    printers = {each.by for each in readings.values()}
    return {name: value for by in printers for name, value in app.printed(pod, by).items()}


def values(readings, side):
    return {name: (getattr(each, side) or {}).get("key", "") for name, each in readings.items()}


def let_the_kubelet_refresh(app, readings):
    """Three times over, so that it has had whole rounds in which to refresh every other volume."""
    for turn in ("one", "two", "three"):
        patch = {"data": {"key": turn}}
        app.cluster.patch(ObjectRef("", "ConfigMap", app.namespace, "clock"), patch)
        eventually(lambda turn=turn: seen(app, readings)["clock"] == turn)


def judge(app, readings):
    """The plan's fate for each change alone; and what the pod sees after all of them."""
    with_clock = readings | {"clock": Reading("volume")}
    workload = reader(with_clock)
    app.write(workload, *sources(with_clock))
    app.apply()
    assert seen(app, with_clock) == values(with_clock, "before")
    (pod,) = app.pods()

    claimed = {}
    for name in readings:
        app.write(workload, *sources(with_clock, [name]))
        claimed[name] = app.fates()[pod]

    app.write(workload, *sources(with_clock, readings))
    app.apply()
    let_the_kubelet_refresh(app, with_clock)
    assert list(app.pods()) == [pod]
    now = seen(app, with_clock)
    return claimed, {name: now[name] for name in readings}


def fates_by(now, readings):
    wanted = values(readings, "after")
    return {name: "kept" if now[name] == wanted[name] else "stale" for name in readings}


def test_a_pod_is_called_stale_exactly_where_it_misses_the_change(app):
    claimed, now = judge(app, READINGS)
    print(now)
    assert claimed == fates_by(now, READINGS)
    assert set(claimed.values()) == {"kept", "stale"}


def test_a_volume_that_loses_a_key_which_it_names_is_refreshed_no_more(app):
    readings = {
        how: Reading(how, after={"key": "new"}, listed=True) for how in ("volume", "projected")
    }
    claimed, now = judge(app, readings)
    assert now == {"volume": "old", "projected": "old"}
    assert claimed == fates_by(now, readings)


def test_a_new_pod_gets_a_replaced_immutable_objects_old_content_while_an_old_pod_uses_it(app):
    readings = {"frozen": READINGS["immutable"]}
    workload = reader(readings)
    app.write(workload, *sources(readings))
    app.apply()
    (first,) = app.pods()

    workload["spec"]["replicas"] = 2
    app.write(workload, *sources(readings, readings))
    assert "immutable-cached" in [each["code"] for each in app.plan()["warnings"]]
    app.apply()

    (second,) = app.pods().keys() - {first}
    assert app.printed(second, "main") == {"frozen": "old"}


def test_restart_on_config_change_restarts_only_the_pod_that_would_be_stale(app):
    readings = {name: READINGS[name] for name in ("env", "volume")}
    app.write_blueprint(
        app={"manifests": {"paths": ["objects.yaml"]}, "restartOnConfigChange": True}
    )
    app.write(reader(readings), *sources(readings))
    app.apply()
    (pod,) = app.pods()

    app.write(reader(readings), *sources(readings, ["volume"]))
    assert app.fates() == {pod: "kept"}
    app.apply()
    eventually(lambda: app.printed(pod, "main") == {"env": "old", "volume": "new"})

    app.write(reader(readings), *sources(readings, readings))
    assert app.fates() == {pod: "restarted"}
    app.apply()
    assert pod not in app.pods()
    assert seen(app, readings) == {"env": "new", "volume": "new"}
