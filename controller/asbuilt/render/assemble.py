"""Turns a draft into the component that the planner sees."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from asbuilt.blueprint.hints import Problems, near_or_all
from asbuilt.core import fieldpath, limits, marks
from asbuilt.core.errors import InputError, Notice, Problem
from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.hashing import canonical, digest
from asbuilt.core.hooks import Hook
from asbuilt.core.objects import CRD, NAMESPACE, SECRET, Kind, Manifest, ObjectRef, StackId
from asbuilt.render import hooks, secrets
from asbuilt.render.desired import DesiredComponent, DesiredObject, Output
from asbuilt.render.draft import Draft, Export, Raw, Rendering, Target
from asbuilt.render.identity import check_allowed, identified
from asbuilt.render.scopes import Scopes

_EDIT_BYTES = 1000  # each edit copies the maps along its path
_NAME: FieldPath = ("metadata", "name")
_HASH_LABEL: FieldPath = ("metadata", "labels", marks.HASH)


class _Item(NamedTuple):
    ref: ObjectRef
    manifest: Manifest
    raw: Raw


def assemble(
    draft: Draft, stack: StackId, scopes: Scopes, warnings: list[Notice]
) -> DesiredComponent:
    rules = len(draft.main.edits) + len(draft.ignores) + len(draft.exports)
    if rules * len(draft.main.objects) > limits.MATCHES:
        raise InputError(
            f"its objects times its set, ignore and outputs entries exceed the limit of "
            f"{limits.MATCHES:,}; split the component"
        )
    items = _settle(draft.main, draft.namespace, scopes, strict=True)
    repeated, guessed, masked = (
        _twins(items, _settle(other, draft.namespace, scopes, strict=False)) if other else None
        for other in (draft.repeated, draft.guessed, draft.masked)
    )
    problems = Problems()
    objects: list[DesiredObject] = []
    hook_objects: list[DesiredObject] = []
    skipped: list[ObjectRef] = []
    for index, (ref, manifest, raw) in enumerate(items):
        try:
            check_allowed(ref, stack)
            role = hooks.role(manifest)
            sensitive = _reached(manifest, masked, index)
            unstable = _reached(manifest, repeated, index)
            item = DesiredObject(
                ref,
                manifest,
                draft.name,
                raw.origin,
                unknown=_without(_reached(manifest, guessed, index), unstable),
                unstable=unstable,
                sensitive=() if ref.type == SECRET else sensitive,
                wave=raw.wave or role.wave,
                before_hooks=raw.before_hooks or ref.type in (NAMESPACE, CRD),
            )
            if raw.moments:
                hook_objects.append(_of_hook(item, Hook(manifest, raw.moments, native=True)))
            elif role.hook:
                twin = repeated[index] if repeated else None
                hook = replace(role.hook, sensitive=_without(sensitive, (_NAME,)))
                hook_objects.append(_of_hook(item, _named_steadily(hook, twin)))
            elif role.skipped:
                skipped.append(ref)
            elif role.never_runs:
                message = f"{raw.origin}: {ref} is a {role.never_runs} hook, which never runs"
                warnings.append(Notice("hook-not-run", message))
            elif not role.dropped:
                if _NAME in unstable:
                    raise InputError("its name is random, so no plan would ever be empty; fix it")
                if _NAME in sensitive:
                    message = f"a sensitive value reaches the name of this {ref.kind}"
                    problems.add(f"{message}, and names cannot be hidden", raw.origin)
                objects.append(item)
        except InputError as error:
            problems.add(f"{ref}: {error}", raw.origin)
    for rule in draft.ignores:
        with problems.gathering():
            for index in _select(rule.target, [item.ref for item in objects]):
                ignored = (*objects[index].ignored, *rule.paths)
                objects[index] = replace(objects[index], ignored=ignored)
    outputs = []
    for export in draft.exports:
        with problems.gathering(export.target.origin):
            outputs.append(_output(export, objects))
    problems.check()
    return DesiredComponent(
        draft.name,
        tuple(objects),
        needs=draft.needs,
        reads=draft.reads,
        outputs=tuple(outputs),
        hooks=tuple(item.hook for item in hook_objects if item.hook),
        group=draft.group,
        restart_on_config_change=draft.restart_on_config_change,
        hook_objects=tuple(hook_objects),
        skipped=tuple(skipped),
    )


def _settle(rendering: Rendering, namespace: str, scopes: Scopes, *, strict: bool) -> list[_Item]:
    """Renders that are only compared are not `strict`: what fails in them counts as different."""
    problems = Problems()
    items = []
    for raw in rendering.objects:
        try:
            manifest = identified(raw.manifest, namespace, scopes)
        except InputError as error:
            if strict:
                for problem in error.problems:
                    problems.add(problem.message, raw.origin)
                continue
            metadata = raw.manifest["metadata"]
            place = {"namespace": str(metadata.get("namespace") or namespace)}
            manifest = raw.manifest | {"metadata": metadata | place}
            manifest["metadata"]["name"] = str(metadata.get("name"))
        items.append(_Item(ObjectRef.of(manifest), manifest, raw))
    complete, written = not problems, 0
    for edit in rendering.edits if complete else ():
        with (problems if strict else Problems()).gathering(edit.target.origin):
            chosen = _select(edit.target, [item.ref for item in items])
            written += len(chosen) * (len(canonical(edit.value)) + _EDIT_BYTES)
            if written > limits.STACK_BYTES:
                message = f"`set` writes past the limit of {limits.STACK_BYTES >> 20} MiB a stack"
                raise limits.StackLimitError(Problem(message, edit.target.origin))
            for index in chosen:
                manifest = fieldpath.put(items[index].manifest, edit.path, edit.value)
                manifest = identified(manifest, namespace, scopes)
                items[index] = _Item(ObjectRef.of(manifest), manifest, items[index].raw)
    for index, (ref, manifest, raw) in enumerate(items):
        if ref.kind == SECRET.name and not ref.group:
            try:
                settle = secrets.settled if strict else secrets.settled_loosely
                items[index] = _Item(ref, settle(manifest), raw)
            except InputError as error:
                for problem in error.problems:
                    problems.add(f"{ref}: {problem.message}", raw.origin)
    problems.check()
    return items


def _twins(items: list[_Item], others: list[_Item]) -> list[Manifest | None]:
    """Each item's counterpart in another render: by identity, else by kind and order."""
    refs = {item.ref for item in items}
    by_ref: dict[ObjectRef, list[Manifest]] = defaultdict(list)
    renamed: dict[Kind, list[Manifest]] = defaultdict(list)
    for other in reversed(others):
        (by_ref[other.ref] if other.ref in refs else renamed[other.ref.type]).append(other.manifest)
    candidates = (by_ref[item.ref] or renamed[item.ref.type] for item in items)
    return [found.pop() if found else None for found in candidates]


