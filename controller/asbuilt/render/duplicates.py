"""Objects that are given twice, where Helm or Argo CD would take them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from asbuilt.core import fieldpath
from asbuilt.core.errors import Notice
from asbuilt.core.objects import CRD, ObjectRef
from asbuilt.render.desired import DesiredComponent, DesiredObject
from asbuilt.render.varying import NAME


def once_each(objects: Sequence[DesiredObject], warnings: list[Notice]) -> list[DesiredObject]:
    """Of one chart. The last template wins, and `crds/` never replaces what is there."""
    chosen: dict[ObjectRef, DesiredObject] = {}
    for item in objects:
        if (first := chosen.setdefault(item.ref, item)) is not item:
            winner, loser = (first, item) if item.shared else (item, first)
            chosen[item.ref] = winner
            warnings += _if_different(winner, loser)
    return list(chosen.values())


def with_shared_definitions(
    components: Sequence[DesiredComponent], warnings: list[Notice]
) -> Iterator[DesiredComponent]:
    """Several charts can bring one CRD in `crds/`. Any other source goes first, then the first."""
    definitions = [each for c in components for each in c.objects if each.ref.type == CRD]
    chosen: dict[ObjectRef, DesiredObject] = {}
    for item in sorted(definitions, key=lambda each: each.shared):
        chosen.setdefault(item.ref, item)
    for component in components:
        spare = {
            item.ref: item
            for item in component.objects
            if item.shared and chosen[item.ref].component != item.component
        }
        for ref, item in spare.items():
            warnings += _if_different(chosen[ref], item)
        own = tuple(item for item in component.objects if item.ref not in spare)
        yield replace(component, objects=own) if spare else component


def distinct_hooks(
    hooks: Sequence[tuple[DesiredObject, bool]], *, chart: bool
) -> list[DesiredObject]:
    """Each comes with whether we made its name up. Those that run all run, under numbered names."""
    found: list[DesiredObject] = []
    by_ref: dict[ObjectRef, list[int]] = {}
    for item, made_up in hooks:
        hook = item.hook
        assert hook
        at = next((n for n in by_ref.get(item.ref, ()) if _together(found[n], item)), None)
        if at is not None and (made_up or (chart and hook.runs_once)):
            names = (f"{item.ref.name[:58]}-{number}" for number in count(2))
            item = renamed(item, next(n for n in names if item.ref._replace(name=n) not in by_ref))
        elif at is not None and chart:
            earlier = found[at].hook
            if earlier and earlier.weight <= hook.weight:  # Helm would replace that one
                found[at] = item
            continue
        by_ref.setdefault(item.ref, []).append(len(found))
        found.append(item)
    return found


def without_early_copies(
    objects: Sequence[DesiredObject], hooks: Sequence[DesiredObject]
) -> tuple[list[DesiredObject], list[DesiredObject]]:
    """A chart repeats an object as a hook so that its Jobs find it. Helm would delete the object
    to make way; we write it before the hooks instead."""
    refs = {item.ref for item in objects}
    copies = {
        item.ref
        for item in hooks
        if item.ref in refs and item.hook and not (item.hook.runs_once or item.hook.gone_in_time)
    }
    return (
        [replace(item, before_hooks=True) if item.ref in copies else item for item in objects],
        [item for item in hooks if item.ref not in copies],
    )


def renamed(item: DesiredObject, name: str) -> DesiredObject:
    manifest = fieldpath.put(item.manifest, NAME, name)
    hook = item.hook and replace(item.hook, manifest=manifest)
    return replace(item, ref=item.ref._replace(name=name), manifest=manifest, hook=hook)


def _together(one: DesiredObject, other: DesiredObject) -> bool:
    return bool(one.hook and other.hook and one.hook.runs_at(other.hook.moments))


def _if_different(winner: DesiredObject, loser: DesiredObject) -> list[Notice]:
    if winner.manifest == loser.manifest:
        return []
    message = f"{loser.origin}: {loser.ref} is also defined at {winner.origin}, and that one wins"
    return [Notice("duplicate-object", message)]
