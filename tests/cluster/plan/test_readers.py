"""Whoever reads configuration that changes has a fate, also where it cannot be known."""

import signal

from asbuilt.core.readiness import readiness
from tests.support import manifests as m
from tests.support.instances import define_kind, owned_by
from tests.support.manifests import CONTAINER, edited
from tests.support.planning import actions, blueprint, going, warnings
from tests.support.waiting import eventually

SETTINGS = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
RELOADER = "reloader.stakater.com"


def effects(plan):
    return {each.ref.name: {str(i.fate) for i in each.instances} for each in plan.workloads}


def reading_pod(name):
    return m.pod(name, **m.pod_spec(**SETTINGS))


def test_pods_beyond_the_stacks_workloads_get_their_fates(stack, group):
    ours = m.definition(group), m.widget(group), reading_pod("bare")
    stack.apply(m.config_map(), *ours)
    stack.put(owned_by(reading_pod("operated"), stack.live(m.widget(group))))
    stack.put(m.pod("indifferent"))
    theirs = m.workload("Deployment", "theirs", **SETTINGS)
    reloaded = m.annotated(m.workload("Deployment", "auto", **SETTINGS), f"{RELOADER}/auto", "true")
    for each in (theirs, reloaded):
        stack.put(each)
    eventually(lambda: all(readiness(stack.live(each)).ready for each in (theirs, reloaded)))

    assert effects(stack.plan(m.config_map(mode="wild"), *ours)) == {
        "bare": {"stale"},
        "gadget": {"unknown"},
        "theirs": {"stale"},
        "auto": {"restarted"},
    }
    assert not stack.plan(m.annotated(m.config_map(), "note", "x"), *ours).workloads


def test_the_readers_of_a_secret_that_an_operator_writes_may_restart(stack, group, temporary):
    external = define_kind(stack.cluster, "external-secrets.io", "ExternalSecret")
    name = "externalsecrets.external-secrets.io"
    temporary(m.manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name))
    readers = [
        m.workload("Deployment", name, envFrom=[{"secretRef": {"name": name}}])
        for name in ("named", "owned", "other")
    ]

    def manifests(version):
        source = external(name="vault") | {"spec": {"target": {"name": "named"}, "key": version}}
        return m.definition(group), m.widget(group, size=version), source, *readers

    stack.apply(*manifests(1))
    stack.put(owned_by(m.secret("owned", a="1"), stack.live(m.widget(group))))
    plan = stack.plan(*manifests(2))
    assert effects(plan) == {"named": {"unknown"}, "owned": {"unknown"}}
    assert plan.workloads[0].because == ("ExternalSecret vault may change Secret named",)
    relabelled = (edited(each, {"metadata.labels.chart": "2"}) for each in manifests(1))
    assert set(map(frozenset, effects(stack.plan(*relabelled)).values())) == {frozenset({"kept"})}


def test_a_restart_that_hangs_on_an_output_in_its_configuration_is_listed(stack):
    def write(mode):
        output = {"from": {"kind": "ConfigMap"}, "fieldPath": "data.mode"}
        value = "${{ components.source.outputs.mode }}"
        components = {
            "source": {"manifests": {"paths": ["source.yaml"]}, "outputs": {"mode": output}},
            "app": {
                "manifests": {"paths": ["app"]},
                "restartOnConfigChange": True,
                "set": [{"target": {"kind": "ConfigMap"}, "fieldPath": "data.a", "value": value}],
            },
        }
        files = {"app/settings.yaml": m.config_map(), "app/web.yaml": m.web(**SETTINGS)}
        source = {"source.yaml": m.config_map("source", mode=mode)}
        stack.write_files(files | source | blueprint(components))
        return stack.planned()

    assert stack.run(write("calm")).ok
    before, planned = stack.pods(), write("wild")
    assert actions(planned.plan)["Deployment/web"] == "update"
    assert stack.run(planned).ok
    assert stack.pods().keys().isdisjoint(before)


def test_a_scale_down_does_not_wait_for_a_rollout_that_an_output_starts(stack):
    def write(word, size):
        output = {"from": {"kind": "ConfigMap"}, "fieldPath": "data.word"}
        instance = {"image": m.IMAGE, "args": ["${{ components.source.outputs.word }}"]}
        components = {
            "source": {"manifests": {"paths": ["source.yaml"]}, "outputs": {"word": output}},
            "web": {"group": {"instance": instance, "allocation": {"size": size}}},
        }
        source = {"source.yaml": m.config_map("source", word=word)}
        stack.write_files(source | blueprint(components))
        return stack.planned()

    assert stack.run(write("calm", 3)).ok
    planned = write("sandbox-unready", 1)
    assert planned.plan.fates == {"removed": 2, "unknown": 1}
    assert stack.run(planned, wait=False, timeout=20).ok
    assert going(planned.plan).isdisjoint(stack.pods())


def test_reloaders_names_are_regular_expressions(stack):
    web = m.annotated(m.web(), f"configmap.{RELOADER}/reload", "app-.*")
    stack.apply(m.config_map("app-one"), web)
    assert effects(stack.plan(m.config_map("app-one", mode="wild"), web)) == {"web": {"restarted"}}


def test_replacing_immutable_configuration_that_pods_use_advises_a_new_name(stack):
    used, unused = (m.config_map(name) | {"immutable": True} for name in ("settings", "spare"))
    stack.apply(used, unused, m.web(**SETTINGS))
    wild = {"data.mode": "wild"}
    plan = stack.plan(edited(used, wild), unused, m.web(args=["x"], **SETTINGS))
    assert "give it a new name" in warnings(plan)["immutable-cached"]
    assert list(warnings(stack.plan(used, edited(unused, wild), m.web(**SETTINGS)))) == ["replaced"]


def test_an_apply_waits_for_the_restart_that_a_respelt_quantity_causes(stack, sandbox):
    def database(memory):
        size = {f"{CONTAINER}.resources.requests.memory": memory}
        return edited(m.workload("StatefulSet", "db"), size)

    stack.apply(database("1Gi"))
    before = stack.pods()
    stack.write(database("1073741824"))
    manager = sandbox.control_plane.running["kube-controller-manager"].child
    manager.send_signal(signal.SIGSTOP)  # so that the apply is sure to look before it reacts
    try:
        wake = lambda event: event.phase == "waiting" and manager.send_signal(signal.SIGCONT)  # noqa: E731
        assert stack.run(stack.planned(), on_event=wake).ok
        assert stack.pods().keys().isdisjoint(before)
    finally:
        manager.send_signal(signal.SIGCONT)
