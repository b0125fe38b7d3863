"""How a component's hooks differ from those of the deployed revision. Pure.

A hook's Job is often gone, or from an older run, so the cluster cannot tell. The record does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from asbuilt.core import fieldpath
from asbuilt.core.fieldpath import MISSING, FieldPath
from asbuilt.core.hashing import digest, keyed_digest
from asbuilt.core.objects import Json, Manifest, ObjectRef
from asbuilt.plan import masking, shown_draws
from asbuilt.plan.changes import Secrecy, changed_paths
from asbuilt.plan.model import (
    GENERATED,
    HIDDEN,
    HIDDEN_AFTER,
    UNKNOWN,
    Action,
    FieldChange,
    ObjectChange,
)
from asbuilt.plan.shown_values import is_open
from asbuilt.record.model import RecordedHook
from asbuilt.render.desired import DesiredObject


def recorded(item: DesiredObject, secrecy: Secrecy) -> RecordedHook:
    manifest = _labelled(item.manifest, item)
    _, shown = masking.masked(None, manifest, item.sensitive, secrecy.values)
    hidden = list(masking.hidden_paths(_labelled(shown, item)))
    sealed = masking.digested(manifest, hidden, secrecy.key)
    return RecordedHook(sealed, tuple(map(fieldpath.show, hidden)))


def content(item: DesiredObject, secrecy: Secrecy) -> str:
    """A digest that may be shown, and that the next plan will have too."""
    whole = addition(item, secrecy)
    return digest(whole.sealed or whole.after)[:16]


def compare(
    items: Sequence[DesiredObject],
    before: Sequence[RecordedHook],
    veiled: Sequence[DesiredObject],
    secrecy: Secrecy,
) -> tuple[list[tuple[DesiredObject, ObjectChange]], list[RecordedHook]]:
    """The hooks that are new or changed, and those that are gone.

    `veiled` has the deployed revision's hooks, where `items` has placeholders for secrets too.
    """
    pairs, gone = _paired(items, before)
    twins = {each.ref: each for each in veiled}
    changes = (
        (item, _update(item, old, twins.get(item.ref), secrecy) if old else addition(item, secrecy))
        for item, old in pairs
    )
    return [(item, change) for item, change in changes if change], gone


def addition(item: DesiredObject, secrecy: Secrecy) -> ObjectChange:
    new = recorded(item, secrecy)
    after = _labelled(_shown(new, secrecy), item)
    for path in set(item.unstable) - set(item.unknown):
        after = _label(after, path, shown_draws.label(item, path, secrets=bool(secrecy.values)))
    return ObjectChange(
        item.component, item.manifest["apiVersion"], item.ref, Action.CREATE,
        after=after, origin=item.origin,
        sealed=new.manifest if secrecy.lasting else None,
    )  # fmt: skip


def unrecorded_change(item: DesiredObject, secrecy: Secrecy) -> ObjectChange:
    """All of it is shown, for want of anything to compare it with."""
    head = {key: item.manifest[key] for key in ("apiVersion", "kind")}
    names = {k: v for k, v in item.manifest["metadata"].items() if k in ("name", "namespace")}
    change = _update(item, RecordedHook(head | {"metadata": names}), None, secrecy)
    note = "the record has no copy of it, so all of it is shown"
    return replace(change or addition(item, secrecy), note=note)


def removal(component: str, old: RecordedHook, secrecy: Secrecy) -> ObjectChange:
    shown = _shown(old, secrecy)
    return ObjectChange(component, shown["apiVersion"], old.ref, Action.DELETE, before=shown)


def _paired(
    items: Sequence[DesiredObject], before: Sequence[RecordedHook]
) -> tuple[list[tuple[DesiredObject, RecordedHook | None]], list[RecordedHook]]:
    """By name, or else by the start of it: a hook's name often ends in a version or a hash."""
    left = list(before)
    found: dict[int, RecordedHook] = {}
    for key in (lambda ref: ref, _stem):
        for at, item in enumerate(items):
            old = next((each for each in left if key(each.ref) == key(item.ref)), None)
            if old and at not in found:
                found[at] = old
                left.remove(old)
    return [(item, found.get(at)) for at, item in enumerate(items)], left


