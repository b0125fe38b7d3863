"""The leader's work. Watches, polls and webhooks come in here, and only ever add keys to queues.

Stack watch ─┐                    ┌─▶ reconcile ─▶ delivery ─▶ apply, status
poll, webhook ├─▶ queues by key ──┤
object watch ┘                    └─▶ pulls ─▶ proposal ─▶ comment, commit status
"""

import functools
import gc
import time
from collections.abc import Mapping

from asbuilt.api.resource import StackResource
from asbuilt.core.objects import STACK, ObjectRef, StackId
from asbuilt.forge.webhook import is_signed
from asbuilt.instances.fleet import Fleet
from asbuilt.instances.metrics import Metrics
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.watch import Watch
from asbuilt.review.store import ReviewStore
from asbuilt.server.applying import is_superseded
from asbuilt.server.pulls import Pulls
from asbuilt.server.reconcile import reconcile
from asbuilt.server.repositories.polling import Sources
from asbuilt.server.repositories.repository import Source
from asbuilt.server.runtime.queue import WorkQueue
from asbuilt.server.runtime.settings import Settings
from asbuilt.server.shared import Shared, Term
from asbuilt.server.targets.accounts import Accounts
from asbuilt.server.targets.watches import ObjectWatches
from asbuilt.server.tracked import Tracked
from asbuilt.server.verdict import Reason
from asbuilt.stacks import dependencies

_SWEEP_SECONDS = 300
_COLLECT_SECONDS = 15


