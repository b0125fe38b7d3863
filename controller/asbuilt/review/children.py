"""Follows the Stacks and sets among a Stack's own objects, from its plan for a pull request."""

from collections.abc import Collection, Iterator

from asbuilt.api.resource import StackResource, as_made
from asbuilt.api.set_resource import SetResource, reader_id
from asbuilt.core.hashing import canonical
from asbuilt.core.objects import SECRET, STACK, STACK_SET, Manifest, ObjectRef, StackId
from asbuilt.plan.model import HIDDEN, HIDDEN_AFTER, UNKNOWN, Action, ObjectChange, Plan
from asbuilt.report.impact import caused
from asbuilt.review import set_members
from asbuilt.review.affected import Candidate
from asbuilt.review.family import Family, Finding, Found, Sponsor, unknown
from asbuilt.review.life import Event, Life
from asbuilt.review.rights import Rights

_STAND_INS = [each.encode() for each in (UNKNOWN, HIDDEN, HIDDEN_AFTER)]


def of(parent: Candidate, plan: Plan, family: Family) -> Iterator[Found]:
    """A set that it edits gives at least a `Finding`, which may say nothing."""
    if parent.stack is None or parent.definition.expand or not family.base:
        return
    root = (parent.life and parent.life.parent) or parent.definition.id
    own = Rights.of(parent.stack)
    sponsor = Sponsor(frozenset({own}), "its parent", parent.clone, parent.merge, root)
    written = {each.ref for each in plan.objects if each.action is Action.CREATE}
    for change in filter(_counts, caused(plan)):
        name = StackId(change.ref.namespace, change.ref.name)
        if own.cluster:
            # Here it may share its name with one of this cluster's.
            called = StackId(name.namespace, f"{own.cluster}/{name.name}")
            yield Finding(called, unknown="it is for the controller of another cluster")
            continue
        follow = _stack if change.ref.type == STACK else _set
        for found in follow(name, change, sponsor, family):
            yield _unless_it_lacks(found, written)


def _counts(change: ObjectChange) -> bool:
    if change.action is Action.DELETE:
        return change.ref.type == STACK  # a set leaves its Stacks
    edits = change.action is Action.CREATE or bool(change.fields)
    return edits and change.ref.type in (STACK, STACK_SET)


def _stack(
    name: StackId, change: ObjectChange, sponsor: Sponsor, family: Family
) -> Iterator[Found]:
    if change.after is None:
        yield family.removed(name, sponsor)
        return
    stack, merged = StackResource.proposed(change.after), family.lookup(name)
    if why := _doubt(change.after, stack.parsed):
        event, generation = (Event.EDITED, merged.generation) if merged else (Event.ADDED, 0)
        yield unknown(name, Life(event, sponsor.parent, generation), why)
    elif not (merged and (merged.parsed, merged.shard) == (stack.parsed, stack.shard)):
        yield family.written(stack, sponsor)


def _set(name: StackId, change: ObjectChange, sponsor: Sponsor, family: Family) -> Iterator[Found]:
    assert change.after
    owner = SetResource.of(as_made(change.after))
    if why := _doubt(change.after, None):
        yield Finding(reader_id(name), unknown=why)
    elif isinstance(owner.parsed, str):
        yield Finding(reader_id(name), (owner.parsed,))
    else:
        yield from set_members.after_edit(owner, sponsor, family)


def _doubt(manifest: Manifest, parsed: object) -> str:
    spec = canonical(manifest.get("spec"))
    if any(each in spec for each in _STAND_INS):
        return "its spec has a value that is sensitive, or known only after apply"
    return "its spec cannot be read" if isinstance(parsed, str) else ""


def _unless_it_lacks(found: Found, created: Collection[ObjectRef]) -> Found:
    """Its inputs may come with the same merge, so their absence is no fault."""
    if isinstance(found, Finding) or found.life is None:
        return found
    stack = found.definition.id
    for name in found.definition.secrets:
        if ObjectRef(*SECRET, stack.namespace, name) in created:
            return unknown(stack, found.life, f"its Secret {name} comes only with the merge")
    return found
