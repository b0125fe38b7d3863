"""Where a replica listens, and how a standby reaches the leader."""

import socket
from http import HTTPStatus
from types import SimpleNamespace

import pytest

from asbuilt.sandbox.processes import free_port
from asbuilt.server.runtime.http import Server
from asbuilt.server.runtime.relay import LEFT_TO_POLLING, relay, with_address


@pytest.mark.parametrize(
    ("listen", "has_ipv6", "address", "both"),
    [
        ("0.0.0.0:8080", True, "::", True),
        (":8080", True, "::", True),
        ("[::]:8080", True, "::", True),
        ("0.0.0.0:8080", False, "0.0.0.0", False),
        ("127.0.0.1:8080", True, "127.0.0.1", False),
        ("[::1]:8080", True, "::1", False),
    ],
)
def test_every_address_means_both_families(monkeypatch, listen, has_ipv6, address, both):
    asked, real = [], socket.create_server

    def on_loopback(where, **options):
        asked.append((where, options))
        return real(("127.0.0.1", 0))

    monkeypatch.setattr(socket, "create_server", on_loopback)
    monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda: has_ipv6)
    server = Server(listen, None)
    server.start()
    server.stop()
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    assert asked == [((address, 8080), {"family": family, "dualstack_ipv6": both})]


@pytest.mark.parametrize(("own", "named"), [("10.1.2.3", "10.1.2.3"), ("fd00::3", "[fd00::3]")])
def test_a_pod_names_its_own_address(monkeypatch, own, named):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (own, 0))])
    assert with_address("pod", "0.0.0.0:8080") == f"pod@{named}:8080"


def has_ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_a_webhook_is_passed_on_whole_and_only_once(host):
    if ":" in host and not has_ipv6_loopback():
        pytest.skip("this machine has no IPv6")
    received = []

    def webhook(headers, body):  # as a replica that takes itself for the leader's standby
        received.append((headers["X-Gitlab-Token"], body))
        return relay(leader, headers, body)

    server = Server(f"{host}:0", SimpleNamespace(webhook=webhook))
    leader = with_address("pod", server.address)
    server.start()
    try:
        answer = relay(leader, {"X-Gitlab-Token": "secret"}, b"{}")
    finally:
        server.stop()
    assert answer == (HTTPStatus.ACCEPTED, "passed on to the leader")
    assert received == [("secret", b"{}")]


@pytest.mark.parametrize("leader", ["", "an older release", "pod@127.0.0.1:{}", "pod@127.0.0.1:x"])
def test_a_webhook_is_accepted_without_a_leader(leader):
    assert relay(leader.format(free_port()), {}, b"{}") == LEFT_TO_POLLING
