"""Objects that get the same change share one diff."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from asbuilt.core import fieldpath
from asbuilt.core.hashing import canonical
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.report.diff import Line, object_diff
from asbuilt.report.model import Diff

_NAMESPACE = ("metadata", "namespace")
_WHOLE = (Action.CREATE, Action.DELETE, Action.ORPHAN)


def shared(diffs: Iterable[Diff]) -> tuple[Diff, ...]:
    alike: dict[Hashable, list[tuple[Diff, list[Line]]]] = {}
    for diff in diffs:
        change = diff.change
        lines = [] if change.action in _WHOLE else object_diff(change, 0)
        key = (diff.verb, change.ref.type, change.note, _essence(change, lines))
        alike.setdefault(key, []).append((diff, lines))
    return tuple(map(_merged, alike.values()))


def lines_of(diff: Diff, whole_object_lines: int) -> Sequence[Line]:
    if diff.change.action is Action.ORPHAN:
        return ()
    return diff.shared_lines or object_diff(diff.change, whole_object_lines)


def _essence(change: ObjectChange, lines: list[Line]) -> Hashable:
    if change.action in _WHOLE:
        anywhere = _without_namespace(change)
        return change.ref.name, canonical([anywhere.before, anywhere.after])
    paths = tuple(field.path for field in change.fields if not field.drift)
    return paths, tuple(line for line in lines if line.sign != " ")


def _merged(group: list[tuple[Diff, list[Line]]]) -> Diff:
    """It shows only what is true of all of them."""
    first, lines = group[0]
    if len(group) == 1:
        return replace(first, shared_lines=tuple(lines))
    common = set(lines).intersection(*(theirs for _, theirs in group))
    spread = len({diff.change.ref.namespace for diff, _ in group}) > 1
    return Diff(
        first.verb,
        _without_namespace(first.change) if spread else first.change,
        tuple(diff.subjects[0] for diff, _ in group),
        shared_lines=tuple(line for line in lines if line in common),
    )


def _without_namespace(change: ObjectChange) -> ObjectChange:
    before, after = (e and fieldpath.drop(e, _NAMESPACE) for e in (change.before, change.after))
    return replace(change, before=before, after=after)
