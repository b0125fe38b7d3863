"""How a Stack stands after the controller has looked at it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.stack_status import Pending
from asbuilt.plan.model import Plan
from asbuilt.report.text import text
from asbuilt.stacks.cluster_id import ClusterAwayError
from asbuilt.stacks.failures import describe, is_terminal

_MOST_PLAN_CHARACTERS = 48_000


@dataclass(frozen=True, slots=True)
class Verdict:
    reason: ReadyReason
    message: str
    ready: bool = False
    stalled: bool = False  # it will stay so until someone acts
    pending: Pending | None = None
    drifted: int = 0
    deferred: str = ""  # which deletes wait, and for what

    @classmethod
    def of_error(cls, error: Exception, reason: ReadyReason) -> "Verdict":
        if isinstance(error, BlamedError):
            return error.verdict
        if isinstance(error, ClusterAwayError):
            reason = ReadyReason.CLUSTER_UNAVAILABLE
        return cls(reason, describe(error), stalled=is_terminal(error))

    @property
    def reconciling(self) -> bool:
        return not (self.ready or self.stalled or self.reason is ReadyReason.SUSPENDED)

    def about(self, plan: Plan) -> Self:
        """With a plan that is not being applied."""
        drifted = sum(each.drift or any(f.drift for f in each.fields) for each in plan.objects)
        return replace(self, pending=pending(plan), drifted=drifted)


class BlamedError(Exception):
    """An error whose step is known."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.message)
        self.verdict = verdict


@contextlib.contextmanager
def blame(reason: ReadyReason) -> Iterator[None]:
    """Gives a reason to the errors of a step."""
    try:
        yield
    except Exception as error:
        raise BlamedError(Verdict.of_error(error, reason)) from error


def pending(plan: Plan) -> Pending | None:
    """A plan for the status, where `approve` and `resume` find it."""
    if plan.empty:
        return None
    shown = text(plan)
    if len(shown) > _MOST_PLAN_CHARACTERS:
        shown = shown[:_MOST_PLAN_CHARACTERS].rpartition("\n")[0]
        shown += "\n\nThe rest is left out here; `asbuilt diff` shows everything.\n"
    return Pending(revision=plan.revision, digest=plan.digest, plan=shown)


def listed(messages: Sequence[str], most: int = 5) -> str:
    more = f"; and {len(messages) - most:,} more" if len(messages) > most else ""
    return "; ".join(messages[:most]) + more
