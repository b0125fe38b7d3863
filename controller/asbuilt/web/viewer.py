"""What one user can see: their clusters, and the flags that led there."""

import shlex
import threading

from asbuilt.client import whereabouts
from asbuilt.core import marks
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import SECRET, STACK, WORKLOADS, Manifest, StackId
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.copies import Copies, Selection
from asbuilt.kube.watched import Memory, WatchedCluster
from asbuilt.stacks.cluster_id import ClusterId

_PATIENCE_SECONDS = 10.0
_PATIENCE_ELSEWHERE_SECONDS = 1.0  # a cluster that is away must not hold up the whole fleet


class Changes:
    """Counts what the watches hear."""

    def __init__(self) -> None:
        self.count = 0
        self.ended = False  # nobody need wait for more
        self._heard = threading.Condition()

    def note(self) -> None:
        with self._heard:
            self.count += 1
            self._heard.notify_all()

    def wait(self, seen: int, seconds: float) -> bool:
        with self._heard:
            return self._heard.wait_for(lambda: self.count != seen, seconds)


class Viewer:
    """No namespace means all that the user may see."""

    def __init__(
        self,
        cluster: Cluster,
        namespace: str = "",
        kubeconfig: str | None = None,
        context: str | None = None,
    ) -> None:
        self.namespace, self.context, self.changes = namespace, context, Changes()
        self.address, self._kubeconfig = cluster.address, kubeconfig
        self._home = Copies(cluster, self.changes.note, _PATIENCE_SECONDS)
        self._memory, self._lock = Memory(), threading.Lock()
        self._contexts: dict[ClusterId, str] = {}
        self._others: dict[str, Copies] = {}

    def start(self) -> None:
        """The fleet's listings, side by side."""
        for kind in (STACK, *WORKLOADS):
            self._home.start(Selection(kind, self.namespace))
        self._home.start(Selection(SECRET, self.namespace, marks.INTERNAL))

    def stop(self) -> None:
        for each in (self._home, *self._others.values()):
            each.stop()

    def look(self) -> WatchedCluster:
        return WatchedCluster(self._home, self._memory)

    def elsewhere(self, home: WatchedCluster, stack: Manifest) -> tuple[WatchedCluster, str]:
        """A Stack's other cluster, and the user's own context that leads there."""
        home.until_retry()  # the kubeconfig is not watched
        with self._lock:
            if (there := whereabouts.cluster_of(stack)) not in self._contexts:
                self._contexts[there] = whereabouts.context_for(stack, self._kubeconfig)
            if (context := self._contexts[there]) not in self._others:
                cluster = Cluster.connect(self._kubeconfig, context)
                self._others[context] = Copies(
                    cluster, self.changes.note, _PATIENCE_ELSEWHERE_SECONDS
                )
            return home.beside(self._others[context]), context

    def behind(self) -> list[AsbuiltError]:
        """For each cluster whose copies may be out of date, why."""
        return list(filter(None, (each.behind for each in (self._home, *self._others.values()))))

    def retry(self) -> None:
        """Rights, kinds and contexts may have come since they were last asked about."""
        for each in (self._home, *self._others.values()):
            each.retry()
            if not each.behind:
                each.cluster.discovery.forget()

    def command(self, *words: str, stack: StackId | None = None, context: str = "") -> str:
        """For the user's shell, with the flags that lead to the same cluster."""
        flags = ["--stack", stack.name, "-n", stack.namespace] if stack else []
        flags += ["--kubeconfig", self._kubeconfig] if self._kubeconfig else []
        flags += ["--context", chosen] if (chosen := context or self.context) else []
        return shlex.join([*words, *flags])
