"""The controller as a process: HTTP, and a clean end on a signal."""

import logging
import os
import signal
import sys
import threading
from typing import NoReturn

from asbuilt.server.runtime.http import Server
from asbuilt.server.runtime.leader import Replica

_LONGEST_STOP_SECONDS = 20.0  # well within Kubernetes' default grace period
log = logging.getLogger(__name__)


def run_until_signal(replica: Replica, server: Server, cluster_name: str) -> NoReturn:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    replica.advertise(server.address)
    server.start()
    log.info("listening", extra={"address": server.address, "cluster": cluster_name})
    main = threading.Thread(target=replica.run, name="replica", daemon=True)
    main.start()
    while main.is_alive() and not stopping.wait(0.5):
        pass
    replica.stop()
    main.join(_LONGEST_STOP_SECONDS)
    server.stop()
    if replica.refusal:
        log.error(str(replica.refusal))
    log.info("stopped")
    sys.stderr.flush()
    # The interpreter would wait for pool threads, one of which may sit in a request that hangs.
    os._exit(0 if stopping.is_set() else 2)
