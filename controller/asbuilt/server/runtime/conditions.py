"""Conditions and Events, as both Stacks and StackSets have them."""

import logging
from datetime import UTC, datetime

from asbuilt.api.stack import API_VERSION
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import Manifest, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.report.escape import clip, visible

_MOST_MESSAGE = 4000
_MOST_EVENT_MESSAGE = 1000
log = logging.getLogger(__name__)


def condition(kind: str, holds: bool, reason: str, message: str) -> Manifest:
    message = printable(message, _MOST_MESSAGE)
    return {"type": str(kind), "status": str(holds), "reason": str(reason), "message": message}


def stamp(conditions: list[Manifest], status: Manifest, generation: int) -> list[Manifest]:
    """Dates the conditions that follow `status`, and gives those that say something new."""
    before = {each["type"]: each for each in status.get("conditions") or ()}
    news = []
    for each in conditions:
        old = before.get(each["type"], {})
        same = old.get("status") == each["status"]
        each["lastTransitionTime"] = old["lastTransitionTime"] if same else _now()
        each["observedGeneration"] = generation
        if (old.get("reason"), old.get("message")) != (each["reason"], each["message"]):
            news.append(each)
    return news


def record_event(
    cluster: Cluster, ref: ObjectRef, uid: str, reason: str, message: str, *, trouble: bool
) -> None:
    """Logs something, and puts it where `kubectl describe` shows it."""
    namespace, name = ref.namespace, ref.name
    about = {ref.kind.lower(): f"{namespace}/{name}", "reason": str(reason)}
    log.log(logging.WARNING if trouble else logging.INFO, message, extra=about)
    subject = {"apiVersion": API_VERSION, "kind": ref.kind, "uid": uid}
    prefix = f"{name}."[:58].rstrip(".-") + "-"
    body = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": prefix, "namespace": namespace},
        "involvedObject": subject | {"namespace": namespace, "name": name},
        "type": "Warning" if trouble else "Normal",
        "reason": reason,
        "message": printable(message, _MOST_EVENT_MESSAGE),
        "source": {"component": "asbuilt"},
        "firstTimestamp": _now(),
        "lastTimestamp": _now(),
        "count": 1,
    }
    try:
        cluster.request("POST", f"/api/v1/namespaces/{namespace}/events", body=body)
    except AsbuiltError as error:  # a namespace that is being deleted takes none
        log.debug("cannot record an Event", extra=about | {"error": str(error)})


def printable(message: str, most: int) -> str:
    """A message can quote a file, and `kubectl describe` prints it as it is."""
    return clip("\n".join(map(visible, message.split("\n"))), most)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
