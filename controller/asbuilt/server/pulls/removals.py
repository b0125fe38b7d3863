"""The outcome for a Stack that a merge removes. It cannot tell of its own end. Pure."""

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.core.objects import StackId
from asbuilt.report.outcome import Outcome, Stage
from asbuilt.server.pulls.state import Told
from asbuilt.server.reconcile.verdict import Verdict


def told_of(
    name: StackId, stack: StackResource | None, verdict: Verdict | None, commit: str, *, stays: bool
) -> Told:
    """`stays` says that whoever keeps the Stack has seen the merge, and still wants it."""

    def told(stage: Stage, *details: str, digest: str = "", by: str = "") -> Told:
        outcome = Outcome(name, stage, commit, details, digest, approver=by)
        return Told(outcome, done=stage in (Stage.APPLIED, Stage.SKIPPED))

    if stack is None:
        return told(Stage.APPLIED, "the Stack is removed")
    if not stack.deleting:
        if stays:
            return told(Stage.SKIPPED, "the Stack is still wanted, so it is not removed")
        return told(Stage.WAITING, "the Stack is not removed yet")
    if verdict and verdict.reason is ReadyReason.HELD and verdict.pending:
        return told(Stage.HELD, verdict.message, digest=verdict.pending.digest)
    if verdict and verdict.reason is ReadyReason.DESTROY_FAILED:
        return told(Stage.FAILED, verdict.message)
    if verdict and verdict.reason is ReadyReason.WINDOW_CLOSED:
        return told(Stage.DELAYED, verdict.message)
    waits = [verdict.message] if verdict and verdict.reason is ReadyReason.WAITING else []
    return told(Stage.APPLYING, *waits, by=stack.approver)
