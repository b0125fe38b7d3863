"""The controller as a process: checks at the start, HTTP, and a clean end on a signal."""

import logging
import os
import signal
import sys
import threading

from asbuilt.api.install import ensure_crd
from asbuilt.core.errors import InputError
from asbuilt.core.objects import NAMESPACE, ObjectRef
from asbuilt.git.command import check_installed
from asbuilt.kube.cluster import Cluster
from asbuilt.server.runtime.http import Server
from asbuilt.server.runtime.leader import Replica
from asbuilt.server.runtime.settings import Settings

_LONGEST_STOP_SECONDS = 20.0  # well within Kubernetes' default grace period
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
    replica = Replica(cluster, settings)
    server = Server(listen, replica)
    if ensure_crd(cluster):
        log.info("created the Stack CRD")
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    server.start()
    log.info("listening", extra={"address": server.address, "cluster": settings.cluster_name})
    main = threading.Thread(target=replica.run, name="replica", daemon=True)
    main.start()
    while main.is_alive() and not stopping.wait(0.5):
        pass
    replica.stop()
    main.join(_LONGEST_STOP_SECONDS)
    server.stop()
    log.info("stopped")
    sys.stderr.flush()
    # The interpreter would wait for pool threads, one of which may sit in a request that hangs.
    os._exit(0 if stopping.is_set() else 2)
