"""Puts one leader's jobs together. Nothing here touches the outside but through `Adapters`.

watches, polls, webhooks ─▶ triggers ─▶ inboxes ─┬─▶ a Stack's job ─▶ plan, apply, status
                                                 ├─▶ a set's job ─▶ Stacks, status
                                                 └─▶ a pull request's job ─▶ comment, status
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource, reader_id
from asbuilt.core.objects import StackId
from asbuilt.instances.fleet import Instances
from asbuilt.instances.metrics import Metrics, Step
from asbuilt.kube.cluster import Cluster
from asbuilt.notify.model import Sender
from asbuilt.review.memory import PlanMemory
from asbuilt.review.model import PullKey
from asbuilt.review.proposal import Proposal
from asbuilt.review.store import ReviewStore
from asbuilt.server.notify.job import NotifyJob
from asbuilt.server.pulls import state as pull_state
from asbuilt.server.pulls.commands import Commands
from asbuilt.server.pulls.job import PullJob
from asbuilt.server.pulls.members import Members
from asbuilt.server.pulls.merge_queue import MergeQueue
from asbuilt.server.pulls.outcome import Outcomes
from asbuilt.server.pulls.plan import OpenPulls
from asbuilt.server.pulls.triggers import PullTriggers
from asbuilt.server.reconcile import tasks
from asbuilt.server.reconcile.applying import Applying, NewRun
from asbuilt.server.reconcile.background import Background, lane_of
from asbuilt.server.reconcile.calendar import Calendar
from asbuilt.server.reconcile.execute import Executor
from asbuilt.server.reconcile.job import StackJob
from asbuilt.server.reconcile.keepers import Keepers
from asbuilt.server.reconcile.neighbours import Neighbours
from asbuilt.server.reconcile.occasions import Occasions
from asbuilt.server.reconcile.peers import StackPeers
from asbuilt.server.reconcile.planning import Planning
from asbuilt.server.reconcile.results import Results
from asbuilt.server.reconcile.state import StackStates
from asbuilt.server.reconcile.status import StatusWriter
from asbuilt.server.reconcile.triggers import StackTriggers
from asbuilt.server.repositories.polling import Polling
from asbuilt.server.repositories.registry import Opener, Repositories
from asbuilt.server.runtime.inbox import Inboxes
from asbuilt.server.runtime.leader import Term
from asbuilt.server.runtime.queue import Clock, Queue, Queues
from asbuilt.server.runtime.settings import Settings
from asbuilt.server.sets.execute import SetExecutor
from asbuilt.server.sets.gate import SetGate
from asbuilt.server.sets.job import SetJob
from asbuilt.server.sets.listing import Lister
from asbuilt.server.sets.peers import PeersWithSets
from asbuilt.server.sets.previews import Previews
from asbuilt.server.sets.state import SetStates
from asbuilt.server.sets.triggers import SetTriggers
from asbuilt.server.targets.all_watches import AllWatches
from asbuilt.server.targets.clusters import Locator
from asbuilt.server.targets.sets import SetIndex
from asbuilt.server.targets.stacks import StackIndex
from asbuilt.stacks.claims import Answers, Claims, Proposed
from asbuilt.stacks.planner import Access, StackPlanner

_JOB_PATIENCE_SECONDS = 2.0
_PULL_PATIENCE_SECONDS = 15.0


@dataclass(frozen=True, slots=True)
class Adapters:
    """The real ones are made in `leader_work.py`, and the simulation brings its own."""

    cluster: Cluster  # as the controller itself, which never plans or applies
    access: Access
    locator: Locator
    planner: StackPlanner
    new_run: NewRun
    open_repository: Opener
    watches: AllWatches
    fleet: Instances
    metrics: Metrics
    queues: Queues
    clock: Clock
    time_of_day: Clock
    sender: Sender
    pods_are_well: Callable[[StackId, str], bool] = lambda _stack, _namespace: False


class Controller:
    def __init__(self, settings: Settings, term: Term, adapters: Adapters) -> None:
        self.stacks = StackIndex(settings.shard)
        self.states = StackStates()
        self.sets = SetIndex(settings.shard)
        self.set_states: SetStates = {}
        self.repositories = Repositories(adapters.open_repository)
        self.reviews = ReviewStore(adapters.cluster, settings.namespace, settings.shard)
        queues, repositories = adapters.queues, self.repositories
        self._polling = Polling(repositories, queues, adapters.metrics, adapters.clock)
        self._pull_index = pull_state.PullIndex()
        self._memory = PlanMemory(adapters.clock)

        self._stack_inboxes = Inboxes[StackId, tasks.Message](
            queues.create(
                "stack",
                lambda key: self._stack_job.run(key),
                lane_of,
                settings.workers,
                _JOB_PATIENCE_SECONDS,
            )
        )
        self._pull_inboxes = Inboxes[PullKey, pull_state.Message](
            queues.create(
                "pull",
                lambda key: self._pull_job.run(key),
                lambda key: key.project,
                settings.workers,
                _PULL_PATIENCE_SECONDS,
            )
        )
        self._wake_stacks = StackTriggers(
            self.stacks, self.states, self._stack_inboxes, repositories, adapters.watches
        )
        self._wake_pulls = PullTriggers(
            self._pull_inboxes, repositories, self.reviews, self._pull_index, self._memory,
            adapters.time_of_day,
        )  # fmt: skip
        set_queue: Queue[StackId] = queues.create(
            "set",
            lambda key: self._set_job.run(key),
            lambda key: key.namespace,
            settings.workers,
            _JOB_PATIENCE_SECONDS,
        )
        self._wake_sets = SetTriggers(self.sets, set_queue, repositories)
        self._polling.listeners += (self._wake_sets, self._wake_stacks, self._wake_pulls)
        self.states.listeners.append(self._wake_pulls.state_changed)

        self._claims = Claims(self._wake_stacks.request_look)
        self._neighbours = Neighbours(self.stacks, adapters.locator)
        peers = StackPeers(
            self.stacks, repositories, adapters.planner, adapters.access, self._polling.poll
        )
        self._peers = PeersWithSets(peers, self.sets, self.set_states, self.stacks, repositories)
        self._keepers = Keepers(self.stacks, self.sets, self._claims, repositories, self.reviews)
        self._set_job: SetJob = self._new_set_job(term, adapters)
        self._stack_job: StackJob = self._new_stack_job(settings, term, adapters)
        self._pull_job: PullJob = self._new_pull_job(settings, term, adapters)

    def load(self) -> None:
        """Before any job runs, and once all Stacks are known.

        Without the reviews a merge would pass as a push, and without the claims an object on its
        way to another Stack would be deleted.
        """
        self.reviews.load()
        for stack in filter(None, map(self.stacks.own, self.stacks.all())):
            self._executor.adopt(stack)

    def stop(self) -> None:
        self._stack_inboxes.close()
        self._pull_inboxes.close()

    def sweep(self) -> None:
        self._wake_pulls.sweep()

    # What watches and HTTP report.

    def stack_changed(self, stack: StackId, new: StackResource | None) -> None:
        old = self.stacks.get(stack)
        self.stacks.put(stack, new)
        self._wake_stacks.stack_changed(stack, old, new)
        self._wake_sets.stack_changed(old, new)

    def set_changed(self, name: StackId, new: SetResource | None) -> None:
        old = self.sets.own(name)
        self.sets.put(name, new)
        self._wake_sets.set_changed(name, old, self.sets.own(name))
        self._wake_pulls.set_changed(old, self.sets.own(name))

    def request_replan(self, stack: StackId) -> None:
        self._wake_stacks.request_replan(stack)
        self._wake_pulls.request_replan(stack)

    def pods_changed(self, stack: StackId) -> None:
        self._wake_stacks.pods_changed(stack)
        self._wake_pulls.request_replan(stack, only_pods=True)

    def rights_changed(self, namespace: str, narrowed: bool) -> None:
        self._wake_stacks.rights_changed(namespace, narrowed)
        self._wake_pulls.rights_changed(namespace, narrowed)
        self._wake_sets.rights_changed(namespace)

    def webhook(self, headers: Mapping[str, str], body: bytes) -> bool:
        return self._polling.webhook(headers, body)

    def _ask(self, stack: StackId, proposed: Proposed | None = None) -> Answers:
        beside = functools.partial(self._neighbours.share_cluster, stack)
        return Answers(self._claims, self._peers, stack, proposed, beside)

    def _new_stack_job(self, settings: Settings, term: Term, use: Adapters) -> StackJob:
        repositories, polling, inboxes = self.repositories, self._polling, self._stack_inboxes
        notify = NotifyJob(
            self.states, use.cluster, use.access, use.watches, use.sender, use.queues,
            self._wake_stacks.request_look, use.clock, use.time_of_day,
        )  # fmt: skip
        self.states.listeners.append(notify.state_changed)
        status = StatusWriter(
            use.cluster, settings.namespace, use.metrics, self._pull_index.refusal, notify.condition
        )
        self._executor = executor = Executor(
            use.cluster, use.access, use.locator, repositories, polling, self._claims, use.watches,
            status, use.fleet, use.metrics, self._wake_pulls.tell, self.request_replan, use.clock,
        )  # fmt: skip
        planning = Planning(
            use.planner, use.locator, repositories, self.reviews, self._ask, use.metrics,
            self._keepers,
        )  # fmt: skip
        applying = Applying(
            use.new_run, use.access, use.locator, term, repositories, use.fleet, use.metrics,
            use.watches, use.pods_are_well,
        )  # fmt: skip
        background = Background(
            planning, applying, inboxes, use.queues, settings.workers, use.clock
        )
        occasions = Occasions(repositories, settings.cluster_name, use.time_of_day)
        results = Results(self.stacks, repositories, polling, executor, self._claims, occasions)
        return StackJob(
            self.stacks, self.states, inboxes, repositories, polling, results, executor,
            background, status, Calendar(use.cluster, use.time_of_day), use.clock,
        )  # fmt: skip

    def _new_set_job(self, term: Term, use: Adapters) -> SetJob:
        lister = Lister(
            use.access, self.repositories, self._polling, use.watches, self._wake_sets.wake,
            self.request_replan, use.clock,
        )  # fmt: skip

        def announce(name: StackId) -> None:
            claim = self._claims.of(reader_id(name)) if self.sets.own(name) else None
            self._claims.publish(reader_id(name), claim)  # deletes may be waiting for the set
            self._wake_pulls.set_changed(None, self.sets.own(name))

        gate = SetGate(
            self.stacks, self.states, self._claims, self._peers, self._keepers, self.repositories,
            self.reviews, self._wake_pulls.tell,
        )  # fmt: skip
        return SetJob(
            self.sets, self.stacks, self.set_states, lister, SetExecutor(use.cluster), use.cluster,
            announce, use.clock, gate, Previews(use.access, term.check),
        )  # fmt: skip

    def _new_pull_job(self, settings: Settings, term: Term, use: Adapters) -> PullJob:
        repositories, reviews, index = self.repositories, self.reviews, self._pull_index
        members = Members(self.stacks, self.states, repositories, self.sets)
        open_pulls = OpenPulls(
            members, reviews, index, use.watches, use.metrics, self._wake_pulls.post, use.clock
        )
        replan = self._wake_stacks.request_replan
        outcomes = Outcomes(
            self.stacks, self.states, repositories, reviews, use.metrics, replan, self._keepers,
            use.time_of_day,
        )  # fmt: skip
        commands = Commands(self.stacks, self.states, reviews, use.cluster, settings.cluster_name)

        def is_watched(stack: StackId) -> bool:
            state = self.states.get(stack)
            return bool(state and state.rendering) and not use.watches.blind((stack, "objects"))

        def new_proposal() -> Proposal:
            timed = functools.partial(use.metrics.step, Step.PLAN)
            return Proposal(
                use.planner, self._ask, timed, time_of_day=use.time_of_day, memory=self._memory,
                is_watched=is_watched,
            )  # fmt: skip

        queue = MergeQueue(members, reviews, new_proposal, use.clock)
        return PullJob(
            self._pull_inboxes, repositories, self._polling, reviews, index, open_pulls, queue,
            outcomes, commands, self._wake_stacks, new_proposal, term, settings.cluster_name,
            use.clock, use.time_of_day,
        )  # fmt: skip
