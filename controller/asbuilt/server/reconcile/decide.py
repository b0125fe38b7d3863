"""What to do with a Stack's fresh plan: apply it, hold it, or wait. Pure functions of values."""

from dataclasses import dataclass, replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.stack import ApplyMode, StackSpec
from asbuilt.core.objects import ObjectRef
from asbuilt.plan.model import Action, Plan
from asbuilt.plan.review import Mode, differences, hold_reasons, steps
from asbuilt.report import impact
from asbuilt.report.outcome import Stage
from asbuilt.review import gate
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile import rollback
from asbuilt.server.reconcile.decision import Decision, News, deferring, finished
from asbuilt.server.reconcile.state import Applied, Approval, StackState
from asbuilt.server.reconcile.tasks import ApplyTask
from asbuilt.server.reconcile.verdict import Verdict, listed
from asbuilt.stacks.model import StackPlan

LONGEST_PAUSE_SECONDS = 600.0
_UNNOTICED_SECONDS = 2.0
_CALM_SECONDS = 10.0  # so long without a repair means that nobody is fighting us
_ANSWER_SECONDS = 3.0  # another Stack is mostly just rendering the same commit


def decide(
    spec: StackSpec,
    state: StackState,
    planned: StackPlan,
    reviews: Reviews,
    dependencies: str,
    now: float,
) -> Decision:
    """`dependencies` says why a change has to wait for other Stacks, if it has to."""
    if state.repairing:  # of the applied commit, which the waiting merges have no part in
        reviews = Reviews()
        if planned.plan.errors:
            return without_repair(state, now)
    if reviews.awaits and not state.stack.approved:
        verdict = Verdict(ReadyReason.WAITING, reviews.awaits).about(planned.plan)
        return Decision(state.set_back(verdict, now))
    if planned.plan.errors:
        problems = tuple(map(str, planned.plan.errors))
        if planned.awaited:
            message = f"{planned.awaited} may be letting go of an object: {listed(problems)}"
            return Decision(state.set_back(Verdict(ReadyReason.WAITING, message), now))
        is_change = state.applied != Applied(planned.rendering.revision, planned.rendering.settings)
        return reject(spec, state, problems, reviews, dependencies * is_change, now)
    if state.failure and state.failure.rendering != planned.rendering.identity:
        state = replace(state, failure=None, reapplies=state.reapplies.reset())
    if not planned.newly_deferred:
        state = replace(state, deferring_since=None)
    case = _Case(spec, *with_approval(state, planned), reviews, dependencies, now)
    return rollback.retold(case.state, case.decide())


def reject(
    spec: StackSpec,
    state: StackState,
    problems: tuple[str, ...],
    reviews: Reviews,
    dependencies: str,
    now: float,
) -> Decision:
    """For a revision that has no plan to apply, perhaps only for want of a dependency."""
    if reviews.awaits:
        return Decision(state.set_back(Verdict(ReadyReason.WAITING, reviews.awaits), now))
    if dependencies and not _is_rollback(spec, state):
        return Decision(
            state.set_back(Verdict(ReadyReason.DEPENDENCY_NOT_READY, dependencies), now)
        )
    message = listed(problems)
    if 'is forbidden: User "system:serviceaccount:' in message:
        message += "; give that account the right, as with `asbuilt track --role`"
    state = state.set_back(Verdict(ReadyReason.PLAN_FAILED, message, stalled=True), now)
    applies = spec.apply is not ApplyMode.NEVER and not spec.suspend
    news = News(Stage.FAILED, reviews, problems) if applies else None
    return rollback.retold(state, Decision(state, news))


def without_repair(state: StackState, now: float) -> Decision:
    """The change that waits is planned again, and the next try at a repair comes later."""
    heals = state.heals.failed(now, LONGEST_PAUSE_SECONDS)
    return Decision(replace(state, heals=heals), final=False)


def holding(plan: Plan, reasons: tuple[str, ...]) -> Verdict:
    command = f"asbuilt approve --stack {plan.stack.name} -n {plan.stack.namespace}"
    message = f"{listed(reasons)}; `{command}` shows the plan, whose digest is {plan.digest}"
    return Verdict(ReadyReason.HELD, message, stalled=True)


def delaying(plan: Plan, closed: str) -> Verdict:
    command = f"asbuilt approve --stack {plan.stack.name} -n {plan.stack.namespace}"
    message = f"{impact.counts(plan)}, but {closed}; `{command}` lets it through now"
    return Verdict(ReadyReason.WINDOW_CLOSED, message).about(plan)


def with_approval(state: StackState, planned: StackPlan) -> tuple[StackState, StackPlan]:
    """Takes up an approval of the plan, or of the plan with its deferred deletes."""
    stack = state.stack
    for each in filter(None, (planned, planned.with_deletes)):
        if stack.approved and stack.approved == each.plan.digest and not each.plan.errors:
            approval = Approval(each.rendering.identity, steps(each.plan), stack.approver)
            return replace(state, approval=approval), each
    return state, planned


