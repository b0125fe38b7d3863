"""One apply at a time for each stack."""

import threading
import time

from asbuilt.apply.model import ApplyOptions, Event, OvertakenError, Phase
from asbuilt.apply.observer import Observer
from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import TemporaryError
from asbuilt.core.objects import NAMESPACE, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.kube.lease import Lease
from asbuilt.plan.intent import MARK
from asbuilt.plan.work import Planned
from asbuilt.record import store

_RENEW_SECONDS = 4.0  # rarer than the leader's, since a thousand applies can wait at once
_TAKEOVER_SECONDS = 30  # even a short timeout leaves the time to outwait a dead holder


class StackLock:
    """The stack's Lease, taken for the first write, so that an idle apply writes nothing."""

    def __init__(
        self, cluster: Cluster, planned: Planned, options: ApplyOptions, observer: Observer
    ) -> None:
        stack = planned.plan.stack
        name = f"{marks.INTERNAL_PREFIX}apply.{stack.name}"
        self.lease = Lease(cluster, stack.namespace, name, options.holder, _RENEW_SECONDS)
        self.taken = False
        self._cluster, self._planned = cluster, planned
        self._options, self._observer = options, observer
        self._taking = threading.Lock()

    def hold(self) -> None:
        """Called before every write."""
        with self._taking:
            if not self.taken:
                self._take()
                if self._is_overtaken():
                    self.lease.release()
                    raise OvertakenError(f"another apply has changed {self._planned.plan.stack}")
                self.taken = True
        self.lease.check()

    def _is_overtaken(self) -> bool:
        record = self._planned.record
        if self.lease.created and not record.version:
            return False  # an apply would have left the Lease, and a first record overwrites none
        return store.stored_version(self._cluster, record.stack) != record.version

    def _take(self) -> None:
        started = time.monotonic()
        patience = max(self._observer.deadline, started + _TAKEOVER_SECONDS)
        try:
            acquired = self._acquire(patience)
        except ApiError as error:
            if error.about != "namespaces":
                raise
            self._create_namespace()
            acquired = self._acquire(patience)
        self._observer.check()
        if not acquired:
            raise TemporaryError(f"another apply still holds {self.lease.ref}; try again after it")
        self._observer.deadline += time.monotonic() - started

    def _acquire(self, patience: float) -> bool:
        def give_up() -> bool:
            return self._observer.cancelled.is_set() or time.monotonic() > patience

        def on_wait(holder: str) -> None:
            self._options.on_event(Event("", Phase.WAITING, f"{holder} is applying this stack"))

        dead, first = self._options.known_dead, not self._planned.record.version
        return self.lease.acquire(give_up, on_wait, known_dead=dead, likely_new=first)

    def _create_namespace(self) -> None:
        """The one write that cannot be recorded ahead, since the record lives in it."""
        stack = self._planned.plan.stack
        ref = ObjectRef(*NAMESPACE, "", stack.namespace)
        body = {"apiVersion": "v1", "kind": ref.kind, "metadata": {"name": ref.name}}
        if any(step.ref == ref for step in self._planned.steps):  # that step then fills it in
            body = fieldpath.put(body, MARK, str(stack))
        self._cluster.apply(body)
