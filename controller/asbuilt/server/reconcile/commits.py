"""Which commit a Stack is to be at. Every apply starts here, so none gets round `source.verify`."""

from contextlib import suppress
from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.core.errors import AsbuiltError
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.tasks import Commits, Unverified
from asbuilt.server.reconcile.verdict import BlamedError, Verdict, blame
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.repositories.signers import WAY_OUT


def commits_of(state: StackState, repository: Repository) -> Commits:
    spec = state.stack.spec
    with blame(ReadyReason.SOURCE_UNAVAILABLE):
        revision = repository.revision_of(spec)
        head = "" if spec.pin else revision
        if spec.pin:
            with suppress(AsbuiltError):
                head = repository.head_of(spec)
        if state.repairing and repository.clone.find(state.applied.revision):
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
    verified = commits.revision if state.stack.spec.source.verify else ""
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
