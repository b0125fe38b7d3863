"""One term as the leader, on the real cluster: its watches, its threads and its housekeeping."""

import gc
import logging
import time
from collections.abc import Mapping
from datetime import UTC

from apscheduler.schedulers.background import BackgroundScheduler

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource
from asbuilt.api.stack import StackSpec
from asbuilt.core.objects import STACK, STACK_SET, ObjectRef, StackId
from asbuilt.expand.tracked import ExpandingPlanner
from asbuilt.instances.fleet import Fleet
from asbuilt.instances.metrics import Metrics
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.watch import Watch
from asbuilt.notify.sender import AppriseSender
from asbuilt.server.controller import Adapters, Controller
from asbuilt.server.reconcile.applying import new_run
from asbuilt.server.repositories.cache import CacheFolders
from asbuilt.server.repositories.repository import Repository, SecretData, open_repository
from asbuilt.server.runtime import rivals
from asbuilt.server.runtime.leader import Term
from asbuilt.server.runtime.queue import WorkQueues
from asbuilt.server.runtime.settings import Settings
from asbuilt.server.targets.accounts import Accounts
from asbuilt.server.targets.all_watches import AllWatches
from asbuilt.server.targets.clusters import Clusters
from asbuilt.server.targets.fleets import Fleets
from asbuilt.server.targets.rights import RightsWatch
from asbuilt.server.targets.watches import ObjectWatches
from asbuilt.stacks.failures import is_terminal

_SWEEP_SECONDS = 300
_COLLECT_SECONDS = 30
log = logging.getLogger(__name__)


class LeaderWork:
    def __init__(self, cluster: Cluster, settings: Settings, term: Term) -> None:
        self._cluster, self._settings = cluster, settings
        self._folders, self._queues = CacheFolders(settings.cache), WorkQueues()
        watches = ObjectWatches(cluster)
        rights = RightsWatch(cluster, lambda *change: self._controller.rights_changed(*change))
        self._accounts = accounts = Accounts(cluster, watches, rights)
        self._fleet = fleet = Fleet(cluster, lambda stack: self._controller.pods_changed(stack))
        self._clusters = clusters = Clusters(
            cluster, accounts, settings, lambda stack: self._controller.request_replan(stack)
        )
        self._fleets = Fleets(fleet, clusters, lambda stack: self._controller.pods_changed(stack))
        self._metrics = Metrics(self._fleets, self._fleets.reach)
        planner = ExpandingPlanner(
            clusters, settings.cluster_name, settings.allowed_hosts, settings.mirrors,
            settings.cache / "repositories",
        )  # fmt: skip
        adapters = Adapters(
            cluster.guarded(term.check),
            clusters,
            clusters,
            planner,
            new_run,
            self._open_repository,
            AllWatches(watches, clusters),
            self._fleets,
            self._metrics,
            self._queues,
            time.monotonic,
            time.time,
            AppriseSender(settings.allowed_hosts),
            self._fleets.are_well,
        )
        self._controller: Controller = Controller(settings, term, adapters)
        self._stacks = Watch(cluster, STACK, StackResource.of, on_change=self._on_stack)
        self._sets = Watch(cluster, STACK_SET, SetResource.of, on_change=self._on_set)
        self._watchers = (self._stacks, self._sets, accounts, rights, fleet)
        self._watches = watches
        self._served_elsewhere: list[StackResource] = []
        self._housekeeping = BackgroundScheduler(
            timezone=UTC,
            executors={"default": {"type": "threadpool", "max_workers": 1}},
            job_defaults={"misfire_grace_time": None},
        )

    def start(self) -> None:
        for each in self._watchers:
            each.start()

    def tick(self) -> None:
        if not self._stacks.synced.is_set():
            return  # a Stack's plan can depend on any other's
        if suspects := self._served_elsewhere[:]:
            rivals.refuse_if_second(self._cluster, self._settings, suspects)
            del self._served_elsewhere[: len(suspects)]
        if not self._housekeeping.running and self._knows_sets():
            self._controller.load()
            self._work()

    def stop(self, timeout: float) -> bool:
        """Comments get a moment to finish, and fetches and plans do not."""
        self._queues.stop()
        self._controller.stop()
        if self._housekeeping.running:
            self._housekeeping.shutdown(wait=False)
        for each in (*self._watchers, self._watches, self._clusters, self._fleets):
            each.stop()
        began = time.monotonic()
        self._queues.join(("pull", "stack", "set", "notify"), min(timeout, 2))
        self._controller.repositories.close()
        return self._queues.join(("apply", "fetch"), began + timeout - time.monotonic())

    def exposition(self) -> bytes:
        return self._metrics.exposition()

    def why_unhealthy(self) -> str:
        return "" if self._queues.alive else "a work queue has died"

    def why_unready(self) -> str:
        if error := self._stacks.error or self._fleet.error:
            return str(error)
        synced = self._stacks.synced.is_set() and self._fleet.synced
        return "" if synced else "still listing Stacks and pods"

    def webhook(self, headers: Mapping[str, str], body: bytes) -> bool:
        return self._controller.webhook(headers, body)

    def _knows_sets(self) -> bool:
        """Without their CRD, or the right to watch them, Stacks are served alone."""
        if (error := self._sets.error) and is_terminal(error):
            log.warning("serving no StackSets for now", extra={"error": str(error)})
            return True
        return self._sets.synced.is_set()

    def _work(self) -> None:
        # By default, a large plan spends a third of its time in collections that find nothing.
        # Rarer ones never reach old garbage, so a timer does.
        gc.set_threshold(100_000)
        gc.freeze()  # the program itself need not be searched each time
        self._housekeeping.add_job(_collect_garbage, "interval", seconds=_COLLECT_SECONDS)
        self._housekeeping.add_job(self._sweep, "interval", seconds=_SWEEP_SECONDS)
        self._housekeeping.start()
        self._queues.start()

    def _sweep(self) -> None:
        controller = self._controller
        self._accounts.sweep()
        self._clusters.sweep()
        controller.sweep()
        if all(map(controller.states.get, controller.stacks.all())):
            controller.repositories.with_keys(self._folders.keep_only)

    def _on_stack(self, ref: ObjectRef, _: object, new: StackResource | None) -> None:
        if new and rivals.served_elsewhere(new, self._settings):
            self._served_elsewhere.append(new)
        self._controller.stack_changed(StackId(ref.namespace, ref.name), new)

    def _on_set(self, ref: ObjectRef, _: object, new: SetResource | None) -> None:
        self._controller.set_changed(StackId(ref.namespace, ref.name), new)

    def _open_repository(self, key: str, spec: StackSpec, secret: SecretData) -> Repository:
        return open_repository(spec, secret, self._folders.of(key), self._settings, time.monotonic)


def _collect_garbage() -> None:
    gc.collect()
