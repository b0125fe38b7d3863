"""Which commit a Stack is to be at. Every apply starts here, so none gets round `source.verify`."""

from contextlib import suppress
from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.stack import ApplyMode
from asbuilt.core.errors import AsbuiltError
from asbuilt.server.reconcile.rollback import settings_of
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.tasks import Commits, Unverified
from asbuilt.server.reconcile.verdict import BlamedError, Verdict, blame
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.repositories.signers import WAY_OUT
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.rendering import Rendering

_NO_WAY_BACK = (
    "that commit is no longer in the repository, or no longer verified, so nothing is applied or"
    " healed; push a fix, or have `asbuilt resume` retry the failed one"
)


def commits_of(state: StackState, repository: Repository) -> Commits:
    commits = _wanted(state, repository)
    with blame(ReadyReason.SOURCE_UNAVAILABLE):
        if not (state.rollback and _stays_back(state, repository, commits.revision)):
            return commits
        if _is_usable(state, repository, state.rollback.revision):
            return commits._replace(revision=state.rollback.revision, instead_of=commits.revision)
    raise BlamedError(Verdict(ReadyReason.SOURCE_UNAVAILABLE, _NO_WAY_BACK, stalled=True))


def way_back(state: StackState, repository: Repository, rendering: Rendering) -> str:
    """The commit to roll back to if the apply of this rendering fails, where there is one."""
    last = state.applied.revision
    usable = not state.rollback and _rolls_back(state) and _is_usable(state, repository, last)
    return last if usable and rendering.touched(repository.clone, last) else ""


def _rolls_back(state: StackState) -> bool:
    spec = state.stack.spec
    return spec.on_failure == "rollback" and not spec.pin and spec.apply is not ApplyMode.NEVER


def _is_usable(state: StackState, repository: Repository, commit: str) -> bool:
    """A force-push can have removed an earlier commit, and its key can have been withdrawn."""
    found = commit and repository.clone.find(commit)
    return bool(found) and not repository.refusal(state.stack.spec, commit, state.signers)


def _stays_back(state: StackState, repository: Repository, wanted: str) -> bool:
    """Whether trying `wanted` would only repeat what failed."""
    rollback = state.rollback
    assert rollback
    edited = rollback.settings != settings_of(state.stack)
    if edited or not _rolls_back(state):
        return False
    if wanted == rollback.failed_revision:
        return True
    if (paths := repository.clone.changed(rollback.failed_revision, wanted)) is None:
        return False
    if files := state.ahead or (state.rendering and state.rendering.files):
        return not files.touches(paths)
    # A new leader knows neither yet. Its first plan finds both, if it can make one.
    return not StackDefinition.of(state.stack).is_under(paths) or _is_usable(
        state, repository, rollback.revision
    )


def _wanted(state: StackState, repository: Repository) -> Commits:
    spec = state.stack.spec
    with blame(ReadyReason.SOURCE_UNAVAILABLE):
        revision = repository.revision_of(spec)
        head = "" if spec.pin else revision
        if spec.pin:
            with suppress(AsbuiltError):
                head = repository.head_of(spec)
        if state.repairing and _is_usable(state, repository, state.applied.revision):
            revision = state.applied.revision
        if not spec.source.verify:
            return Commits(revision, head)

        def refused(commit: str) -> Unverified | None:
            why = repository.refusal(spec, commit, state.signers)
            return Unverified(commit, why) if why else None

        if (unverified := refused(revision)) is None:
            return Commits(revision, head, refused(head) if head else None)
        # One that has left the branch is not wanted any more, unless it is what runs.
        on_the_way = repository.clone.has_ancestor(revision, state.verified)
        for earlier in (state.verified * on_the_way, state.applied.revision):
            # The tag that vouched for it may have been moved since.
            known = (earlier, state.signers) == (state.verified, state.verified_by)
            if earlier and repository.clone.find(earlier) and (known or not refused(earlier)):
                return Commits(earlier, head, unverified)
    message = f"{unverified.why}, and no verified commit runs, so nothing is applied or healed"
    raise BlamedError(Verdict(ReadyReason.UNVERIFIED, f"{message}; {WAY_OUT}", stalled=True))


def taking(state: StackState, commits: Commits) -> StackState:
    wanted = commits.instead_of or commits.revision
    verified = wanted if state.stack.spec.source.verify else ""
    state = state if commits.instead_of else replace(state, rollback=None, ahead=None)
    if not state.repairing:  # or the signed commit that waits would be forgotten
        state = replace(state, verified=verified, verified_by=state.signers)
    return replace(state, looked_at=commits[:2], unverified=commits.unverified)


def refusal_of(state: StackState, repository: Repository | None) -> Verdict | None:
    """What to say of a refused commit. It stalls the Stack only if it would have changed it."""
    refused, pin = state.unverified, state.stack.spec.pin
    if not (refused and repository) or (pin and not refused.commit.startswith(pin)):
        return None  # a pinned Stack says what is wrong with its head
    with suppress(AsbuiltError):
        if state.rendering and not state.rendering.touched(repository.clone, refused.commit):
            return Verdict(ReadyReason.UNVERIFIED, f"{refused.why}, but changes nothing here")
    message = f"{refused.why}, so the Stack stays at {state.verified[:7]}; {WAY_OUT}"
    return Verdict(ReadyReason.UNVERIFIED, message, stalled=True)
