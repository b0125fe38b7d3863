"""The rules for one change of a deployer: its own, and those from its parents and its past."""

from dataclasses import replace

from asbuilt.core.hashing import canonical
from asbuilt.core.objects import ObjectRef, annotations, labels
from asbuilt.expand.model import Recipe
from asbuilt.expand.objects import Entry
from asbuilt.expand.walk import Node, Walk
from asbuilt.plan.deployer import Rules

_IDLE = "its chart's version, its values and its post-renderers are as they were"
_REINSTALL = "its release's name, one of its namespaces or its chart's name changes"


def rules(ref: ObjectRef, head: Walk, base: Walk | None, *, touched: bool) -> Rules:
    """`touched`: a file that it reads has changed, which no parent can hold back."""
    now, before = head.nodes.get(ref), base.nodes.get(ref) if base else None
    new, old = now and now.recipe, before and before.recipe
    if not new or new.elsewhere:
        assert base
        assert old
        if now:  # its tool leaves what it has deployed here
            return replace(old.rules, prune=False)
        goes = _with_parents(replace(old.rules, manual=False), _staying(ref, head, base))
        return replace(goes, prune=_objects_go(ref, head, base))
    if old and now and before and now.rendered and before.rendered and not before.problems:
        old, new = (each.fetched() if each.fetched else each for each in (old, new))
    found = new.rules
    if old and (old.installation, old.rules.release) != (new.installation, new.rules.release):
        found = replace(found, reinstall=_REINSTALL)
    elif old and old.rules == new.rules and _has_same_trigger(old, new):
        found = replace(found, idle="" if is_resumed(ref, head, base) else _IDLE)
    if not (base and now) or (touched and old):
        return found
    # An edit of the deployer, or of what it reads, arrives only when their own deployers act.
    edited = [each.found.ref for each in now.questions.used if _is_edited(each, base)]
    return _with_parents(found, [each for at in edited for each in _held_by(at, head, base)])


def is_resumed(ref: ObjectRef, head: Walk, base: Walk | None) -> bool:
    """Whether a parent starts again, and so passes on all that was merged meanwhile."""
    pairs = ((base.nodes.get(each.ref), each) for each in head.ancestors(ref) if base)
    return any(old and old.is_suspended and not new.is_suspended for old, new in pairs)


def may_be_deleted(ref: ObjectRef, head: Walk, base: Walk | None) -> bool:
    """Whether it gets another parent, and the old one may delete it first, with all it deploys."""
    now, before = head.nodes.get(ref), base.nodes.get(ref) if base else None
    if not (base and now and before) or (parent := before.entry.owner) == now.entry.owner:
        return False
    if not (before.recipe and before.recipe.cascade) or _is_kept(before):
        return False
    return parent is None or _objects_go(parent, head, base)


def _has_same_trigger(old: Recipe, new: Recipe) -> bool:
    return new.trigger is not None and canonical(old.trigger) == canonical(new.trigger)


def _is_edited(entry: Entry, base: Walk) -> bool:
    """Whether a deployer renders it, and otherwise than at the base."""
    before = base.objects.get(entry.found.ref)
    return bool(entry.owner) and not (before and before.found.manifest == entry.found.manifest)


def _held_by(ref: ObjectRef, head: Walk, base: Walk) -> list[Node]:
    """Its deployer, and those above that for as long as each is itself edited."""
    found = []
    for node in head.ancestors(ref):
        found.append(node)
        if not _is_edited(node.entry, base):
            break
    return found


def _staying(ref: ObjectRef, head: Walk, base: Walk) -> list[Node]:
    """The nearest parent of a deployer that goes."""
    return [head.nodes[each.ref] for each in base.ancestors(ref) if each.ref in head.nodes][:1]


def _with_parents(own: Rules, parents: list[Node]) -> Rules:
    above = [each.recipe.rules for each in parents if each.recipe]
    return replace(
        own,
        suspended=own.suspended or any(each.suspended for each in above),
        manual=own.manual or any(each.manual for each in above),
    )


def _objects_go(ref: ObjectRef, head: Walk, base: Walk) -> bool:
    """For a deployer that only the base has: each one up to a parent that stays must be deleted."""
    for node in (base.nodes[ref], *base.ancestors(ref)):
        if staying := head.nodes.get(node.ref):
            return bool(staying.recipe and staying.recipe.rules.prune)
        if not (node.recipe and node.recipe.cascade) or _is_kept(node):
            return False
    return True


def _is_kept(node: Node) -> bool:
    marks = labels(node.entry.found.manifest) | annotations(node.entry.found.manifest)
    return "disabled" in (
        marks.get("kustomize.toolkit.fluxcd.io/prune"),
        marks.get("kustomize.toolkit.fluxcd.io/reconcile"),
    ) or "Prune=false" in marks.get("argocd.argoproj.io/sync-options", "")
