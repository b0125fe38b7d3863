"""`dependsOn`: whether the Stacks that one needs are ready for its change."""

from collections.abc import Callable

from asbuilt.api.resource import StackResource
from asbuilt.api.stack import ApplyMode, StackSpec
from asbuilt.core.objects import StackId

Lookup = Callable[[StackId], StackResource | None]


def needs(stack: StackResource | None) -> list[StackId]:
    if stack is None or isinstance(stack.parsed, str):
        return []
    home = stack.id.namespace
    return [StackId(each.namespace or home, each.name) for each in stack.spec.depends_on]


def obstacle(stack: StackResource, revision: str, lookup: Lookup) -> str:
    """Why the stack must wait, if it must. Of another namespace, it tells no more than that."""
    if cycle := _cycle(stack, lookup):
        shown = (str(each) if each.namespace == stack.id.namespace else "…" for each in cycle)
        return f"dependsOn goes in a circle, {' → '.join(shown)}; remove one of its links"
    for name in needs(stack):
        other = lookup(name)
        if other is None or other.deleting or not other.ready or _lags(other, stack.spec, revision):
            return f"waiting for Stack {name} to exist, be up to date and be ready"
    return ""


def _lags(other: StackResource, spec: StackSpec, revision: str) -> bool:
    """Where both follow one branch, being ready at the commit before is not enough."""
    if isinstance(theirs := other.parsed, str):
        return True
    same = (theirs.source.url, theirs.source.ref) == (spec.source.url, spec.source.ref)
    follows = not (theirs.pin or spec.pin or theirs.suspend or theirs.apply is ApplyMode.NEVER)
    return same and follows and other.status.get("appliedRevision") != revision


def _cycle(stack: StackResource, lookup: Lookup) -> list[StackId]:
    paths, seen = [[stack.id]], set()
    while paths:
        path = paths.pop()
        for name in needs(stack if len(path) == 1 else lookup(path[-1])):
            if name == stack.id:
                return [*path, name]
            if name not in seen:
                seen.add(name)
                paths.append([*path, name])
    return []
