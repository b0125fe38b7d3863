"""Works out each component's steps together with its hooks, since each depends on the other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from asbuilt.core.hashing import digest
from asbuilt.core.hooks import ON_UPDATE, Hook
from asbuilt.core.objects import HPA, Manifest, ObjectRef, version_of
from asbuilt.plan import hook_changes, hook_order, hook_state, hooks
from asbuilt.plan.changes import Secrecy
from asbuilt.plan.deployed_hooks import DeployedHooks, HookDifference
from asbuilt.plan.steps import Stepper
from asbuilt.plan.work import ChangeHooks, ChartWork, ComponentWork, Step
from asbuilt.record.model import Entry, Record
from asbuilt.render.desired import Desired, DesiredComponent, DesiredObject, Outputs

Steps = dict[ObjectRef, Step]


class ComponentPlanner:
    """Serves one plan. `baseline` gives the deployed revision, if the plan has one."""

    def __init__(
        self,
        stepper: Stepper,
        record: Record,
        revision: str,
        baseline: Callable[[], Desired | None] = lambda: None,
    ) -> None:
        self._stepper, self._record, self._baseline = stepper, record, baseline
        self._revision = revision

    def plan(
        self, desired: Desired, given: Outputs, only: str | None = None
    ) -> tuple[Steps, dict[str, ComponentWork]]:
        """A hook object that lasts is a step while its hook is due, and is otherwise left be."""
        self._secrecy = Secrecy(self._record.key, bool(self._record.version), desired.secrets)
        self._charts: dict[str, ChartWork] = {}
        desired = replace(desired, components=tuple(map(self._fitted, desired.components)))
        self._wanted = {item.ref for item in desired.objects}
        self._wanted |= {ref for each in desired.components for ref in each.skipped}
        components = [each for each in desired.components if only in (None, each.name)]
        self._deployed_hooks = DeployedHooks(
            self._record, self._revision, self._secrecy, self._deployed, self._live
        )
        differences = {each.name: self._deployed_hooks.difference(each) for each in components}
        # Where one may have changed, only its step can tell.
        written = {each.name: self._suspects(each, differences[each.name]) for each in components}
        for each in components:
            asked = {each.hook_objects[at].ref for at in written[each.name]}
            differences[each.name] = differences[each.name].without(asked)
        # A hook's configuration can restart a workload, which makes that component's hooks due.
        settling = False
        while True:
            whole = replace(
                desired, components=tuple(_with(c, written) for c in desired.components)
            )
            steps = self._stepper.steps(whole, only)
            works = {
                each.name: self._work(each, steps, differences[each.name], given)
                for each in whole.components
                if each.name in differences
            }
            due = {name: self._due(work) for name, work in works.items()}
            if due == written or (settling and all(due[n] <= written[n] for n in due)):
                return steps, works
            written = {name: due[name] | written[name] if settling else due[name] for name in due}
            settling = True

    def _fitted(self, component: DesiredComponent) -> DesiredComponent:
        if component.chart is None:
            return component
        from asbuilt.plan import charts  # only a chart waits for it to load

        chart, component = component.chart, charts.with_first_checksums(component, self._record)
        items = charts.items_to_read(component)
        self._stepper.live.read((item.ref, version_of(item.manifest)) for item in items)
        live = {item.ref: self._live(item) for item in items}

        def deployed() -> list[DesiredObject]:
            components = baseline.components if (baseline := self._baseline()) else ()
            return [item for each in components for item in (*each.objects, *each.hook_objects)]

        component, self._charts[component.name] = charts.fitted(
            component, chart, self._record, live, deployed
        )
        return component

    def _suspects(self, component: DesiredComponent, difference: HookDifference) -> set[int]:
        changed = [item for item, _ in difference.changed] if difference.deployed else []
        unknown = [] if difference.presumed else list(filter(self._live, difference.unknown))
        suspects = [item.hook for item in (*changed, *unknown)]
        return self._lasting(component, [h for h in suspects if h and h.runs_at(ON_UPDATE)])

    def _due(self, work: ComponentWork) -> set[int]:
        return self._lasting(work.desired, [turn.hook for turn in work.hooks.turns])

    def _lasting(self, component: DesiredComponent, among: Sequence[Hook]) -> set[int]:
        """Their places in `hook_objects`, the last of each name."""
        places = {
            item.ref: at
            for at, item in enumerate(component.hook_objects)
            if item.hook and item.hook in among and hook_state.lasts(item.hook)
        }
        return {at for ref, at in places.items() if ref not in self._wanted}

    def _work(
        self, component: DesiredComponent, steps: Steps, difference: HookDifference, given: Outputs
    ) -> ComponentWork:
        own = tuple(steps[item.ref] for item in component.objects)
        lost = (entry for ref, entry in self._record.entries.items() if ref not in self._wanted)
        loses_objects = bool(component.hooks or component.chart) and any(
            entry.component == component.name and is_counted(entry) and entry.ref.type != HPA
            for entry in lost
        )
        rehooked = difference.calls_for_a_run
        due = hooks.change_hooks(
            component, own, self._record, loses_objects=loses_objects, rehooked=rehooked
        )
        if due.creating:  # whatever an earlier revision had, none of it is deployed
            difference = self._deployed_hooks.all_new(component)
        difference = difference.without({step.ref for step in own if step.item.hook})
        due = self._described(component, due, difference)
        reads = {key: given[key] for key in component.reads if key in given}
        return ComponentWork(component, own, reads, due, self._charts.get(component.name))

    def _described(
        self, component: DesiredComponent, due: ChangeHooks, difference: HookDifference
    ) -> ChangeHooks:
        """With the order of its runs, the changes to show, and what the record is to keep."""
        name, secrecy = component.name, self._secrecy
        items = {hook_order.key(item.hook): item for item in component.hook_objects if item.hook}
        forms = {key: hook_changes.recorded(item, secrecy) for key, item in items.items()}
        versions = {key: digest(form.manifest)[:12] for key, form in forms.items()}
        running = component.hooks if due.due else ()
        turns = hook_order.around_change(running, versions, creating=due.creating)
        difference = difference.showing([turn.hook for turn in turns], secrecy)
        # What `lookup` hides today, a render without it shows again, and that is no change.
        staying = [
            old
            for old in difference.gone
            if old.ref not in self._wanted and hook_state.is_state(old.manifest)
        ]
        removed = [
            hook_changes.removal(name, o, secrecy) for o in difference.gone if o not in staying
        ]
        recorded = (*forms.values(), *(old for old in staying if old.ref in self._record.entries))
        return replace(
            due,
            turns=turns,
            contents={key: hook_changes.content(item, secrecy) for key, item in items.items()},
            changes=(*(change for _, change in difference.changed), *removed),
            recorded=None if difference.put_off else recorded,
            notices=tuple(difference.notices(name)),
        )

    def _deployed(self, name: str) -> Sequence[DesiredObject] | None:
        if (baseline := self._baseline()) is None:
            return None
        items = [i for c in baseline.components if c.name == name for i in c.hook_objects]
        veiled = {item.ref: item for item in items if item.unknown}
        self._stepper.baseline = {**veiled, **self._stepper.baseline}
        return items

    def _live(self, item: DesiredObject) -> Manifest | None:
        live = self._stepper.live
        live.read([(item.ref, version_of(item.manifest))])
        return None if item.ref in live.forbidden else live[item.ref]


def is_counted(entry: Entry) -> bool:
    """Whether it is one of the objects that the stack has now."""
    return not (entry.hook or entry.dropped)


def _with(component: DesiredComponent, written: Mapping[str, set[int]]) -> DesiredComponent:
    more = tuple(component.hook_objects[at] for at in sorted(written.get(component.name, ())))
    return replace(component, objects=(*component.objects, *more)) if more else component
