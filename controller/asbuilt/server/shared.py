"""What the jobs of one leader share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from asbuilt.api.resource import StackResource
from asbuilt.core.objects import StackId
from asbuilt.instances.fleet import Fleet
from asbuilt.instances.metrics import Metrics
from asbuilt.kube.cluster import Cluster
from asbuilt.review.store import PullKey, ReviewStore
from asbuilt.server.repositories.polling import Sources
from asbuilt.server.runtime.queue import WorkQueue
from asbuilt.server.runtime.settings import Settings
from asbuilt.server.targets.accounts import Accounts
from asbuilt.server.targets.watches import ObjectWatches
from asbuilt.server.tracked import Tracked

_SHORTEST_SETTLE_SECONDS = 0.1
_LONGEST_SETTLE_SECONDS = 10.0
_PULL_SETTLE_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Term:
    """One spell as the leader."""

    holder: str
    predecessor: str  # the holder whose Lease we saw expire or be given up, if any
    check: Callable[[], None]  # raises once we may no longer write


@dataclass(frozen=True, slots=True)
class Shared:
    settings: Settings
    term: Term
    cluster: Cluster  # as the controller itself, which never plans or applies
    accounts: Accounts
    sources: Sources
    signals: ObjectWatches
    shown: ReviewStore
    fleet: Fleet
    metrics: Metrics
    stack_queue: WorkQueue[StackId]
    pull_queue: WorkQueue[PullKey]
    lookup: Callable[[StackId], StackResource | None]  # a Stack of any shard
    stacks: dict[StackId, Tracked] = field(default_factory=dict)  # those of this shard
    stopping: threading.Event = field(default_factory=threading.Event)
    links: threading.Lock = field(default_factory=threading.Lock)  # for `Tracked.pulls`

    def tracked(self) -> list[Tracked]:
        return list(self.stacks.values())

    def stir(self, tracked: Tracked) -> None:
        """Plan again soon. Changes come in bursts, and a large stack waits for longer."""
        tracked.stale = True
        tracked.epoch += 1
        pause = max(_SHORTEST_SETTLE_SECONDS, min(tracked.plan_seconds, _LONGEST_SETTLE_SECONDS))
        self.stack_queue.add(tracked.declared.id, after=pause)
        for pull in tracked.pulls:
            self.pull_queue.add(pull, after=pause + _PULL_SETTLE_SECONDS)

    def reconsider_pulls(self, stack: StackId) -> None:
        """Which pull requests affect this stack may have changed."""
        if (source := self.sources.of(stack)) and source.pulls:
            for number in source.pulls:
                self.pull_queue.add(PullKey(source.project, number), _SHORTEST_SETTLE_SECONDS)
