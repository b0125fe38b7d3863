"""A stand-in for the scheduler, one kubelet and a volume provisioner. It runs no container."""

import logging
import queue
import threading
from datetime import UTC, datetime

from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import POD, PVC, Manifest, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.kube.watch import Watch
from asbuilt.sandbox import pods
from asbuilt.sandbox.pods import Behavior
from asbuilt.sandbox.processes import wait_for

NAME = "sandbox"
STORAGE_CLASS = "standard"
_RETRY_SECONDS = 0.3
log = logging.getLogger(__name__)


class Node:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._rules: dict[tuple[str, str], Behavior] = {}
        self._queue: queue.SimpleQueue[ObjectRef | None] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._watches = {
            kind: Watch(cluster, kind, _trim, on_change=lambda ref, *_: self._queue.put(ref))
            for kind in (POD, PVC)
        }

    def start(self) -> None:
        self._register()
        for watch in self._watches.values():
            watch.start()
        threading.Thread(target=self._work, name="sandbox-node", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._queue.put(None)
        for watch in self._watches.values():
            watch.stop()

    def tell(self, namespace: str, pod: str, behavior: Behavior | str) -> None:
        """Changes what one live pod does, and returns once its status shows it."""
        ref = ObjectRef(*POD, namespace, pod)
        patch = {"metadata": {"annotations": {pods.BEHAVIOR: Behavior(behavior)}}}
        self._cluster.patch(ref, patch, manager=NAME)

        def settled() -> bool:
            live = self._cluster.get(ref)
            return live is None or self._next_write(live) is None

        wait_for(settled, f"{ref} to behave as told")

    def rule(self, namespace: str, prefix: str, behavior: Behavior | str) -> None:
        """Sets what pods with names that start so do, now and later, unless they declare it."""
        self._rules = self._rules | {(namespace, prefix): Behavior(behavior)}
        for ref in self._watches[POD].snapshot():
            if ref.namespace == namespace:
                self._queue.put(ref)

    def release(self, namespace: str, job: str, *, fail: bool = False) -> None:
        """Finishes a held Job's pods, waiting for the first if need be."""

        def unfinished() -> list[Manifest]:
            found = self._cluster.items(POD, namespace, labels=f"job-name={job}")
            return [pod for pod in found if not _finished(pod)]

        for pod in wait_for(unfinished, f"a pod of the Job {namespace}/{job}"):
            self.tell(namespace, pod["metadata"]["name"], Behavior.FAIL if fail else Behavior.RUN)

    def _work(self) -> None:
        while (ref := self._queue.get()) and not self._stopping.is_set():
            if not (live := self._watches[ref.type].get(ref)):
                continue
            try:
                if ref.type == PVC:
                    self._provision(live)
                elif write := self._next_write(live):
                    method, subresource, body = write
                    if subresource == "status" and self._behavior(live) is Behavior.NO_VOLUME:
                        self._cluster.apply(pods.failed_mount(live))
                    path = self._cluster.path(ref, subresource=subresource)
                    self._cluster.request(method, path, body=body, query={"fieldManager": NAME})
                    if subresource == "status" and self._is_warming_up(live):
                        timer = threading.Timer(pods.SLOW_SECONDS, self._queue.put, [ref])
                        timer.daemon = True
                        timer.start()
            except AsbuiltError as error:
                code = error.code if isinstance(error, ApiError) else 0
                if code in (400, 422):
                    log.warning("the simulated node cannot update %s: %s", ref, error)
                elif code not in (404, 409):  # after those, the watch brings the newer state
                    self._stopping.wait(_RETRY_SECONDS)
                    self._queue.put(ref)

    def _next_write(self, pod: Manifest) -> tuple[str, str, Manifest] | None:
        """The method, subresource and body that take the pod one step further."""
        metadata, spec = pod["metadata"], pod["spec"]
        identity = {"name": metadata["name"], "uid": metadata["uid"]}
        behavior = self._behavior(pod)
        if "deletionTimestamp" in metadata:
            if not metadata.get("deletionGracePeriodSeconds"):
                return None  # only finalizers keep it
            if _finished(pod) or spec["restartPolicy"] == "Always":
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
                return "DELETE", "", options
            behavior = Behavior.FAIL  # a Job waits for its pods to end before it lets them go
        if _finished(pod) or spec.get("schedulingGates"):
            return None
        if spec.get("nodeName"):
            status = pods.status(pod, behavior, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))
        elif behavior is Behavior.PENDING:
            status = pods.unschedulable(pod)
        else:
            return "POST", "binding", {"metadata": identity, "target": {"name": NAME}}
        if _holds(status, pod["status"]):
            return None
        return "PUT", "status", pod | {"status": pod["status"] | status}

    def _behavior(self, pod: Manifest) -> Behavior:
        ref = ObjectRef.of(pod)
        rules = [
            (len(prefix), behavior)
            for (namespace, prefix), behavior in self._rules.items()
            if namespace == ref.namespace and ref.name.startswith(prefix)
        ]
        return pods.declared_behavior(pod) or max(rules, default=(0, Behavior.RUN))[1]

    def _is_warming_up(self, pod: Manifest) -> bool:
        return self._behavior(pod) is Behavior.SLOW and "startTime" not in pod["status"]

    def _provision(self, claim: Manifest) -> None:
        metadata, spec = claim["metadata"], claim["spec"]
        if spec.get("volumeName") or spec.get("storageClassName") != STORAGE_CLASS:
            return
        volume = {
            "storageClassName": STORAGE_CLASS,
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "capacity": spec["resources"]["requests"],
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "csi": {"driver": "sandbox.asbuilt.dev", "volumeHandle": metadata["uid"]},
        }
        self._cluster.create(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": f"pvc-{metadata['uid']}"},
                "spec": volume,
            }
        )

    def _register(self) -> None:
        labels = {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux"}
        room = {"cpu": "1000", "memory": "1000Gi", "pods": "100000"}
        node = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": NAME, "labels": labels},
            "status": {
                "capacity": room,
                "allocatable": room,
                "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
            },
        }
        self._cluster.create(node)
        self._cluster.patch(ObjectRef.of(node), {"spec": {"taints": None}})  # born `not-ready`
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        self._cluster.create(
            {
                "apiVersion": "storage.k8s.io/v1",
                "kind": "StorageClass",
                "metadata": {"name": STORAGE_CLASS, "annotations": default},
                "provisioner": "sandbox.asbuilt.dev",
            }
        )


def _trim(manifest: Manifest) -> Manifest:
    manifest["metadata"].pop("managedFields", None)
    return manifest


def _finished(pod: Manifest) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def _holds(wanted: object, live: object) -> bool:
    """Whether `live` says all that `wanted` does. The server adds fields of its own."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(_holds(value, live.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) == len(live) and all(map(_holds, wanted, live))
    return wanted == live
