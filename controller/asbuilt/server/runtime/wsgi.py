"""A Flask application on waitress, in a thread of its own."""

import contextlib
import socket
import threading
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.server import BaseWSGIServer, create_server

from asbuilt.core.errors import InputError
from asbuilt.server.runtime.relay import is_wildcard


class WsgiServer:
    """Holds its address from the start, and answers between `start` and `stop`."""

    def __init__(self, listen: str, application: Flask, **settings: Any) -> None:
        listener = _listen(listen)
        self.address = f"{listen.rpartition(':')[0]}:{listener.getsockname()[1]}"
        self._connections: dict[int, Any] = {}
        server = create_server(
            application,
            self._connections,
            sockets=[listener],
            ident="asbuilt",
            cleanup_interval=1,
            log_socket_errors=False,  # a client that has gone is no fault of ours
            asyncore_use_poll=True,  # select() fails once the process has 1,024 files open
            **settings,
        )
        assert isinstance(server, BaseWSGIServer)
        self._server = server
        self._thread = threading.Thread(target=server.run, name="http", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._server.task_dispatcher.shutdown(timeout=1)
        trigger: Any = self._server.trigger  # its stub says int
        # Only the loop's own thread may close its sockets. It ends when none is left.
        with contextlib.suppress(OSError):  # it was awake, and has closed the trigger too
            trigger.pull_trigger(lambda: wasyncore.close_all(self._connections))
        self._thread.join()


def _listen(listen: str) -> socket.socket:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--listen takes HOST:PORT, such as 127.0.0.1:8080, not {listen!r}")
    # As in Go, every address means both families: the same flag must serve a pod with only IPv6.
    both = is_wildcard(host) and socket.has_dualstack_ipv6()
    try:
        return socket.create_server(
            ("::" if both else host.strip("[]"), int(port)),
            family=socket.AF_INET6 if both or ":" in host else socket.AF_INET,
            dualstack_ipv6=both,
        )
    except OSError as error:
        why = str(error.strerror).partition(" (while")[0]  # the rest repeats the address
        raise InputError(
            f"cannot listen on {listen}: {why}; pick another address with --listen"
        ) from error