@dataclass(frozen=True, slots=True)
class _Case:
    spec: StackSpec
    state: StackState
    planned: StackPlan
    reviews: Reviews
    dependencies: str
    now: float

    @property
    def plan(self) -> Plan:
        return self.planned.plan

    @property
    def is_change(self) -> bool:
        """Otherwise it is drift, an output that has moved, or the rest of an apply."""
        rendering = self.planned.rendering
        moved = self.state.applied != Applied(rendering.revision, rendering.settings)
        return moved or self.state.undoing

    @property
    def is_approved(self) -> bool:
        """An approved plan that failed half-way needs no second approval for the rest."""
        approval = self.state.approval
        same = approval and approval.rendering == self.planned.rendering.identity
        return bool(approval and same and not differences(self.plan, [approval.steps]))

    def decide(self) -> Decision:
        spec, plan = self.spec, self.plan
        if spec.apply is ApplyMode.NEVER:
            return self._leave(Verdict(ReadyReason.OBSERVING, _difference(plan), ready=True))
        if spec.suspend:
            ready = plan.empty and not self.planned.unready
            return self._leave(Verdict(ReadyReason.SUSPENDED, _difference(plan), ready=ready))
        if self.state.repairing:
            return self._repair()
        if waiting := self._unknown_review() or self._for_other_stacks():
            return waiting
        reported = spec.drift == "report" and plan.only_drift and not self.state.undoing
        if (plan.empty or reported) and not self.planned.newly_deferred:
            return self._without_changes()
        waits = self._for_dependencies() or self._hold() or self._for_window() or self._pause()
        return waits or self._apply()

    def _unknown_review(self) -> Decision | None:
        unknown = self.reviews.unknown and self.is_change and self.spec.review is not Mode.NONE
        if not unknown or self.is_approved:
            return None
        verdict = Verdict(ReadyReason.FORGE_UNAVAILABLE, self.reviews.unknown).about(self.plan)
        return Decision(self.state.set_back(verdict, self.now))

    def _for_other_stacks(self) -> Decision | None:
        """A moment's patience mostly spares a second apply. After it, the rest goes ahead."""
        since = self.now if self.state.deferring_since is None else self.state.deferring_since
        if not self.planned.newly_deferred or self.now >= since + _ANSWER_SECONDS:
            return None
        state = replace(self.state, deferring_since=since).replanning(since + _ANSWER_SECONDS)
        verdict = Verdict(ReadyReason.WAITING, listed(self.planned.deferred))
        return Decision(state.settled(verdict, self.now), final=False)

    def _without_changes(self) -> Decision:
        unready, failure = self.planned.unready, self.state.failure
        if unready and failure:
            return self._leave(Verdict(ReadyReason.APPLY_FAILED, failure.message, stalled=True))
        if unready and not (self.plan.empty and self.is_change):
            return self._leave(Verdict(ReadyReason.PROGRESSING, listed(unready)))
        if self.plan.empty:
            return self._apply()  # which writes only if the record is behind
        message = f"drift is only reported: {_difference(self.plan)}"
        verdict = Verdict(ReadyReason.DRIFTED, message, ready=True).about(self.plan)
        return finished(self.state, self.planned, self.reviews, verdict, self.now)

    def _for_dependencies(self) -> Decision | None:
        if not (self.dependencies and self.is_change) or _is_rollback(self.spec, self.state):
            return None
        return self._leave(Verdict(ReadyReason.DEPENDENCY_NOT_READY, self.dependencies))

    def _hold(self) -> Decision | None:
        if self.plan.empty or self.is_approved or not (reasons := self._gate(self.planned)):
            return None
        held = self._leave(holding(self.plan, reasons))
        news = News(Stage.HELD, self.reviews, reasons, digest=self.plan.digest)
        return replace(held, news=news, withdraw_approval=True)

    def _for_window(self) -> Decision | None:
        state, plan = self.state, self.plan
        goes_back = _is_rollback(self.spec, state) and not state.at_pin
        if plan.empty or self.is_approved or goes_back or not (state.closed and self.is_change):
            return None
        # An object that was deleted by hand would come back with what the waiting commit says.
        if plan.only_drift and all(each.action is not Action.CREATE for each in plan.objects):
            return None
        verdict = delaying(plan, state.closed)
        left = self._leave(verdict)
        same_settings = state.applied.settings == self.planned.rendering.settings
        if verdict.drifted and same_settings and self.spec.drift == "heal":
            due = self.now >= state.heals.until
            repairing = replace(left.state, repairing=due)
            left = replace(left, state=repairing.replanning(max(self.now, state.heals.until)))
        return replace(left, news=News(Stage.DELAYED, self.reviews, (state.closed,), plan.digest))

    def _repair(self) -> Decision:
        """For a plan of the applied commit. It must not undo a part of the change that waits."""
        if self.is_change or not self.plan.only_drift or self._gate(self.planned):
            return without_repair(self.state, self.now)
        return self._apply()

    def _gate(self, planned: StackPlan) -> tuple[str, ...]:
        plan, mode = planned.plan, self.spec.review
        edited = self.state.applied.settings != planned.rendering.settings
        # With no new commit, a chart that reads the cluster can still come to render much less.
        shrunk = plan.mass_delete and not self.is_change and not planned.deletes <= planned.dropped
        unreviewed = self.reviews.unreviewed or edited or shrunk
        reasons = gate.reasons(plan, replace(self.reviews, unreviewed=unreviewed), mode)
        if planned.deletes & planned.unreviewed:
            shown = [each.shown for each in self.reviews.pulls if each.shown is not None]
            reasons += hold_reasons(plan, [*shown, {}], unreviewed, mode)
        if self.state.undoing:
            reasons = tuple(rollback.hold_reasons(self.state, planned))
        elif self.state.rollback and planned.deletes & planned.unreviewed:  # the rest of one
            reasons += tuple(rollback.hold_reasons(self.state, planned))
        manual = ("the Stack has `apply: manual`",) * (self.spec.apply is ApplyMode.MANUAL)
        return (*manual, *dict.fromkeys(reasons))

    def _pause(self) -> Decision | None:
        """Keeps a failing hook, or a fight with another controller, from running flat out."""
        state, names = self.state, _names(self.plan)
        if state.failure and self.now < (until := state.reapplies.until):
            verdict = Verdict(ReadyReason.APPLY_FAILED, state.failure.message, stalled=True)
        elif self.is_change or self.now >= (until := state.heals.until):
            return None
        elif until - self.now < _UNNOTICED_SECONDS:
            verdict = Verdict(ReadyReason.HEALING, names)
        else:
            message = f"something keeps changing {names}, so repairs slow down"
            verdict = Verdict(ReadyReason.WAITING, message)
        return Decision(self._leave(verdict).state.replanning(until))

    def _apply(self) -> Decision:
        state, plan = self.state, self.plan
        # Were a repair to wait for readiness, one sick pod would hold up the next repair.
        wait = self.is_change or not plan.only_drift
        task = ApplyTask(state.stack, self.planned, self.reviews, wait, self._unreviewed_deletes())
        approver = state.approval.by if state.approval and self.is_approved else ""
        task = replace(task, since=state.applied, approver=approver)
        task = replace(task, rollback=state.undoing, way_back=state.way_back)
        state = replace(state, attempt=rollback.attempting(state, self.planned))
        state = replace(state, task=task, verdict=self._meanwhile() or state.verdict)
        if plan.empty:
            return Decision(state)
        calm = self.is_change or self.now > state.heals.until + _CALM_SECONDS
        heals = state.heals.reset() if calm else state.heals  # a change may be what ends a fight
        heals = heals if self.is_change else heals.failed(self.now, LONGEST_PAUSE_SECONDS)
        news = News(Stage.APPLYING, self.reviews, approver=approver, plan=plan)
        return Decision(replace(state, heals=heals), news)

    def _meanwhile(self) -> Verdict | None:
        plan, unready = self.plan, self.planned.unready
        if self.state.undoing:
            left = listed(unready) if plan.empty else impact.counts(plan)
            return Verdict(ReadyReason.ROLLING_BACK, left or "it is there already")
        if plan.only_drift:
            return replace(Verdict(ReadyReason.HEALING, _names(plan)).about(plan), pending=None)
        if plan.empty:
            return Verdict(ReadyReason.PROGRESSING, listed(unready)) if unready else None
        summary = f"{impact.counts(plan)}; {impact.headline(plan)}"
        return Verdict(ReadyReason.APPLYING, f"{impact.short(plan.revision)}: {summary}")

    def _unreviewed_deletes(self) -> frozenset[ObjectRef]:
        """The gate is asked now: when a deferred delete falls due, these reviews will be gone."""
        planned, whole = self.planned, self.planned.with_deletes
        held = whole and (self.reviews.unknown or self._gate(whole))
        deferred = planned.newly_deferred if held else frozenset()
        # If the apply ends before it has let go of these, and their taker then drops them, they
        # turn into deletes that nobody was asked about.
        handed_over = {each.ref for each in self.plan.objects if each.action is Action.ORPHAN}
        return (planned.unreviewed & planned.spared) | deferred | handed_over

    def _leave(self, verdict: Verdict) -> Decision:
        verdict = deferring(verdict.about(self.plan), self.planned)
        return Decision(self.state.settled(verdict, self.now))


def _is_rollback(spec: StackSpec, state: StackState) -> bool:
    """It waits for no dependency, since it is most needed when other things are broken too."""
    return state.undoing or bool(spec.pin and state.applied.revision)


def _difference(plan: Plan) -> str:
    if plan.empty:
        return "the cluster matches Git"
    if not plan.foreign:
        return f"{impact.counts(plan)}: {_names(plan)}"
    said = [f"{impact.counts(plan)}: {_names(plan)}"] if plan.objects else []
    doubts = [each.message for each in plan.warnings if each.code in ("not-followed", "refused")]
    said += [f"not known: {listed(doubts)}"] if doubts else []
    return "; ".join(said) or impact.headline(plan)


def _names(plan: Plan) -> str:
    return listed([str(each.ref) for each in (*plan.objects, *plan.hook_changes)])
