"""Which of the Stacks that a set no longer wants may go now. Pure functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from asbuilt.api.resource import StackResource
from asbuilt.api.stack_set import HeldRemoval
from asbuilt.core.hashing import digest
from asbuilt.core.objects import StackId
from asbuilt.plan.review import Mode
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile.verdict import listed
from asbuilt.server.sets.state import Listing, SetState
from asbuilt.stacks.sets.previews import pull_of


@dataclass(frozen=True, slots=True)
class Findings:
    """What is known of the Stacks that a set no longer wants."""

    shown: frozenset[StackId] = frozenset()  # a merged pull request's comment showed them go
    reviews: Reviews = field(default_factory=Reviews)  # of the changes that remove the others
    heirs: Mapping[StackId, StackId] = field(default_factory=dict)  # who may want their objects


@dataclass(frozen=True, slots=True)
class Judgement:
    remove: tuple[StackResource, ...] = ()
    staying: tuple[str, ...] = ()  # for each that stays, why
    held: str = ""  # why the change waits for an approval; it then adds no Stack either
    pending: HeldRemoval | None = None  # also once it is approved, until it is done
    handing_over: tuple[StackResource, ...] = ()  # they go once another has their objects
    reviews: Reviews = field(default_factory=Reviews)
    kept: tuple[str, ...] = ()  # the names of those that stay only until they are resumed


def judge(
    state: SetState,
    listing: Listing,
    strays: Sequence[StackResource],
    total: int,
    found: Findings | None = None,
) -> Judgement:
    """`strays` are those of the set's `total` Stacks that are not in the listing."""
    if listing.outdated or not listing.wanted.complete:
        earlier = state.status.get("pending")
        return Judgement(
            staying=tuple(f"{each.id.name} stays until that is mended" for each in strays),
            pending=HeldRemoval(**earlier) if earlier and strays else None,
        )
    pending, found = _approved(state, strays), found or Findings()
    if found.reviews.unknown and not pending:
        return Judgement(reviews=found.reviews)
    if not pending and (held := _hold_reason(strays, total, found)):
        names = sorted(each.id.name for each in strays)
        token = digest([state.owner.uid, sorted(each.uid for each in strays)])[:12]
        pending = HeldRemoval(revision=listing.revision, digest=token, stacks=names)
        if state.owner.approved != token:
            return Judgement(held=held, pending=pending, reviews=found.reviews)
    staying = tuple(
        f"{each.id.name} stays while it is {why}" for each in strays if (why := steered(each))
    )
    going = [each for each in strays if not steered(each)]
    waiting = tuple(each for each in going if each.id in found.heirs)
    staying += tuple(
        f"{each.id.name} stays until {found.heirs[each.id].name} has what it wants of it"
        for each in waiting
    )
    now = tuple(each for each in going if each not in waiting)
    kept = tuple(sorted(each.id.name for each in strays if steered(each)))
    return Judgement(now, staying, pending=pending, handing_over=waiting, kept=kept)


def held_message(owner: StackId, judged: Judgement) -> str:
    names = listed(judged.pending.stacks if judged.pending else ()).replace(";", ",")
    command = f"asbuilt approve --set {owner.name} -n {owner.namespace}"
    return f"{judged.held}: {names}; if that is meant, run `{command}`"


def _hold_reason(strays: Sequence[StackResource], total: int, found: Findings) -> str:
    unshown = [each for each in strays if each.id not in found.shown and not pull_of(each)]
    modes = {each.spec.review for each in unshown if not isinstance(each.parsed, str)}
    reviewed = any(each.shown is not None for each in found.reviews.pulls)
    if Mode.STRICT in modes or (reviewed and Mode.GUARD in modes):
        return "it would remove Stacks that no comment showed"
    return f"it would remove {len(strays)} of its {total} Stacks" * (2 * len(unshown) > total)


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
