"""Exclusive work through a Lease: one apply for a stack, one leader for a shard."""

import contextlib
import math
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from asbuilt.core import marks
from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.core.objects import LEASE, Manifest, ObjectRef, dig
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError

DURATION_SECONDS = 20
_LONGEST_SECONDS = 240
_MARGIN_SECONDS = 10  # left for a holder's last write to end
_SLOW_SECONDS = 3.0
_RENEW_SECONDS = 2.0
_RETRY_SECONDS = 1.0
_POLL_SECONDS = 0.25


class LeaseLostError(TemporaryError):
    """The Lease was not renewed in time, so someone else may hold it."""


class Lease:
    """A holder stops writing early enough that its last write ends before anyone takes over.

    Expiry is timed on the waiter's own clock, from when it last saw the Lease change, so
    machines need not agree on the time. Where writes are slow, as behind a webhook that does not
    answer, the holder states a longer duration, so that its renewals come in time.
    """

    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        name: str,
        holder: str = "",
        renew_seconds: float = _RENEW_SECONDS,
    ) -> None:
        self.ref = ObjectRef(*LEASE, namespace, name)
        self.holder = holder or f"{socket.gethostname()}/{os.getpid()}/{secrets.token_hex(3)}"
        self.created = False  # so nobody has held it before
        self._cluster, self._renew_seconds = cluster, renew_seconds
        self._held: Manifest | None = None
        self._safe_until = self._renew_at = 0.0
        self._duration = DURATION_SECONDS
        self._released = threading.Event()
        self._renewer: threading.Thread | None = None

    def acquire(
        self,
        give_up: Callable[[], bool],
        on_wait: Callable[[str], None] = lambda _holder: None,
        *,
        known_dead: Callable[[str], bool] = lambda _holder: False,
        poll_seconds: float = _POLL_SECONDS,
        likely_new: bool = False,
    ) -> bool:
        """Wait for the Lease and keep renewing it. False if `give_up` said so first.

        `known_dead` spares the wait where the caller has already seen that holder expire.
        `likely_new` spares the first read.
        """
        seen, seen_at, announced = "", 0.0, ""
        if likely_new and not give_up() and self._take(None):
            return self._keep()
        while not give_up():
            current = self._cluster.get(self.ref)
            other = current["spec"].get("holderIdentity", "") if current else ""
            if current and current["metadata"]["resourceVersion"] != seen:
                seen, seen_at = current["metadata"]["resourceVersion"], time.monotonic()
            expired = time.monotonic() - seen_at > _stated_duration(current)
            if other in ("", self.holder) or expired or known_dead(other):
                if self._take(current):
                    return self._keep()
            elif other != announced:
                on_wait(announced := other)
            time.sleep(poll_seconds)
        return False

    @property
    def held(self) -> bool:
        return time.monotonic() < self._safe_until

    def check(self) -> None:
        if not self.held:
            raise LeaseLostError(f"lost {self.ref}, so nothing more was written; try again")

    def release(self, *, delete: bool = False) -> None:
        self._released.set()
        if self._renewer:
            self._renewer.join()
        with contextlib.suppress(AsbuiltError):  # it then expires by itself
            if self._held and delete:
                version = self._held["metadata"]["resourceVersion"]
                self._cluster.delete(self.ref, resource_version=version)
            elif self._held:
                self._write(self._held, "")
        self._held, self._safe_until = None, 0.0

    def _take(self, current: Manifest | None) -> bool:
        stated = self._duration
        taken = self._write(current, self.holder)
        self.created = taken and current is None
        # Only that write showed how slow they are.
        return self._write(self._held, self.holder) if taken and self._duration > stated else taken

    def _keep(self) -> bool:
        self._released.clear()
        self._renewer = threading.Thread(target=self._renew, name="lease", daemon=True)
        self._renewer.start()
        return True

    def _renew(self) -> None:
        while not self._released.wait(self._pause()) and self.held:
            with contextlib.suppress(AsbuiltError):  # try again while there is time
                if self._write(self._held, self.holder):
                    continue
                # A renewal whose answer was lost leaves a newer version that is still ours.
                current = self._cluster.get(self.ref)
                if not current or current["spec"].get("holderIdentity") != self.holder:
                    self._held, self._safe_until = None, 0.0
                    return
                self._held = current

    def _pause(self) -> float:
        return max(self._renew_at - time.monotonic(), _RETRY_SECONDS)

    def _write(self, current: Manifest | None, holder: str) -> bool:
        started, duration = time.monotonic(), self._duration
        safe_until = started + duration - _MARGIN_SECONDS
        self._safe_until = min(self._safe_until, safe_until)  # the answer may get lost
        name, namespace = self.ref.name, self.ref.namespace
        fresh = {"name": name, "namespace": namespace, "labels": {marks.INTERNAL: "lease"}}
        lease = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": current["metadata"] if current else fresh,
            "spec": {
                "holderIdentity": holder,
                "leaseDurationSeconds": duration,
                "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            },
        }
        # A renewal cannot wait for as long as a busy server asks; the next one is soon due.
        cluster = self._cluster.pausing_up_to(0) if self.held else self._cluster
        try:
            self._held = (cluster.update if current else cluster.create)(lease).body
        except ApiError as error:
            if error.code == 409 or (current and error.code == 404):
                return False
            raise
        self._safe_until, self._renew_at = safe_until, started + self._renew_seconds
        took = time.monotonic() - started
        extra = math.ceil(3 * took) if took > _SLOW_SECONDS else 0
        self._duration = min(DURATION_SECONDS + extra, _LONGEST_SECONDS)
        return True


def _stated_duration(lease: Manifest | None) -> int:
    stated: int = dig(lease, "spec", "leaseDurationSeconds") or 0
    return min(max(stated, DURATION_SECONDS), _LONGEST_SECONDS)
