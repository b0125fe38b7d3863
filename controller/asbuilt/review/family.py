"""The cluster's Stacks and sets as one pull request finds them, and what it makes of each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource
from asbuilt.core.objects import StackId
from asbuilt.git.clone import Clone
from asbuilt.review import rights
from asbuilt.review.affected import Candidate, Merge
from asbuilt.review.life import Event, Life
from asbuilt.review.rights import Rights
from asbuilt.stacks.definition import StackDefinition

ELSEWHERE = "it does not follow this branch of this repository"


@dataclass(frozen=True, slots=True)
class Finding:
    """In place of a plan: what is wrong with a Stack or a set, or why that cannot be told."""

    id: StackId
    problems: tuple[str, ...] = ()
    unknown: str = ""
    life: Life | None = None


Found = Candidate | Finding


@dataclass(frozen=True, slots=True)
class Sponsor:
    """Who lends its rights, and its clone, to a Stack that does not exist yet."""

    granted: frozenset[Rights]
    whose: str  # completes "another account than"
    clone: Clone
    merge: Merge
    parent: StackId | None = None


@dataclass(frozen=True, slots=True)
class KnownSet:
    resource: SetResource
    stacks: tuple[StackResource, ...]
    reading: tuple[Clone, Merge] | None = None  # if it lists the folders of the base


@dataclass(frozen=True, slots=True)
class Family:
    base: str = ""
    default_branch: str = ""
    following: Mapping[StackId, Candidate] = field(default_factory=dict)  # affected or not
    lookup: Callable[[StackId], StackResource | None] = lambda _: None
    sets: Mapping[StackId, KnownSet] = field(default_factory=dict)

    @property
    def merges(self) -> list[Merge]:
        of_sets = (each.reading[1] for each in self.sets.values() if each.reading)
        return [*(each.merge for each in self.following.values()), *of_sets]

    def rank(self, stack: StackId) -> tuple[bool, int]:
        """Whether a set is above it, and how many Stacks. Those have to be planned first."""
        above: set[StackId] = set()
        while (found := self.lookup(stack)) and found.keeper and found.keeper not in above:
            above.add(stack := found.keeper)
        return bool(found and found.set), len(above)

    def follows_base(self, stack: StackResource) -> bool:
        ref = stack.spec.source.ref
        return (ref.branch if ref else self.default_branch) == self.base

    def written(self, stack: StackResource, sponsor: Sponsor) -> Found:
        """For a Stack that is to be created or changed to this."""
        merged = self.lookup(stack.id)
        if merged is None or merged.deleting:
            return self._added(stack, sponsor)
        life = Life(Event.EDITED, sponsor.parent, merged.generation)
        known = self.following.get(stack.id)
        if not (known and self.follows_base(stack)):
            return unknown(stack.id, life, ELSEWHERE)
        if why := rights.refusal(stack, [Rights.of(merged)], "it has now"):
            return unknown(stack.id, life, why)
        if stack.spec.pin not in (None, merged.spec.pin):
            return unknown(stack.id, life, "it is pinned to another commit")
        definition = replace(StackDefinition.of(stack), generation=merged.generation)
        return replace(known, definition=definition, stack=stack, life=life, was=known.definition)

    def removed(self, stack: StackId, sponsor: Sponsor) -> Found:
        merged = self.lookup(stack)
        life = Life(Event.REMOVED, sponsor.parent, merged.generation if merged else 0)
        if known := self.following.get(stack):
            return replace(known, life=life)
        return unknown(stack, life, ELSEWHERE)

    def _added(self, stack: StackResource, sponsor: Sponsor) -> Found:
        life = Life(Event.ADDED, sponsor.parent)
        if why := rights.refusal(stack, sponsor.granted, sponsor.whose):
            return unknown(stack.id, life, why)
        if stack.spec.pin or not self.follows_base(stack):
            return unknown(stack.id, life, ELSEWHERE)
        definition = StackDefinition.of(stack)
        return Candidate(definition, sponsor.clone, sponsor.merge, stack=stack, life=life)


def unknown(stack: StackId, life: Life, why: str) -> Finding:
    return Finding(stack, unknown=why, life=replace(life, unknown=True))


def id_of(found: Found) -> StackId:
    return found.id if isinstance(found, Finding) else found.definition.id
