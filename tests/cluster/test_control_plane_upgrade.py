"""Stacks that were applied on Kubernetes 1.33, after its control plane has become 1.34.

Up to 1.33, every nested `metadata` is written with `creationTimestamp: null`. From 1.34 it is not,
but ControllerRevisions keep the bytes that they were made with.
"""

from functools import partial

import pytest

from asbuilt.core.objects import CONTROLLER_REVISION
from asbuilt.plan.model import Fate
from asbuilt.sandbox import programs, versions
from asbuilt.sandbox.sandbox import Sandbox
from tests.support import audit, manifests, objects
from tests.support.manifests import CONTAINER, POD_SPEC, edited
from tests.support.planning import Stack, actions, fields, going

pytestmark = pytest.mark.slow

CLAIM = {"spec": manifests.claim()["spec"]}
SCRATCH = {
    f"{POD_SPEC}.volumes": [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": CLAIM}}]
}
# As `kubectl create --dry-run` and many charts write it.
SPELT_OUT = {
    "spec.template.metadata.creationTimestamp": None,
    f"{POD_SPEC}.volumes[0].ephemeral.volumeClaimTemplate.metadata.creationTimestamp": None,
}
SHAPES = {"plain": {}, "scratch": SCRATCH, "spelt-out": SCRATCH | SPELT_OUT}
STRATEGY = "spec.updateStrategy.type"
WAITING = [
    edited(
        manifests.workload(kind, f"{kind.lower()}-waiting-{name}"), shape | {STRATEGY: "OnDelete"}
    )
    for kind in ("StatefulSet", "DaemonSet")
    for name, shape in (("plain", {}), ("scratch", SCRATCH))
]
WORKLOADS = [
    *WAITING,
    *(
        edited(manifests.workload(kind, f"{kind.lower()}-{name}"), shape)
        for kind in ("Deployment", "StatefulSet", "DaemonSet")
        for name, shape in SHAPES.items()
    ),
    edited(
        manifests.workload("StatefulSet", "data"),
        {"spec.volumeClaimTemplates": [CLAIM | {"metadata": {"name": "data"}}]},
    ),
]
OTHERS = [edited(manifests.job(), SCRATCH), manifests.cron_job(), manifests.service()]


def all_edited(changes):
    return [*(edited(each, changes) for each in WORKLOADS), *OTHERS]


def rolling(workload):
    return edited(workload, {STRATEGY: "RollingUpdate"})


@pytest.fixture
def old(tools, monkeypatch):
    with Sandbox(audit=True, kubernetes="1.33") as running:
        monkeypatch.setenv("KUBECONFIG", str(running.kubeconfig))
        yield running


@pytest.mark.parametrize("applier", ["asbuilt", "release"])
def test_nothing_changes_and_nothing_restarts(old, applier, asbuilt, request, tmp_path):
    cluster = old.control_plane.connect()
    namespace = objects.create_namespace(cluster, "app")
    recording = partial(audit.recording, old.control_plane.audit_log)
    stack = Stack(cluster, recording, namespace, tmp_path / "app")
    stack.write(*all_edited({}))
    request.getfixturevalue(applier)("apply", *stack.arguments, "--yes", code=0)
    pods, new_image = stack.pods(), all_edited({f"{CONTAINER}.image": "web:2"})

    def told():
        """What `instances` and `why` say of each pod, and what a pull request's comment would."""
        listed = asbuilt("instances", "-n", namespace, "-o", "json", code=0).json()
        whys = [asbuilt("why", p, "-n", namespace, "-o", "json").json() for p in pods.values()]
        plan = stack.plan(*new_image)
        return listed, whys, plan.digest, [(w.because, w.instances) for w in plan.workloads]

    before = told()
    assert "'creationTimestamp': None}, 'spec': {'accessModes'" in str(
        list(cluster.items(CONTROLLER_REVISION, namespace))
    )

    old.control_plane.upgrade(programs.fetch(versions.control_plane("1.34")))
    assert cluster.request("GET", "/version").body["minor"] == "34"

    stack.write(*all_edited({}))
    for full in (False, True):
        plan = stack.planned(full=full).plan
        assert plan.empty, (actions(plan), fields(plan), plan.fates)
    assert told() == before

    # The apply waits until the new controllers have seen each workload, so they have judged.
    plan = stack.apply(*all_edited({"spec.revisionHistoryLimit": 9}))
    assert plan.fates.keys() <= {Fate.KEPT}
    assert stack.pods() == pods
    assert told()[:2] == before[:2]

    # A StatefulSet that is replaced takes over the old revisions with the pods.
    parallel = {"spec.podManagementPolicy": "Parallel"}
    replaced = [
        edited(each, parallel) if each["metadata"]["name"] == "statefulset-scratch" else each
        for each in all_edited({})
    ]
    assert actions(stack.apply(*replaced))["StatefulSet/statefulset-scratch"] == "replace"
    assert stack.pods() == pods

    plan = stack.apply(*new_image)
    assert len(going(plan)) == len(WORKLOADS) - len(WAITING)

    # Going back to a template from before the upgrade makes other bytes, so a new revision.
    plan = stack.apply(*all_edited({})[len(WAITING) :], *map(rolling, WAITING))
    assert len(going(plan)) == len(WORKLOADS)
