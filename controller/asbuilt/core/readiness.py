"""Whether an object has become what its spec asks for, judged from the object alone."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from asbuilt.core import objects
from asbuilt.core.objects import Kind, Manifest, ObjectRef, dig


class State(StrEnum):
    READY = "ready"
    PROGRESSING = "progressing"
    FAILED = "failed"


class Readiness(NamedTuple):
    state: State
    message: str = ""

    @property
    def ready(self) -> bool:
        return self.state is State.READY


READY = Readiness(State.READY)


def readiness(manifest: Manifest) -> Readiness:
    metadata = manifest["metadata"]
    if metadata.get("deletionTimestamp"):
        return _waiting("it is being deleted")
    kind = ObjectRef.of(manifest).type
    if kind not in _RULES and not manifest.get("status"):
        return READY
    # Status from an earlier generation proves neither success nor failure.
    seen = [dig(manifest, "status", "observedGeneration")]
    seen += [condition(manifest, name).get("observedGeneration") for name in ("Ready", "Stalled")]
    unseen = kind in objects.WORKLOADS and seen[0] is None
    unseen |= kind.group == objects.STACK.group and seen[0] == -1  # the CRD's default
    if unseen or any(lags(manifest, generation) for generation in seen):
        return _waiting("its controller has not seen the latest change")
    if rule := _RULES.get(kind):
        return rule(manifest)
    if _holds(stalled := condition(manifest, "Stalled")):
        return Readiness(State.FAILED, _words(stalled))
    if _holds(reconciling := condition(manifest, "Reconciling")):
        return _waiting(_words(reconciling))
    ready = condition(manifest, "Ready")
    return _waiting(_words(ready)) if ready and not _holds(ready) else READY


def condition(manifest: Manifest, name: str) -> Manifest:
    return next((each for each in conditions(manifest) if each.get("type") == name), {})


def conditions(manifest: Manifest) -> list[Manifest]:
    found = dig(manifest, "status", "conditions")
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def lags(manifest: Manifest, observed: object) -> bool:
    """Whether an `observedGeneration` is behind. Some operators write it as text."""
    generation = manifest["metadata"].get("generation")
    return generation is not None and str(observed).isdigit() and str(observed) != str(generation)


def _deployment(manifest: Manifest) -> Readiness:
    spec, count = manifest["spec"], _counts(manifest)
    if spec.get("paused"):
        return READY  # nothing more happens until someone resumes it
    wanted = spec.get("replicas", 1)
    if count("updatedReplicas") < wanted:
        verdict = _waiting(f"{count('updatedReplicas')} of {wanted} pods are up to date")
    elif count("replicas") > wanted:
        verdict = _waiting(f"{count('replicas') - wanted} old pods still run")
    else:
        verdict = _enough(count("availableReplicas"), wanted)
    if verdict.ready:
        return verdict
    if _holds(failure := condition(manifest, "ReplicaFailure")):
        verdict = _waiting(_words(failure))
    if condition(manifest, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        return Readiness(State.FAILED, f"its progress deadline passed: {verdict.message}")
    return verdict


def _stateful_set(manifest: Manifest) -> Readiness:
    spec, count = manifest["spec"], _counts(manifest)
    wanted = spec.get("replicas", 1)
    if count("replicas") != wanted:
        return _waiting(f"its size is {count('replicas')}, and needs to be {wanted}")
    if dig(spec, "updateStrategy", "type") != "OnDelete":
        due = wanted - (dig(spec, "updateStrategy", "rollingUpdate", "partition") or 0)
        if count("updatedReplicas") < due:
            return _waiting(f"{count('updatedReplicas')} of {due} pods are up to date")
    return _enough(count("availableReplicas"), wanted)


def _daemon_set(manifest: Manifest) -> Readiness:
    count = _counts(manifest)
    wanted = count("desiredNumberScheduled")
    rolls = dig(manifest, "spec", "updateStrategy", "type") != "OnDelete"
    if rolls and count("updatedNumberScheduled") < wanted:
        return _waiting(f"{count('updatedNumberScheduled')} of {wanted} pods are up to date")
    return _enough(count("numberAvailable"), wanted)


def _job(manifest: Manifest) -> Readiness:
    if _holds(failed := condition(manifest, "Failed")):
        return Readiness(State.FAILED, _words(failed))
    if _holds(condition(manifest, "Complete")) or manifest["spec"].get("suspend"):
        return READY
    return _waiting("it has not finished")


def _pod(manifest: Manifest) -> Readiness:
    phase = dig(manifest, "status", "phase") or "Pending"
    if phase == "Failed":
        return Readiness(State.FAILED, manifest["status"].get("message") or "it failed")
    if phase == "Succeeded" or _holds(condition(manifest, "Ready")):
        return READY
    return _waiting(f"it is {phase}, and not ready")


def _claim(manifest: Manifest) -> Readiness:
    bound = dig(manifest, "status", "phase") == "Bound"
    return READY if bound else _waiting("it is not bound to a volume")


def _definition(manifest: Manifest) -> Readiness:
    established = condition(manifest, "Established")
    for each in (condition(manifest, "NamesAccepted"), established):
        if each.get("status") == "False" and each.get("reason") != "Installing":
            return Readiness(State.FAILED, _words(each))
    return READY if _holds(established) else _waiting("it is not established")


def _counts(manifest: Manifest) -> Callable[[str], int]:
    return lambda name: dig(manifest, "status", name) or 0


def _enough(available: int, wanted: int) -> Readiness:
    return READY if available >= wanted else _waiting(f"{available} of {wanted} pods are available")


def _holds(each: Manifest) -> bool:
    return str(each.get("status")) == "True"


def _words(each: Manifest) -> str:
    return str(each.get("message") or each.get("reason") or f"{each['type']}={each.get('status')}")


def _waiting(message: str) -> Readiness:
    return Readiness(State.PROGRESSING, message)


_RULES: dict[Kind, Callable[[Manifest], Readiness]] = {
    objects.DEPLOYMENT: _deployment,
    objects.STATEFUL_SET: _stateful_set,
    objects.DAEMON_SET: _daemon_set,
    objects.JOB: _job,
    objects.POD: _pod,
    objects.PVC: _claim,
    objects.CRD: _definition,
}
