"""Which of the Stacks that a set no longer wants may go now. Pure functions."""

from collections.abc import Sequence
from dataclasses import dataclass

from asbuilt.api.resource import StackResource
from asbuilt.api.stack_set import HeldRemoval
from asbuilt.core.hashing import digest
from asbuilt.server.sets.state import Listing, SetState


@dataclass(frozen=True, slots=True)
class Judgement:
    remove: tuple[StackResource, ...] = ()
    staying: tuple[str, ...] = ()  # for each that stays, why
    held: str = ""  # why the change waits for an approval; it then adds no Stack either
    pending: HeldRemoval | None = None  # also once it is approved, until it is done


def judge(
    state: SetState, listing: Listing, strays: Sequence[StackResource], total: int
) -> Judgement:
    """`strays` are those of the set's `total` Stacks that are not in the listing."""
    if listing.outdated or not listing.wanted.complete:
        earlier = state.status.get("pending")
        return Judgement(
            staying=tuple(f"{each.id.name} stays until that is mended" for each in strays),
            pending=HeldRemoval(**earlier) if earlier and strays else None,
        )
    pending = _approved(state, strays)
    if not pending and 2 * len(strays) > total:
        names = sorted(each.id.name for each in strays)
        token = digest([state.owner.uid, sorted(each.uid for each in strays)])[:12]
        pending = HeldRemoval(revision=listing.revision, digest=token, stacks=names)
        if state.owner.approved != token:
            held = f"it would remove {len(strays)} of its {total} Stacks"
            return Judgement(held=held, pending=pending)
    staying = tuple(
        f"{each.id.name} stays while it is {why}" for each in strays if (why := steered(each))
    )
    return Judgement(tuple(each for each in strays if not steered(each)), staying, pending=pending)


def steered(stack: StackResource) -> str:
    """How someone has taken the Stack out of Git's hands, if they have."""
    if isinstance(spec := stack.parsed, str):
        return "unreadable"
    return "suspended" if spec.suspend else "pinned" if spec.pin else ""


def _approved(state: SetState, strays: Sequence[StackResource]) -> HeldRemoval | None:
    """An approval lasts until all that it named has gone, so one failed delete does not end it."""
    earlier = state.status.get("pending")
    if not (strays and earlier and earlier["digest"] == state.owner.approved):
        return None
    return HeldRemoval(**earlier) if all(s.id.name in earlier["stacks"] for s in strays) else None
