"""Finds what a component's hooks were in the deployed revision, and so how they differ now."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from asbuilt.core import marks
from asbuilt.core.errors import Notice
from asbuilt.core.hooks import ON_CREATE, ON_UPDATE, Hook
from asbuilt.core.objects import Manifest, ObjectRef, annotations
from asbuilt.plan import hook_changes, hook_state, hooks
from asbuilt.plan.changes import Secrecy
from asbuilt.plan.model import ObjectChange
from asbuilt.record.model import ComponentState, Record, RecordedHook, is_commit
from asbuilt.render.desired import DesiredComponent, DesiredObject


@dataclass(frozen=True, slots=True)
class HookDifference:
    changed: Sequence[tuple[DesiredObject, ObjectChange]] = ()
    gone: Sequence[RecordedHook] = ()
    unknown: Sequence[DesiredObject] = ()  # nothing says what these were
    deployed: bool = True  # False if there are no deployed hooks to differ from
    presumed: bool = False  # the commit is the applied one, so the unknown count as unchanged
    put_off: Sequence[ObjectRef] = ()  # those among them that differ from their last run

    @property
    def calls_for_a_run(self) -> bool:
        return self.deployed and any(_runs_on_change(item) for item, _ in self.changed)

    def without(self, refs: Collection[ObjectRef]) -> "HookDifference":
        changed = [(item, change) for item, change in self.changed if item.ref not in refs]
        unknown = [item for item in self.unknown if item.ref not in refs]
        put_off = [ref for ref in self.put_off if ref not in refs]
        return replace(self, changed=changed, unknown=unknown, put_off=put_off)

    def showing(self, running: Sequence[Hook], secrecy: Secrecy) -> "HookDifference":
        """No hook runs that is neither on record nor shown."""
        items = [item for item in self.unknown if self.deployed and item.hook in running]
        whole = [(item, hook_changes.unrecorded_change(item, secrecy)) for item in items]
        rest = self.without({item.ref for item in items})
        return replace(rest, changed=[*rest.changed, *whole])

    def notices(self, component: str) -> Iterator[Notice]:
        if self.put_off:
            yield Notice(
                "hooks-not-on-record",
                f"an earlier asbuilt applied this commit, and the last run of "
                f"{', '.join(map(str, self.put_off))} had other content; the next commit shows "
                "and applies that change",
            )
        if self.unknown and self.deployed and not self.presumed:
            names = ", ".join(str(item.ref) for item in self.unknown)
            yield Notice(
                "hooks-not-on-record",
                f"an earlier asbuilt applied {component} and kept no copy of its hooks, so a "
                f"change to {names} would not show; `asbuilt render` prints them, and the next "
                "apply keeps a copy",
            )


@dataclass(frozen=True, slots=True)
class DeployedHooks:
    record: Record
    revision: str  # the one that is planned
    secrecy: Secrecy
    # A component's hooks in a render of the deployed revision, if the plan has one.
    baseline: Callable[[str], Sequence[DesiredObject] | None]
    live: Callable[[DesiredObject], Manifest | None]

    def difference(self, component: DesiredComponent) -> HookDifference:
        state = self.record.components.get(component.name) or ComponentState(component.name)
        if state.hooks is not None:
            return self._compared(component, state.hooks)
        if not component.hooks:
            return HookDifference()
        if (rendered := self.baseline(component.name)) is not None:
            before = [hook_changes.recorded(item, self.secrecy) for item in rendered]
            return self._compared(component, before)
        if not state.substance:  # what another tool has installed is taken over as it is
            lasting = [i for i in component.hook_objects if i.hook and hook_state.lasts(i.hook)]
            return replace(self.all_new(component), unknown=lasting)
        inferred = self._inferred(component, state)
        # Upgrading asbuilt must not be what runs a hook.
        if is_commit(self.revision) and self.revision == self.record.revision:
            changed = [item for item, _ in inferred.changed]
            unknown, put_off = [*changed, *inferred.unknown], [item.ref for item in changed]
            return HookDifference(unknown=unknown, presumed=True, put_off=put_off)
        return inferred

    def all_new(self, component: DesiredComponent) -> HookDifference:
        return replace(self._compared(component, ()), deployed=False)

    def _compared(
        self, component: DesiredComponent, before: Sequence[RecordedHook]
    ) -> HookDifference:
        items = component.hook_objects
        veiled = self.baseline(component.name) if any(item.unknown for item in items) else None
        return HookDifference(*hook_changes.compare(items, before, veiled or (), self.secrecy))

    def _inferred(self, component: DesiredComponent, state: ComponentState) -> HookDifference:
        """For a record from before hooks were kept in it: their last runs' objects may tell."""
        taken_over = any("adopt" in release.summary for release in self.record.history)
        changed, unknown = [], []
        for item in component.hook_objects:
            hook = item.hook
            steady = not (item.unstable or item.unknown)
            if steady and not _runs_on_change(item) and hook not in state.delete_hooks:
                changed.append((item, hook_changes.unrecorded_change(item, self.secrecy)))
            if not (hook and hook.runs_at(ON_UPDATE)):
                continue
            stamp = annotations(self.live(item)).get(marks.HOOK_RUN, "")
            leaves_trace = hook.runs_at(ON_CREATE) and not (hook.delete_on_success or taken_over)
            if stamp.endswith(f"/{hooks.stamp(hook, self.record.key)}"):
                continue
            if stamp and steady:
                changed.append((item, hook_changes.unrecorded_change(item, self.secrecy)))
            elif leaves_trace and item.ref not in self.record.entries:
                changed.append((item, hook_changes.addition(item, self.secrecy)))
            else:
                unknown.append(item)
        return HookDifference(changed, unknown=unknown)


def _runs_on_change(item: DesiredObject) -> bool:
    return item.hook is not None and item.hook.runs_at((*ON_CREATE, *ON_UPDATE))
