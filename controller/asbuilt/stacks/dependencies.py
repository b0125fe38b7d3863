"""`dependsOn`: whether the Stacks that one needs are ready for its change."""

import graphlib
from collections.abc import Callable

from asbuilt.api.resource import StackResource
from asbuilt.api.stack import ApplyMode, Ref, StackSpec
from asbuilt.core.objects import StackId

Lookup = Callable[[StackId], StackResource | None]


def needs(stack: StackResource | None) -> list[StackId]:
    if stack is None or isinstance(stack.parsed, str):
        return []
    home = stack.id.namespace
    return [StackId(each.namespace or home, each.name) for each in stack.spec.depends_on]


def obstacle(
    stack: StackResource,
    revision: str,
    default_branch: str,
    lookup: Lookup,
    concerns: Callable[[StackResource], bool] = lambda _: True,
) -> str:
    """Why the stack must wait, if it must. Of another namespace, it tells no more than that.

    `concerns(other)` says whether a file of that Stack differs between its commit and `revision`.
    """
    if cycle := _cycle(stack, lookup):
        shown = (str(each) if each.namespace == stack.id.namespace else "…" for each in cycle)
        return f"dependsOn goes in a circle, {' → '.join(shown)}; remove one of its links"
    for name in needs(stack):
        other = lookup(name)
        usable = other and not other.deleting and other.ready
        if not (other and usable) or _lags(other, stack, revision, default_branch, concerns):
            return f"waiting for Stack {name} to exist, be up to date and be ready"
    return ""


def _lags(
    other: StackResource,
    stack: StackResource,
    revision: str,
    default_branch: str,
    concerns: Callable[[StackResource], bool],
) -> bool:
    """Where both follow one branch, being ready at the commit before is not enough."""
    if isinstance(theirs := other.parsed, str):
        return True

    def followed(spec: StackSpec) -> Ref:
        return spec.source.ref or Ref.model_construct(branch=default_branch)

    mine, their = followed(stack.spec), followed(theirs)
    same = other.repository == stack.repository and dict(mine) == dict(their)
    if not same or stack.spec.pin or theirs.apply is ApplyMode.NEVER:
        return False
    if other.status.get("appliedRevision") == revision:
        return False
    # One that stands still holds back only what it has not tried. It may have been rolled back.
    return concerns(other) if theirs.pin or theirs.suspend else True


def _cycle(stack: StackResource, lookup: Lookup) -> list[StackId]:
    """One that leads from this stack back to it."""
    graph, unseen = {stack.id: needs(stack)}, needs(stack)
    while unseen:
        if (name := unseen.pop()) not in graph:
            graph[name] = needs(lookup(name))
            unseen += graph[name]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        ring: list[StackId] = error.args[1][:0:-1]  # graphlib lists it against the arrows
        if stack.id in ring:
            start = ring.index(stack.id)
            return [*ring[start:], *ring[:start], stack.id]
    return []
