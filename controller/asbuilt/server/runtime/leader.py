"""One process of the controller: it waits to be the leader, leads, and waits again."""

import contextlib
import logging
import threading
import time
from collections.abc import Mapping
from http import HTTPStatus

from asbuilt.core import marks
from asbuilt.core.errors import AsbuiltError
from asbuilt.instances.fleet import Fleet
from asbuilt.instances.metrics import Metrics
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.lease import Lease, LeaseLostError
from asbuilt.server.controller import Controller
from asbuilt.server.runtime.settings import Settings
from asbuilt.server.shared import Term

_TICK_SECONDS = 0.1
_STANDBY_POLL_SECONDS = 0.5
_RETRY_SECONDS = 1.0
_STOP_SECONDS = 12.0  # longer than a write can take
_STUCK_SECONDS = 300.0
log = logging.getLogger(__name__)


class Replica:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster, self._settings = cluster, settings
        name = ".".join(filter(None, (f"{marks.INTERNAL_PREFIX}leader", settings.shard)))
        self._lease = Lease(cluster, settings.namespace, name)
        self._stopping = threading.Event()
        self._controller: Controller | None = None
        self._predecessor = ""
        self._trouble = "starting"  # why it could not lead if it had to
        self._ticked_at = time.monotonic()
        self._no_metrics = Metrics(Fleet(cluster))  # a standby repeats none of the leader's series

    def run(self) -> None:
        """Until `stop`. Losing the cluster or the Lease is no reason to end."""
        while not self._stopping.is_set():
            try:
                if self._campaign():
                    self._lead()
            except (AsbuiltError, OSError) as error:
                if str(error) != self._trouble:
                    log.error("cannot lead; will try again", extra={"error": str(error)})
                self._trouble = str(error)
                self._stopping.wait(_RETRY_SECONDS)

    def stop(self) -> None:
        self._stopping.set()

    def exposition(self) -> bytes:
        controller = self._controller
        return (controller.metrics if controller else self._no_metrics).exposition()

    def why_unhealthy(self) -> str:
        """Only for what a restart would cure."""
        if time.monotonic() - self._ticked_at > _STUCK_SECONDS:
            return "the main loop is stuck"
        controller = self._controller
        return controller.why_unhealthy() if controller else ""

    def why_unready(self) -> str:
        if self._stopping.is_set():
            return "stopping"
        controller = self._controller
        return controller.why_unready() if controller else self._trouble

    def webhook(self, headers: Mapping[str, str], body: bytes) -> tuple[HTTPStatus, str]:
        if not (controller := self._controller):
            return HTTPStatus.SERVICE_UNAVAILABLE, "this replica is not the leader"
        if controller.webhook(headers, body):
            return HTTPStatus.ACCEPTED, "polling now"
        return HTTPStatus.UNAUTHORIZED, "no Stack's webhookSecret gives this signature"

    def _campaign(self) -> bool:
        def give_up() -> bool:
            self._ticked_at = time.monotonic()
            return self._stopping.is_set()

        def on_wait(holder: str) -> None:
            log.info("standing by", extra={"leader": holder})
            self._predecessor, self._trouble = holder, ""

        return self._lease.acquire(give_up, on_wait, poll_seconds=_STANDBY_POLL_SECONDS)

    def _lead(self) -> None:
        over = threading.Event()

        def check() -> None:
            if over.is_set():  # a job that outlives its term must not write in the next
                raise LeaseLostError("this replica has stopped leading")
            self._lease.check()

        with contextlib.ExitStack() as ending:
            ending.callback(self._lease.release)
            ending.callback(over.set)
            term = Term(self._lease.holder, self._predecessor, check)
            controller = Controller(self._cluster, self._settings, term)
            controller.load()
            ending.callback(self._step_down, controller)
            controller.watch()
            self._controller, self._trouble = controller, "lost the Lease"
            log.info("leading", extra={"holder": term.holder})
            while not controller.synced and self._tick():
                pass
            if controller.synced:
                controller.work()
            while self._tick():
                pass

    def _tick(self) -> bool:
        self._ticked_at = time.monotonic()
        return not self._stopping.wait(_TICK_SECONDS) and self._lease.held

    def _step_down(self, controller: Controller) -> None:
        log.info("stopping" if self._stopping.is_set() else "lost the Lease; stopping all work")
        self._controller = None
        controller.stop()
        if not controller.join(_STOP_SECONDS):
            log.warning("some jobs have not ended; they can write no more")
