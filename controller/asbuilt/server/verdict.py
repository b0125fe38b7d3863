"""How a Stack stands after the controller has looked at it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from asbuilt.api.stack import Pending
from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.plan.model import Plan
from asbuilt.report.text import text

_MOST_PLAN_CHARACTERS = 48_000


class Reason(StrEnum):
    """The reasons of the Ready condition, which docs/operating.md explains."""

    APPLIED = "Applied"
    DRIFTED = "Drifted"
    OBSERVING = "Observing"
    SUSPENDED = "Suspended"
    APPLYING = "Applying"
    HEALING = "Healing"
    DESTROYING = "Destroying"
    WAITING = "Waiting"
    PROGRESSING = "Progressing"
    DEPENDENCY_NOT_READY = "DependencyNotReady"
    HELD = "Held"
    INVALID_SETTINGS = "InvalidSettings"
    SOURCE_UNAVAILABLE = "SourceUnavailable"
    FORGE_UNAVAILABLE = "ForgeUnavailable"
    PLAN_FAILED = "PlanFailed"
    APPLY_FAILED = "ApplyFailed"
    DESTROY_FAILED = "DestroyFailed"


UNDER_WAY = frozenset({
    Reason.APPLYING, Reason.HEALING, Reason.DESTROYING, Reason.WAITING, Reason.PROGRESSING,
    Reason.DEPENDENCY_NOT_READY,
})  # fmt: skip


@dataclass(frozen=True, slots=True)
class Verdict:
    reason: Reason
    message: str
    ready: bool = False
    stalled: bool = False  # it will stay so until someone acts
    pending: Pending | None = None
    drifted: int = 0

    @property
    def reconciling(self) -> bool:
        return not (self.ready or self.stalled or self.reason is Reason.SUSPENDED)


class SetbackError(AsbuiltError):
    """A look at a Stack ended early, and is tried again."""

    def __init__(self, reason: Reason, message: str, *, stalled: bool = False) -> None:
        super().__init__(message)
        self.verdict = Verdict(reason, message, stalled=stalled)


@contextlib.contextmanager
def blame(reason: Reason) -> Iterator[None]:
    """Give a reason to the errors of a step."""
    try:
        yield
    except SetbackError:
        raise
    except (AsbuiltError, OSError) as error:
        lasting = not isinstance(error, TemporaryError | OSError)
        raise SetbackError(reason, str(error), stalled=lasting) from error


def pending(plan: Plan) -> Pending | None:
    """A plan for the status, where `approve` and `resume` find it."""
    if plan.empty:
        return None
    shown = text(plan)
    if len(shown) > _MOST_PLAN_CHARACTERS:
        shown = shown[:_MOST_PLAN_CHARACTERS].rpartition("\n")[0]
        shown += "\n\nThe rest is left out here; `asbuilt diff` shows everything.\n"
    return Pending(revision=plan.revision, digest=plan.digest, plan=shown)


def drifted(plan: Plan) -> int:
    return sum(each.drift or any(field.drift for field in each.fields) for each in plan.objects)


def only_drift(plan: Plan) -> bool:
    """Whether all that the plan does is to undo what others did."""
    return bool(plan.objects) and all(
        each.drift or (each.fields and all(field.drift for field in each.fields))
        for each in plan.objects
    )


def listed(messages: tuple[str, ...], most: int = 5) -> str:
    more = f"; and {len(messages) - most:,} more" if len(messages) > most else ""
    return "; ".join(messages[:most]) + more
