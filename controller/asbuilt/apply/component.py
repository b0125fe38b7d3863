"""Applies one component: hooks, waves of writes, readiness, then outputs."""

import time
from collections.abc import Sequence
from functools import partial
from itertools import groupby

from asbuilt.apply import deletes, details, hooks, scaling, waits, writes
from asbuilt.apply.model import Phase, PlanOutdatedError, stops_everything
from asbuilt.apply.session import Session
from asbuilt.core import fieldpath, order, parallel
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.hooks import Moment
from asbuilt.core.live import live_digest
from asbuilt.core.objects import (
    CRD,
    SECRET,
    WORKLOADS,
    Manifest,
    ObjectRef,
)
from asbuilt.core.templates import template_digests
from asbuilt.plan import health
from asbuilt.plan import hooks as planning
from asbuilt.plan.hook_order import Point, Turn
from asbuilt.plan.model import Action, Fate
from asbuilt.plan.work import ComponentWork, Step
from asbuilt.record.model import Provenance
from asbuilt.render.desired import OutputKey, Outputs


class ComponentRun:
    def __init__(self, session: Session, work: ComponentWork) -> None:
        self.work = work
        self.name = work.desired.name
        self._session = session
        self._stored: dict[ObjectRef, Manifest] = {}  # our latest read or write of each object
        self._impact = {
            each.ref: each for each in session.planned.plan.workloads if each.component == self.name
        }
        self._farewells = [
            each
            for each in session.planned.farewells
            if each.component == self.name and not each.with_deletes
        ]

    def run(self, given: Outputs, *, awaited: bool) -> Outputs:
        """`awaited`: something depends on this component being ready. Returns its outputs."""
        session, journal = self._session, self._session.journal
        self._resolve(given)
        work = self.work
        ordinary = [step for step in work.steps if not step.item.hook]
        if work.hooks.due:
            if not work.hooks.resumed:
                target = (work.hooks.substance,)
                journal.begin_round(
                    self.name, planning.CHANGE, target, creating=work.hooks.creating
                )
                journal.save()
            self.write(
                [s for s in ordinary if s.item.before_hooks or _stage(s) == order.FOUNDATION]
            )
        self._run_hooks(self._turns(Point.BEFORE_WRITES))
        for farewell in self._farewells:
            hooks.bid_farewell(session, farewell, Moment.BEFORE_DELETE)
        deletes.release_from_autoscalers(session, self.name, {step.ref for step in work.steps})
        self._write_waves(ordinary)
        if work.chart:
            journal.update_state(self.name, chart=work.chart.written)
        for farewell in self._farewells:  # whoever goes from now on has not been told
            journal.set_round(self.name, farewell.occasion, None)
        self._run_hooks(self._turns(Point.AFTER_WRITES))
        if awaited or self._turns(Point.WHEN_READY):
            self._await(ordinary)
        self._run_hooks(self._turns(Point.WHEN_READY))
        # Argo CD deletes its hooks when the whole sync has succeeded, and Helm after each phase.
        argo = (turn for turn in work.hooks.turns if turn.hook.argo_phases)
        hooks.clean_up(session, self.name, planning.CHANGE, argo)
        values = waits.for_outputs(session, work, self._stored, awaited=awaited)
        journal.set_round(self.name, planning.CHANGE, None)
        journal.update_state(
            self.name,
            needs=work.desired.needs,
            substance=work.hooks.substance,
            hooks=work.hooks.recorded,
            chart=work.chart and work.chart.done,
            outputs=values,
            secret_outputs=tuple(o.name for o in work.desired.outputs if o.source.type == SECRET),
        )
        return {OutputKey(self.name, name): value for name, value in values.items()}

    def write(self, steps: Sequence[Step]) -> None:
        """Stage by stage; the objects of one stage go side by side."""
        session = self._session
        remaining = sorted(
            (s for s in steps if not s.passive and s.ref not in self._stored), key=_stage
        )
        for _, group in groupby(remaining, _stage):
            stage = list(group)
            for step in stage:
                if step.change is None and step.live:
                    self._note(step, step.live)
            changing = [step for step in stage if step.change]
            if any(step.preview.unchecked for step in changing):
                changing = parallel.each(partial(writes.checked, session), changing)
            if refusals := list(filter(None, parallel.each(self._write_one, changing))):
                raise AsbuiltError("\n".join(refusals))
            if definitions := [step for step in changing if step.ref.type == CRD]:
                self._await(definitions)
                session.cluster.discovery.forget()

    def _write_waves(self, steps: Sequence[Step]) -> None:
        """A wave's Jobs start with its objects, and both end before the next wave begins."""
        turns = self._turns(Point.IN_WAVE)
        waves: dict[int, list[Step]] = {turn.hook.weight: [] for turn in turns}
        for step in steps:
            waves.setdefault(step.item.wave, []).append(step)
        busy = [step.item.wave for step in steps if step.change]
        last = max([*busy, *(turn.hook.weight for turn in turns)], default=min(waves, default=0))
        for number, wave in sorted(waves.items()):
            own = [turn for turn in turns if turn.wave == number]
            self._run_hooks([turn for turn in own if not turn.hook.runs_once], awaiting=False)
            self.write(wave)
            self._run_hooks([turn for turn in own if turn.hook.runs_once])
            if number < last:
                self._await([*wave, *filter(None, map(self._step_of, own))])

    def _turns(self, point: Point) -> list[Turn]:
        return [turn for turn in self.work.hooks.turns if turn.point is point]

    def _step_of(self, turn: Turn) -> Step | None:
        """A hook that holds state is written like any object."""
        return next((step for step in self.work.steps if step.item.hook == turn.hook), None)

    def _run_hooks(self, turns: Sequence[Turn], *, awaiting: bool = True) -> None:
        session = self._session
        for turn in turns:
            if step := self._step_of(turn):
                self.write([step])
                if awaiting and turn.hook.argo_phases:  # Helm waits only for Jobs and Pods
                    self._await([step])
                hooks.note_done(session, self.name, planning.CHANGE, turn)
            else:
                hooks.run(session, self.name, planning.CHANGE, turn)
        others = (turn for turn in turns if not turn.hook.argo_phases)
        hooks.clean_up(session, self.name, planning.CHANGE, others)

    def _resolve(self, given: Outputs) -> None:
        """Plan again with the values that were known only after apply."""
        session, planned = self._session, self.work
        for key, value in planned.given.items():
            if given.get(key) != value:
                raise PlanOutdatedError(f"{key} has changed")
        open_ended = any(step.item.unknown for step in planned.steps)
        if not open_ended and len(planned.given) == len(planned.desired.reads):
            return
        assert session.planned.revise is not None
        self.work = session.planned.revise(
            session.cluster, session.journal.record, self.name, given
        )
        announced = {step.ref: step for step in planned.steps}
        for step in self.work.steps:
            if step.change and step.ref in announced and _goes_beyond(announced[step.ref], step):
                raise PlanOutdatedError(f"what happens to {step.ref} has changed")
        self._require_farewells(planned)
        session.journal.announce(self.work)
        session.journal.save()

    def _require_farewells(self, planned: ComponentWork) -> None:
        """Only a plan can name the instances that a `beforeDelete` hook is told of."""
        if not any(hook.native for hook in self._session.journal.state(self.name).delete_hooks):
            return
        foreseen = {
            (step.ref, step.action) for step in planned.steps if planning.loses_instances(step)
        }
        for step in filter(planning.loses_instances, self.work.steps):
            if (step.ref, step.action) not in foreseen:
                raise PlanOutdatedError(f"an output has made beforeDelete due for {step.ref}")

    def _write_one(self, step: Step) -> str:
        """The server's refusal, if any: the rest of the stage is written all the same."""
        session, impact = self._session, self._impact.get(step.ref)
        write = partial(writes.write, session, step)
        if health.vanishes(step.item.manifest):
            session.observer.follow(step.item.manifest)  # it may fail and vanish at once
        try:
            if impact and step.live and scaling.picks_pods(impact):
                stored = scaling.scale_down(session, step.live, impact, write)
            else:
                stored = write()
        except AsbuiltError as error:
            if stops_everything(error):
                raise
            return str(error)
        self._note(step, stored)
        session.say(self.name, Phase.WORKING, f"{(step.action or Action.UPDATE).past} {step.ref}")
        return ""

    def _note(self, step: Step, live: Manifest) -> None:
        journal = self._session.journal
        self._stored[step.ref] = live
        if not step.settled:
            journal.applied(step, live, live_digest(live), self._provenance(step, live))
        elif step.trigger:
            journal.update_entry(step.ref, config=step.trigger.after)

    def _provenance(self, step: Step, live: Manifest) -> Provenance | None:
        """None if the template's pods owe it to an earlier change."""
        if step.ref.type not in WORKLOADS:
            return None
        entry, impact = self._session.journal.entry(step.ref), self._impact.get(step.ref)
        names = template_digests(live["spec"]["template"])
        known = [each.template for each in entry.templates] if entry else []
        survivors = impact is None or any(each.fate is Fate.KEPT for each in impact.instances)
        if any(each in names for each in (known if survivors else known[-1:])):
            return None
        plan, options = self._session.planned.plan, self._session.options
        group, pull_requests = self.work.desired.group, options.pull_requests
        return Provenance(
            names[0],
            plan.revision,
            pull_requests[-1] if pull_requests else None,
            dict(group.terms) if group else {},
            details.of_template(
                plan, step.change, live, options.by, pull_requests, time.time(), self._session.clean
            ),
        )

    def _await(self, steps: Sequence[Step]) -> None:
        waits.until_ready(self._session, self.name, steps, self._stored)


def _goes_beyond(planned: Step, revised: Step) -> bool:
    """A chart can branch on an output, and someone can have edited the object meanwhile."""
    if revised.ref.type not in WORKLOADS:
        return revised.action is not planned.action and not planned.item.unknown
    if revised.action not in (planned.action, Action.ADOPT):
        return True
    foreseen = _parts_of_spec(planned)
    return not all(
        any(fieldpath.overlaps(part, each) for each in foreseen) for part in _parts_of_spec(revised)
    )


def _parts_of_spec(step: Step) -> set[FieldPath]:
    """Such as the template and the size, which decide the fates."""
    fields = step.change.fields if step.change else ()
    return {fieldpath.parse(each.path)[:2] for each in fields if each.path.startswith("spec")}


def _stage(step: Step) -> int:
    return order.stage(step.ref)
