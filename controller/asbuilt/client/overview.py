"""Many stacks at a glance: Stacks by their status, and the others by their records."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

from asbuilt.api.freeze import Freeze
from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.core import parallel
from asbuilt.core.errors import AsbuiltError, InputError, TemporaryError
from asbuilt.core.objects import STACK, StackId, dig
from asbuilt.core.wording import short
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, SilentGroupError
from asbuilt.plan.health import of_components
from asbuilt.record import store
from asbuilt.record.model import Cause, Record

_TROUBLE = frozenset(each for each in ReadyReason if each.is_trouble)


class Urgency(IntEnum):
    TROUBLE = 0
    NOT_READY = 1
    NOTABLE = 2  # ready, but not simply following Git
    FINE = 3


@dataclass(frozen=True, slots=True)
class Line:
    stack: StackId
    ready: bool | None  # None if that is not known
    reason: str
    message: str = ""
    revision: str = ""
    trouble: bool = False
    tracked: bool = True  # it has a Stack
    suspended: str = ""  # until when, and why
    pin: str = ""
    rolled_back_from: str = ""
    cluster: str = ""
    by_command: bool = False

    @property
    def urgency(self) -> Urgency:
        if self.ready is None or (self.trouble and not self.ready):
            return Urgency.TROUBLE
        if not self.ready:
            return Urgency.NOT_READY
        return Urgency.NOTABLE if self.trouble or self.suspended or self.pin else Urgency.FINE


@dataclass(frozen=True, slots=True)
class Overview:
    lines: tuple[Line, ...]  # trouble first
    missing: tuple[str, ...] = ()  # which stacks may be left out, and why

    @property
    def ready(self) -> bool:
        return bool(self.lines) and not self.missing and all(each.ready for each in self.lines)


def notes(line: Line) -> list[str]:
    """What sets it apart from a stack that simply follows Git."""
    said = [
        line.rolled_back_from and f"rolled back from {short(line.rolled_back_from)}",
        line.pin and f"pinned to {short(line.pin)}",
        line.suspended and f"suspended {line.suspended}",
        line.cluster and f"in cluster {line.cluster}",
        "command line" * line.by_command,
    ]
    return list(filter(None, said))


def read_overview(cluster: Cluster, namespace: str, labels: str | None) -> Overview:
    """No namespace means all. Only Stacks have labels, so a selector leaves the others out."""
    where = f"in namespace {namespace}" if namespace else "in all namespaces"
    lines, missing = {}, []
    cluster.discovery.forget()  # a wait looks again and again, and kinds may have come since
    try:
        served = cluster.discovery.resource(STACK)
        found = cluster.items(STACK, namespace, labels=labels or "") if served else ()
        lines = {each.id: of_stack(each) for each in map(StackResource.of, found)}
    except ApiError as error:
        if error.code == 400:
            raise InputError(f"-l takes a selector such as env=prod,tier!=db: {error}") from error
        if error.code != 403:
            raise
        missing.append(f"you may not list Stacks {where}, so no controller's view is shown")
    try:
        applied = store.stacks(cluster, namespace) if labels is None else []
    except ApiError as error:
        if error.code != 403:
            raise
        applied = []
        missing.append(f"you may not list Secrets {where}, so stacks without a Stack are left out")
    if len(missing) == 1 + (labels is None):
        raise InputError(
            f"you may not list Stacks {where}; name a namespace with -n, or ask for that right"
        )
    others = parallel.each(partial(of_record, cluster), [s for s in applied if s not in lines])
    every = (*lines.values(), *filter(None, others))
    return Overview(tuple(sorted(every, key=lambda each: (each.urgency, each.stack))), (*missing,))


def of_stack(stack: StackResource) -> Line:
    said, spec = stack.condition("Ready"), stack.parsed
    reason, message = said.get("reason") or "", said.get("message") or ""
    trouble = reason in _TROUBLE
    if (deferred := stack.condition("DeletesDeferred")).get("status") == "True":
        trouble, message = True, f"{message}; deletes are deferred: {deferred.get('message')}"
    if stack.status.get("observedGeneration") != stack.generation and not trouble:
        reason, message = (
            "Pending",
            f"no controller has seen {'its last edit' if said else 'it'} yet",
        )
    suspended, pin = (False, None) if isinstance(spec, str) else (spec.suspend, spec.pin)
    return Line(
        stack.id,
        stack.ready,
        reason,
        message,
        stack.status.get("appliedRevision") or "",
        trouble,
        suspended=str(Freeze.of(stack)) if suspended else "",
        pin=pin or "",
        rolled_back_from=dig(stack.status, "rollback", "failedRevision") or "",
        cluster="" if isinstance(spec, str) or not spec.cluster else spec.cluster.secret_ref.name,
    )


def of_record(
    cluster: Cluster, stack: StackId, load: Callable[[Cluster, StackId], Record | None] = store.load
) -> Line | None:
    """None if it has been destroyed meanwhile."""
    try:
        if (record := load(cluster, stack)) is None:
            return None
        problems = [one for each in of_components(cluster, record) for one in each.problems]
    except AsbuiltError as error:  # what keeps one stack from being read must not hide the rest
        if isinstance(error, TemporaryError) and not isinstance(error, SilentGroupError):
            raise
        return Line(stack, None, "Unknown", str(error), tracked=False)
    last = record.history[-1] if record.history else None
    if last is None:
        reason, problems = "Applying", [*problems, "its first apply has not ended"]
    elif last.outcome == "applied":
        reason = "NotReady" if problems else "Applied"
    else:
        ending = "failed" if last.outcome == "failed" else "was cancelled"
        reason, problems = "ApplyFailed", [*problems, f"the last apply {ending}"]
    return Line(
        stack,
        not problems,
        reason,
        "; ".join(problems[:3]),
        record.revision,
        trouble=reason == "ApplyFailed",
        tracked=False,
        by_command=bool(last and last.details and last.details.by.cause == Cause.COMMAND),
    )
