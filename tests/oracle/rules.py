"""Admission rules for a walk, and real pods to tell whether a plan's refusal was true."""

from asbuilt.core.objects import SERVICE_ACCOUNT, ObjectRef
from asbuilt.kube.errors import ApiError
from tests.support.objects import unique
from tests.support.waiting import eventually

BANNED = "banned"  # the tag of an image that the cluster's own policy refuses
_LABEL = "oracle.test.example/ruled"


def objects(rules, namespace):
    """The rules that the stack itself holds, and changes."""
    labels = {"pod-security.kubernetes.io/enforce": rules["security"], _LABEL: "true"}
    limits = [{"type": "Container", "max": {"memory": rules["memory"]}}]
    return [
        {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": namespace, "labels": labels},
        },
        {
            "apiVersion": "v1",
            "kind": "LimitRange",
            "metadata": {"name": "most", "namespace": namespace},
            "spec": {"limits": limits},
        },
    ]


def breaks(excess, rules):
    return {
        "": False,
        "memory": rules["memory"] == "3Gi",
        "host": rules["security"] == "baseline",
        "image": True,
        "account": True,
    }[excess]


def install_policy(cluster):
    """One for all walks, outside their stacks."""
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "oracle"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    policy = {
        "matchConstraints": {
            "resourceRules": [rule | {"operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": {_LABEL: "true"}},
        },
        "validations": [{"expression": f"!object.spec.containers[0].image.endsWith('{BANNED}')"}],
    }
    binding = {"policyName": "oracle", "validationActions": ["Deny"]}
    cluster.apply(head | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    cluster.apply(head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    rules = {"security": "privileged", "memory": "8Gi"}
    template = {"spec": {"containers": [{"name": "main", "image": BANNED}]}}
    eventually(lambda: really_refused(cluster, rules, template))


def really_refused(cluster, rules, template):
    """Creates the pod, with no dry run, in a new namespace that has these rules."""
    namespace = unique("trial")
    for each in objects(rules, namespace):
        cluster.create(each)
    eventually(lambda: cluster.get(ObjectRef(*SERVICE_ACCOUNT, namespace, "default")))
    metadata = {"name": "trial", "namespace": namespace}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
    try:
        cluster.create(pod)
    except ApiError as error:
        return error.code in (403, 422)
    cluster.delete(ObjectRef.of(pod))
    return False
