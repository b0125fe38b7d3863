"""Whether a deployer that a change does not reach has to be rendered all the same."""

from collections.abc import Collection, Iterator

from asbuilt.core.errors import InputError
from asbuilt.core.objects import Kind, ObjectRef, dig
from asbuilt.expand.objects import Live
from asbuilt.expand.walk import Node, Walk


def sought_kinds(head: Walk, base: Walk) -> set[Kind]:
    """The kinds of objects for which it matters whether a deployer that is skipped has them."""
    asked = (node.questions.sought for walk in (head, base) for node in walk.nodes.values())
    dropped = (ref for ref in base.objects if ref not in head.objects)
    # Those of the path itself go into the plan of the deployer that has them too.
    roots = () if head.root is base.root else (*head.root.objects, *base.root.objects)
    loose = (each.found.ref for each in roots if each.found.ref not in head.objects)
    return {ref.type for ref in (*dropped, *loose)}.union(*asked)


def may_hide_deployers(node: Node, live: Live, kinds: Collection[Kind]) -> bool:
    """For one whose files are elsewhere. Its children may read this checkout, or its objects."""
    # An artifact is asked for in any case, since it may be made from this repository.
    if not node.questions.gave_artifact:
        deployed = set(_inventory(node.ref, live))
        if deployed:
            return not deployed.isdisjoint(kinds)
    return node.may_hold(kinds)


def _inventory(ref: ObjectRef, live: Live) -> Iterator[Kind]:
    """What the deployer's own tool says that it has deployed."""
    try:
        entry = live.get(ref)
    except InputError:
        return
    status = dig(entry and entry.found.manifest, "status")
    for each in dig(status, "inventory", "entries") or ():
        group, _, name = str(dig(each, "id")).rpartition("_")
        yield Kind(group.rpartition("_")[2], name)
    for each in dig(status, "resources") or ():
        yield Kind(dig(each, "group") or "", str(dig(each, "kind")))
