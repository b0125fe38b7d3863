"""Works out each component's steps together with its hooks, since each depends on the other."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from asbuilt.core import marks
from asbuilt.core.errors import Notice
from asbuilt.core.hashing import digest
from asbuilt.core.hooks import ON_CREATE, ON_UPDATE, Hook
from asbuilt.core.objects import HPA, Manifest, ObjectRef, annotations, version_of
from asbuilt.plan import charts, hook_changes, hook_order, hook_state, hooks
from asbuilt.plan.changes import Secrecy
from asbuilt.plan.model import ObjectChange
from asbuilt.plan.steps import Stepper
from asbuilt.plan.work import ChartWork, ComponentWork, Step
from asbuilt.record.model import ComponentState, Entry, Record, RecordedHook, is_commit
from asbuilt.render.desired import Desired, DesiredComponent, DesiredObject, Outputs

Steps = dict[ObjectRef, Step]


@dataclass(frozen=True, slots=True)
class _Difference:
    """Between a component's hooks and the deployed ones."""

    changed: Sequence[tuple[DesiredObject, ObjectChange]] = ()
    gone: Sequence[RecordedHook] = ()
    unknown: Sequence[DesiredObject] = ()  # nothing says what these were
    deployed: bool = True  # False if there are no deployed hooks to differ from

    def without(self, refs: Collection[ObjectRef]) -> "_Difference":
        changed = [(item, change) for item, change in self.changed if item.ref not in refs]
        return replace(
            self, changed=changed, unknown=[i for i in self.unknown if i.ref not in refs]
        )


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
        self._as_applied = is_commit(revision) and revision == record.revision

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
        differences = {each.name: self._difference(each) for each in components}
        # Where one may have changed, only its step can tell.
        written = {each.name: self._suspects(each, differences[each.name]) for each in components}
        for each in components:
            asked = {each.hook_objects[at].ref for at in written[each.name]}
            differences[each.name] = differences[each.name].without(asked)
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

    def _suspects(self, component: DesiredComponent, difference: _Difference) -> set[int]:
        changed = [item for item, _ in difference.changed] if difference.deployed else []
        unknown = [item for item in difference.unknown if self._live(item)]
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
        self, component: DesiredComponent, steps: Steps, difference: _Difference, given: Outputs
    ) -> ComponentWork:
        own = tuple(steps[item.ref] for item in component.objects)
        rehooked = difference.deployed and any(_runs_on_change(i) for i, _ in difference.changed)
        loses_objects = bool(component.hooks or component.chart) and any(
            entry.component == component.name and is_counted(entry) and entry.ref.type != HPA
            for entry in map(
                self._record.entries.__getitem__, self._record.entries.keys() - self._wanted
            )
        )
        due = hooks.change_hooks(
            component, own, self._record, loses_objects=loses_objects, rehooked=rehooked
        )
        if due.creating:  # whatever an earlier revision had, none of it is deployed
            difference = self._compared(component, (), deployed=False)
        difference = difference.without({step.ref for step in own if step.item.hook})
        items = {hook_order.key(item.hook): item for item in component.hook_objects if item.hook}
        forms = {key: hook_changes.recorded(item, self._secrecy) for key, item in items.items()}
        versions = {key: digest(form.manifest)[:12] for key, form in forms.items()}
        turns = hook_order.around_change(component.hooks, versions, creating=due.creating)
        # What `lookup` hides today, a render without it shows again, and that is no change.
        staying = [
            old
            for old in difference.gone
            if old.ref not in self._wanted and hook_state.is_state(old.manifest)
        ]
        removed = (
            hook_changes.removal(component.name, old, self._secrecy)
            for old in difference.gone
            if old not in staying
        )
        due = replace(
            due,
            turns=turns if due.due else (),
            contents={
                key: hook_changes.content(item, self._secrecy) for key, item in items.items()
            },
            changes=(*(change for _, change in difference.changed), *removed),
            recorded=(
                *forms.values(),
                *(old for old in staying if old.ref in self._record.entries),
            ),
            notices=_unknown_notices(component.name, difference),
        )
        reads = {key: given[key] for key in component.reads if key in given}
        return ComponentWork(component, own, reads, due, self._charts.get(component.name))

    def _difference(self, component: DesiredComponent) -> _Difference:
        state = self._record.components.get(component.name) or ComponentState(component.name)
        if state.hooks is not None:
            return self._compared(component, state.hooks)
        if not component.hooks:
            return _Difference()
        if (deployed := self._deployed(component.name)) is not None:
            before = [hook_changes.recorded(item, self._secrecy) for item in deployed]
            return self._compared(component, before)
        if not state.substance:  # what another tool has installed is taken over as it is
            new = self._compared(component, (), deployed=False)
            return replace(new, unknown=[i for i in component.hook_objects if self._is_state(i)])
        return _Difference() if self._as_applied else self._inferred(component, state)

    def _compared(
        self, component: DesiredComponent, before: Sequence[RecordedHook], *, deployed: bool = True
    ) -> _Difference:
        items = component.hook_objects
        veiled = self._deployed(component.name) if any(item.unknown for item in items) else None
        changed, gone = hook_changes.compare(items, before, veiled or (), self._secrecy)
        return _Difference(changed, gone, deployed=deployed)

    def _inferred(self, component: DesiredComponent, state: ComponentState) -> _Difference:
        """A record from before hooks were kept in it: the objects of their last runs may tell."""
        taken_over = any("adopt" in release.summary for release in self._record.history)
        changed, unknown = [], []
        for item in component.hook_objects:
            hook = item.hook
            steady = not (item.unstable or item.unknown)
            if steady and not _runs_on_change(item) and hook not in state.delete_hooks:
                changed.append((item, hook_changes.unrecorded_change(item, self._secrecy)))
            if not (hook and hook.runs_at(ON_UPDATE)):
                continue
            stamp = annotations(self._live(item)).get(marks.HOOK_RUN, "")
            leaves_trace = hook.runs_at(ON_CREATE) and not (hook.delete_on_success or taken_over)
            if stamp.endswith(f"/{hooks.stamp(hook, self._record.key)}"):
                continue
            if stamp and steady:
                changed.append((item, hook_changes.unrecorded_change(item, self._secrecy)))
            elif leaves_trace and item.ref not in self._record.entries:
                changed.append((item, hook_changes.addition(item, self._secrecy)))
            else:
                unknown.append(item)
        return _Difference(changed, unknown=unknown)

    def _deployed(self, name: str) -> Sequence[DesiredObject] | None:
        if (baseline := self._baseline()) is None:
            return None
        items = [i for c in baseline.components if c.name == name for i in c.hook_objects]
        veiled = {item.ref: item for item in items if item.unknown}
        self._stepper.baseline = {**veiled, **self._stepper.baseline}
        return items

    def _is_state(self, item: DesiredObject) -> bool:
        return item.hook is not None and hook_state.lasts(item.hook)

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


def _runs_on_change(item: DesiredObject) -> bool:
    return item.hook is not None and item.hook.runs_at((*ON_CREATE, *ON_UPDATE))


def _unknown_notices(name: str, difference: _Difference) -> tuple[Notice, ...]:
    refs = [str(item.ref) for item in difference.unknown]
    message = (
        f"an earlier asbuilt applied {name} and kept no copy of its hooks, so a change to "
        f"{', '.join(refs)} would not show; `asbuilt render` prints them, and the next apply "
        "keeps a copy"
    )
    return (Notice("hooks-not-on-record", message),) if refs and difference.deployed else ()
