"""Whether Kubernetes has done all that it is going to. It uses none of asbuilt's own rules."""

import math

from asbuilt.core.objects import DAEMON_SET, DEPLOYMENT, HPA, POD, PVC, REPLICA_SET, STATEFUL_SET
from tests.oracle.world import STUCK
from tests.support.objects import is_ready

_REVISION = "deployment.kubernetes.io/revision"


def at_rest(cluster, namespace):
    """Pods and claims, once nothing moves. Asserts otherwise, so call it through `eventually`."""

    def read():
        kinds = (HPA, DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICA_SET, POD, PVC)
        return [list(cluster.items(kind, namespace, labels="!job-name")) for kind in kinds]

    hpas, deployments, stateful_sets, daemon_sets, replica_sets, pods, claims = read()
    owners = [*deployments, *stateful_sets, *daemon_sets, *replica_sets]
    uids = {each["metadata"]["uid"] for each in (*owners, *pods)}
    for each in (*owners, *pods, *claims):
        name = each["metadata"]["name"]
        assert "deletionTimestamp" not in each["metadata"], f"{name} is being deleted"
        assert all(o["uid"] in uids for o in each["metadata"].get("ownerReferences", ())), (
            f"{name} has lost its owner"
        )
    for each in owners:
        assert each["status"].get("observedGeneration") == each["metadata"]["generation"]
    for pod in pods:
        assert pod["status"]["phase"] == "Running"
    for replica_set in replica_sets:
        own = _children(replica_set, pods)
        assert len(own) == replica_set["spec"]["replicas"] == replica_set["status"]["replicas"]
        assert sum(map(is_ready, own)) == replica_set["status"].get("availableReplicas", 0)
    sizes = {each["metadata"]["name"]: each["spec"]["replicas"] for each in deployments}
    for spec in (hpa["spec"] for hpa in hpas):
        size = sizes.get(spec["scaleTargetRef"]["name"])
        assert not size or spec["minReplicas"] <= size <= spec["maxReplicas"]
    for deployment in deployments:
        _deployment(deployment, _children(deployment, replica_sets))
    for stateful_set in stateful_sets:
        _stateful_set(stateful_set, _children(stateful_set, pods))
    for daemon_set in daemon_sets:
        assert len(_children(daemon_set, pods)) == 1
        rolls = daemon_set["spec"]["updateStrategy"]["type"] == "RollingUpdate"
        assert not rolls or daemon_set["status"].get("updatedNumberScheduled") == 1
    again = read()[1:]
    first = [deployments, stateful_sets, daemon_sets, replica_sets, pods, claims]
    assert again == first, "it still moves"
    return pods, claims


def _children(owner, candidates):
    uid = owner["metadata"]["uid"]
    return [c for c in candidates if any(o["uid"] == uid for o in c["metadata"]["ownerReferences"])]


def _deployment(deployment, replica_sets):
    spec, status = deployment["spec"], deployment["status"]
    wanted, total = spec["replicas"], sum(each["spec"]["replicas"] for each in replica_sets)
    assert status.get("replicas", 0) == total
    if spec.get("paused"):
        return
    newest = max(
        replica_sets, key=lambda each: int(each["metadata"]["annotations"][_REVISION]), default=None
    )
    assert newest, "it has no ReplicaSet yet"
    new = newest["spec"]["replicas"]
    assert status.get("updatedReplicas", 0) == new
    if new == total == wanted:
        return
    image = spec["template"]["spec"]["containers"][0]["image"]
    assert image.endswith(STUCK) and spec["strategy"]["type"] == "RollingUpdate" and new <= wanted  # noqa: PT018
    limits = spec["strategy"]["rollingUpdate"]
    surge = _count(limits["maxSurge"], wanted, math.ceil)
    unavailable = min(_count(limits["maxUnavailable"], wanted, math.floor), wanted)
    assert new == wanted or total >= wanted + surge, "it can still add a pod"
    assert total - new <= wanted - unavailable, "it can still remove a pod"


def _count(limit, of, rounding):
    return rounding(of * int(limit[:-1]) / 100) if isinstance(limit, str) else limit


def _stateful_set(stateful_set, pods):
    spec, name = stateful_set["spec"], stateful_set["metadata"]["name"]
    by_name = {pod["metadata"]["name"]: pod for pod in pods}
    assert by_name.keys() == {f"{name}-{ordinal}" for ordinal in range(spec["replicas"])}
    if spec["updateStrategy"]["type"] == "OnDelete":
        return
    partition = spec["updateStrategy"].get("rollingUpdate", {}).get("partition", 0)
    for ordinal in reversed(range(partition, spec["replicas"])):
        pod = by_name[f"{name}-{ordinal}"]
        revision = pod["metadata"]["labels"]["controller-revision-hash"]
        assert revision == stateful_set["status"]["updateRevision"], f"{name}-{ordinal} is due"
        if not is_ready(pod):
            return  # the rollout waits here
