"""Which stacks want which objects, so that one that moves between them is never deleted."""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from asbuilt.api.set_resource import set_behind
from asbuilt.core.objects import STACK, ObjectRef, StackId
from asbuilt.stacks.rendering import Rendering


class Answer(Enum):
    YES = auto()
    NO = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class Claim:
    """What one stack wanted, and had on record, when it was last rendered."""

    wanted: frozenset[ObjectRef]
    recorded: frozenset[ObjectRef] = frozenset()
    rendering: Rendering | None = None  # None if it is not known what this came from
    uid: str = ""
    removes: frozenset[ObjectRef] = frozenset()  # the Stacks that it is about to delete
    takes_from: frozenset[str] = frozenset()  # the stacks that still mark something it wants


class Peers(Protocol):
    """What has to be known of the other stacks to judge their claims."""

    def sharing(self, stack: StackId) -> Iterable[StackId]:
        """The others that come from its repository."""

    def applies(self, stack: StackId) -> bool: ...

    def is_current(self, stack: StackId, claim: Claim, asker: StackId) -> bool:
        """Whether the stack would render the same now, as far as `asker` has seen Git."""

    def may_read(self, stack: StackId, ref: ObjectRef) -> Answer: ...


class Claims:
    """The index. `wake` is called for each listener when any claim has changed."""

    def __init__(self, wake: Callable[[StackId], None]) -> None:
        self._wake = wake
        self._lock = threading.Lock()
        self._claims: dict[StackId, Claim] = {}
        self._by_object: dict[ObjectRef, tuple[StackId, ...]] = {}
        self._listeners: set[StackId] = set()

    def of(self, stack: StackId) -> Claim | None:
        return self._claims.get(stack)

    def on(self, ref: ObjectRef) -> dict[StackId, Claim]:
        with self._lock:
            return {stack: self._claims[stack] for stack in self._by_object.get(ref, ())}

    def publish(self, stack: StackId, claim: Claim | None) -> None:
        """None withdraws it. Listeners are woken even so: the stack itself may have changed."""
        with self._lock:
            before, now = _objects(self._claims.pop(stack, None)), _objects(claim)
            if claim:
                self._claims[stack] = claim
            for ref in now - before:
                self._by_object[ref] = (*self._by_object.get(ref, ()), stack)
            for ref in before - now:
                if others := tuple(each for each in self._by_object.pop(ref) if each != stack):
                    self._by_object[ref] = others
            listeners = sorted(self._listeners - {stack})
        for listener in listeners:
            self._wake(listener)

    def listen(self, stack: StackId, *, wanted: bool) -> None:
        with self._lock:
            (self._listeners.add if wanted else self._listeners.discard)(stack)


class Ownership(NamedTuple):
    answer: Answer
    stack: StackId | None = None  # the one that wants the object, or may


# In a pull request: what the stacks that it affects would want. None where one cannot be rendered.
Proposed = Mapping[StackId, frozenset[ObjectRef] | None]


@dataclass(slots=True)
class Turnover:
    """In a pull request: the Stacks that it adds and removes."""

    added: set[StackId] = field(default_factory=set)
    removed: set[StackId] = field(default_factory=set)
    clusters: dict[StackId, str] = field(default_factory=dict)  # by name, where they are known


