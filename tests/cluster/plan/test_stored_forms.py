"""The estimate of what the server stores, held against the server."""

import random

from asbuilt.core import fieldpath
from asbuilt.core.live import substance
from asbuilt.core.objects import WORKLOADS, StackId
from asbuilt.plan.stored_forms import as_stored, spelt
from asbuilt.render.renderer import Renderer, Source
from tests.support import manifests as m

FIELD = {"fieldRef": {"fieldPath": "metadata.name"}}
CPU = {"resourceFieldRef": {"containerName": "main", "resource": "limits.cpu"}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
CONTAINER = {
    "args": [],
    "workingDir": "",
    "tty": False,
    "ports": [{"containerPort": 80, "hostPort": 0}],
    "env": [
        {"name": "EMPTY", "value": ""},
        {"name": "POD", "valueFrom": FIELD},
        {"name": "CPU", "valueFrom": CPU},
        {
            "name": "KEY",
            "valueFrom": {"secretKeyRef": {"name": "a", "key": "b", "optional": False}},
        },
    ],
    "resources": {"limits": {"cpu": 0.5, "memory": "0.5Gi"}, "requests": {}},
    "livenessProbe": {"httpGet": {"port": 80}, "initialDelaySeconds": 0, "timeoutSeconds": 0},
    "readinessProbe": {"grpc": {"port": 80}},
    "startupProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 2},
    "lifecycle": {"preStop": {"httpGet": {"port": 80}}},
    "securityContext": {"runAsUser": 0, "privileged": False, "capabilities": {"add": []}},
    "volumeMounts": [{"name": "bare", "mountPath": "/bare", "readOnly": False, "subPath": ""}],
}
SOURCES = [
    {"serviceAccountToken": {"path": "t"}},
    {"downwardAPI": {"items": [{"path": "p"} | FIELD]}},
]
POD = {
    "hostNetwork": False,
    "nodeSelector": {},
    "affinity": {},
    "automountServiceAccountToken": False,
    "serviceAccountName": "default",
    "terminationGracePeriodSeconds": 0,
    "tolerations": [
        {"operator": "Exists", "key": "", "effect": "NoExecute", "tolerationSeconds": 0}
    ],
    "initContainers": [
        {"name": "untagged", "image": "registry.example:5000/tool"},
        {"name": "latest", "image": "tool:latest"},
        {"name": "pinned", "image": f"tool@sha256:{'0' * 64}"},
    ],
    "volumes": [
        {"name": "bare"},
        {"name": "memory", "emptyDir": {"medium": "", "sizeLimit": "2048Mi"}},
        {"name": "settings", "configMap": {"name": "a"}},
        {"name": "login", "secret": {"secretName": "a", "defaultMode": 0}},
        {"name": "host", "hostPath": {"path": "/srv"}},
        {"name": "driver", "csi": {"driver": "a.example", "readOnly": False}},
        {"name": "token", "projected": {"sources": SOURCES}},
        {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}},
    ],
}


def stateful_set(**spec):
    return m.edited(m.workload("StatefulSet"), {f"spec.{key}": each for key, each in spec.items()})


OBJECTS = {
    "a pod template": m.edited(
        m.web(**CONTAINER), {f"{m.POD_SPEC}.{k}": v for k, v in POD.items()}
    ),
    "Recreate": m.edited(m.web(), {"spec.strategy.type": "Recreate", "spec.paused": False}),
    "a DaemonSet": m.workload("DaemonSet"),
    "a StatefulSet": stateful_set(
        volumeClaimTemplates=[{"metadata": {"name": "a"}, "spec": CLAIM}]
    ),
    "only a strategy's type": stateful_set(updateStrategy={"type": "RollingUpdate"}),
    "OnDelete": stateful_set(updateStrategy={"type": "OnDelete"}),
    "a CronJob": m.cron_job(),
    "an empty value": m.config_map(empty=""),
    "a binding": m.edited(m.binding("view"), {"subjects[1]": {"kind": "User", "name": "ada"}}),
    "a LimitRange": m.manifest(
        "v1", "LimitRange", "most", spec={"limits": [{"type": "Container", "max": {"cpu": 1}}]}
    ),
}


def misjudged(cluster, manifest):
    real = substance(cluster.create(manifest, dry_run=True).body)
    # An older server writes `creationTimestamp: null` into templates.
    paths = fieldpath.differences(as_stored(manifest), real)
    return [fieldpath.show(path) for path in paths if path[-1] != "creationTimestamp"]


def test_objects_are_stored_as_estimated(cluster, namespace):
    for name, manifest in OBJECTS.items():
        manifest = m.edited(manifest, {"metadata.namespace": namespace})
        assert misjudged(cluster, manifest) == [], name


def test_real_workloads_are_stored_as_estimated(cluster, namespace, corpus):
    sources = [Source(each, ".") for each in sorted(corpus.glob("*/after"))]
    rendered = (Renderer(each, StackId(namespace, "real")).render() for each in sources)
    workloads = [i.manifest for each in rendered for i in each.objects if i.ref.type in WORKLOADS]
    assert workloads
    for each in workloads:
        manifest = m.edited(each, {"metadata.namespace": namespace})
        assert misjudged(cluster, manifest) == [], manifest["metadata"]["name"]


def test_quantities_are_spelt_as_the_server_spells_them(cluster, namespace):
    rng = random.Random(1)
    numbers = ("0", "1", "0.5", "1.5", "0.0001", "100", "1000", "1024", "1536", "2048000", "12.25")
    units = ("", "m", "k", "M", "G", "Ki", "Mi", "Gi", "e3", "e2")
    given = sorted({rng.choice(numbers) + rng.choice(units) for _ in range(200)})
    containers = [
        {"name": f"c{at}", "image": m.IMAGE, "resources": {"limits": {"memory": each}}}
        for at, each in enumerate(given)
    ]
    changes = {"metadata.namespace": namespace, f"{m.POD_SPEC}.containers": containers}
    stored = cluster.create(m.edited(m.web(), changes), dry_run=True).body["spec"]["template"]

    real = [each["resources"]["limits"]["memory"] for each in stored["spec"]["containers"]]
    assert {q: spelt(q, to_milli=True) for q in given} == dict(zip(given, real, strict=True))
