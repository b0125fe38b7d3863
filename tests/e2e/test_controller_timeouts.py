"""Faults that end only when a Lease or a watch times out. `make faults` runs them."""

import os
import signal

import pytest

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from tests.support.api_proxy import WRITE
from tests.support.repositories import config_map, data

pytestmark = pytest.mark.slow


def test_what_a_frozen_leader_creates_on_waking_is_removed(
    api_proxy, start_controller, new_stack, origin, cluster, namespace, eventually
):
    def made():
        names = (each["metadata"]["name"] for each in cluster.items(CONFIG_MAP, namespace))
        return [name for name in names if name.startswith("many-")]

    leader = start_controller("--allow-local-repos", env=api_proxy.env)
    start_controller("--allow-local-repos", standby=True)
    origin.push({"shop/a.json": config_map()})
    stack = new_stack(origin, review="none")
    stack.wait()

    # Where a signal catches a thread is chance, so the proxy keeps two of the requests back.
    unsent = api_proxy.on("hold", WRITE.format("many-[34]0"))
    origin.push({"shop/many.yaml": "\n---\n".join(config_map(f"many-{n}") for n in range(60))})
    eventually(lambda: unsent.hits == 2)
    os.kill(leader.process.pid, signal.SIGSTOP)
    stack.wait("Applied", origin.push({"shop/many.yaml": None}))
    assert not made()

    unsent.end()
    os.kill(leader.process.pid, signal.SIGCONT)
    eventually(lambda: unsent.answered == 2)
    leader.wait_for_log("standing by")
    eventually(lambda: not made())
    stack.wait("Applied")
    assert data(cluster, namespace) == {}


def test_drift_is_healed_though_its_watch_has_died_in_silence(
    api_proxy, start_controller, new_stack, origin, cluster, namespace, eventually
):
    start_controller("--allow-local-repos", env=api_proxy.env)
    origin.push({"shop/a.json": config_map(a="1")})
    stack = new_stack(origin, interval="1h")
    stack.wait()
    api_proxy.silence("/v1/configmaps")
    stack.sync()  # so that no look at the Stack is still to come

    cluster.delete(ObjectRef(*CONFIG_MAP, namespace, "settings"))

    eventually(lambda: data(cluster, namespace) == {"a": "1"}, timeout=90)
