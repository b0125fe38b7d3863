"""`asbuilt run`: the checks at the start, and then the process."""

import functools
import logging

from asbuilt.api.install import ensure_crd
from asbuilt.api.resource import StackResource
from asbuilt.core.errors import AsbuiltError, InputError
from asbuilt.core.objects import NAMESPACE, STACK, STACK_SET, ObjectRef
from asbuilt.git.command import check_installed
from asbuilt.instances.fleet import Fleet
from asbuilt.instances.metrics import Metrics
from asbuilt.kube.cluster import Cluster
from asbuilt.server.leader_work import LeaderWork
from asbuilt.server.runtime.http import Server
from asbuilt.server.runtime.leader import Replica
from asbuilt.server.runtime.process import run_until_signal
from asbuilt.server.runtime.rivals import refuse_if_second
from asbuilt.server.runtime.settings import Settings

log = logging.getLogger(__name__)


def serve(cluster: Cluster, settings: Settings, listen: str) -> None:
    """What cannot work is refused at once. Later faults are waited out."""
    check_installed()
    try:
        settings.cache.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise InputError(
            f"cannot create {settings.cache}: {error.strerror}; pick a folder with --cache-dir"
        ) from error
    if cluster.get(ObjectRef(*NAMESPACE, "", settings.namespace)) is None:
        raise InputError(f"there is no namespace {settings.namespace}; create it, or use -n")
    idle = Metrics(Fleet(cluster))  # a standby repeats none of the leader's series
    lead = functools.partial(LeaderWork, cluster, settings)
    replica = Replica(cluster, settings, lead, idle.exposition)
    server = Server(listen, replica)
    if ensure_crd(cluster):
        log.info("created the Stack CRD")
    else:
        refuse_if_second(cluster, settings, map(StackResource.of, cluster.items(STACK)))
    try:
        if ensure_crd(cluster, STACK_SET):
            log.info("created the StackSet CRD")
    except AsbuiltError as error:  # the leader takes up sets once it can watch them
        log.warning("cannot create the StackSet CRD", extra={"error": str(error)})
    run_until_signal(replica, server, settings.cluster_name)
