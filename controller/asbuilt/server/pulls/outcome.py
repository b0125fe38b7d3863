"""After the merge: each stack's outcome goes into the comment, and in the end the review can go.

An outcome is stored first and posted later, so that a forge that is down loses none.
"""

from collections.abc import Callable
from dataclasses import replace

from asbuilt.api.freeze import Freeze
from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import MADE_AFTER
from asbuilt.api.stack import ApplyMode
from asbuilt.core.objects import StackId
from asbuilt.instances.metrics import Metrics, Step
from asbuilt.report.outcome import Outcome, Stage, rollback_details
from asbuilt.review import merge_status
from asbuilt.review.life import Event, Life, shows
from asbuilt.review.model import Review, StackReview
from asbuilt.review.store import ReviewStore
from asbuilt.server.pulls import removals
from asbuilt.server.pulls.state import PullState
from asbuilt.server.reconcile.keepers import Keepers
from asbuilt.server.reconcile.state import StackStates
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.runtime.queue import Clock
from asbuilt.server.targets.stacks import StackIndex

KEPT_SECONDS = 90 * 24 * 3600.0  # for a review that may be needed again, as after a reopening


class Outcomes:
    def __init__(
        self,
        stacks: StackIndex,
        states: StackStates,
        repositories: Repositories,
        reviews: ReviewStore,
        metrics: Metrics,
        request_replan: Callable[[StackId], None],
        keepers: Keepers,
        time_of_day: Clock,
    ) -> None:
        self._keepers, self._time_of_day = keepers, time_of_day
        self._stacks, self._states, self._repositories = stacks, states, repositories
        self._reviews, self._metrics, self._request_replan = reviews, metrics, request_replan

    def store(self, state: PullState) -> None:
        """What stacks have told, and what a stack that has stopped will not tell."""
        review = self._reviews.get(state.key)
        for outcome, done in state.told:
            entry = review.entries.get(outcome.stack, StackReview())
            if not shows(entry.shown, Event.REMOVED):
                review = review.with_outcome(self._with_approvers(outcome), done=done)
        for name, entry in review.entries.items():
            stack, life = self._stacks.own(name), Life.of(entry.shown)
            if life and life.event is Event.REMOVED:
                if review.merge_commit and not entry.done:
                    review = self._with_removal(review, name, life)
            elif life and stack and not entry.done and self._follows_another(stack, review):
                why = ("the Stack follows another branch or repository",)
                untold = Outcome(name, Stage.UNKNOWN, review.merge_commit, why)
                review = review.with_outcome(untold, done=True)
            elif stack and (undone := self._rolled_back(name, entry.outcome)):
                review = review.with_outcome(undone, done=False)
            elif stack and (unsaid := _unsaid(stack, entry.outcome, review.merge_commit)):
                is_last = stack.spec.apply is ApplyMode.NEVER and not stack.spec.expand
                review = review.with_outcome(self._with_approvers(unsaid), done=is_last)
        self._reviews.put(review)
        state.told = []

    def post(self, state: PullState) -> None:
        entries = self._reviews.get(state.key).entries
        outcomes = {stack: each.outcome for stack, each in entries.items() if each.outcome}
        if due := [each for stack, each in outcomes.items() if state.posted.get(stack) != each]:
            present = [stack for each in due if (stack := self._stacks.own(each.stack))]
            elsewhere = {each.id: name for each in present if (name := _other_cluster(each))}
            with self._metrics.step(Step.COMMENT, *(each.id for each in present)):
                state.url = state.commenter.post_outcomes(due, elsewhere)
        state.posted = outcomes
        self._post_status(state, self._reviews.get(state.key))

    def _post_status(self, state: PullState, review: Review) -> None:
        if not (review.merge_commit and review.entries):
            return
        present = {s: found.applies for s in review.entries if (found := self._stacks.own(s))}
        conclusion = merge_status.conclude(review.entries, present, state.url)
        if conclusion != state.merge_status:
            state.commenter.set_merge_status(review.merge_commit, review.base, conclusion)
            state.merge_status = conclusion

    def close_removed(self, review: Review, fetched_since: float) -> None:
        """For a merge that a force-push took off the branch, perhaps before any stack saw it."""
        for name, entry in review.entries.items():
            state, repository = self._states.get(name), self._repositories.of(name)
            if entry.done or not (state and state.stack.applies and repository):
                continue
            fetched, applied = repository.fetched, state.status.get("appliedRevision")
            if not (applied and fetched.refs and (fetched.worked_at or 0.0) > fetched_since):
                continue
            at_head = applied == fetched.refs.branches.get(repository.branch_of(state.stack.spec))
            if not at_head or self._has_passed(name, review.merge_commit):
                continue
            life = Life.of(entry.shown)
            if not repository.clone.has_changes_of(applied, review.head):
                gone = Outcome(name, Stage.SKIPPED, applied, ("it is no longer on the branch",))
                review = review.with_outcome(gone, done=True)
            elif not (life and life.event is Event.REMOVED):  # it was only rewritten
                self._request_replan(name)
            elif self._keepers.will_stay(state.stack, applied, life):
                kept, _ = removals.told_of(name, state.stack, None, applied, stays=True)
                review = review.with_outcome(kept, done=True)
        self._reviews.put(review)

    def remind(self, review: Review) -> None:
        """A stack can pass a commit before the forge calls it a merge."""
        for stack, entry in review.entries.items():
            told = entry.outcome
            unchecked = told and told.stage is Stage.WAITING and not told.details
            # One that is held, failing or delayed would only say so again, and bring us back here.
            state = self._states.get(stack)
            verdict = state and state.verdict
            waits = verdict and (verdict.stalled or verdict.reason is ReadyReason.WINDOW_CLOSED)
            stuck = told and waits
            passed = not stuck and self._has_passed(stack, review.merge_commit)
            if not entry.done and (unchecked or passed):
                self._request_replan(stack)

    def is_needed(self, review: Review, now: float) -> bool:
        """Whether the gate or a comment may still want it. `now` is the time of day."""
        present = [stack for stack in review.entries if self._stacks.own(stack)]
        stacks = {*present, *self._stacks.of_repository(review.repository)}
        if not (stacks or self._keepers.have_sets(review)):
            return False
        if not review.closed_at:
            return True
        unfinished = [stack for stack in present if not review.entries[stack].done]
        if review.merge_commit and unfinished:
            return True
        if now > review.closed_at + KEPT_SECONDS:
            return False
        if not self._repositories.of_project(review.key.project):
            return True  # a new leader has yet to reach the forge, and may owe it a status
        if any(Life.of(each.shown) and not each.done for each in review.entries.values()):
            return True  # its Stack is yet to come, or has gone before its outcome was noted
        if not review.merge_commit or self._keepers.sets_before(review):
            return True
        return any(self._is_ahead(each, review) for each in stacks)

    def _with_approvers(self, outcome: Outcome) -> Outcome:
        stack = self._stacks.own(outcome.stack) if outcome.waits else None
        approvers = stack.spec.approvers if stack and not isinstance(stack.parsed, str) else None
        since = (outcome.since or self._time_of_day()) if approvers else 0.0
        return replace(outcome, approvers=tuple(approvers or ()), since=since)

    def _rolled_back(self, stack: StackId, told: Outcome | None) -> Outcome | None:
        """A rollback goes ahead while the forge is down, and then cannot find whom to tell."""
        rollback = state.rollback if (state := self._states.get(stack)) else None
        if not (rollback and rollback.done and told and told.revision == rollback.failed_revision):
            return None
        if told.stage not in (Stage.APPLYING, Stage.FAILED, Stage.HELD):
            return None
        details = rollback_details(rollback.problems, rollback.hooks)
        return Outcome(stack, Stage.ROLLED_BACK, told.revision, details, coverage=told.coverage)

    def _with_removal(self, review: Review, name: StackId, life: Life) -> Review:
        stack, state, commit = self._stacks.get(name), self._states.get(name), review.merge_commit
        stays = bool(stack and self._keepers.will_stay(stack, commit, life))
        verdict = state.verdict if state else None
        outcome, done = removals.told_of(name, stack, verdict, commit, stays=stays)
        # Once it is done, the gate takes what the merge changes in the stack for a push.
        if stack and stack.applies and not self._has_passed(name, commit):
            done = False
        return review.with_outcome(self._with_approvers(outcome), done=done)

    def _follows_another(self, stack: StackResource, review: Review) -> bool:
        """Then it never passes this merge, and would never report on it."""
        repository = self._repositories.of(stack.id)
        if not review.merge_commit or isinstance(stack.parsed, str):
            return False
        fetched = repository and repository.fetched.refs
        elsewhere = repository and fetched and repository.branch_of(stack.spec) != review.base
        return bool(elsewhere) or stack.repository != review.repository

    def _is_ahead(self, name: StackId, review: Review) -> bool:
        """Whether the merge lies ahead of a stack, and may touch it."""
        stack, state = self._stacks.own(name), self._states.get(name)
        if stack is None or not stack.applies:
            return False
        if (entry := review.entries.get(name)) and entry.done and entry.outcome:
            return not self._has_passed(name, entry.outcome.revision)
        repository = self._repositories.of(name)
        if not (state and repository and repository.fetched.refs):
            return True
        if review.base and repository.branch_of(stack.spec) != review.base:
            return False
        clone = repository.clone
        applied = state.status.get("appliedRevision") or stack.annotations.get(MADE_AFTER)
        if not applied or self._has_passed(name, review.merge_commit):
            return False
        paths = (
            clone.changed(applied, review.merge_commit) if clone.find(review.merge_commit) else None
        )
        known = state.rendering if not state.error else None
        return paths is None or known is None or known.files.touches(paths)

    def _has_passed(self, stack: StackId, commit: str) -> bool:
        """By its written status, which is what a new leader would go by."""
        state, repository = self._states.get(stack), self._repositories.of(stack)
        applied = state.status.get("appliedRevision") if state else ""
        return bool(repository and applied and repository.clone.has_ancestor(applied, commit))