def _reached(
    manifest: Manifest, twins: list[Manifest | None] | None, index: int
) -> tuple[FieldPath, ...]:
    if twins is None:
        return ()
    twin = twins[index] or {key: manifest[key] for key in ("apiVersion", "kind", "metadata")}
    return tuple(fieldpath.differences(manifest, twin))


def _without(paths: tuple[FieldPath, ...], others: tuple[FieldPath, ...]) -> tuple[FieldPath, ...]:
    return tuple(path for path in paths if path not in others)


def _of_hook(item: DesiredObject, hook: Hook) -> DesiredObject:
    return replace(
        item,
        ref=hook.ref,
        manifest=hook.manifest,
        unstable=_without(item.unstable, (_NAME,)),
        sensitive=_without(item.sensitive, (_NAME,)),
        ignored=(("metadata", "annotations", marks.HOOK_RUN),),  # an earlier run may have set it
        wave=hook.weight,
        hook=hook,
    )


def _named_steadily(hook: Hook, twin: Manifest | None) -> Hook:
    """Charts often end a hook's name at random; its runs could then never be found again."""
    name = hook.ref.name
    if not twin or twin["metadata"]["name"] == name:
        return hook
    pairs = zip(name.split("-"), twin["metadata"]["name"].split("-"), strict=False)
    stem = "-".join(part for part, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) or "hook"
    steady = f"{stem[:57]}-{digest([hook.moments, hook.weight])[:5]}"
    return replace(hook, manifest=fieldpath.put(hook.manifest, _NAME, steady))


def _select(target: Target, refs: list[ObjectRef]) -> list[int]:
    found = [
        index
        for index, ref in enumerate(refs)
        if ref.kind == target.kind
        and target.name in (None, ref.name)
        and target.group in (None, ref.group)
        and target.namespace in (None, ref.namespace)
    ]
    if not found:
        wanted = f"{target.kind} {target.name or ''}".strip()
        names = dict.fromkeys(f"{ref.kind} {ref.name}" for ref in refs)
        hint = " in that group and namespace" if wanted in names else near_or_all(wanted, names)
        raise InputError(Problem(f"this component has no {wanted}{hint}", target.origin))
    return found


def _output(export: Export, objects: list[DesiredObject]) -> Output:
    index, *more = _select(export.target, [item.ref for item in objects])
    item = objects[index]
    if more:
        raise InputError(
            f"both {item.ref} and {objects[more[0]].ref} match; add name, namespace or group"
        )
    if any(fieldpath.overlaps(one, other) for one in export.paths for other in item.sensitive):
        raise InputError(f"a sensitive value reaches this field of {item.ref}; use a Secret")
    if _HASH_LABEL in _paths_read(export):
        bare = fieldpath.drop(item.manifest, _HASH_LABEL)
        hidden = [*item.unstable, *item.sensitive, *([("data",)] * (item.ref.type == SECRET))]
        objects[index] = replace(
            item,
            manifest=fieldpath.put(bare, _HASH_LABEL, _own_hash(bare, hidden)),
            unknown=(*item.unknown, _HASH_LABEL) if item.unknown else (),
        )
    return Output(export.name, item.ref, export.paths, export.conditions, export.needs_freshness)


def _paths_read(export: Export) -> Iterator[FieldPath | None]:
    for condition in export.conditions:
        yield from (condition.path, condition.value_from)


def _own_hash(manifest: Manifest, without: Iterable[FieldPath]) -> str:
    for path in without:
        manifest = fieldpath.drop(manifest, path)
    if not manifest["metadata"].get("labels"):
        manifest = fieldpath.drop(manifest, ("metadata", "labels"))
    return digest(manifest)[:16]
