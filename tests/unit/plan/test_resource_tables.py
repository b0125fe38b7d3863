"""What pods and objects count for under LimitRanges and quotas."""

import pytest

from asbuilt.plan import limit_ranges, pods, quotas
from tests.support import manifests as m


def container(request=None, limit=None, **more):
    sides = {"requests": request, "limits": limit}
    resources = {side: {"cpu": value} for side, value in sides.items() if value}
    return {"name": "main", "resources": resources, **more}


def pod(*containers, **spec):
    return m.pod(containers=list(containers), **spec)


def quota(**spec):
    return m.manifest("v1", "ResourceQuota", "room", spec=spec)


SIDECAR = container("1", restartPolicy="Always")


@pytest.mark.parametrize(
    ("manifest", "cpu"),
    [
        (pod(container("100m"), container(limit="1")), "1100m"),
        (pod(container("1"), initContainers=[container("3"), container("2")]), "3"),
        (pod(container("1"), initContainers=[SIDECAR]), "2"),
        (pod(container("1"), initContainers=[SIDECAR, container("3")]), "4"),
        (pod(container("1"), initContainers=[container("3"), SIDECAR]), "3"),
        (pod(container("1"), overhead={"cpu": "250m"}), "1250m"),
        (pod(container("1"), resources={"requests": {"cpu": "2"}}), "2"),
    ],
)
def test_what_a_pod_requests(manifest, cpu):
    assert pods.spelt("cpu", quotas.usage(quota(), manifest, "pods")["requests.cpu"]) == cpu


def priority(operator, *values):
    term = {"scopeName": "PriorityClass", "operator": operator, "values": values}
    return quota(scopeSelector={"matchExpressions": [term]})


@pytest.mark.parametrize(
    ("rule", "manifest", "counts"),
    [
        (quota(scopes=["BestEffort"]), pod(container()), True),
        (quota(scopes=["BestEffort"]), pod(container("1")), False),
        (quota(scopes=["Terminating"]), pod(container()), False),
        (quota(scopes=["NotTerminating", "NotBestEffort"]), pod(container("1")), True),
        (quota(scopes=["NotTerminating"]), m.service(), False),
        (quota(scopes=["CrossNamespacePodAffinity"]), pod(container()), False),
        (priority("In", "high"), pod(container(), priorityClassName="high"), True),
        (priority("NotIn", "high"), pod(container(), priorityClassName="high"), False),
        (priority("DoesNotExist"), pod(container()), True),
    ],
)
def test_a_quotas_scopes(rule, manifest, counts):
    assert bool(quotas.usage(rule, manifest, "pods")) == counts


@pytest.mark.parametrize(
    ("manifest", "plural", "name", "amount"),
    [
        (m.web(), "deployments", "count/deployments.apps", 1),
        (m.service(type="LoadBalancer"), "services", "services.nodeports", 1),
        (m.service(), "services", "services.nodeports", None),
        (
            m.claim(size="1Ki", storageClassName="fast"),
            "persistentvolumeclaims",
            "fast.storageclass.storage.k8s.io/requests.storage",
            1024,
        ),
    ],
)
def test_what_an_object_counts_for(manifest, plural, name, amount):
    assert quotas.usage(quota(), manifest, plural).get(name) == amount


@pytest.mark.parametrize(
    ("rule", "manifest", "complaint"),
    [
        ({"max": {"cpu": "1"}}, pod(container()), ""),
        ({"max": {"cpu": "1"}}, pod(container(limit="1001m")), "maximum cpu limit of 1,"),
        ({"max": {"cpu": "1"}}, pod(container("2")), "requests more cpu than the limit of 1"),
        ({"min": {"cpu": "1"}}, pod(container()), ""),
        ({"min": {"cpu": "1"}}, pod(container(limit="500m")), "minimum cpu of 1,"),
        ({"maxLimitRequestRatio": {"cpu": "2"}}, pod(container("1", "2")), ""),
        ({"maxLimitRequestRatio": {"cpu": "2"}}, pod(container("1", "3")), "2 times"),
        ({"type": "Pod", "max": {"cpu": "1"}}, pod(*[container(limit="1")] * 2), "the pod has 2"),
        ({"type": "Pod", "max": {"cpu": "1"}}, pod(container()), "the pod has none"),
    ],
)
def test_what_a_limit_range_refuses(rule, manifest, complaint):
    ranges = [m.manifest("v1", "LimitRange", "a", spec={"limits": [{"type": "Container"} | rule]})]
    said = " ".join(limit_ranges.violations(manifest, ranges))
    assert complaint in said
    assert bool(said) == bool(complaint)
