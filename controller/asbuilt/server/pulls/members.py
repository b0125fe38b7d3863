"""The Stacks that a pull request is about, as `review/` wants them."""

from collections.abc import Iterator

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource
from asbuilt.core.errors import TemporaryError
from asbuilt.core.objects import StackId
from asbuilt.forge.model import PullRequest
from asbuilt.report.previews import PreviewNote
from asbuilt.review.affected import Candidate, Merge
from asbuilt.review.family import Family, KnownSet
from asbuilt.review.model import Review
from asbuilt.server.reconcile.state import StackState, StackStates
from asbuilt.server.reconcile.tasks import ApplyTask
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.targets.sets import SetIndex
from asbuilt.server.targets.stacks import StackIndex
from asbuilt.stacks.definition import StackDefinition


class Members:
    def __init__(
        self, stacks: StackIndex, states: StackStates, repositories: Repositories, sets: SetIndex
    ) -> None:
        self._sets = sets
        self._stacks, self._states, self._repositories = stacks, states, repositories

    def has(self, stack: StackId) -> bool:
        return self._stacks.own(stack) is not None

    def are_starting(self, repositories: list[Repository]) -> bool:
        """Whether some Stack of the repository has yet to be looked at for the first time."""
        for each in repositories:
            if each.fetched.tried_at is None or not (
                each.listed.error or each.listed.pulls is not None
            ):
                return True
        return any(
            not stack.deleting and not (state and (state.verdict or state.rendering))
            for stack, state in self._of(repositories)
        )

    def following(
        self, base: str, review: Review, repositories: list[Repository]
    ) -> list[StackResource]:
        """Those that follow `base`, and have shown that they may see the pull requests.

        One that cannot show it just now counts if it has before, or if the cause may pass.
        """
        seeing = [each for each in repositories if each.listed.pulls is not None]
        found = []
        for stack, state in self._of(repositories):
            own = self._repositories.of(stack.id)
            view = own if own and own.fetched.refs else _reference(seeing)
            if own is None:
                counts = bool(state and state.verdict and not state.verdict.stalled)
            else:
                counts = own in seeing or (
                    own in repositories and isinstance(own.listed.error, TemporaryError)
                )
            if (counts or stack.id in review.entries) and view.branch_of(stack.spec) == base:
                found.append(stack)
        return found

    def candidates(
        self, pull: PullRequest, stacks: list[StackResource], repositories: list[Repository]
    ) -> dict[StackId, Candidate]:
        reference = _reference([each for each in repositories if each.listed.pulls is not None])
        merges: dict[Repository, Merge] = {}
        found = {}
        for stack in stacks:
            state, own = self._states.get(stack.id), self._repositories.of(stack.id)
            obstacle = _obstacle(state, own, repositories)
            used = own if own and not (obstacle or own.fetched.error) else reference
            if own and own is not used and not obstacle:
                obstacle = str(own.fetched.error)
            if used not in merges:
                merges[used] = Merge.of(used.clone, _tip(used, pull.base), pull)
            found[stack.id] = Candidate(
                StackDefinition.of(stack),
                used.clone,
                merges[used],
                state.applied.revision if state else "",
                state.rendering if state else None,
                state.error if state else "",
                obstacle,
                stack,
            )
        return found

    def readers(self, base: str, repositories: list[Repository]) -> list[StackResource]:
        """The sets that list the folders of `base`, and may see the pull requests."""
        found = []
        for _, reader in self._listing(repositories):
            own = self._repositories.of(reader.id)
            sees = own and own in repositories and own.listed.pulls is not None
            if own and sees and own.fetched.refs and own.branch_of(reader.spec) == base:
                found.append(reader)
        return found

    def preview_notes(self, number: int, repositories: list[Repository]) -> list[PreviewNote]:
        """From the sets' statuses, which say the same after a restart."""
        return [
            PreviewNote.of(each)
            for repository in sorted({each.id for each in repositories})
            for owner in self._sets.of_repository(repository)
            if owner.status.get("observedGeneration") == owner.generation
            for each in owner.status.get("previews") or ()
            if each["pullRequest"] == number
        ]

    def family(
        self, pull: PullRequest, following: dict[StackId, Candidate], repositories: list[Repository]
    ) -> Family:
        reference = _reference([each for each in repositories if each.listed.pulls is not None])
        readers = {each.id for each in self.readers(pull.base, repositories)}
        sets = {}
        for owner in (each for each in self._sets.all() if not isinstance(each.parsed, str)):
            stacks = tuple(self._stacks.of_set(owner.id))
            # One of its Stacks will do, as just after a start, when the set has yet to be attached.
            ways = [(c.clone, c.merge) for s in stacks if (c := following.get(s.id))]
            reader, reading = owner.reader, None
            if (
                reader
                and owner.spec.generate.folders
                and reference.branch_of(reader.spec) == pull.base
            ):
                own = self._repositories.of(reader.id) if reader.id in readers else None
                if own and not ways:
                    ways.append((own.clone, Merge.of(own.clone, _tip(own, pull.base), pull)))
                reading = (
                    next(iter(ways), None) if reader.repository == reference.id or own else None
                )
            sets[owner.id] = KnownSet(owner, stacks, reading)
        return Family(pull.base, reference.default_branch, following, self._stacks.get, sets)

    def are_catching_up(self, candidates: list[Candidate]) -> bool:
        """Whether a stack is about to apply the base, whose changes a plan would show too."""
        for each in candidates:
            state = self._states.get(each.definition.id)
            if not (state and state.rendering) or state.error or state.unpinned:
                continue
            applying = isinstance(state.task, ApplyTask) and not state.task.planned.plan.empty
            if applying or state.rendering.touched(each.clone, each.merge.base):
                return True
        return False

    def _listing(
        self, repositories: list[Repository]
    ) -> Iterator[tuple[SetResource, StackResource]]:
        for repository in sorted({each.id for each in repositories}):
            for owner in self._sets.of_repository(repository):
                if owner.reader and owner.spec.generate.folders:
                    yield owner, owner.reader

    def _of(
        self, repositories: list[Repository]
    ) -> Iterator[tuple[StackResource, StackState | None]]:
        for repository in sorted({each.id for each in repositories}):
            for name in self._stacks.of_repository(repository):
                if stack := self._stacks.own(name):
                    yield stack, self._states.get(name)


def _reference(repositories: list[Repository]) -> Repository:
    """One whose mirror can stand in for those that cannot be fetched."""
    fetched = [each for each in repositories if each.fetched.refs]
    if not fetched:
        errors = (each.fetched.error for each in repositories)
        raise TemporaryError(str(next(errors, "the pull requests cannot be listed")))
    return min(fetched, key=lambda each: each.fetched.error is not None)


def _obstacle(state: StackState | None, own: Repository | None, ours: list[Repository]) -> str:
    if own is None or own not in ours:
        return state.error if state and state.error else "its Stack has no credential for this"
    if own.listed.pulls is None:
        return str(own.listed.error)
    hangs = state and state.verdict and state.verdict.reason is ReadyReason.PLANNING
    return "its own plan takes unusually long" if hangs else ""


def _tip(repository: Repository, branch: str) -> str:
    refs = repository.fetched.refs
    if not (tip := refs and refs.branches.get(branch)):
        raise TemporaryError(f"the branch {branch} has not been fetched yet")
    return tip
