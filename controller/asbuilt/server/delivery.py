"""From a fresh plan to the cluster: what may be applied, what waits, and what is held."""

import contextlib
import time
from dataclasses import replace

from asbuilt.api.stack import APPROVE, ApplyMode
from asbuilt.core.errors import AsbuiltError
from asbuilt.instances.metrics import Step
from asbuilt.plan.model import Plan
from asbuilt.plan.planner import Planned
from asbuilt.plan.review import Mode, hold_reasons, steps
from asbuilt.report import impact
from asbuilt.report.outcome import Outcome, Stage
from asbuilt.server import applying
from asbuilt.server.merges import Merges, merges_since
from asbuilt.server.outcomes import note_outcome
from asbuilt.server.planning import Workbench
from asbuilt.server.tracked import Failure, Tracked
from asbuilt.server.verdict import (
    Reason,
    SetbackError,
    Verdict,
    blame,
    drifted,
    listed,
    only_drift,
    pending,
)
from asbuilt.stacks import dependencies

_LONGEST_PAUSE_SECONDS = 600.0
_UNNOTICED_SECONDS = 2.0
_CALM_SECONDS = 10.0  # so long without a repair means that nobody is fighting us


class Delivery:
    """One revision of one Stack, on its way."""

    def __init__(self, tracked: Tracked, bench: Workbench, revision: str) -> None:
        self._tracked, self._bench, self._revision = tracked, bench, revision
        self._shared, self._stack, self._spec = bench.shared, bench.stack, bench.stack.spec
        self._edited = bench.settings != tracked.applied_settings
        # Otherwise it is drift, an output that has moved, or the rest of an apply.
        self._is_change = self._edited or revision != tracked.applied_revision
        self._merges = Merges(uncommented=False)

    def deliver(self, planned: Planned) -> Verdict | None:
        """None if the apply was cancelled for something newer."""
        plan, spec = planned.plan, self._spec
        if spec.suspend or spec.pin:
            self._tell_of_stopped_apply()
        if plan.errors:
            self._shared.metrics.failed(Step.PLAN, self._stack.id)
            raise self.rejected(*map(str, plan.errors))
        if spec.apply is ApplyMode.NEVER:
            return _noting(plan, Verdict(Reason.OBSERVING, _difference(plan), ready=True))
        if spec.suspend:
            ready = plan.empty and not planned.unready
            return _noting(plan, Verdict(Reason.SUSPENDED, _difference(plan), ready=ready))
        self._find_merges()
        if spec.drift == "report" and only_drift(plan):
            self._finish()
            message = f"drift is only reported: {_difference(plan)}"
            return _noting(plan, Verdict(Reason.DRIFTED, message, ready=not planned.unready))
        if plan.empty:
            return self._without_changes(planned)
        if obstacle := self._obstacle() or self._hold(planned) or self._pause(plan):
            return _noting(plan, obstacle)
        return self._apply(planned)

    def rejected(self, *problems: str) -> SetbackError:
        """For a revision that cannot be planned, perhaps only for want of a dependency."""
        if waiting := self._obstacle():
            return SetbackError(waiting.reason, waiting.message)
        if self._spec.apply is not ApplyMode.NEVER and not self._spec.suspend:
            with contextlib.suppress(AsbuiltError):  # this is tried again
                self._find_merges()
                self._tell(Stage.FAILED, problems)
        message = listed(problems)
        if 'is forbidden: User "system:serviceaccount:' in message:
            message += "; give that account the right, as with `asbuilt track --role`"
        return SetbackError(Reason.PLAN_FAILED, message, stalled=True)

    def _find_merges(self) -> None:
        if not self._is_change and not self._has_merged_pulls():
            return
        self._shared.stack_queue.step_aside(self._stack.id, 5)
        try:
            with blame(Reason.FORGE_UNAVAILABLE):
                found = merges_since(
                    self._shared, self._tracked, self._bench.source, self._revision
                )
        except SetbackError:
            if self._is_change and self._spec.review is not Mode.NONE:
                raise
        else:
            self._merges = replace(found, uncommented=found.uncommented or self._edited)

    def _has_merged_pulls(self) -> bool:
        """Whether a pull request that is no longer open still waits for this stack's outcome."""
        source = self._bench.source
        reviews = self._shared.shown.of_project(source.project)
        return not source.forge_error and any(
            self._stack.id in each.entries and each.key.number not in (source.pulls or ())
            for each in reviews
        )

    def _obstacle(self) -> Verdict | None:
        # A rollback is most needed when other things are broken too.
        if not self._is_change or (self._spec.pin and self._tracked.applied_revision):
            return None
        why = dependencies.obstacle(self._stack, self._revision, self._shared.lookup)
        return Verdict(Reason.DEPENDENCY_NOT_READY, why) if why else None

    def _hold(self, planned: Planned) -> Verdict | None:
        plan, tracked = planned.plan, self._tracked
        attempt = self._revision, self._bench.settings
        if self._stack.approved == plan.digest:
            tracked.approved = attempt, steps(plan)
            return None
        # An approved plan that failed half-way needs no second approval for the rest.
        same, approved = tracked.approved or (None, {})
        if same == attempt and not hold_reasons(plan, [approved], False, Mode.STRICT):
            return None
        # With no new commit, a chart that reads the cluster can still come to render much less.
        shrunk = plan.mass_delete and not all(each.entry.dropped for each in planned.removals)
        uncommented = self._merges.uncommented or (shrunk and not self._is_change)
        reasons = hold_reasons(plan, self._merges.reviewed, uncommented, self._spec.review)
        if self._spec.apply is ApplyMode.MANUAL:
            reasons = ("the Stack has `apply: manual`", *reasons)
        if not reasons:
            return None
        self._withdraw_approval()
        self._tell(Stage.HELD, reasons, plan.digest)
        command = f"asbuilt approve --stack {self._stack.id.name} -n {self._stack.id.namespace}"
        message = f"{listed(reasons)}; `{command}` shows the plan, whose digest is {plan.digest}"
        return Verdict(Reason.HELD, message, stalled=True)

    def _pause(self, plan: Plan) -> Verdict | None:
        """Keeps a failing hook, or a fight with another controller, from running flat out."""
        tracked = self._tracked
        if (failure := self._last_failure()) and (left := tracked.reapplies.left):
            self._retry_in(left)
            return Verdict(Reason.APPLY_FAILED, failure.message, stalled=True)
        if self._is_change:
            return None
        tracked.heals.forgive(after=_CALM_SECONDS)
        if left := tracked.heals.left:
            self._retry_in(left)
            if left < _UNNOTICED_SECONDS:
                return Verdict(Reason.HEALING, _names(plan))
            message = f"something keeps changing {_names(plan)}, so repairs slow down"
            return Verdict(Reason.WAITING, message)
        return None

    def _without_changes(self, planned: Planned) -> Verdict | None:
        failure = self._last_failure()
        if planned.unready and (failure or not self._is_change):
            if failure:
                return Verdict(Reason.APPLY_FAILED, failure.message, stalled=True)
            return Verdict(Reason.PROGRESSING, listed(planned.unready))
        return self._apply(planned)  # which writes only if the record is behind

    def _apply(self, planned: Planned) -> Verdict | None:
        plan, tracked, shared = planned.plan, self._tracked, self._shared
        doing = None
        if not plan.empty:
            summary = f"{impact.counts(plan)}; {impact.headline(plan)}"
            doing = Verdict(Reason.APPLYING, f"{impact.short(self._revision)}: {summary}")
            if only_drift(plan):
                doing = Verdict(Reason.HEALING, _names(plan), drifted=drifted(plan))
            self._tell(Stage.APPLYING)
        elif planned.unready:
            doing = Verdict(Reason.PROGRESSING, listed(planned.unready))
        if not plan.empty and self._is_change:
            tracked.heals.forgive()  # the change may be what ends a fight
        elif not plan.empty:
            tracked.heals.fail(_LONGEST_PAUSE_SECONDS)
        numbers = tuple(key.number for key in self._merges.pulls)
        # Were a repair to wait for readiness, one sick pod would hold up the next repair.
        wait = self._is_change or not only_drift(plan)
        with blame(Reason.APPLY_FAILED):
            outcome = applying.run(shared, tracked, self._stack, planned, doing, numbers, wait=wait)
        if outcome.cancelled:
            return None
        if not outcome.ok:
            problems = tuple(f"{each.component}: {each.message}" for each in outcome.failures)
            tracked.failure = Failure(self._revision, self._bench.settings, listed(problems))
            self._retry_in(tracked.reapplies.fail(_LONGEST_PAUSE_SECONDS))
            self._tell(Stage.FAILED, problems)
            return Verdict(Reason.APPLY_FAILED, tracked.failure.message, stalled=True)
        if not plan.empty and self._revision != tracked.applied_revision and not self._spec.pin:
            committed = self._bench.source.mirror.commit_time(self._revision)
            shared.metrics.commit_to_ready(self._stack.id, time.time() - committed)
        self._finish()
        if not wait:
            shared.stir(tracked)  # the next look says whether it is ready
        return _applied(planned) if wait else doing

    def _finish(self) -> None:
        tracked = self._tracked
        self._tell(Stage.APPLIED)
        self._withdraw_approval()
        tracked.applied_revision, tracked.applied_settings = self._revision, self._bench.settings
        tracked.failure = tracked.approved = None
        tracked.reapplies.forgive()

    def _last_failure(self) -> Failure | None:
        """Of this same revision and settings. Anything newer starts with a clean slate."""
        tracked = self._tracked
        if not (failure := tracked.failure):
            return None
        renderer = tracked.look and tracked.look.renderer
        paths = self._bench.source.changed(failure.revision, self._revision)
        if (
            failure.settings != self._bench.settings
            or paths is None
            or not renderer
            or renderer.touches(paths)
        ):
            tracked.failure = None
            tracked.reapplies.forgive()
        return tracked.failure

    def _retry_in(self, seconds: float) -> None:
        self._tracked.stale = True
        self._shared.stack_queue.add(self._stack.id, after=seconds)

    def _tell(self, stage: Stage, details: tuple[str, ...] = (), digest: str = "") -> None:
        outcome = Outcome(self._stack.id, stage, self._revision, details[:50], digest)
        note_outcome(self._shared, self._merges.pulls, outcome, done=stage is Stage.APPLIED)

    def _tell_of_stopped_apply(self) -> None:
        """Or a comment would say "Applying" for as long as the Stack is suspended or pinned."""
        stack, suspended = self._stack.id, self._spec.suspend
        how = "suspended" if suspended else "rolled back"
        why = (f"the Stack was {how} during the apply; part of it may be live",)
        for review in self._shared.shown.of_project(self._bench.source.project):
            told = review.entries[stack].outcome if stack in review.entries else None
            if not told or told.stage is not Stage.APPLYING:
                continue
            if suspended or told.revision != self._revision:
                stopped = replace(told, stage=Stage.SKIPPED, details=why)
                note_outcome(self._shared, [review.key], stopped, done=False)

    def _withdraw_approval(self) -> None:
        """It is good for one apply. Left there, it would let the same change pass next month."""
        if approved := self._stack.approved:
            path = f"/metadata/annotations/{APPROVE.replace('/', '~1')}"
            patch = [
                {"op": "test", "path": path, "value": approved},
                {"op": "remove", "path": path},
            ]
            with contextlib.suppress(
                AsbuiltError
            ):  # it has been replaced, or goes at the next look
                self._shared.cluster.patch(self._stack.ref, patch)


def _applied(planned: Planned) -> Verdict:
    count = sum(len(work.steps) for work in planned.components.values())
    objects = "1 object is" if count == 1 else f"{count:,} objects are"
    return Verdict(Reason.APPLIED, f"{objects} applied and ready", ready=True)


def _noting(plan: Plan, verdict: Verdict) -> Verdict:
    return replace(verdict, pending=pending(plan), drifted=drifted(plan))


def _difference(plan: Plan) -> str:
    return "the cluster matches Git" if plan.empty else f"{impact.counts(plan)}: {_names(plan)}"


def _names(plan: Plan) -> str:
    return listed(tuple(str(each.ref) for each in plan.objects))
