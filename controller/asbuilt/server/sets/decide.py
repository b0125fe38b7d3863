"""What to do about a set's Stacks, and how the set then stands. Pure functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.stack_set import SET
from asbuilt.core.objects import StackId
from asbuilt.server.reconcile.verdict import Verdict, listed
from asbuilt.server.sets.removals import Findings, Judgement, held_message, judge, steered
from asbuilt.server.sets.state import Listing, SetState
from asbuilt.stacks.sets.members import Member
from asbuilt.stacks.sets.previews import pull_of
from asbuilt.stacks.sets.updates import is_in_line


@dataclass(frozen=True, slots=True)
class SetDecision:
    create: tuple[Member, ...]
    update: tuple[Member, ...]
    removals: Judgement  # only once all the rest has worked
    problems: tuple[str, ...]
    unborn: tuple[str, ...]  # wanted, and not there in the form that is wanted
    closed: tuple[StackResource, ...] = ()  # previews that go, whatever else is wrong


def decide(
    state: SetState,
    listing: Listing,
    own: Sequence[StackResource],
    lookup: Callable[[StackId], StackResource | None],
    examine: Callable[[SetState, Listing, Sequence[StackResource]], Findings] = lambda *_: (
        Findings()
    ),
) -> SetDecision:
    """`own` are the Stacks that carry the set's label, and `lookup` finds any Stack."""
    owner, members = state.owner, listing.wanted.members
    problems = list(map(str, listing.wanted.problems))
    create, update, unborn = [], [], []
    for name, member in members.items():
        stack = lookup(member.id)
        if stack and stack.set != owner.id:
            problems.append(_taken(member, stack, owner.id))
        elif stack is None or stack.deleting or not is_in_line(stack, member, owner.shard):
            unborn.append(name)
            if stack is None:
                create.append(member)
            elif not stack.deleting:  # that one is made anew once it has gone
                update.append(member)
    living = [each for each in own if not each.deleting]
    strays = [each for each in living if each.id.name not in members]
    closed = [each for each in strays if _is_closed(each, listing)]
    strays = [each for each in strays if each not in closed]
    removals = judge(state, listing, strays, len(living), examine(state, listing, strays))
    if removals.held or removals.reviews.unknown:
        create = []  # with the new Stacks counted, the same change would look smaller
    return SetDecision((*create,), (*update,), removals, (*problems,), (*unborn,), (*closed,))


def _is_closed(stray: StackResource, listing: Listing) -> bool:
    """A preview needs no approval to go, and its number tells that no bad entry is its own."""
    if listing.previewed is None or listing.outdated or steered(stray) or not pull_of(stray):
        return False
    return listing.wanted.complete or pull_of(stray) not in listing.previewed


def conclude(
    owner: StackId, listing: Listing, decision: SetDecision, failures: Sequence[Verdict]
) -> Verdict:
    """A set is ready once its Stacks exist. How each of them fares is in its own status."""
    removals = decision.removals
    problems = [*decision.problems, *(each.message for each in failures)]
    if listing.outdated:
        return listing.outdated
    if removals.reviews.unknown:
        return Verdict(ReadyReason.FORGE_UNAVAILABLE, removals.reviews.unknown)
    if removals.held:
        held = held_message(owner, removals)
        return Verdict(ReadyReason.HELD, listed([held, *problems]), stalled=True)
    if problems:
        reason = ReadyReason.INVALID_SETTINGS if decision.problems else ReadyReason.APPLY_FAILED
        stalled = all(each.stalled for each in failures)
        return Verdict(reason, listed([*problems, *removals.staying]), stalled=stalled)
    if decision.unborn or removals.remove or decision.closed:
        names = [*decision.unborn, *(each.id.name for each in (*removals.remove, *decision.closed))]
        return Verdict(ReadyReason.APPLYING, f"changing {listed(names).replace(';', ',')}")
    if removals.handing_over:
        return Verdict(ReadyReason.WAITING, listed(removals.staying))
    count = len(listing.wanted.members)
    made = f"it has the {count} Stacks that it wants" if count > 1 else _few(count)
    return Verdict(ReadyReason.APPLIED, listed([made, *removals.staying]), ready=True)


def _few(count: int) -> str:
    return "it has the one Stack that it wants" if count else "it wants no Stack"


def _taken(member: Member, stack: StackResource, owner: StackId) -> str:
    whose = f"of the set {stack.set.name}" if stack.set else "that no set made"
    return (
        f"{member.item.folder or member.item.made_for}: there is a Stack {member.id.name} {whose}; "
        f"rename one, or hand it over with `kubectl label stack {member.id.name} "
        f"-n {owner.namespace} --overwrite {SET}={owner.name}`"
    )
