"""Turns a preview into the ObjectChange that people see: fields, drift and masked sides."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from asbuilt.core import fieldpath, marks
from asbuilt.core.fieldpath import MISSING, FieldPath
from asbuilt.core.hashing import canonical, keyed_digest
from asbuilt.core.live import substance
from asbuilt.core.objects import Json, Manifest, annotations
from asbuilt.plan import masking, ownership, services, shown_draws
from asbuilt.plan.intent import MARK, Intent
from asbuilt.plan.model import (
    GENERATED,
    HIDDEN,
    HIDDEN_AFTER,
    UNKNOWN,
    Action,
    FieldChange,
    ObjectChange,
)
from asbuilt.plan.objects import Preview
from asbuilt.record.model import Entry

_NAME: FieldPath = ("metadata", "name")
_HASH_LABEL: FieldPath = ("metadata", "labels", marks.HASH)
_ITEMISED = frozenset({"annotations", "binaryData", "data", "env", "labels"})


@dataclass(frozen=True, slots=True)
class Secrecy:
    key: bytes = field(repr=False)
    lasting: bool  # false until the stack has a record: the next plan will have another key
    values: frozenset[str] = field(repr=False)


def describe(
    intent: Intent, preview: Preview, entry: Entry | None, same_intent: bool, secrecy: Secrecy
) -> ObjectChange | None:
    """None if a write would change nothing. `same_intent`: Git asks what it asked last time."""
    item, live = intent.item, preview.live
    if live is None or live["metadata"].get("deletionTimestamp"):
        return _creation(intent, preview, same_intent, secrecy)
    before, after = _visible(live), _visible(preview.result)
    ours = bool(intent.rules) or annotations(live).get(marks.STACK) == str(intent.stack)
    if ours and not (item.unknown or preview.recreated) and canonical(before) == canonical(after):
        return None
    made_up = list(services.made_up(None if preview.immutable else live, after, intent.body(live)))
    for path in made_up:
        after = _label(after, path, UNKNOWN)
    unknown = (*item.unknown, *made_up)
    # Below a hidden field even a key can be secret, and a path is shown.
    secret = [
        *item.sensitive,
        *map(fieldpath.parse, entry.hidden if entry and not entry.hook else ()),
    ]
    secret = [path for path in secret if path != ("spec",)]  # all is hidden for want of knowing
    moved = (p for p in changed_paths(before, after) if not any(_in(p, u) for u in unknown))
    paths = list(dict.fromkeys(next((s for s in secret if _in(p, s)), p) for p in moved))
    # A webhook that acts only on creation makes the server refuse what it already has.
    if preview.immutable and (paths or unknown or not ours or preview.recreated):
        action = Action.REPLACE
    elif not ours and not unknown and set(paths) <= {_HASH_LABEL}:
        action = Action.ADOPT
    elif paths or unknown:
        action = Action.UPDATE
    else:
        return None

    forced = [path for path, _ in intent.forced]
    asked = recorded_form(intent, secrecy.key)
    drift = {
        path: manager
        for path in paths
        if path not in forced
        and (manager := _drifted_by(path, live, asked, entry, same_intent)) is not None
        and not preview.recreated
    }
    if intent.rules and not same_intent:  # the defaults of the tool's last write follow Git
        drift = {p: by for p, by in drift.items() if _by_hand(by) or _is_at(asked, p)}
    hidden = [*item.sensitive, *item.unstable, *map(fieldpath.parse, entry.hidden if entry else ())]
    old, new = masking.masked(before, after, hidden, secrecy.values)
    for paths_of_kind, text in ((forced, GENERATED), (unknown, UNKNOWN)):
        for path in paths_of_kind:
            if path[-1] != "replicas" or text == UNKNOWN:
                new = _label(new, path, text)
    for path in item.rewritten:
        new = _label(new, path, shown_draws.label(item, path, secrets=bool(secrecy.values)))
    steady = shown_draws.without_draws(after, item)

    def field_change(path: FieldPath) -> FieldChange:
        real, shown = _value(after, path), _value(new, path, after, HIDDEN_AFTER)
        shown = UNKNOWN if path in unknown else shown
        concealed = shown not in (real, UNKNOWN, GENERATED) and secrecy.lasting
        fingerprint = keyed_digest(secrecy.key, _value(steady, path))[:16] if concealed else ""
        if path in item.rewritten and secrecy.lasting:
            fingerprint = shown_draws.fingerprint(item, path, secrecy.key)
        return FieldChange(
            fieldpath.show(path),
            _value(old, path, before, HIDDEN),
            shown,
            drift=path in drift,
            manager=drift.get(path, ""),
            fingerprint=fingerprint,
        )

    fields = tuple(map(field_change, dict.fromkeys((*paths, *unknown))))
    for path in drift:
        value = fieldpath.get(new, path)
        if value is not MISSING:
            old = fieldpath.put(old, path, value)
        elif fieldpath.get(after, path) is MISSING:
            old = fieldpath.drop(old, path)
    only_drift = bool(fields) and all(each.drift for each in fields)
    note = f"{', '.join(preview.immutable)} cannot change in place" if preview.immutable else ""
    return ObjectChange(
        item.component, item.manifest["apiVersion"], item.ref, action, fields,
        before=new if only_drift else old, after=new, drift=only_drift,
        note=preview.recreated or note or preview.unchecked, origin=item.origin,
    )  # fmt: skip


def describe_removal(
    entry: Entry, live: Manifest, action: Action, note: str, secrecy: Secrecy
) -> ObjectChange:
    hidden = map(fieldpath.parse, entry.hidden)
    shown, _ = masking.masked(_visible(live), None, hidden, secrecy.values)
    after = shown if action is Action.ORPHAN else None
    return ObjectChange(
        entry.component, live["apiVersion"], entry.ref, action, before=shown, after=after, note=note
    )


def recorded_form(intent: Intent, key: bytes) -> Manifest:
    paths = {*intent.item.sensitive, *masking.secret_paths(intent.own)}
    return masking.digested(intent.own, paths, key)


def changed_paths(before: Json, after: Json) -> Iterator[FieldPath]:
    """Like `differences`, but a first label or variable is named, not the map that it starts."""
    for path in fieldpath.differences(before, after):
        old, new = fieldpath.get(before, path), fieldpath.get(after, path)
        present = new if old is MISSING else old
        if path[-1] in _ITEMISED and MISSING in (old, new) and type(present) in (dict, list):
            yield from list(fieldpath.differences(type(present)(), present, path)) or [path]
        else:
            yield path


def _creation(intent: Intent, preview: Preview, drift: bool, secrecy: Secrecy) -> ObjectChange:
    """Shows what Git says: the addresses and ports in a dry run's answer are made up."""
    item = intent.item
    real = _visible(intent.body(None))
    _, after = masking.masked(None, real, item.sensitive, secrecy.values)
    ref = item.ref
    if _NAME in item.unknown:
        ref = ref._replace(name=f"{ref.name.rpartition('-')[0]}-{UNKNOWN}")
    for paths, text in ((item.unstable, GENERATED), (item.unknown, UNKNOWN)):
        for path in paths:
            after = _label(after, path, ref.name if path == _NAME else text)
            real = _label(real, path, text)
    for path in set(item.unstable) - set(item.unknown):
        after = _label(after, path, shown_draws.label(item, path, secrets=bool(secrecy.values)))
    sealed = _sealed(after, real, secrecy)
    for path in set(item.unstable) - set(item.unknown) if secrecy.lasting else ():
        if fingerprint := shown_draws.fingerprint(item, path, secrecy.key):
            sealed = _label(sealed or after, path, fingerprint)
    note = "it is being deleted, and is created again once it is gone" if preview.live else ""
    return ObjectChange(
        item.component, item.manifest["apiVersion"], ref, Action.CREATE,
        after=after, drift=drift, note=note or preview.unchecked, origin=item.origin,
        sealed=sealed,
    )  # fmt: skip