class Controller:
    def __init__(self, cluster: Cluster, settings: Settings, term: Term) -> None:
        own = cluster.guarded(term.check)
        signals = ObjectWatches(cluster)
        fleet = Fleet(cluster, self._on_pods)
        self.metrics = Metrics(fleet)
        self._stacks = Watch(cluster, STACK, StackResource.of, on_change=self._on_stack)
        self._shared = shared = Shared(
            settings,
            term,
            own,
            Accounts(cluster, signals),
            Sources(settings, self.metrics, self._on_fetch, self._on_listing),
            signals,
            ReviewStore(own, settings),
            fleet,
            self.metrics,
            WorkQueue("stack", lambda id_: reconcile(shared, id_), _namespace, settings.workers),
            WorkQueue("pull", lambda key: pulls.run(key), lambda key: key[0], settings.workers),
            lambda id_: self._stacks.get(ObjectRef(*STACK, *id_)),
        )
        self._pulls = pulls = Pulls(shared)
        sources = shared.sources
        self._queues = (shared.stack_queue, shared.pull_queue, sources.fetches, sources.listings)

    def load(self) -> None:
        """Before anything else: without the shown steps, reviewed merges would pass as pushes."""
        self._shared.shown.load()

    def watch(self) -> None:
        shared = self._shared
        shared.accounts.start()
        shared.fleet.start()
        self._stacks.start()

    @property
    def synced(self) -> bool:
        return self._stacks.synced.is_set()

    def work(self) -> None:
        """Once `synced`: a Stack's plan can depend on any other's."""
        self._shared.sources.start()
        self._shared.sources.every(_SWEEP_SECONDS, self._sweep)
        # By default, a large plan spends a third of its time in collections that find nothing.
        # Rarer ones never reach old garbage, so a timer does.
        gc.set_threshold(100_000)
        self._shared.sources.every(_COLLECT_SECONDS, _collect_garbage)
        for queue in self._queues:
            queue.start()

    def stop(self) -> None:
        shared = self._shared
        shared.stopping.set()
        for queue in self._queues:
            queue.stop()
        for tracked in shared.tracked():
            tracked.cancel()
        for part in (self._stacks, shared.signals, shared.accounts, shared.fleet):
            part.stop()

    def join(self, timeout: float) -> bool:
        """Whether every job has ended. Comments get a moment to finish, and fetches do not."""
        deadline = time.monotonic() + timeout
        self._shared.pull_queue.join(min(timeout, 2))
        self._shared.sources.stop()
        return all(queue.join(max(0, deadline - time.monotonic())) for queue in self._queues[:3])

    def why_unhealthy(self) -> str:
        return "" if all(queue.alive for queue in self._queues) else "a work queue has died"

    def why_unready(self) -> str:
        fleet = self._shared.fleet
        if error := self._stacks.error or fleet.error:
            return str(error)
        return "" if self.synced and fleet.synced else "still listing Stacks and pods"

    def webhook(self, headers: Mapping[str, str], body: bytes) -> bool:
        """Brings forward the next poll of each source whose secret has signed this, if any has."""
        shared = self._shared
        signed = functools.cache(lambda secret: is_signed(headers, body, secret))
        stacks = (each.declared.id for each in shared.tracked() if signed(each.webhook_secret))
        sources = {source for stack in stacks if (source := shared.sources.of(stack))}
        # Repositories may share a secret. Every forge's payload has the repository's name.
        text = body.lower()
        named = {s for s in sources if s.address.path.rpartition("/")[2].lower().encode() in text}
        for source in named or sources:
            shared.sources.poll(source)
        return bool(sources)

    def _on_stack(
        self, ref: ObjectRef, old: StackResource | None, new: StackResource | None
    ) -> None:
        shared, id_ = self._shared, StackId(ref.namespace, ref.name)
        self._wake_dependants(id_)
        ours = new if new and new.shard == shared.settings.shard else None
        if (tracked := shared.stacks.get(id_)) and not (ours and ours.uid == tracked.declared.uid):
            del shared.stacks[id_]
            tracked.cancel()
            shared.stack_queue.add(id_)
            tracked = None
        if ours and tracked:
            self._update(tracked, ours)
        elif ours:
            shared.stacks[id_] = Tracked(ours, ours.status)
            shared.stack_queue.add(id_)

    def _update(self, tracked: Tracked, new: StackResource) -> None:
        shared, old = self._shared, tracked.declared
        source, synced = shared.sources.of(new.id), new.sync != old.sync
        if synced:
            tracked.sync_asked_at, tracked.rerender = time.monotonic(), True
            tracked.reapplies.forgive()
            tracked.heals.forgive()
        tracked.declared = new
        if edited := (old.generation, old.deleting) != (new.generation, new.deleting):
            tracked.cancel()
            tracked.epoch += 1
            shared.reconsider_pulls(new.id)
        if source and synced:
            shared.sources.poll(source)  # a sync is answered when that is done
        if edited or new.approved not in ("", old.approved) or (synced and not source):
            tracked.stale = True
            shared.stack_queue.add(new.id)

    def _wake_dependants(self, id_: StackId) -> None:
        for tracked in self._shared.tracked():
            # One that is being looked at may have seen the old state, and not have said so yet.
            verdict = tracked.verdict
            waits = tracked.looking or not verdict or verdict.reason is Reason.DEPENDENCY_NOT_READY
            if waits and id_ in dependencies.needs(tracked.declared):
                self._shared.stir(tracked)

    def _on_fetch(self, source: Source, moved: bool) -> None:
        shared = self._shared
        for id_ in source.stacks:
            if not (tracked := shared.stacks.get(id_)):
                continue
            blind = any(shared.signals.blind((id_, part)) for part in ("settings", "objects"))
            if blind or tracked.owes_sync:
                shared.stir(tracked)
            if moved or not tracked.known:
                superseded = is_superseded(shared, tracked, tracked.declared)
                if superseded:
                    tracked.cancel()
                # Those that the commit touches go first. The others only note its id.
                shared.stack_queue.add(id_, urgent=superseded or tracked.stale)
        if moved:
            self._pulls.notice(source)

    def _on_listing(self, source: Source, error_changed: bool) -> None:
        self._pulls.notice(source)
        if error_changed:
            for id_ in source.stacks:
                self._shared.stack_queue.add(id_, urgent=False)

    def _on_pods(self, id_: StackId) -> None:
        if tracked := self._shared.stacks.get(id_):
            self._pulls.pods_changed(tracked)
            if tracked.look and tracked.look.owes_deletes:
                self._shared.stir(tracked)

    def _sweep(self) -> None:
        shared = self._shared
        shared.accounts.sweep()
        self._pulls.sweep()
        if all(each.known for each in shared.tracked()):
            shared.sources.sweep()


def _collect_garbage() -> None:
    gc.collect()


def _namespace(stack: StackId) -> str:
    return stack.namespace
