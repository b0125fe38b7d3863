"""Pods that crash, cannot start or are evicted; and whether the simulated node tells it true."""

import json

import pytest

from asbuilt.core.objects import POD, ObjectRef
from asbuilt.instances.model import Instance
from asbuilt.instances.trouble import why_unready
from asbuilt.sandbox import pods
from asbuilt.sandbox.pods import Behavior
from tests.node.guest import PATIENCE
from tests.node.workloads import QUICK_STOP, container, deployment, eventually

pytestmark = pytest.mark.slow

SLEEPER = container("main", "exec sleep inf")
SIDECAR = container("sidecar", "exec sleep inf", restartPolicy="Always")
NEVER_READY = {"readinessProbe": {"tcpSocket": {"port": 1}}}
MISSING = {"name": "missing"}
# For each behavior of the simulated node, a pod spec that really behaves so.
REAL = {
    Behavior.RUN: {
        "initContainers": [container("first", "exit 0"), SIDECAR],
        "containers": [SLEEPER],
    },
    Behavior.UNREADY: {"containers": [SLEEPER | NEVER_READY]},
    Behavior.PENDING: {"containers": [SLEEPER], "nodeSelector": {"no": "such"}},
    Behavior.CRASH: {"containers": [container("main", "exit 1")]},
    Behavior.NO_IMAGE: {"containers": [SLEEPER | {"image": "127.0.0.1:1/missing:1"}]},
    Behavior.NO_CONFIG: {"containers": [SLEEPER | {"envFrom": [{"configMapRef": MISSING}]}]},
    Behavior.NO_VOLUME: {
        "containers": [SLEEPER | {"volumeMounts": [{"name": "config", "mountPath": "/config"}]}],
        "volumes": [{"name": "config", "configMap": MISSING}],
    },
    Behavior.FAIL: {
        "initContainers": [SIDECAR],
        "containers": [container("main", "exit 1")],
        "restartPolicy": "Never",
    },
}


def outline(status):
    """All that asbuilt reads of a pod's status, without times, counts and messages."""

    def of_container(each):
        states = {
            part: {name: (told.get("reason"), told.get("exitCode")) for name, told in state.items()}
            for part in ("state", "lastState")
            if (state := each.get(part))
        }
        return each["name"], each["ready"], each["restartCount"] > 0, states

    truths = {each["type"]: each["status"] for each in status.get("conditions", ())}
    parts = ("initContainerStatuses", "containerStatuses")
    containers = [of_container(each) for part in parts for each in status.get(part) or ()]
    return status["phase"], truths.get("PodScheduled"), truths.get("Ready"), containers


def test_the_simulated_node_reports_what_the_kubelet_does(app, cluster):
    for behavior, spec in REAL.items():
        metadata = {"name": behavior, "namespace": app.namespace}
        head = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
        cluster.create(head | {"spec": spec | QUICK_STOP})

    def agrees(behavior):
        real = cluster.get(ObjectRef(*POD, app.namespace, behavior))
        simulated = (
            pods.unschedulable(real)
            if behavior is Behavior.PENDING
            else pods.status(real | {"status": {}}, behavior, real["metadata"]["creationTimestamp"])
        )
        assert outline(real["status"]) == outline(simulated), behavior
        return real

    real = {behavior: eventually(lambda b=behavior: agrees(b)) for behavior in REAL}

    unmounted = real[Behavior.NO_VOLUME]
    event = pods.failed_mount(unmounted)
    words = f"{event['reason']}: {event['message']}"
    eventually(lambda: why_unready(cluster, Instance.of(unmounted)) == words)


def test_a_crash_loop_is_named_and_rolled_back(app, controller, origin, new_stack):
    def push(main):
        return origin.push({"app/web.json": json.dumps(deployment("web", main))})

    good = push(SLEEPER)
    stack = new_stack(origin, "app", onFailure="rollback", timeout=f"{PATIENCE}s")
    stack.wait("Applied", good, timeout=PATIENCE)
    (old,) = app.pods()

    push(container("main", "exit 7", **NEVER_READY))
    (new,) = eventually(lambda: app.pods().keys() - {old})
    eventually(lambda: "exit code 7" in app("why", new).out)

    said = stack.wait("RolledBack", good, timeout=PATIENCE)["message"]
    assert f"pod {new}: " in said
    assert "CrashLoopBackOff" in said or "exited with 7" in said  # as the moment has it
    assert "a new pod has crashed 3 times" in said
    eventually(lambda: list(app.pods()) == [old])


def test_a_pod_that_the_kubelet_evicts_is_no_instance_and_why_names_it(app, kubectl):
    mounted = SLEEPER | {"volumeMounts": [{"name": "small", "mountPath": "/small"}]}
    volumes = [{"name": "small", "emptyDir": {"sizeLimit": "1Mi"}}]
    app.write(deployment("web", mounted, volumes=volumes))
    app.apply()
    (first,) = app.pods()

    fill = ("dd", "if=/dev/zero", "of=/small/file", "bs=1M", "count=2")
    kubectl("exec", "-n", app.namespace, first, "--", *fill)
    eventually(lambda: app.all_pods()[first]["status"].get("reason") == "Evicted")
    (second,) = eventually(lambda: app.pods().keys() - {first})

    eventually(lambda: app("why", second, "-o", "json").json()["reason"] == "evicted")
    assert [each["pod"] for each in app("instances", "-o", "json").json()] == [second]
    app.write(deployment("web", mounted | {"env": [{"name": "A", "value": "1"}]}, volumes=volumes))
    assert app.fates() == {second: "restarted"}
    app.apply()


def test_restart_evicts_one_instance_and_its_successor_reads_anew(app):
    def write(word):
        config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "words"}}
        reads = {"envFrom": [{"configMapRef": {"name": "words"}}]}
        main = container("main", "echo word=$WORD; exec sleep inf", **reads)
        app.write(config | {"data": {"WORD": word}}, deployment("web", main))

    write("old")
    app.apply()
    (first,) = app("instances", "-o", "json").json()
    write("new")
    assert app.fates() == {first["pod"]: "stale"}
    app.apply()

    app("restart", first["component"], "--uid", first["uid"])

    eventually(lambda: first["pod"] not in app.all_pods())
    (second,) = eventually(app.pods)
    assert app.printed(second, "main") == {"word": "new"}
