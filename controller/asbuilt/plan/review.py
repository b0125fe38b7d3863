"""The gate: whether a fresh plan does only what its pull requests' comments showed."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import product

from asbuilt.core.hooks import Reason
from asbuilt.core.objects import JOB, Json, ObjectRef
from asbuilt.plan.model import (
    UNKNOWN,
    Action,
    Fate,
    FieldChange,
    HookRun,
    ObjectChange,
    Plan,
    WorkloadChange,
)
from asbuilt.plan.shown_draws import OF_INPUTS
from asbuilt.plan.shown_values import Parts, is_open, matches, parse, parts_of, same_shape, touches

# What a comment showed, as JSON to be kept in the cluster:
#   objects: {object: [action, {field path: digest of the new value}]}
#   workloads: {object: effect},  hooks: [component and moment]
#   hookChanges, from version 2: as objects, for what hooks run
Steps = dict[str, Json]

VERSION = 2
_OBJECTS, _HOOK_CHANGES = "objects", "hookChanges"
_REPLICAS = "spec.replicas"
_ROLLING_FIELDS = ("spec.template", "spec.paused", "spec.updateStrategy")
_COVERED_BY = {
    Action.UPDATE: {Action.UPDATE, Action.REPLACE},
    Action.ADOPT: {Action.ADOPT, Action.UPDATE, Action.REPLACE},
    Action.ORPHAN: {Action.ORPHAN, Action.DELETE},
}


class Mode(StrEnum):
    GUARD = "guard"
    STRICT = "strict"
    NONE = "none"


def steps(plan: Plan) -> Steps:
    return {
        "version": VERSION,
        _OBJECTS: _entries(plan.objects),
        "workloads": {_key(each.ref): each.effect.value for each in plan.workloads},
        "hooks": sorted({_hook_key(hook) for hook in plan.hooks}),
        _HOOK_CHANGES: _entries(plan.hook_changes),
    }


def shown_objects(shown: Steps) -> frozenset[ObjectRef]:
    return frozenset(ObjectRef(*key.split("/", 3)) for key in shown.get(_OBJECTS, ()))


def differences(plan: Plan, shown: Sequence[Steps]) -> tuple[str, ...]:
    """Each object, value or hook of `plan` that none of `shown` has. No steps mean "no change"."""
    return hold_reasons(plan, shown or [{}], False, Mode.STRICT)


def hold_reasons(
    plan: Plan, reviewed: Sequence[Steps], uncommented: bool, mode: Mode
) -> tuple[str, ...]:
    """Why `plan` must wait for approval; nothing if it may be applied.

    `reviewed` has the steps of each pull request merged since the last apply, and `uncommented`
    says that some change since then had no comment. Where there are both, a step cannot be traced
    to one of them, so the rules for both apply.
    """
    if mode is Mode.NONE or not (reviewed or uncommented):
        return ()
    shown = _Shown(reviewed, uncommented)
    # Version 1 knew only that a hook runs, and nothing of what it holds.
    blind = any(each.get("version") == 1 for each in reviewed)
    excused = {change.ref for change in plan.hook_objects} if blind else set()
    changes = [c for c in plan.objects if not _only_drift(c) and c.ref not in excused]
    unshown = "which no comment showed"
    reasons: list[str] = []
    if reviewed or mode is Mode.STRICT:
        reasons += (f"{each}, {unshown}" for each in _disruptions(plan, changes, shown))
    else:
        reasons += (f"{each}, {unshown}" for each in _replacements(changes))
    if mode is Mode.STRICT:
        reasons += (f"{each}, {unshown}" for each in _other_steps(plan, changes, shown))
        if not blind:
            hooks = _other_hooks(plan, _Shown(reviewed, uncommented, _HOOK_CHANGES))
            reasons += (f"{each}, {unshown}" for each in hooks)
    elif uncommented:
        reasons += _sweeping(plan, [change for change in changes if not shown.action(change)])
    return tuple(dict.fromkeys(reasons))


class _Shown:
    def __init__(self, reviewed: Sequence[Steps], uncommented: bool, part: str = _OBJECTS) -> None:
        # Steps in a form that this version cannot read show nothing.
        self._reviews = [each for each in reviewed if each.get("version") in (1, VERSION)]
        self._part = part
        # Where two merges change one text, list or checksum, neither comment has the result.
        self._may_blend = not uncommented
        self._creates = [
            [key for key, (action, _) in review.get(part, {}).items() if action == Action.CREATE]
            for review in self._reviews
        ]

    def action(self, change: ObjectChange) -> bool:
        return bool(self._entries(change)) or self._under_another_name(change)

    def field(self, change: ObjectChange, field: FieldChange) -> bool:
        path, entries = parse(field.path), self._entries(change)
        if not entries and self._under_another_name(change):
            return True
        # A comment has no digests of a new object's hidden values while the stack has no key.
        values = [field.after] if path else [field.after, change.after]
        for (version, parts), value in product(entries, values):
            whole = version == 1 or same_shape(parts, path, value, field.fingerprint)
            if whole and matches(parts, path, value, field.fingerprint):
                return True
        return self._may_blend and sum(touches(parts, path) for _, parts in entries) > 1

    def restart(self, ref: ObjectRef) -> bool:
        effects = (review["workloads"].get(_key(ref)) for review in self._reviews)
        return any(effect in (Fate.RESTARTED, Fate.UNKNOWN) for effect in effects)

    def hook(self, hook: HookRun) -> bool:
        return any(_hook_key(hook) in review["hooks"] for review in self._reviews)

    def _entries(self, change: ObjectChange) -> list[tuple[int, Parts]]:
        actions = _COVERED_BY.get(change.action, {change.action})
        found = ((r["version"], r.get(self._part, {}).get(_key(change.ref))) for r in self._reviews)
        return [(version, entry[1]) for version, entry in found if entry and entry[0] in actions]

    def _under_another_name(self, change: ObjectChange) -> bool:
        """For an object that is named after its content, as a generated ConfigMap is."""
        if change.action is not Action.CREATE:
            return False
        key = _key(change.ref)
        stem = key.removesuffix(UNKNOWN) if key.endswith(UNKNOWN) else key[: key.rfind("-") + 1]
        if stem.count("/") < 3:
            return False
        alike = [[each for each in keys if each.startswith(stem)] for keys in self._creates]
        if any(UNKNOWN in key or UNKNOWN in other for keys in alike for other in keys):
            return True
        return self._may_blend and sum(map(bool, alike)) > 1


def _disruptions(plan: Plan, changes: list[ObjectChange], shown: _Shown) -> Iterator[str]:
    by_ref = {change.ref: change for change in changes}
    for workload in plan.workloads:
        change = by_ref.get(workload.ref)
        if workload.drift:
            continue
        restarts = workload.effect is Fate.RESTARTED and not workload.under_way
        if restarts and not (shown.restart(workload.ref) or _restarts_for_drift(workload, change)):
            yield f"{workload.ref} would restart"
        # The size was reviewed, not the direction: someone may have scaled up meanwhile.
        shrinks = workload.effect is Fate.REMOVED and not workload.autoscaled
        if shrinks and change and _REPLICAS in _unshown_fields(change, shown):
            yield f"{workload.ref} would shrink to {workload.size_after}"
    for change in changes:
        if change.action in (Action.REPLACE, Action.DELETE) and not shown.action(change):
            yield f"{change.ref} would be {change.action.past}"


def _restarts_for_drift(workload: WorkloadChange, change: ObjectChange | None) -> bool:
    """As when a merge changes only the size of a workload whose image was set by hand."""
    if not change or change.action is not Action.UPDATE:
        return False
    causes = [field for field in change.fields if field.path.startswith(_ROLLING_FIELDS)]
    reloaded = any("Reloader" in each for each in workload.because)
    return bool(causes) and all(field.drift for field in causes) and not reloaded


def _replacements(changes: list[ObjectChange]) -> Iterator[str]:
    for change in changes:
        if change.action is Action.REPLACE and change.ref.type != JOB:
            yield f"{change.ref} would be replaced"


def _sweeping(plan: Plan, unshown: list[ObjectChange]) -> Iterator[str]:
    if plan.mass_delete and any(change.action is Action.DELETE for change in unshown):
        yield (
            f"{plan.actions[Action.DELETE]} of the stack's {plan.recorded} objects would be "
            "deleted, by a change that had no comment"
        )
    if plan.first:
        for change in unshown:
            if change.action in (Action.UPDATE, Action.REPLACE):
                yield f"{change.ref} exists already, and the stack's first apply would change it"


def _other_steps(plan: Plan, changes: list[ObjectChange], shown: _Shown) -> Iterator[str]:
    autoscaled = {workload.ref for workload in plan.workloads if workload.autoscaled}
    excused = {change.component for change in plan.objects}
    for change in changes:
        scaled = {_REPLICAS} if change.ref in autoscaled else set()
        counted = [
            f for f in change.fields if not (f.drift or _says_nothing(f) or f.path in scaled)
        ]
        if change.action is Action.UPDATE and change.fields and not counted:
            continue
        excused.discard(change.component)
        if change.action is not Action.UPDATE and not shown.action(change):
            yield f"{change.ref} would be {change.action.past}"
        elif paths := [path for path in _unshown_fields(change, shown) if path not in scaled]:
            if change.action is Action.CREATE:
                yield f"{change.ref} would be created with other content"
            else:
                yield f"{change.ref} would change at {_listed(paths)}"
        elif not shown.action(change):
            yield f"{change.ref} would be updated"
    for hook in plan.hooks:
        follows = hook.component in excused or hook.reason is Reason.SCALE_DOWN
        if not follows and not shown.hook(hook):
            yield f"the {hook.moment} hook {hook.ref} would run"


def _other_hooks(plan: Plan, shown: _Shown) -> Iterator[str]:
    for change in plan.hook_changes:
        paths = _unshown_fields(change, shown)
        if change.action is Action.UPDATE:
            if paths:
                yield f"the hook {change.ref} would change at {_listed(paths)}"
            elif not change.fields and not shown.action(change):
                yield f"the hook {change.ref} would change"
        elif not shown.action(change):
            how = "added" if change.action is Action.CREATE else "removed"
            yield f"the hook {change.ref} would be {how}"
        elif paths:
            yield f"the hook {change.ref} would be added with other content"


def _listed(paths: list[str]) -> str:
    return ", ".join(paths[:3]) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")


def _unshown_fields(change: ObjectChange, shown: _Shown) -> list[str]:
    counted = (field for field in _fields(change) if not (field.drift or _says_nothing(field)))
    return [field.path for field in counted if not shown.field(change, field)]


def _says_nothing(field: FieldChange) -> bool:
    return is_open(field.after) and not field.fingerprint.startswith(OF_INPUTS)


def _only_drift(change: ObjectChange) -> bool:
    if change.action is Action.UPDATE and change.fields:
        return change.drift or all(field.drift for field in change.fields)
    return change.drift


def _fields(change: ObjectChange) -> tuple[FieldChange, ...]:
    created = change.action is Action.CREATE
    return (FieldChange("", None, change.sealed or change.after),) if created else change.fields


def _entries(changes: Iterable[ObjectChange]) -> dict[str, Json]:
    entries = {}
    for change in changes:
        parts: Parts = {}
        for field in _fields(change):
            parts.update(parts_of(parse(field.path), field.after, field.fingerprint))
        entries[_key(change.ref)] = [change.action.value, parts]
    return entries


def _key(ref: ObjectRef) -> str:
    return "/".join(ref)


def _hook_key(hook: HookRun) -> str:
    return f"{hook.component}/{hook.moment}"  # a hook's name can follow its content
