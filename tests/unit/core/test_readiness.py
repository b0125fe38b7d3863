import pytest

from asbuilt.core.readiness import State, readiness

READY, WAITING, FAILED = State.READY, State.PROGRESSING, State.FAILED
ROLLED = {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
LATE = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
SPREAD = {"observedGeneration": 2, "desiredNumberScheduled": 2, "numberAvailable": 2}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
GROUPS = {
    "Job": "batch/v1",
    "Queue": "example.com/v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
}


def holding(name, status="True", **rest):
    return {"conditions": [{"type": name, "status": status, **rest}]}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "expected"),
    [
        ("Deployment", {}, ROLLED, READY),
        ("Deployment", {}, {}, WAITING),
        ("Deployment", {}, ROLLED | {"observedGeneration": 1}, WAITING),
        ("Deployment", {}, ROLLED | {"replicas": 3}, WAITING),
        ("Deployment", {}, ROLLED | {"availableReplicas": 1}, WAITING),
        ("Deployment", {}, ROLLED | {"replicas": 3, "conditions": [LATE]}, FAILED),
        ("Deployment", {}, {"observedGeneration": 1, "conditions": [LATE]}, WAITING),
        ("Deployment", {"paused": True}, ROLLED | {"updatedReplicas": 0}, READY),
        ("StatefulSet", {}, ROLLED | {"updatedReplicas": 1}, WAITING),
        (
            "StatefulSet",
            {"updateStrategy": {"rollingUpdate": {"partition": 1}}},
            ROLLED | {"updatedReplicas": 1},
            READY,
        ),
        ("StatefulSet", ON_DELETE, ROLLED | {"updatedReplicas": 0}, READY),
        ("StatefulSet", ON_DELETE, ROLLED | {"availableReplicas": 0}, WAITING),
        ("DaemonSet", {}, SPREAD, WAITING),
        ("DaemonSet", ON_DELETE, SPREAD, READY),
        ("DaemonSet", {}, SPREAD | {"updatedNumberScheduled": 2}, READY),
        ("Job", {}, {"startTime": "2026-01-01T00:00:00Z"}, WAITING),
        ("Job", {}, holding("Complete"), READY),
        ("Job", {}, holding("Failed"), FAILED),
        ("Job", {"suspend": True}, {}, READY),
        ("Pod", {}, {"phase": "Failed"}, FAILED),
        ("Pod", {}, {"phase": "Running"}, WAITING),
        ("PersistentVolumeClaim", {}, {"phase": "Pending"}, WAITING),
        (
            "CustomResourceDefinition",
            {},
            holding("Established", "False", reason="Installing"),
            WAITING,
        ),
        ("CustomResourceDefinition", {}, holding("NamesAccepted", "False"), FAILED),
        ("Queue", {}, {}, READY),
        ("Queue", {}, {"conditions": "fine"}, READY),
        ("Queue", {}, {"observedGeneration": "1"}, WAITING),
        ("Queue", {}, holding("Ready", "Unknown"), WAITING),
        ("Queue", {}, holding("Ready", observedGeneration=1), WAITING),
        ("Queue", {}, holding("Reconciling"), WAITING),
        ("Queue", {}, holding("Stalled"), FAILED),
        ("Queue", {}, holding("Stalled", observedGeneration=1), WAITING),
    ],
)
def test_verdicts(kind, spec, status, expected):
    api_version = GROUPS.get(kind, "v1" if kind.startswith("P") else "apps/v1")
    metadata = {"name": "x", "generation": 2}
    live = {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": metadata,
        "spec": {"replicas": 2} | spec,
        "status": status,
    }

    assert readiness(live).state is expected


def test_what_is_being_deleted_is_never_ready():
    metadata = {"name": "x", "deletionTimestamp": "2026-01-01T00:00:00Z"}

    assert not readiness({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).ready


@pytest.mark.parametrize("kind", ["Stack", "StackSet"])
def test_a_new_stack_is_not_ready_before_the_controller_has_looked_at_it(kind):
    new = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": kind, "status": {"observedGeneration": -1}}
    assert not readiness(new | {"metadata": {"name": "shop", "generation": 1}}).ready
