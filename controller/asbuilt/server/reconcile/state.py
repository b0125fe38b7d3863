"""What the controller remembers of a Stack. Only its job writes it, and all can be found again."""

import math
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from asbuilt.api.notifications import Notifications
from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.stack_status import Attempt, Rollback
from asbuilt.core.objects import Manifest, ObjectRef, StackId
from asbuilt.core.signers import Signers
from asbuilt.plan.review import Steps
from asbuilt.render.files_read import FilesRead
from asbuilt.server.reconcile.tasks import (
    Message,
    PlanBegan,
    PlanTask,
    Progress,
    Task,
    Unverified,
    Wake,
)
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.server.runtime.backoff import Backoff
from asbuilt.stacks.claims import Answers
from asbuilt.stacks.cluster_id import ClusterId
from asbuilt.stacks.rendering import Rendering

RESYNC_SECONDS = 600.0
_SETTLE_SECONDS = (0.1, 10.0)  # the least and the most
_LEAST_RETRY_CEILING_SECONDS = 5.0


class Applied(NamedTuple):
    revision: str = ""
    settings: str = ""


class FailedApply(NamedTuple):
    rendering: tuple[str, str]  # its identity: anything newer starts with a clean slate
    message: str


class Approval(NamedTuple):
    """A plan that was let through, and is not yet fully applied."""

    rendering: tuple[str, str]
    steps: Steps
    by: str


class Sync(NamedTuple):
    """An `asbuilt sync` is answered by a plan that began after a fetch that began after it."""

    token: str = ""
    asked_at: float | None = None  # None once that plan has begun


