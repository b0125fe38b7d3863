"""An object can move to a folder that has no Stack yet, so sets have a say in deletes too."""

from collections.abc import Iterable

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource, set_behind
from asbuilt.api.stack_set import MADE_FOR
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.server.reconcile.peers import StackPeers
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.sets.listing import listed_commit
from asbuilt.server.sets.state import Listing, SetStates
from asbuilt.server.targets.sets import SetIndex
from asbuilt.server.targets.stacks import StackIndex
from asbuilt.stacks.claims import Answer, Claim
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.sets.previews import pull_of


class PeersWithSets:
    """A set that has yet to make the newest commit's Stacks counts as a Stack not yet planned."""

    def __init__(
        self,
        peers: StackPeers,
        sets: SetIndex,
        states: SetStates,
        stacks: StackIndex,
        repositories: Repositories,
    ) -> None:
        self._peers, self._sets, self._states = peers, sets, states
        self._stacks, self._repositories = stacks, repositories

    def sharing(self, stack: StackId) -> Iterable[StackId]:
        found = self._stacks.get(stack)
        behind, emptied = set(), set()
        # Sets first: the Stacks of one that is found to have caught up are then in the index.
        for owner in self._sets.of_repository(found.repository if found else None):
            if not ((reader := owner.reader) and owner.spec.generate.folders):
                continue
            if listing := self._caught_up(owner, reader, stack):
                own = self._stacks.of_set(owner.id)
                emptied |= {each.id for each in own if _lost_its_folder(each, reader, listing)}
            else:
                behind.add(reader.id)
        return behind | (set(self._peers.sharing(stack)) - emptied)

    def applies(self, stack: StackId) -> bool:
        found = self._stacks.own(stack)
        if found and pull_of(found):  # no object moves into a preview
            return False
        return bool(set_behind(stack)) or self._peers.applies(stack)

    def is_current(self, stack: StackId, claim: Claim, asker: StackId) -> bool:
        return self._peers.is_current(stack, claim, asker)

    def may_read(self, stack: StackId, ref: ObjectRef) -> Answer:
        """For a set, whether its own account may, or that of one of its Stacks."""
        if not (name := set_behind(stack)):
            return self._peers.may_read(stack, ref)
        owner = self._sets.own(name)
        stacks = [owner.reader, *self._stacks.of_set(name)] if owner and owner.reader else []
        accounts = {StackDefinition.of(s).target: s for s in stacks if s.applies}.values()
        answers = (self._peers.may_read_as(each, ref) for each in accounts)
        return next((each for each in answers if each is not Answer.NO), Answer.NO)

    def _caught_up(
        self, owner: SetResource, reader: StackResource, asker: StackId
    ) -> Listing | None:
        """Its listing, if that is of the newest commit and all of its Stacks are there."""
        state, repository = self._states.get(owner.id), self._repositories.of(reader.id)
        if not (repository and state and state.listing):
            return None
        # The set's job may not have heard yet that one was deleted by hand, and is to be made anew.
        members = (self._stacks.get(each.id) for each in state.listing.wanted.members.values())
        born = state.born and all(each and not each.deleting for each in members)
        if not (born or self._waits_for(asker, state.listing)):
            return None
        try:
            behind = (
                state.owner.edition != owner.edition
                or self._peers.lags(reader, repository, asker)
                or state.listing.revision != listed_commit(reader, repository)
            )
        except AsbuiltError:
            return None
        return None if behind else state.listing

    def _waits_for(self, asker: StackId, listing: Listing) -> bool:
        """A Stack that is made anew once it has gone cannot wait for that with its destroy."""
        stacks = {each.id: self._stacks.get(each.id) for each in listing.wanted.members.values()}
        return bool((own := stacks.get(asker)) and own.deleting and all(stacks.values()))


def _lost_its_folder(stack: StackResource, reader: StackResource, listing: Listing) -> bool:
    """It cannot be planned then, and yet it is known to want nothing new."""
    if isinstance(spec := stack.parsed, str) or spec.pin:
        return False
    source, listed = spec.source, reader.spec.source
    return (
        (source.url, source.ref) == (listed.url, listed.ref)
        and stack.annotations.get(MADE_FOR) == f"folder {source.path}"
        and source.path not in listing.folders
    )