def _update(
    item: DesiredObject, old: RecordedHook, twin: DesiredObject | None, secrecy: Secrecy
) -> ObjectChange | None:
    new = recorded(item, secrecy)
    before, after = _sealed_like(old, new, secrecy), _sealed_like(new, old, secrecy)
    if twin and item.unknown:
        moved = bool(item.rewritten or set(item.unknown) & set(item.unstable))
        if not moved and _labelled(item.manifest, item, unknown=False) == _labelled(
            twin.manifest, twin, unknown=False
        ):
            return None
        for path in item.unknown:
            same = fieldpath.get(item.manifest, path) == fieldpath.get(twin.manifest, path)
            if same and (value := fieldpath.get(before, path)) is not MISSING:
                after = fieldpath.put(after, path, value)
    paths = list(dict.fromkeys((*changed_paths(before, after), *item.rewritten)))
    if not paths:
        return None
    hidden = map(fieldpath.parse, {*old.hidden, *new.hidden})
    was, now = masking.masked(before, after, hidden, secrecy.values)
    for path in (*item.unstable, *item.unknown):
        if is_open(value := fieldpath.get(after, path)):
            now = _label(now, path, value)
            was = _label(was, path, value) if fieldpath.get(before, path) == value else was
    for path in item.rewritten:
        now = _label(now, path, shown_draws.label(item, path, secrets=bool(secrecy.values)))

    def field(path: FieldPath) -> FieldChange:
        real, shown = fieldpath.get(after, path), _value(now, after, path, HIDDEN_AFTER)
        concealed = real is not MISSING and shown != real and secrecy.lasting
        fingerprint = keyed_digest(secrecy.key, real)[:16] if concealed else ""
        if path in item.rewritten:
            fingerprint = shown_draws.fingerprint(item, path, secrecy.key)
        return FieldChange(
            fieldpath.show(path),
            _value(was, before, path, HIDDEN),
            shown,
            fingerprint=fingerprint,
        )

    return ObjectChange(
        item.component, item.manifest["apiVersion"], item.ref, Action.UPDATE,
        tuple(map(field, paths)), before=was, after=now, origin=item.origin,
    )  # fmt: skip


def _sealed_like(hook: RecordedHook, other: RecordedHook, secrecy: Secrecy) -> Manifest:
    """Two renders may not agree on what is secret, and that alone is no change."""
    paths = map(fieldpath.parse, sorted(set(other.hidden) - set(hook.hidden)))
    closed = [path for path in paths if not is_open(fieldpath.get(hook.manifest, path))]
    return masking.digested(hook.manifest, closed, secrecy.key)


def _shown(hook: RecordedHook, secrecy: Secrecy) -> Manifest:
    _, shown = masking.masked(
        None, hook.manifest, map(fieldpath.parse, hook.hidden), secrecy.values
    )
    assert shown is not None
    return shown


def _labelled(manifest: Json, item: DesiredObject, *, unknown: bool = True) -> Manifest:
    """With words in the place of random values, and of those known after apply."""
    for path, text in _open_fields(item):
        if unknown or text == GENERATED:
            manifest = _label(manifest, path, text)
    result: Manifest = manifest
    return result


def _open_fields(item: DesiredObject) -> Iterator[tuple[FieldPath, str]]:
    yield from ((path, GENERATED) for path in item.unstable)
    yield from ((path, UNKNOWN) for path in item.unknown)


def _label(manifest: Json, path: FieldPath, text: Json) -> Json:
    present = fieldpath.get(manifest, path) is not MISSING
    return fieldpath.put(manifest, path, text) if present else manifest


def _value(shown: Json, real: Json, path: FieldPath, covered: str) -> Json:
    if fieldpath.get(real, path) is MISSING:
        return None
    value = fieldpath.get(shown, path)
    return covered if value is MISSING else value


def _stem(ref: ObjectRef) -> ObjectRef:
    return ref._replace(name=ref.name.rpartition("-")[0] or ref.name)
