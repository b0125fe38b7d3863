"""What wakes a pull request's job. All of this only adds to inboxes, or has answers forgotten."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from asbuilt.api.freeze import Freeze
from asbuilt.api.reasons import ReadyReason
from asbuilt.api.set_resource import SetResource
from asbuilt.core.objects import StackId
from asbuilt.report.outcome import Outcome
from asbuilt.review.memory import PlanMemory
from asbuilt.review.model import PullKey
from asbuilt.review.store import ReviewStore
from asbuilt.server.pulls import merge_queue
from asbuilt.server.pulls.state import Message, PullIndex, Recheck, Replan, Told
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.tasks import ApplyTask
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Fetched, Listed, Repository
from asbuilt.server.runtime.inbox import Inboxes
from asbuilt.server.runtime.queue import Clock

_BURST_SECONDS = 0.1
_SETTLE_SECONDS = 1.0  # the Stack itself goes first


class PullTriggers:
    def __init__(
        self,
        inboxes: Inboxes[PullKey, Message],
        repositories: Repositories,
        reviews: ReviewStore,
        index: PullIndex,
        memory: PlanMemory,
        time_of_day: Clock,
    ) -> None:
        self._inboxes, self._repositories, self._memory = inboxes, repositories, memory
        self._reviews, self._index, self._time_of_day = reviews, index, time_of_day

    def post(self, key: PullKey, message: Message) -> None:
        if isinstance(message, Replan):
            self._memory.stack_changed(message.stack)
        self._inboxes.post(key, message, after=_SETTLE_SECONDS)

    def tell(self, key: PullKey, outcome: Outcome, done: bool) -> None:
        if outcome.waits:  # dated here, before the Stack's status shows its digest to anyone
            outcome = replace(outcome, since=self._time_of_day())
        self._inboxes.post(key, Told(outcome, done))

    def request_replan(self, stack: StackId, *, only_pods: bool = False) -> None:
        self._memory.stack_changed(stack)
        for key in self._index.affecting(stack):
            self._inboxes.post(key, Replan(stack, only_pods), after=_SETTLE_SECONDS)

    def rights_changed(self, namespace: str, narrowed: bool) -> None:
        """A new right can mend a failed plan, and a lost one can fail a good plan."""
        if narrowed:  # a Stack of any namespace may deploy into this one
            self._memory.rules_changed()
        for repository in self._repositories.all():
            for stack in self._repositories.users(repository) if narrowed else ():
                if namespace in ("", stack.namespace):
                    self.request_replan(stack)
            for key in _open(repository):
                self.post(key, Recheck.FAILURES)

    def state_changed(self, old: StackState | None, new: StackState | None) -> None:
        state = new or old
        assert state
        stack = state.stack.id
        synced = bool(old and new and old.sync.token != new.sync.token)
        if synced:
            self._memory.rules_changed(stack.namespace)
        if (old and old.task) is not (new and new.task):  # as an apply begins, and as it ends
            for task in (each.task for each in (old, new) if each):
                if isinstance(task, ApplyTask):
                    self._memory.written(each.ref.type for each in task.planned.plan.objects)
        replan, progressed = _grounds(old) != _grounds(new), _progress(old) != _progress(new)
        if not (synced or replan or progressed):
            return
        named = {each.stack.repository for each in (old, new) if each}
        repositories = [each for each in self._repositories.all() if each.id in named]
        if synced or replan:
            if old and new and (synced or old.error != new.error):
                self.request_replan(stack)
            for key in (key for each in repositories for key in _open(each)):
                self._inboxes.post(key, *[Recheck.COMMENT] * synced, after=_BURST_SECONDS)
        if progressed:
            stored = (
                r for each in repositories for r in self._reviews.of_project(each.project).values()
            )
            for review in self._reviews.all() if new is None else stored:
                if review.merge_commit or review.has_outcomes or new is None:
                    self._inboxes.post(review.key, after=_BURST_SECONDS)

    def set_changed(self, old: SetResource | None, new: SetResource | None) -> None:
        """Open pull requests are planned with its spec, and merged ones wait for its progress."""
        editions, commits = zip(*map(_set_progress, (old, new)), strict=True)
        previews = [each and each.status.get("previews") for each in (old, new)]
        if editions[0] != editions[1] or previews[0] != previews[1]:
            for key in (key for each in self._repositories.all() for key in _open(each)):
                self._inboxes.post(key, after=_BURST_SECONDS)
        if editions[0] != editions[1] or commits[0] != commits[1]:
            for review in self._reviews.all():
                if review.merge_commit:
                    self._inboxes.post(review.key, after=_BURST_SECONDS)

    def fetched(self, repository: Repository, before: Fetched, _: Collection[StackId]) -> None:
        old, new = (
            each.refs.branches if each.refs else {} for each in (before, repository.fetched)
        )
        recovered = before.error is not repository.fetched.error
        queued = merge_queue.entries(repository.fetched) - merge_queue.entries(before)
        numbers = {each.number for each in queued}
        for number, pull in (repository.listed.pulls or {}).items():
            if recovered or number in numbers or old.get(pull.base) != new.get(pull.base):
                self._inboxes.post(PullKey(repository.project, number))

    def listed(self, repository: Repository, before: Listed) -> None:
        if repository.listed.pulls is None:
            return
        old, new = _appearances(before), _appearances(repository.listed)
        moved = {number for number in old.keys() | new.keys() if old.get(number) != new.get(number)}
        if before.pulls is None:  # some may have been closed while nobody looked
            moved |= self._reviews.of_project(repository.project).keys()
        for number in sorted(moved):
            self._inboxes.post(PullKey(repository.project, number))
        for review in self._reviews.of_project(repository.project).values():
            if any(each.outcome and each.outcome.approvers for each in review.entries.values()):
                self._inboxes.post(review.key, Recheck.COMMANDS)

    def sweep(self) -> None:
        """So that reviews which nobody needs any more are let go."""
        self._memory.sweep()
        for review in self._reviews.all():
            self._inboxes.post(review.key, urgent=False)


def _open(repository: Repository) -> Iterable[PullKey]:
    return (PullKey(repository.project, number) for number in repository.listed.pulls or ())


def _appearances(listed: Listed) -> dict[int, object]:
    """Each pull request with its last activity, and with those that share its head's status."""
    pulls = listed.pulls or {}
    by_head = defaultdict(list)
    for number, pull in sorted(pulls.items()):
        by_head[pull.head].append((number, pull.base))
    return {number: (pull, pull.updated, by_head[pull.head]) for number, pull in pulls.items()}


def _set_progress(owner: SetResource | None) -> tuple[object, object]:
    return (owner.edition, owner.status.get("appliedRevision")) if owner else (None, None)


def _grounds(state: StackState | None) -> object:
    """What decides whether, and how, a pull request is planned for this Stack."""
    if state is None:
        return None
    rendered = state.rendering and (state.rendering.identity, state.rendering.files)
    slow = state.verdict and state.verdict.reason is ReadyReason.PLANNING
    in_the_way = state.closed, Freeze.of(state.stack), state.status.get("rollback")
    return state.stack.edition, rendered, state.error, bool(slow), in_the_way


def _progress(state: StackState | None) -> object:
    """What decides whether a merged pull request has more to hear from this Stack."""
    return state and (
        state.stack.edition,
        state.status.get("appliedRevision"),
        bool(state.rendering),
        state.rollback,
        state.stack.deleting and state.verdict,
    )
