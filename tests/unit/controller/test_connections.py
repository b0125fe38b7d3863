"""Who shares a connection to another cluster, and what one that is away costs."""

import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from asbuilt.core.errors import InputError
from asbuilt.core.objects import StackId
from asbuilt.kube.cluster import Reply
from asbuilt.kube.errors import ApiError, UnreachableError
from asbuilt.server.runtime.settings import Settings
from asbuilt.server.targets import kubeconfigs, remote
from asbuilt.server.targets.clusters import Clusters
from asbuilt.stacks.cluster_id import ClusterAwayError
from asbuilt.stacks.definition import Target
from tests.support.kubeconfigs import kubeconfig, secret
from tests.support.waiting import eventually

A, B = StackId("shop", "a"), StackId("shop", "b")
TARGET = Target("shop", "asbuilt", "edge")


class Server:
    """Stands in for one connection."""

    address, discovery = "edge.example", SimpleNamespace(forget=lambda: None)

    def __init__(self, world):
        self._world = world

    def pausing_up_to(self, seconds):
        return self

    def request(self, *_, **__):
        self._world.askers.add(threading.current_thread())
        self._world.answering.wait()
        if self._world.error:
            raise self._world.error
        return Reply({"metadata": {"uid": "uid"}})


class World:
    def __init__(self):
        self.token, self.readers, self.error = "first", {"asbuilt"}, None
        self.askers, self.woken, self.answering = set(), [], threading.Event()
        self.answering.set()
        self.clusters = Clusters(None, self, Settings("", "", Path()), self.woken.append)

    def secret(self, target, name):
        if target.account not in self.readers:
            raise ApiError(403, b"forbidden")
        return secret(target.namespace, name, kubeconfig({"token": self.token}))


@pytest.fixture
def world(monkeypatch):
    world = World()
    monkeypatch.setattr(kubeconfigs, "connect", lambda *_: Server(world))
    yield world
    world.clusters.stop()
    world.answering.set()


def test_only_stacks_of_one_namespace_that_may_read_the_secret_share_it(world):
    clusters, stranger = world.clusters, TARGET._replace(account="stranger")
    for stack in (A, B):
        clusters.locate(stack, TARGET)
    shared = clusters.use_of(A).remote
    assert clusters.use_of(B).remote is shared
    assert clusters.cluster(TARGET._replace(namespace="other")) is not shared.cluster
    with pytest.raises(ApiError):
        clusters.cluster(stranger)
    with pytest.raises(ApiError):
        clusters.locate(B, stranger)
    assert (clusters.use_of(A).remote, clusters.use_of(B).remote) == (shared, None)


def test_a_rotation_ends_the_old_connection_once_nobody_uses_it(world):
    clusters, stopped = world.clusters, []
    for stack in (A, B):
        clusters.locate(stack, TARGET)
    old = clusters.use_of(A).remote
    stop, old.stop = old.stop, lambda: stopped.append(stop())
    world.token = "second"
    assert clusters.cluster(TARGET) is not old.cluster
    clusters.locate(A, TARGET)
    assert not stopped
    clusters.locate(B, TARGET)
    assert stopped


def test_no_worker_asks_a_cluster_that_hangs_and_its_return_wakes_its_stacks(world, monkeypatch):
    monkeypatch.setattr(remote, "_PROBE_SECONDS", 0.05)
    world.answering.clear()
    for stack in (A, B):
        with pytest.raises(ClusterAwayError, match="has not answered"):
            world.clusters.locate(stack, TARGET)
    assert threading.current_thread() not in world.askers
    world.answering.set()
    eventually(lambda: set(world.woken) == {A, B})
    assert world.clusters.locate(A, TARGET).uid == "uid"


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (ApiError(401, b"Bearer CANARY"), "renew the kubeconfig"),
        (ApiError(502, b"Bearer CANARY"), "answers HTTP 502"),
        (UnreachableError("Connection refused"), "cannot be reached: Connection refused"),
        (KeyError("CANARY"), "does not answer as Kubernetes does"),
    ],
)
def test_trouble_is_named_without_the_servers_words(world, error, said):
    world.error = error
    with pytest.raises(ClusterAwayError, match=said) as raised:
        world.clusters.cluster(TARGET)
    assert "CANARY" not in str(raised.value)


def test_a_secret_without_the_key_says_so(world):
    world.secret = lambda target, name: secret("shop", name, {}) | {"data": {"config": "e30="}}
    with pytest.raises(InputError, match="has no `kubeconfig`"):
        world.clusters.locate(A, TARGET)
