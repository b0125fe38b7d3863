"""The command line, with the API server as far away as a cloud's."""

import json
import queue
import socket
import threading
import time
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from tests.benchmarks.command_rows import asbuilt_diff, changed_by_kubectl
from tests.benchmarks.harness import alternate, at_most, faster
from tests.benchmarks.workload import CHANGED
from tests.support.api_servers import Serving

ROUND_TRIP_SECONDS = 0.030


class Distance(Serving, ThreadingTCPServer):
    """Delays bytes on their way to the API server and back, TLS handshakes included.

    `in_a_row` is the longest chain of round trips, of which each began after the last had ended.
    """

    request_queue_size = 128

    def __init__(self, sandbox):
        super().__init__(("127.0.0.1", 0), _Line)
        self.port, self.in_a_row = urlsplit(sandbox.control_plane.url).port, 0
        config = json.loads(sandbox.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self.server_address[1]}"
        self.kubeconfig = sandbox.processes.folder / "distant"
        self.kubeconfig.write_text(json.dumps(config))


class _Line(BaseRequestHandler):
    def handle(self):
        self.number = self.server.in_a_row + 1  # of the round trip that is under way
        time.sleep(ROUND_TRIP_SECONDS)  # TCP's own handshake
        self.answered()
        with socket.create_connection(("127.0.0.1", self.server.port)) as far:
            answers = threading.Thread(target=_carry, args=(far, self.request, self.answered))
            answers.start()
            _carry(self.request, far, on_arrival=self.asked)
            answers.join()

    def asked(self):
        self.number = self.server.in_a_row + 1

    def answered(self):
        self.server.in_a_row = max(self.server.in_a_row, self.number)


def _carry(source, target, on_delivery=lambda: None, on_arrival=lambda: None):
    """Each chunk is late by the same time, so the delay does not limit how much can flow."""
    under_way = queue.SimpleQueue()
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def deliver():
        with suppress(OSError):
            for due, chunk in iter(under_way.get, None):
                time.sleep(max(0, due - time.monotonic()))
                on_delivery()
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    (delivery := threading.Thread(target=deliver)).start()
    with suppress(OSError):
        while chunk := source.recv(1 << 20):
            on_arrival()
            under_way.put((time.monotonic() + ROUND_TRIP_SECONDS / 2, chunk))
    under_way.put(None)
    delivery.join()


def distant(bench):
    """`diff` through a proxy with 30 ms of delay"""
    # kubectl sends two requests for each object, one after another: minutes, at the full size.
    tenth = max(1, bench.apps // 10)
    ours, few = bench.edited("asbuilt"), bench.edited("asbuilt", tenth)
    theirs, chains = bench.edited("kubectl", tenth), []
    with Distance(bench.sandbox) as proxy:
        far = "--kubeconfig", proxy.kubeconfig

        def counted(_):
            proxy.in_a_row = 0
            run = asbuilt_diff(ours, *far)
            chains.append(proxy.in_a_row)
            return run

        times = alternate(
            bench.runs,
            near=lambda _: asbuilt_diff(ours),
            far=counted,
            few=lambda _: asbuilt_diff(few, *far),
        )
        assert times["far"].out == times["near"].out
        times |= alternate(1, kubectl=lambda _: theirs.diff(*far))
    assert changed_by_kubectl(times["kubectl"]) == {("Deployment", CHANGED)}
    title = "`diff` with 30 ms of delay, against none: round trips in a row"
    seconds = (f"{times[name].seconds:.2f} s" for name in ("far", "near"))
    yield at_most(title, *seconds, sorted(chains)[len(chains) // 2], 12)
    title = f"`diff` of {4 * tenth:,} objects with that delay, against `kubectl diff`"
    yield faster(title, times["few"], times["kubectl"], 10)
