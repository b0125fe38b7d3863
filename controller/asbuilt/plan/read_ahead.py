"""The first reads of a plan, begun before a command has loaded the planner or its files."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from operator import call
from typing import Any, NamedTuple

from asbuilt.core import parallel
from asbuilt.core.objects import StackId
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.facts import cluster_name
from asbuilt.plan.gather import LiveObjects
from asbuilt.record import store
from asbuilt.record.model import Record


class ReadAhead(NamedTuple):
    """Serves one plan."""

    record: Record | None
    cluster_name: str
    live: LiveObjects  # which may still be reading


def begin(
    cluster: Cluster, stack: StackId, name: str = "", check: Callable[[], None] = lambda: None
) -> Future[ReadAhead]:
    """`name` is the cluster's, if the user gave one. `check` may ask the server, and raise."""

    def read() -> ReadAhead:
        cluster.log_in()
        cluster.discovery.load_at_once()
        requests: list[Callable[[], Any]] = [
            check,
            partial(store.load, cluster, stack),
            lambda: name or cluster_name(cluster),
        ]
        _, record, known_as = parallel.each(call, requests)
        live = LiveObjects(cluster)
        live.read_ahead(record.entries.values() if record else ())
        return ReadAhead(record, known_as, live)

    return parallel.begin(read)
