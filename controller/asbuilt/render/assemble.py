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
from asbuilt.core.objects import (
    CRD,
    JOB,
    NAMESPACE,
    SECRET,
    Json,
    Kind,
    Manifest,
    ObjectRef,
    StackId,
)
from asbuilt.render import duplicates, hooks, secrets
from asbuilt.render.desired import DesiredComponent, DesiredObject, Output
from asbuilt.render.draft import Draft, Export, Raw, Rendering, Target
from asbuilt.render.identity import check_allowed, identified
from asbuilt.render.scopes import Scopes
from asbuilt.render.varying import NAME, Twins, names_a_secret, variation

_EDIT_BYTES = 1000  # each edit copies the maps along its path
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
    renderings = {"repeated": draft.repeated, "guessed": draft.guessed, "masked": draft.masked}
    others = {
        name: _twins(items, _settle(other, draft.namespace, scopes, strict=False))
        for name, other in (renderings | draft.probes._asdict()).items()
        if other
    }
    problems = Problems()
    objects: list[DesiredObject] = []
    found_hooks: list[tuple[DesiredObject, bool]] = []  # and whether we made its name up
    skipped: list[ObjectRef] = []
    for index, (ref, manifest, raw) in enumerate(items):
        try:
            check_allowed(ref, stack)
            role = hooks.role(manifest)
            twins = Twins(**{name: found[index] for name, found in others.items()})
            varies = variation(manifest, twins)
            in_crds = bool(draft.chart) and ref.type == CRD and "/crds/" in raw.origin.file
            item = DesiredObject(
                ref,
                manifest,
                draft.name,
                raw.origin,
                **varies._asdict(),
                ignored=raw.ignored,
                overlooked=raw.overlooked,
                wave=raw.wave or role.wave,
                before_hooks=raw.before_hooks or ref.type in (NAMESPACE, CRD),
                shared=in_crds,
            )
            random_name = NAME in item.unstable
            if role.hook and role.hook.runs_once:  # nothing refers to it, so any name will do
                random_name |= NAME in (*item.sensitive, *item.unknown)
            if names_a_secret(manifest, twins) and not (random_name or role.dropped):
                message = f"a sensitive value reaches the name of this {ref.kind}"
                problems.add(f"{message}, and names cannot be hidden", raw.origin)
            elif raw.moments:
                found_hooks.append(
                    (_of_hook(item, Hook(manifest, raw.moments, native=True)), False)
                )
            elif role.hook:
                item = _of_hook(item, role.hook)
                if random_name:
                    item = _named_steadily(item, twins, [role.hook.moments, role.hook.weight])
                found_hooks.append((item, random_name or not raw.manifest["metadata"].get("name")))
            elif role.skipped:
                skipped.append(ref)
            elif role.never_runs:
                message = f"{raw.origin}: {ref} is a {role.never_runs} hook, which never runs"
                warnings.append(Notice("hook-not-run", message))
            elif not role.dropped:
                if random_name and draft.chart and ref.type == JOB:  # a new one for each revision
                    beside = sum(each.origin == raw.origin for each in objects)
                    occasion = [draft.chart.revision, raw.origin.file.rpartition("/")[2], beside]
                    item = _named_steadily(item, twins, occasion)
                elif random_name:
                    raise InputError("its name is random, so no plan would ever be empty; fix it")
                objects.append(item)
        except InputError as error:
            problems.add(f"{ref}: {error}", raw.origin)
    hook_objects = duplicates.distinct_hooks(found_hooks, chart=bool(draft.chart))
    if draft.chart:
        objects = duplicates.once_each(objects, warnings)
        objects, hook_objects = duplicates.without_early_copies(objects, hook_objects)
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
        chart=draft.chart,
        undecrypted=draft.undecrypted,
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


def _twins(items: list[_Item], others: list[_Item]) -> list[Manifest]:
    """Each item's counterpart in another render: by identity, else by kind and order, else {}."""
    refs = {item.ref for item in items}
    by_ref: dict[ObjectRef, list[Manifest]] = defaultdict(list)
    renamed: dict[Kind, list[Manifest]] = defaultdict(list)
    for other in reversed(others):
        (by_ref[other.ref] if other.ref in refs else renamed[other.ref.type]).append(other.manifest)
    candidates = (by_ref[item.ref] or renamed[item.ref.type] for item in items)
    return [found.pop() if found else {} for found in candidates]


def _without(paths: tuple[FieldPath, ...], others: tuple[FieldPath, ...]) -> tuple[FieldPath, ...]:
    return tuple(path for path in paths if path not in others)


def _of_hook(item: DesiredObject, hook: Hook) -> DesiredObject:
    return replace(
        item,
        ignored=(("metadata", "annotations", marks.HOOK_RUN),),  # an earlier run may have set it
        wave=hook.weight,
        hook=replace(hook, sensitive=_without(item.sensitive, (NAME,))),
    )


def _named_steadily(item: DesiredObject, twins: Twins, occasion: Json) -> DesiredObject:
    """Charts often end a Job's name at random; it could then never be found again."""
    others = (twins.repeated, twins.masked, twins.guessed)
    names = (each["metadata"]["name"] for each in others if each)
    columns = zip(item.ref.name.split("-"), *(name.split("-") for name in names), strict=False)
    stem = "-".join(same[0] for same in takewhile(lambda parts: len(set(parts)) == 1, columns))
    return replace(
        duplicates.renamed(item, f"{stem[:57] or 'hook'}-{digest(occasion)[:5]}"),
        unknown=_without(item.unknown, (NAME,)),
        unstable=_without(item.unstable, (NAME,)),
        sensitive=_without(item.sensitive, (NAME,)),
    )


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
