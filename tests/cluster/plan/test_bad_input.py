"""What the server rejects is reported with its file, beside the rest; nothing is applied."""

from tests.support import manifests as m
from tests.support.manifests import edited

FAULTS = [
    (m.workload("Deployment", "twice", env=m.env(A="1") * 2), "duplicate entries"),
    (m.workload("Deployment", "unknown", imagee="x"), "imagee"),
    (m.workload("Deployment", "number", env=m.env(A=1)), "expected string"),
    (
        m.workload("Deployment", "amount", resources={"limits": {"cpu": "lots"}}),
        "limits.cpu: quant",
    ),
    (m.workload("Deployment", "unit", resources={"limits": {"memory": "1GG"}}), "limits.memory: "),
    (edited(m.workload("Deployment", "shape"), {"spec.template": "x"}), "spec.template"),
    (edited(m.workload("StatefulSet", "hollow"), {"spec": None}), "spec.selector"),
    (m.service("port", ports=[{"port": 70000}]), "between 1 and 65535"),
    (m.service("ports", ports=80), "spec.ports"),
    (m.config_map("Upper_Case"), "RFC 1123"),
    (m.manifest("v1", "ConfigMap", "list", data=["a"]), ".data"),
    (edited(m.autoscaler(), {"spec": []}), ".spec"),
    (edited(m.config_map("lost"), {"metadata.namespace": "nowhere"}), "createNamespace"),
    (m.manifest("apps/v1beta1", "Deployment", "retired"), "check its apiVersion"),
    (m.manifest("nothing.example/v1", "Thing", "alien"), "add its CRD"),
]


def test_every_rejected_object_is_named_and_nothing_is_applied(stack, asbuilt, audit):
    stack.write(m.config_map(), *(each for each, _ in FAULTS))
    document = asbuilt("diff", *stack.arguments, "-o", "json", code=2).json()
    assert [each["name"] for each in document["objects"]] == ["settings"]
    errors = {each["file"].rpartition("-")[2]: each for each in document["errors"]}
    for manifest, reason in FAULTS:
        error = errors[f"{manifest['metadata']['name'].lower()}.yaml"]
        assert reason in error["message"]
        assert error["line"] == 1
    with audit() as requests:
        result = asbuilt("apply", *stack.arguments, "--yes", code=2)
    assert "nothing was changed" in result.err
    assert "settings" in result.out
    assert not [each for each in requests if each.writes]


def test_a_broken_update_is_reported_and_leaves_the_object_and_its_neighbours(stack):
    names = ("twice", "unknown", "number", "amount", "unit", "shape")
    sound = [m.workload("Deployment", name, env=m.env(A="0")) for name in names]
    stack.apply(m.config_map(), *(edited(each, {"spec.replicas": 0}) for each in sound))
    plan = stack.plan(*(each for each, _ in FAULTS[: len(names)]))
    assert len(plan.errors) == len(names)
    assert [each.ref.name for each in plan.objects] == ["settings"]