def _sealed(shown: Json, real: Manifest, secrecy: Secrecy) -> Manifest | None:
    """A value that is hidden whole, and not yet known in full, has no digest."""
    hidden = list(masking.hidden_paths(shown)) if secrecy.lasting else []
    hidden = [path for path in hidden if UNKNOWN not in str(fieldpath.get(real, path))]
    for path in hidden:
        shown = fieldpath.put(shown, path, keyed_digest(secrecy.key, fieldpath.get(real, path)))
    return shown if hidden else None


def _drifted_by(
    path: FieldPath, live: Manifest, asked: Manifest, entry: Entry | None, same_intent: bool
) -> str | None:
    """The manager behind the drift ("" if the field was removed), or None if Git moved."""
    manager = ownership.manager_of(live, path)
    if entry is None or entry.manifest is None or manager == marks.MANAGER:
        return None
    was, now = fieldpath.get(entry.manifest, path), fieldpath.get(asked, path)
    if was is MISSING and now is MISSING:  # added by hand, or a default that follows the change
        return manager if same_intent or ownership.is_predecessor(manager, live) else None
    return manager if was == now else None


def _by_hand(manager: str) -> bool:
    return manager.startswith("kubectl-") and manager != "kubectl-client-side-apply"


def _is_at(manifest: Manifest, path: FieldPath) -> bool:
    return fieldpath.get(manifest, path) is not MISSING


def _visible(manifest: Manifest) -> Manifest:
    return substance(fieldpath.drop(manifest, MARK))


def _in(path: FieldPath, parent: FieldPath) -> bool:
    return path[: len(parent)] == parent


def _label(manifest: Json, path: FieldPath, text: Json) -> Json:
    present = fieldpath.get(manifest, path) is not MISSING
    return fieldpath.put(manifest, path, text) if present else manifest


def _value(shown: Json, path: FieldPath, real: Json = None, covered: str = "") -> Json:
    """The value to show; `covered` if it lies within something that is hidden whole."""
    value = fieldpath.get(shown, path)
    if value is MISSING:
        return None if fieldpath.get(real, path) is MISSING else covered
    return value
