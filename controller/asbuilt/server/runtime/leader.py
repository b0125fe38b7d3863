"""One process of the controller: it waits to be the leader, leads, and waits again."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Protocol

from asbuilt.core import marks
from asbuilt.core.errors import AsbuiltError
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.lease import Lease, LeaseLostError
from asbuilt.server.runtime import relay
from asbuilt.server.runtime.settings import Settings

_TICK_SECONDS = 0.1
_STANDBY_POLL_SECONDS = 0.5
_RETRY_SECONDS = 1.0
_STOP_SECONDS = 12.0  # longer than a write can take
_STUCK_SECONDS = 300.0
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Term:
    """One spell as the leader."""

    holder: str
    predecessor: str  # the holder whose Lease we saw expire or be given up, if any
    check: Callable[[], None]  # raises once we may no longer write


class RivalError(AsbuiltError):
    """Another controller serves these Stacks, so this process ends."""


class Leader(Protocol):
    """The work of one term."""

    def start(self) -> None: ...

    def tick(self) -> None:
        """Called several times a second. A RivalError ends the process."""

    def stop(self, timeout: float) -> bool:
        """Whether every job has ended."""

    def exposition(self) -> bytes: ...

    def why_unhealthy(self) -> str: ...

    def why_unready(self) -> str: ...

    def webhook(self, headers: Mapping[str, str], body: bytes) -> bool: ...


def lease_name(shard: str) -> str:
    return ".".join(filter(None, (f"{marks.INTERNAL_PREFIX}leader", shard)))


class Replica:
    def __init__(
        self,
        cluster: Cluster,
        settings: Settings,
        lead: Callable[[Term], Leader],
        idle_exposition: Callable[[], bytes],
    ) -> None:
        self.refusal: RivalError | None = None  # why it has ended by itself
        self._lease = Lease(cluster, settings.namespace, lease_name(settings.shard))
        self._new_leader, self._idle_exposition = lead, idle_exposition
        self._stopping = threading.Event()
        self._leader: Leader | None = None
        self._predecessor = ""
        self._leading = ""  # the holder that it stands by for
        self._trouble = "starting"  # why it could not lead if it had to
        self._ticked_at = time.monotonic()

    def advertise(self, address: str) -> None:
        """Before `run`: where standbys are to send webhooks while this one leads."""
        self._lease.holder = relay.with_address(self._lease.holder, address)

    def run(self) -> None:
        """Until `stop`. Losing the cluster or the Lease is no reason to end."""
        while not self._stopping.is_set():
            try:
                if self._campaign():
                    self._lead()
            except RivalError as error:
                self.refusal = error
                return
            except (AsbuiltError, OSError) as error:
                if str(error) != self._trouble:
                    log.error("cannot lead; will try again", extra={"error": str(error)})
                self._trouble = str(error)
                self._stopping.wait(_RETRY_SECONDS)

    def stop(self) -> None:
        self._stopping.set()

    def exposition(self) -> bytes:
        leader = self._leader
        return leader.exposition() if leader else self._idle_exposition()

    def why_unhealthy(self) -> str:
        """Only for what a restart would cure."""
        if time.monotonic() - self._ticked_at > _STUCK_SECONDS:
            return "the main loop is stuck"
        leader = self._leader
        return leader.why_unhealthy() if leader else ""

    def why_unready(self) -> str:
        if self._stopping.is_set():
            return "stopping"
        leader = self._leader
        return leader.why_unready() if leader else self._trouble

    def webhook(self, headers: Mapping[str, str], body: bytes) -> tuple[HTTPStatus, str]:
        if not (leader := self._leader):
            return relay.relay(self._leading, headers, body)
        if leader.webhook(headers, body):
            return HTTPStatus.ACCEPTED, "polling now"
        # While it starts, it has not read the secrets yet, and is about to poll everything.
        return relay.LEFT_TO_POLLING if leader.why_unready() else relay.UNSIGNED

    def _campaign(self) -> bool:
        def give_up() -> bool:
            self._ticked_at = time.monotonic()
            return self._stopping.is_set()

        def on_wait(holder: str) -> None:
            log.info("standing by", extra={"leader": holder})
            self._leading, self._predecessor, self._trouble = holder, holder, ""

        try:
            return self._lease.acquire(give_up, on_wait, poll_seconds=_STANDBY_POLL_SECONDS)
        finally:
            self._leading = ""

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
            leader = self._new_leader(term)
            ending.callback(self._step_down, leader)
            leader.start()
            self._leader, self._trouble = leader, "lost the Lease"
            log.info("leading", extra={"holder": term.holder})
            while not self._stopping.wait(_TICK_SECONDS) and self._lease.held:
                self._ticked_at = time.monotonic()
                leader.tick()

    def _step_down(self, leader: Leader) -> None:
        lost = not (self._stopping.is_set() or self._lease.held)
        log.info("lost the Lease; stopping all work" if lost else "stopping")
        self._leader = None
        if not leader.stop(_STOP_SECONDS):
            log.warning("some jobs have not ended; they can write no more")
