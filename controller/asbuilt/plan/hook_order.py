"""When each hook has its turn. Pure."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum

from asbuilt.core.hooks import ON_CREATE, ON_UPDATE, Hook, Moment
from asbuilt.core.objects import ObjectRef
from asbuilt.core.order import stage

HookKey = tuple[ObjectRef, tuple[Moment, ...]]  # one name may have a hook for each moment


class Point(IntEnum):
    """Where a component's apply has got to."""

    BEFORE_WRITES = 0
    IN_WAVE = 1  # Argo CD's `Sync`
    AFTER_WRITES = 2  # Helm's `post-` hooks, since pods may be waiting for them
    WHEN_READY = 3


@dataclass(frozen=True, slots=True)
class Turn:
    """One run of a hook."""

    hook: Hook
    moment: Moment
    point: Point = Point.BEFORE_WRITES
    version: str = ""  # a keyed digest of the hook, so that one that is changed runs again

    @property
    def wave(self) -> int | None:
        return self.hook.weight if self.point is Point.IN_WAVE else None

    @property
    def label(self) -> str:
        """Tells the turns of one hook apart, in the record and on its object."""
        several = self.point is Point.IN_WAVE and len(self.hook.argo_phases) > 1
        return "sync" if several else self.moment

    @property
    def name(self) -> str:
        return f"{self.label} {self.hook.ref}"

    @property
    def receipt(self) -> str:
        """What a round notes once the turn is over."""
        return f"{self.name} {self.version}".rstrip()

    def is_in(self, done: Collection[str]) -> bool:
        return self.receipt in done or self.name in done


def key(hook: Hook) -> HookKey:
    return hook.ref, hook.moments


def at(hooks: Iterable[Hook], moment: Moment) -> list[Turn]:
    """The turns of a moment that has no order but weight, such as `beforeDelete`."""
    return sorted((Turn(hook, moment) for hook in hooks if moment in hook.moments), key=_rank)


def around_change(
    hooks: Iterable[Hook], versions: Mapping[HookKey, str], *, creating: bool
) -> tuple[Turn, ...]:
    turns = (
        Turn(hook, moment, point, versions.get(key(hook), ""))
        for hook in hooks
        for moment, point in _points(hook, *(ON_CREATE if creating else ON_UPDATE))
    )
    return tuple(sorted(turns, key=_rank))


def _points(hook: Hook, before: Moment, after: Moment) -> Iterator[tuple[Moment, Point]]:
    if phases := hook.argo_phases:
        if "presync" in phases:
            yield before, Point.BEFORE_WRITES
        if "sync" in phases:
            yield after if after in hook.moments else before, Point.IN_WAVE
        if "postsync" in phases:
            yield after, Point.WHEN_READY
        return
    if before in hook.moments:
        yield before, Point.BEFORE_WRITES
    if after in hook.moments:
        yield after, Point.WHEN_READY if hook.native else Point.AFTER_WRITES


def _rank(turn: Turn) -> tuple[int, int, int, str]:
    return turn.point, turn.hook.weight, stage(turn.hook.ref), turn.hook.ref.name