def _other_cluster(stack: StackResource) -> str:
    spec = stack.parsed
    return "" if isinstance(spec, str) or not spec.cluster else spec.cluster.secret_ref.name


def _unsaid(stack: StackResource, told: Outcome | None, merge_commit: str) -> Outcome | None:
    """A Stack reports on a merge when it applies it. This says why one does not."""
    if isinstance(spec := stack.parsed, str):
        return None
    open_ended = told and told.stage in (Stage.APPLYING, Stage.HELD, Stage.FAILED)
    if told and open_ended and spec.apply is ApplyMode.NEVER and not spec.expand:
        why = "the Stack now has `apply: never`; part of it may be live"
        return replace(told, stage=Stage.SKIPPED, details=(why,))
    if told and told.stage is Stage.ROLLED_BACK and spec.apply is ApplyMode.NEVER:
        why = "it was rolled back, and the Stack now has `apply: never`"
        return replace(told, stage=Stage.SKIPPED, details=(why, *told.details))
    if told and told.stage is Stage.APPLYING:
        if spec.suspend or (spec.pin and not told.revision.startswith(spec.pin)):
            how = "suspended" if spec.suspend else "rolled back"
            why = f"the Stack was {how} during the apply; part of it may be live"
            return replace(told, stage=Stage.SKIPPED, details=(why,))
        return None
    if spec.expand:  # until its next plan says more
        return Outcome(stack.id, Stage.WAITING, merge_commit) if merge_commit and not told else None
    if told and told.stage is Stage.WAITING:
        return replace(told, stage=Stage.UNKNOWN, details=("the Stack no longer expands",))
    if spec.apply is ApplyMode.NEVER:
        why = "the Stack has `apply: never`"
    elif spec.suspend or spec.pin:
        how = f"suspended {Freeze.of(stack)}" if spec.suspend else "pinned until `asbuilt resume`"
        why = f"the Stack is {how}"
    else:
        return None
    if told and told.stage is Stage.DELAYED:
        return replace(told, stage=Stage.SKIPPED, details=(why,))
    return (
        Outcome(stack.id, Stage.SKIPPED, merge_commit, (why,))
        if merge_commit and not told
        else None
    )
