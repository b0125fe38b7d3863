"""A real Prometheus scrapes a real rollout. Usage and disk come from stand-ins."""

import json
import re
import time
from pathlib import Path

import pytest

from asbuilt.core.objects import POD, REPLICA_SET, ObjectRef
from asbuilt.instances.fleet import Fleet
from asbuilt.instances.metrics import Metrics, Step
from tests.support.history import release
from tests.support.instances import Recorded, owned_by, serve_usage, serving, workload
from tests.support.objects import live_pods, ready_pods
from tests.support.waiting import eventually

CONFIG = Path(__file__).parents[2] / "config"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in CONFIG.glob("grafana/*.json")}
LONG = "a-name-so-long-that-its-pods-lose-the-dash-before-the-suffix"
FIRST, SECOND = "a" * 40, "b" * 40


@pytest.fixture
def stack(cluster, namespace):
    return Recorded(cluster, namespace)


@pytest.fixture
def fleet(cluster, namespace, monkeypatch):
    serve_usage(monkeypatch, namespace)
    fleet = Fleet(cluster, usage_seconds=0.5).start()
    yield fleet
    fleet.stop()


@pytest.fixture
def metrics(fleet, prometheus):
    def cadvisor():
        return "".join(
            f'container_fs_usage_bytes{{namespace="{each.namespace}",pod="{each.pod}",'
            f'container="main",id="/kubepods/pod{each.uid}/0f"}} 4096\n'
            for each, _ in fleet.members()
        ).encode()

    metrics = Metrics(fleet)
    with serving(lambda: metrics.exposition() + cadvisor()) as address:
        prometheus.scrape(address)
        for file in CONFIG.glob("prometheus/*.yaml"):
            prometheus.load_rules(file)
        yield metrics


def add_all_digit_pod(cluster, namespace):
    """The server makes such a suffix once in thousands of pods, so make it for the server."""
    (replica_set,) = cluster.items(REPLICA_SET, namespace)
    pod = {"apiVersion": "v1", "kind": "Pod", **replica_set["spec"]["template"]}
    pod["metadata"] |= {"namespace": namespace, "name": f"{LONG[:58]}24567", "generateName": LONG}
    pod["metadata"]["annotations"] = {"controller.kubernetes.io/pod-deletion-cost": "9"}
    # The ReplicaSet would drop a surplus pod that is not ready, so hand it over once it is.
    pod["metadata"]["labels"], labels = {}, pod["metadata"]["labels"]
    ref = ObjectRef.of(cluster.create(pod).body)
    ready_pods(cluster, namespace, 4)
    cluster.patch(ref, owned_by({"metadata": {"labels": labels}}, replica_set))


def test_series_follow_pods_through_a_rollout(
    cluster, namespace, stack, fleet, metrics, prometheus
):
    def scraped():
        """Once Prometheus has caught up: (id, index, revision, pull request, up to date) by UID."""
        pods = {p["metadata"]["uid"]: name for name, p in live_pods(cluster, namespace).items()}
        mine = f'{{namespace="{namespace}", stack="shop"}}'
        for name in ("info", "ready", "up_to_date", "restarts_total", "start_time_seconds"):
            found = prometheus.query(f"asbuilt_instance_{name}{mine}")
            assert sorted(each.labels["uid"] for each in found) == sorted(pods)
        rows = {}
        for labels, value in prometheus.query(
            f"asbuilt_instance_info{mine} * on (uid) group_left asbuilt_instance_up_to_date"
        ):
            assert pods.get(labels["uid"]) == labels["pod"] == LONG[:58] + labels["id"]
            assert int(labels["index"]) == int(labels["id"], 36) + 1
            keys = ("id", "index", "revision", "pull_request")
            rows[labels["uid"]] = (*map(labels.get, keys), value)
        return rows

    def until(*states):
        def reached():
            rows = scraped()
            assert sorted(row[2:] for row in rows.values()) == sorted(states)
            return rows

        return eventually(reached)

    def apply(replicas, image, *change):
        stack.apply(workload("Deployment", namespace, LONG, replicas, image), "web", *change)
        fleet.track(stack.id, stack.record)

    apply(3, "web:1", FIRST)
    ready_pods(cluster, namespace, 3)
    add_all_digit_pod(cluster, namespace)
    before = until(*[(FIRST, None, 1)] * 3)
    assert ("24567", "3552560", FIRST, None, 1) in before.values()

    apply(2, "web:1", FIRST)
    assert until(*[(FIRST, None, 1)] * 2).items() < before.items()

    apply(2, "web:sandbox-unready", SECOND, 7)
    during = until((FIRST, None, 0), (FIRST, None, 0), (SECOND, "7", 1))
    assert sum(row[:2] == before.get(uid, ())[:2] for uid, row in during.items()) == 2

    apply(2, "web:2", SECOND, 8)
    assert until(*[(SECOND, "8", 1)] * 2).keys().isdisjoint(during)
    assert len(list(cluster.items(POD, namespace))) == 2


def queries(dashboard):
    for panel in dashboard["panels"]:
        yield from (target["expr"] for target in panel["targets"])
    yield from (annotation["expr"] for annotation in dashboard["annotations"]["list"])
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            yield f"count by ({label}) ({series}) unless on ({label}) vector(0)"


def test_every_dashboard_query_gives_data(namespace, stack, fleet, metrics, prometheus):
    stack.apply(workload("Deployment", namespace, "web", 2))
    fleet.track(stack.id, stack.record)
    metrics.set_stack(stack.id, ready=True, drifted=1, revision=FIRST, last_applied=time.time())
    metrics.commit_to_ready(stack.id, 12.0)
    metrics.forge_requests_remaining(stack.id, 4990)
    metrics.set_stack(stack.id, rolled_back=True, pinned=True, suspended=True, delayed=True)
    values = {"namespace": namespace, "stack": "shop", "component": ".*"}
    values |= {"__rate_interval": "1m", "__range": "3h"}
    history = [release("a", "failed"), release("b", "applied")]
    pending = {
        re.sub(r"\$([a-z_]+)", lambda variable: values[variable[1]], query)
        for dashboard in DASHBOARDS.values()
        for query in queries(dashboard)
    }
    assert len(pending) > 30

    def answered():
        with metrics.step(Step.POLL, stack.id):  # rates need counters that move
            metrics.failed(Step.POLL, stack.id)
        for lines in (history[:1], history):
            metrics.deploys.count(stack.id, lines, committed=0)
        for query in list(pending):
            if any(each.value == each.value for each in prometheus.query(query)):  # not NaN
                pending.remove(query)
        assert not pending
        return True

    eventually(answered)
    for name, value in [
        ("asbuilt_instance_cpu_cores", 0.25),
        ("asbuilt_instance_memory_bytes", 96 * 2**20),
        ("asbuilt:instance_disk_bytes", 4096),
    ]:
        query = f'{name}{{namespace="{namespace}"}} == {value}'
        eventually(lambda query=query: len(prometheus.query(query)) == 2)


@pytest.mark.parametrize("name", ["fleet", "stack"])
def test_a_dashboard_names_no_data_source_of_its_own(name):
    dashboard = DASHBOARDS[name]
    assert dashboard["templating"]["list"][0]["name"] == "datasource"
    sources = re.findall(r'"datasource": ({.*?"}|".*?")', json.dumps(dashboard))
    assert len(sources) > len(dashboard["panels"])
    assert set(sources) == {'{"type": "prometheus", "uid": "${datasource}"}'}
    assert not dashboard.keys() & {"id", "__inputs"}
