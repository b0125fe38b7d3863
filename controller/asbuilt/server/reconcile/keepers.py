"""A Stack's keeper is the parent Stack or the set that has made it, and may edit or remove it."""

from collections.abc import Iterator

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import reader_id
from asbuilt.core.objects import StackId
from asbuilt.review.gate import MergedPull, Reviews
from asbuilt.review.life import Event, Life
from asbuilt.review.model import Review
from asbuilt.review.store import ReviewStore
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.targets.sets import SetIndex
from asbuilt.server.targets.stacks import StackIndex
from asbuilt.stacks.claims import Claims


class Keepers:
    def __init__(
        self,
        stacks: StackIndex,
        sets: SetIndex,
        claims: Claims,
        repositories: Repositories,
        reviews: ReviewStore,
    ) -> None:
        self._stacks, self._sets, self._claims = stacks, sets, claims
        self._repositories, self._reviews = repositories, reviews

    def of(self, stack: StackResource) -> StackId | None:
        """A set goes by its reader's id."""
        if stack.set and self._sets.own(stack.set):
            return reader_id(stack.set)
        return stack.keeper if stack.keeper and self._stacks.own(stack.keeper) else None

    def will_stay(self, stack: StackResource, commit: str, removal: Life) -> bool:
        """Whether its keeper has seen this commit and wants it even so, as after a revert."""
        if (keeper := self.of(stack)) is None:
            return True
        above = removal.parent or keeper
        claim, repository = self._claims.of(keeper), self._repositories.of(above)
        seen = found.rendering if (found := self._claims.of(above)) else None
        if not (claim and seen and repository and stack.ref in claim.wanted):
            return False
        if above != keeper:  # the keeper itself may not have been edited or removed yet
            parent = self._stacks.own(above)
            applied = parent.status.get("appliedRevision") if parent else ""
            return repository.clone.has_ancestor(applied or "", commit)
        return repository.clone.has_ancestor(seen.revision, commit)

    def awaited(self, stack: StackResource, revision: str, reviews: Reviews) -> str:
        """Why the Stack has to wait for its keeper, if it has to.

        Where a merge changes a Stack and its files, nobody has seen the one without the other.
        """
        for pull in reviews.pulls:
            life, number = pull.life, pull.key.number
            if life is None or pull.removed:
                continue
            if life.event is Event.REMOVED and not self.will_stay(stack, revision, life):
                return f"waiting to be removed, as pull request {number} asks"
            if life.event is Event.EDITED and life.parent and life.generation == stack.generation:
                entry = self._reviews.get(pull.key).entries.get(life.parent)
                if entry and not entry.done and self._stacks.own(life.parent):
                    return (
                        f"waiting for Stack {life.parent} to edit it, as pull request {number} asks"
                    )
        return ""

    def removal_of(self, stack: StackId) -> Reviews:
        """What merged pull requests showed of its destroy. Nothing, if it is deleted by hand."""
        return Reviews(tuple(p for p in self._removals(stack) if p.life and not p.life.unknown))

    def was_shown_removed(self, stack: StackId) -> bool:
        return any(self._removals(stack))

    def sets_before(self, review: Review) -> bool:
        """Whether a set has yet to make and remove the Stacks that this merge may ask for."""
        for owner in self._sets.of_repository(review.repository):
            reader, applied = owner.reader, owner.status.get("appliedRevision")
            if not (reader and applied and owner.spec.generate.folders):
                continue
            repository = self._repositories.of(reader.id)
            if not (repository and repository.fetched.refs):
                return True
            follows = review.base in ("", repository.branch_of(reader.spec))
            if follows and not repository.clone.has_ancestor(applied, review.merge_commit):
                return True
        return False

    def have_sets(self, review: Review) -> bool:
        return bool(self._sets.of_repository(review.repository))

    def _removals(self, stack: StackId) -> Iterator[MergedPull]:
        for review in self._reviews.all():
            entry = review.entries.get(stack)
            life = Life.of(entry.shown) if entry and not entry.done else None
            if entry and life and life.event is Event.REMOVED and self._may_have_merged(review):
                yield MergedPull(review.key, review.head, shown=entry.shown, life=life)

    def _may_have_merged(self, review: Review) -> bool:
        """The pull request's own job may not have heard of the merge yet."""
        if review.merge_commit or review.has_outcomes:
            return True
        if review.closed_at:
            return False
        repositories = self._repositories.of_project(review.key.project)
        tips = [
            (each.clone, each.fetched.refs.branches.get(review.base, ""))
            for each in repositories
            if each.fetched.refs and each.clone.find(review.head)
        ]
        return not tips or any(clone.has_changes_of(tip, review.head) for clone, tip in tips)
