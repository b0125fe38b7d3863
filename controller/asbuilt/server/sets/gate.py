"""What reviews and other Stacks have to say before a set removes a Stack."""

from collections.abc import Iterator, Sequence

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import reader_id
from asbuilt.api.stack_set import MADE_FOR
from asbuilt.core.objects import StackId
from asbuilt.report.outcome import Outcome, Stage
from asbuilt.review.gate import Reviews
from asbuilt.review.merges import Span
from asbuilt.review.store import ReviewStore
from asbuilt.server.reconcile.execute import Tell
from asbuilt.server.reconcile.keepers import Keepers
from asbuilt.server.reconcile.state import StackStates
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.sets.removals import Findings, Judgement, held_message
from asbuilt.server.sets.state import Listing, SetState
from asbuilt.server.targets.stacks import StackIndex
from asbuilt.stacks.claims import Claim, Claims, Peers
from asbuilt.stacks.failures import describe
from asbuilt.stacks.removal import kept_because
from asbuilt.stacks.rendering import Rendering


class SetGate:
    def __init__(
        self,
        stacks: StackIndex,
        states: StackStates,
        claims: Claims,
        peers: Peers,
        keepers: Keepers,
        repositories: Repositories,
        reviews: ReviewStore,
        tell: Tell,
    ) -> None:
        self._stacks, self._states, self._claims, self._peers = stacks, states, claims, peers
        self._keepers, self._repositories = keepers, repositories
        self._reviews, self._tell = reviews, tell

    def examine(
        self, state: SetState, listing: Listing, strays: Sequence[StackResource]
    ) -> Findings:
        if not strays or state.owner.spec.generate.pull_requests:
            return Findings()
        shown = frozenset(each.id for each in strays if self._keepers.was_shown_removed(each.id))
        reviews = self._since(state, listing, [each for each in strays if each.id not in shown])
        heirs = {each.id: next(self._heirs(each, listing), None) for each in strays}
        return Findings(shown, reviews, {stack: heir for stack, heir in heirs.items() if heir})

    def publish(self, state: SetState, listing: Listing, judged: Judgement) -> None:
        """Before any Stack is made, so that a new one may take over from one that goes."""
        owner = state.owner
        name = reader_id(owner.id)
        going = (each for each in self._stacks.of_set(owner.id) if each.deleting)
        claim = Claim(
            frozenset(each.resource.ref for each in listing.wanted.members.values()),
            rendering=Rendering(listing.revision, listing.revision, ""),
            removes=frozenset(e.ref for e in (*judged.remove, *judged.handing_over, *going)),
        )
        if claim != self._claims.of(name):
            self._claims.publish(name, claim)
        if judged.held:
            said: tuple[str, ...] = (held_message(owner.id, judged),)
            for pull in judged.reviews.pulls:
                outcome = Outcome(
                    name, Stage.WAITING, listing.revision, said, "", pull.head, pull.coverage
                )
                self._tell(pull.key, outcome, False)
        elif not (judged.staying and judged.pending) and not judged.reviews.unknown:
            stage = Stage.APPLIED if judged.pending else Stage.SKIPPED
            said = () if judged.pending else ("no removal is held any more",)
            outcome = Outcome(name, stage, listing.revision, said, approver=owner.approver)
            for review in self._reviews.all():
                if (entry := review.entries.get(name)) and entry.outcome and not entry.done:
                    self._tell(review.key, outcome, True)

    def _since(self, state: SetState, listing: Listing, unshown: list[StackResource]) -> Reviews:
        """The changes to their folders since the set was last in line with Git."""
        reader, applied = state.owner.reader, state.status.get("appliedRevision")
        repository = self._repositories.of(reader.id) if reader else None
        if not (unshown and reader and repository and repository.merges and applied):
            return Reviews(unreviewed=True)
        made_for = (each.annotations.get(MADE_FOR, "") for each in unshown)
        folders = tuple(f"{each.removeprefix('folder ')}/" for each in made_for)

        def touches(paths: tuple[str, ...]) -> bool:
            return any(each.startswith(folders) for each in paths)

        branch = repository.branch_of(reader.spec)
        span = Span(reader.id, branch, applied, listing.revision, touches)
        try:
            return repository.merges.since(span, self._reviews.of_project(repository.project))
        except Exception as error:
            return Reviews(unknown=describe(error))

    def _heirs(self, stray: StackResource, listing: Listing) -> Iterator[StackId]:
        """Those that may want its objects. With no destroy to let go of them, it has to stay
        until they have them: afterwards nothing would show that they are free."""
        if isinstance(stray.parsed, str) or not kept_because(stray.spec):
            return
        yield from (m.id for m in listing.wanted.members.values() if not self._stacks.get(m.id))
        for name in self._stacks.of_repository(stray.repository):
            other, state = self._stacks.own(name), self._states.get(name)
            claim = self._claims.of(name)
            leaves = other and other.set == stray.set and name.name not in listing.wanted.members
            if leaves or not (other and other.applies and name.namespace == stray.id.namespace):
                continue
            # One that has run before and is broken now is not what the folder was renamed to.
            broken = state and state.error and state.applied.revision
            current = claim and self._peers.is_current(name, claim, stray.id)
            if (claim and str(stray.id) in claim.takes_from) or not (current or broken):
                yield name