class Answers:
    """What one plan asked about the other stacks. Asked again, it gives the same answers.

    `beside(stack)` says whether that one is in the asker's cluster. Elsewhere, a name is another
    object's.
    """

    def __init__(
        self,
        claims: Claims,
        peers: Peers,
        asker: StackId,
        proposed: Proposed | None = None,
        beside: Callable[[StackId], Answer] = lambda _: Answer.YES,
        turnover: Turnover | None = None,
    ) -> None:
        self._claims, self._peers, self._asker, self._located = claims, peers, asker, beside
        self._turnover = turnover or Turnover()
        self._removed: dict[StackId, bool] = {}
        self._proposed = {} if proposed is None else proposed
        self._wanted: dict[ObjectRef, Ownership] = {}
        self._dropped: dict[ObjectRef, Ownership] = {}
        self._behind: list[StackId] | None = None

    def __bool__(self) -> bool:
        return bool(self._wanted or self._dropped or self._removed)

    def wanted(self, ref: ObjectRef) -> Ownership:
        """Whether another stack wants an object that the asker has dropped."""
        return self._wanted.get(ref) or self._wanted.setdefault(ref, self._is_wanted(ref))

    def dropped(self, ref: ObjectRef) -> Ownership:
        """Whether the stack that marks an object has let go of it."""
        return self._dropped.get(ref) or self._dropped.setdefault(ref, self._is_dropped(ref))

    def removed(self, stack: StackId) -> bool:
        """Whether its parent or its set is removing this Stack, which then holds on to nothing."""
        if stack not in self._removed:
            self._removed[stack] = self._is_removed(stack) and self._beside(stack) is Answer.YES
        return self._removed[stack]

    @property
    def awaited(self) -> StackId | None:
        """A stack that may be letting go of an object that the asker wants."""
        unknown = (each for each in self._dropped.values() if each.answer is Answer.UNKNOWN)
        return next((each.stack for each in unknown), None)

    def afresh(self) -> "Answers":
        return self.given(self._turnover)

    def given(self, turnover: Turnover) -> "Answers":
        return Answers(
            self._claims, self._peers, self._asker, self._proposed, self._located, turnover
        )

    def outdated(self) -> bool:
        """Also if a stack that they name has turned out to be in another cluster."""
        now = self.afresh()
        asked = ((now.wanted, self._wanted), (now.dropped, self._dropped))
        return any(now.removed(stack) != said for stack, said in self._removed.items()) or any(
            ask(ref).answer != said.answer or (said.stack and self._beside(said.stack) is Answer.NO)
            for ask, old in asked
            for ref, said in old.items()
        )

    def name(self, stack: StackId | None) -> str:
        """A tenant learns no name from another namespace."""
        near = stack and stack.namespace == self._asker.namespace
        if near and stack and (owner := set_behind(stack)):
            return f"a Stack that the set {owner} has yet to make"
        return f"Stack {stack}" if near else "a Stack of another namespace"

    def _is_wanted(self, ref: ObjectRef) -> Ownership:
        # In this order: a stack that catches up between the two is then still taken for unknown.
        doubtful = list(self._sharers_behind())
        claims = self._others(ref)
        proposing = [stack for stack, wanted in self._proposed.items() if ref in (wanted or ())]
        for stack in self._near({*claims, *proposing}):
            if not (self._applies(stack) and ref in self._wants(stack, claims)):
                continue
            # Without the right, any tenant could keep another's objects by naming them.
            sure = self._is_current(stack) and self._beside(stack) is Answer.YES
            if sure and self._may_read(stack, ref) is Answer.YES:
                return Ownership(Answer.YES, stack)
            doubtful.append(stack)
        for stack in filter(self._applies, doubtful):
            if self._may_read(stack, ref) is not Answer.NO:
                return Ownership(Answer.UNKNOWN, stack)
        return Ownership(Answer.NO)

    def _is_dropped(self, ref: ObjectRef) -> Ownership:
        behind = self._sharers_behind()
        claims = self._others(ref)
        holders = [stack for stack, claim in claims.items() if ref in claim.recorded]
        keepers = [stack for stack in holders if ref in self._wants(stack, claims)]
        if holders and not keepers:
            sure = [each for each in holders if self._beside(each) is Answer.YES]
            return Ownership(Answer.YES if sure else Answer.UNKNOWN, (sure or holders)[0])
        unheard = (each for each in behind if not (c := self._claims.of(each)) or not c.rendering)
        doubtful = [each for each in keepers if each in behind] if holders else list(unheard)
        return Ownership(Answer.UNKNOWN, doubtful[0]) if doubtful else Ownership(Answer.NO)

    def _is_removed(self, stack: StackId) -> bool:
        ref = ObjectRef(*STACK, *stack)
        keepers = self._claims.on(ref).values()
        return stack in self._turnover.removed or any(ref in each.removes for each in keepers)

    def _applies(self, stack: StackId) -> bool:
        new = stack in self._turnover.added
        return new or (self._peers.applies(stack) and not self._is_removed(stack))

    def _may_read(self, stack: StackId, ref: ObjectRef) -> Answer:
        """A new Stack's own plan fails if it may not."""
        return Answer.YES if stack in self._turnover.added else self._peers.may_read(stack, ref)

    def _beside(self, stack: StackId) -> Answer:
        pair, clusters = (self._asker, stack), self._turnover.clusters
        if self._turnover.added.isdisjoint(pair) or not all(each in clusters for each in pair):
            return self._located(stack)
        return Answer.YES if clusters[self._asker] == clusters[stack] else Answer.NO

    def _others(self, ref: ObjectRef) -> dict[StackId, Claim]:
        claims = self._claims.on(ref)
        return {stack: claims[stack] for stack in self._near(claims)}

    def _near(self, stacks: Iterable[StackId]) -> list[StackId]:
        """The others that may be in the asker's cluster."""
        others = sorted(set(stacks) - {self._asker})
        return [each for each in others if self._beside(each) is not Answer.NO]

    def _wants(self, stack: StackId, claims: Mapping[StackId, Claim]) -> Collection[ObjectRef]:
        if (proposed := self._proposed.get(stack)) is not None:
            return proposed
        return claims[stack].wanted if stack in claims else ()

    def _sharers_behind(self) -> list[StackId]:
        if self._behind is None:
            sharers = self._near((*self._peers.sharing(self._asker), *self._turnover.added))
            self._behind = [each for each in sharers if not self._is_current(each)]
        return self._behind

    def _is_current(self, stack: StackId) -> bool:
        if stack in self._proposed:
            return self._proposed[stack] is not None
        claim = self._claims.of(stack)
        return claim is not None and self._peers.is_current(stack, claim, self._asker)


def _objects(claim: Claim | None) -> frozenset[ObjectRef]:
    return claim.wanted | claim.recorded | claim.removes if claim else frozenset()
