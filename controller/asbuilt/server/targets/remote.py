"""One other cluster, as one kubeconfig's user sees it, and whether it answers."""

import logging
import threading
import time
from collections.abc import Callable

from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import dig
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnreachableError, root_cause
from asbuilt.server.targets.watches import ObjectWatches
from asbuilt.stacks.cluster_id import ClusterAwayError, ClusterId

_PROBE_SECONDS = 5.0  # between two probes, and for the answer to one
_SILENT_SECONDS = 30.0  # a probe takes longer only if its login plugin hangs
_MAY_WATCH_ALL = {
    "apiVersion": "authorization.k8s.io/v1",
    "kind": "SelfSubjectAccessReview",
    "spec": {"resourceAttributes": {"verb": "watch", "group": "*", "resource": "*"}},
}
log = logging.getLogger(__name__)


class RemoteCluster:
    """A thread of its own waits for the server, so that work on one that is away fails at once.

    `on_change()` says that it has gone, has come back, or has become another cluster.
    """

    def __init__(self, cluster: Cluster, secret: str, on_change: Callable[[], None]) -> None:
        self.cluster = cluster
        self.id = ClusterId(secret, cluster.address)  # as last seen
        self.has_answered = False
        self._on_change, self._lock = on_change, threading.Lock()
        self._trouble, self._probed_at = "", time.monotonic()
        self._watches_all = False
        self._watches: dict[str, ObjectWatches] = {}
        self._probed, self._stopping = threading.Event(), threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._keep_probing, name="cluster-probe", daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            for each in self._watches.values():
                each.stop()

    @property
    def trouble(self) -> str:
        """Why it cannot be used just now, if it cannot."""
        silent = not self._probed.is_set() or time.monotonic() > self._probed_at + _SILENT_SECONDS
        return "has not answered yet" if silent else self._trouble

    def require(self) -> None:
        """Waits only for the first probe, and all callers share that one wait."""
        self._probed.wait(max(0.0, self._probed_at + _PROBE_SECONDS - time.monotonic()))
        if trouble := self.trouble:
            raise ClusterAwayError(
                f"the cluster `{self.id.secret}` at {self.id.server} {trouble}; "
                "nothing is known of it until it answers"
            )

    def identify(self) -> ClusterId:
        """Asks now, since another cluster may have taken over the address."""
        self.require()
        self._probe()
        self.require()
        return self.id

    def scope(self, namespace: str) -> str:
        """Where to watch: everywhere if the user may, which takes far fewer watches."""
        return "" if self._watches_all else namespace

    def watches(self, namespace: str) -> ObjectWatches:
        with self._lock:
            if (scope := self.scope(namespace)) not in self._watches:
                self._watches[scope] = ObjectWatches(self.cluster, scope)
                if self._stopping.is_set():
                    self._watches[scope].stop()
            return self._watches[scope]

    def _keep_probing(self) -> None:
        while not self._stopping.is_set():
            self._probe()
            self._stopping.wait(_PROBE_SECONDS)

    def _probe(self) -> None:
        uid, trouble = self.id.uid, ""
        try:
            uid = self._ask()
        except AsbuiltError as error:
            trouble = _in_words(error)
        except Exception as error:  # whatever answers there is someone else's program
            log.warning("the probe of %s met a %s", self.id.server, type(error).__name__)
            trouble = "does not answer as Kubernetes does"
        with self._lock:
            changed = (bool(trouble), uid) != (bool(self.trouble), self.id.uid)
            self.id, self._trouble = self.id._replace(uid=uid), trouble
            self.has_answered |= not trouble
            self._probed_at = time.monotonic()
            self._probed.set()
        if changed:
            self.cluster.discovery.forget()
            self._on_change()

    def _ask(self) -> str:
        """The UID of kube-system, or "" if the user may not read it."""
        ask = self.cluster.pausing_up_to(1).request
        if not self.has_answered:
            path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
            review = ask("POST", path, body=_MAY_WATCH_ALL, timeout=_PROBE_SECONDS).body
            self._watches_all = bool(dig(review, "status", "allowed"))
        try:
            system = ask("GET", "/api/v1/namespaces/kube-system", timeout=_PROBE_SECONDS).body
        except ApiError as error:
            if error.structured and error.code in (403, 404):
                return ""
            raise
        return str(system["metadata"]["uid"])[:64]


def _in_words(error: AsbuiltError) -> str:
    """What the server says is left out: one that is not Kubernetes could echo the credential."""
    if isinstance(error, ApiError):
        if error.code in (401, 403):
            return "refuses the credentials, so renew the kubeconfig in that Secret"
        return f"answers HTTP {error.code}"
    if isinstance(error, UnreachableError):
        return f"cannot be reached: {root_cause(error)}"
    return f"cannot be logged in to: {error}"