@dataclass(frozen=True, slots=True)
class StackState:
    stack: StackResource
    status: Manifest  # as last written, which the watch may not have shown yet
    applied: Applied
    verdict: Verdict | None = None  # None until the first look has ended
    judged: int = -1  # the generation that the verdict is about
    task: Task | None = None
    replan_at: float = -math.inf

    looked_at: tuple[str, str] | None = None  # the last look's revision and head, if it got so far
    setback: bool = False  # that look ended with no decision
    error: str = ""  # if it ended with no plan either: why
    rendering: Rendering | None = None  # the last that worked
    rerender: bool = False
    plan_began: float | None = None
    plan_seconds: float = 0.0
    answers: Answers | None = None  # what the last plan was told of other stacks
    contested: frozenset[ObjectRef] | None = None  # None until it has been rendered
    observed: tuple[str, ...] | None = None  # for `status.observed`; None until it has been planned
    spares: bool = False  # objects that it no longer wants are still there
    unpinned: Verdict | None = None  # what to add for a pinned Stack

    signers: Signers = field(default_factory=Signers)
    verified: str = ""  # the last commit that `source.verify` let through
    verified_by: Signers | None = None  # the keys of that time
    unverified: Unverified | None = None  # a newer one that it does not

    cluster: ClusterId | None = None  # where it has been applied; None before the first apply
    located: ClusterId | None = None  # where its last plan was made

    closed: str = ""  # why its windows let no change through just now
    repairing: bool = False  # drift is mended at the applied commit, while a change waits for them
    at_pin: str = ""  # a pin that it has reached, so that what follows is no rollback

    failure: FailedApply | None = None
    troubles: tuple[str, ...] = ()  # of the pods that the running apply waits for
    attempt: Attempt = field(default_factory=Attempt)
    way_back: str = ""  # where a failure of the last plan would roll back to
    rollback: Rollback | None = None  # from a failure until the next change is tried
    ahead: FilesRead | None = None  # what the failed commit is rendered from
    approval: Approval | None = None
    notifications: Notifications | None = None
    deferring_since: float | None = None
    sync: Sync = field(default_factory=Sync)
    synced: str = ""
    retries: Backoff = field(default_factory=lambda: Backoff(0.5))
    reapplies: Backoff = field(default_factory=lambda: Backoff(10))
    heals: Backoff = field(default_factory=lambda: Backoff(0.25))

    @classmethod
    def of(cls, stack: StackResource) -> Self:
        status = stack.status
        applied = Applied(status.get("appliedRevision") or "", status.get("appliedSettings") or "")
        synced = status.get("lastSync") or ""
        cluster = ClusterId.stored(status)
        state = cls(stack, status, applied, sync=Sync(synced), synced=synced, cluster=cluster)
        if stored := status.get("notifications"):
            state = replace(state, notifications=Notifications.model_validate(stored))
        if stored := status.get("rollback"):
            state = replace(state, rollback=Rollback.model_validate(stored))
        state = replace(state, attempt=Attempt.model_validate(status.get("attempt") or {}))
        delayed = stack.condition("Ready").get("reason") == ReadyReason.WINDOW_CLOSED
        if delayed and status.get("observedGeneration") == stack.generation:
            state = state.reaching(applied.revision)
        return replace(state, verified=status.get("verifiedRevision") or "")

    @property
    def undoing(self) -> bool:
        """Whether a rollback has yet to reach its commit."""
        return bool(self.rollback and not self.rollback.done)

    def reaching(self, revision: str) -> Self:
        pin = "" if isinstance(spec := self.stack.parsed, str) else spec.pin or ""
        return replace(self, at_pin=pin if revision.startswith(pin) else "")

    def replanning(self, at: float) -> Self:
        """Of several times, the earliest holds."""
        return replace(self, replan_at=min(self.replan_at, at))

    def receiving(self, stack: StackResource, messages: Iterable[Message], now: float) -> Self:
        """With the Stack as it is now, and all that is not the result of a task."""
        state, old = replace(self, stack=stack), self.stack
        if stack.edition != old.edition or stack.approved not in ("", old.approved):
            state = state.replanning(now)
        if stack.generation != old.generation:
            state = state.reaching(self.at_pin)  # which forgets it if the pin has changed
            state = replace(state, repairing=False)
        if stack.sync != state.sync.token:
            reapplies, heals = state.reapplies.reset(), state.heals.reset()
            state = replace(state, sync=Sync(stack.sync, now), reapplies=reapplies, heals=heals)
        waits = self.verdict and self.verdict.reason is ReadyReason.DEPENDENCY_NOT_READY
        for message in messages:
            if isinstance(message, PlanBegan):
                state = replace(state, plan_began=message.at)
            elif isinstance(message, Progress):
                hooks = list(dict.fromkeys((*state.attempt.hooks, *message.hooks)))
                attempt = state.attempt.model_copy(update={"hooks": hooks})
                state = replace(state, troubles=message.troubles, attempt=attempt)
            elif message is Wake.FETCHED and self.looked_at is None:
                state = state.replanning(now)
            elif message is Wake.REPLAN or (message is Wake.DEPENDENCY and waits):
                # Changes come in bursts, and a large stack waits for longer.
                least, most = _SETTLE_SECONDS
                state = state.replanning(now + max(least, min(state.plan_seconds, most)))
        return state

    def starting(self, task: PlanTask) -> Self:
        return replace(self, task=task, plan_began=None, replan_at=math.inf)

    def answering(self) -> Self:
        """At the end of a look, which answers a sync that it began after."""
        return replace(self, synced=self.sync.token) if self.sync.asked_at is None else self

    def settled(self, verdict: Verdict, now: float) -> Self:
        """After a look that came to a decision. The resync mends any signal that was lost."""
        jitter = zlib.crc32(f"{self.stack.id}{now}".encode()) / 2**32
        state = replace(self, verdict=verdict, setback=False, retries=self.retries.reset())
        return state.replanning(now + RESYNC_SECONDS * (1 - jitter / 5))

    def set_back(self, verdict: Verdict, now: float) -> Self:
        """Even a terminal error is looked at again, since its cause may go without a sign."""
        retries = self.retries.failed(now, max(self.stack.interval, _LEAST_RETRY_CEILING_SECONDS))
        state = replace(self, verdict=verdict, setback=True, retries=retries)
        return state.replanning(retries.until)

    def passing(self, revision: str, head: str) -> Self:
        """For a commit that touches none of its files."""
        assert self.rendering
        follows = self.applied.revision == self.rendering.revision and not self.stack.spec.suspend
        return replace(
            self,
            looked_at=(revision, head),
            rendering=replace(self.rendering, revision=revision),
            applied=self.applied._replace(revision=revision) if follows else self.applied,
        )


class StackStates:
    """Each Stack's latest state, for others to read. `listeners` hear of every new one."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[StackState | None, StackState | None], None]] = []
        self._states: dict[StackId, StackState] = {}

    def get(self, stack: StackId) -> StackState | None:
        return self._states.get(stack)

    def publish(self, stack: StackId, state: StackState | None) -> None:
        before = self._states.get(stack)
        if state is None:
            self._states.pop(stack, None)
        else:
            self._states[stack] = state
        for listener in self.listeners:
            listener(before, state)
