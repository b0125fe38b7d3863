"""What the simulated node reports of a pod."""

from datetime import datetime
from enum import StrEnum

from asbuilt.core.objects import Manifest, annotations

BEHAVIOR = "sandbox.asbuilt.dev/behavior"  # an annotation on a pod
SLOW_SECONDS = 5
_MISSING = 'configmap "missing" not found'


class Behavior(StrEnum):
    RUN = "run"  # ready at once; a pod that does not restart always, as a Job's, succeeds
    UNREADY = "unready"  # runs, and fails its readiness probe
    SLOW = "slow"  # the same, until SLOW_SECONDS after it started
    PENDING = "pending"  # is never scheduled
    CRASH = "crash"  # CrashLoopBackOff, after three restarts
    FIRST_CRASH = "first-crash"  # the same, after one
    NO_CONFIG = "no-config"  # CreateContainerConfigError
    NO_VOLUME = "no-volume"  # ContainerCreating, and the Event FailedMount
    NO_IMAGE = "no-image"  # ImagePullBackOff
    FAIL = "fail"  # exits with status 1
    HOLD = "hold"  # a Job's pod keeps running


_BY_WORD = {f"sandbox-{behavior}": behavior for behavior in Behavior}


def declared_behavior(pod: Manifest) -> Behavior | None:
    """From the annotation, or `sandbox-<behavior>` as an image's tag or a word of a command."""
    if annotated := _BY_WORD.get(f"sandbox-{annotations(pod).get(BEHAVIOR)}"):
        return annotated
    for container in pod["spec"]["containers"]:
        command = " ".join([*container.get("command", ()), *container.get("args", ())])
        for word in (container["image"].rpartition(":")[2], *command.split()):
            if word in _BY_WORD:
                return _BY_WORD[word]
    return None


def unschedulable(pod: Manifest) -> Manifest:
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": "the sandbox was told to leave this pod pending",
        "lastTransitionTime": pod["metadata"]["creationTimestamp"],
    }
    return {"phase": "Pending", "conditions": [condition]}


def failed_mount(pod: Manifest) -> Manifest:
    about = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{about['uid']}.mount", "namespace": about["namespace"]},
        "involvedObject": {"apiVersion": "v1", "kind": "Pod", **about},
        "type": "Warning",
        "reason": "FailedMount",
        "message": f'MountVolume.SetUp failed for volume "config" : {_MISSING}',
    }


def status(pod: Manifest, behavior: Behavior, now: str) -> Manifest:
    """The status of a pod that is on the node. Times that still hold are kept."""
    before = pod.get("status") or {}
    started = before.get("startTime", now)
    if behavior is Behavior.SLOW:
        age = datetime.fromisoformat(now) - datetime.fromisoformat(started)
        behavior = Behavior.RUN if age.total_seconds() >= SLOW_SECONDS else Behavior.UNREADY
    phase, state = _phase_and_state(pod, behavior, started, now)
    ready = "running" in state and behavior is not Behavior.UNREADY
    since = {
        (each["type"], each["status"]): each.get("lastTransitionTime")
        for each in before.get("conditions") or ()
    }
    truths = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
    restarts = {each["name"]: each["restartCount"] for each in before.get("containerStatuses", ())}
    crashing = "CrashLoopBackOff" in state.get("waiting", {}).values()
    least_restarts = (1 if behavior is Behavior.FIRST_CRASH else 3) if crashing else 0
    return {
        "phase": phase,
        "startTime": started,
        "conditions": [
            {
                "type": name,
                "status": str(truth),
                "lastTransitionTime": since.get((name, str(truth))) or now,
            }
            for name, truth in truths.items()
        ],
        "initContainerStatuses": [
            _container(each, *_init_state(each, phase, behavior, started), started)
            for each in pod["spec"].get("initContainers", ())
        ]
        or None,
        "containerStatuses": [
            _container(
                each, state, ready, started, max(restarts.get(each["name"], 0), least_restarts)
            )
            for each in pod["spec"]["containers"]
        ],
    }


def _container(
    container: Manifest, state: Manifest, ready: bool, started: str, restarts: int = 0
) -> Manifest:
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "ready": ready,
        "started": "running" in state,
        "restartCount": restarts,
        "state": state,
        "lastState": _ended(1, started, started) if restarts else {},
    }


def _init_state(
    container: Manifest, phase: str, behavior: Behavior, started: str
) -> tuple[Manifest, bool]:
    """Its state, and whether it is ready."""
    if behavior in (Behavior.PENDING, Behavior.NO_VOLUME):
        return {"waiting": {"reason": "PodInitializing"}}, False
    if container.get("restartPolicy") != "Always":
        return _ended(0, started, started), True
    if phase in ("Succeeded", "Failed"):  # a sidecar is killed when the others have ended
        return _ended(137, started, started), False
    return {"running": {"startedAt": started}}, True


def _ended(code: int, started: str, finished: str) -> Manifest:
    told = {"exitCode": code, "reason": "Error" if code else "Completed"}
    return {"terminated": told | {"startedAt": started, "finishedAt": finished}}


def _phase_and_state(
    pod: Manifest, behavior: Behavior, started: str, now: str
) -> tuple[str, Manifest]:
    finishes = pod["spec"]["restartPolicy"] != "Always"
    if behavior in (Behavior.PENDING, Behavior.NO_VOLUME):
        return "Pending", {"waiting": {"reason": "ContainerCreating"}}
    if behavior is Behavior.NO_CONFIG:
        return "Pending", {"waiting": {"reason": "CreateContainerConfigError", "message": _MISSING}}
    if behavior is Behavior.NO_IMAGE:
        message = f'Back-off pulling image "{pod["spec"]["containers"][0]["image"]}"'
        return "Pending", {"waiting": {"reason": "ImagePullBackOff", "message": message}}
    if behavior in (Behavior.FAIL, Behavior.CRASH, Behavior.FIRST_CRASH):
        if finishes:
            return "Failed", _ended(1, started, now)
        message = "back-off 40s restarting failed container"
        return "Running", {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
    if behavior is Behavior.RUN and finishes:
        return "Succeeded", _ended(0, started, now)
    return "Running", {"running": {"startedAt": started}}
