"""A Stack's status says what is so, also after an error, a hang or a signal that never came."""

import json
import shutil

import pytest

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from tests.support.api_proxy import WRITE
from tests.support.git_servers import HttpGit
from tests.support.manifests import rbac
from tests.support.objects import unique
from tests.support.repositories import config_map, data, deployment
from tests.support.site import job
from tests.support.waiting import eventually


def steps(controller, step):
    return controller.metric("asbuilt_step_duration_seconds_count", step=step)


def test_drift_does_not_turn_a_failed_hook_into_ready(
    controller, new_stack, origin, cluster, namespace
):
    hook = job("migrate", "sandbox-fail", {"helm.sh/hook": "post-upgrade"})
    first = origin.push({"shop/a.json": config_map(a="1"), "shop/hook.json": json.dumps(hook)})
    stack = new_stack(origin, drift="report")
    stack.wait("Applied", first)
    origin.push({"shop/a.json": config_map(a="2")})
    stack.wait("ApplyFailed", first, saying="migrate")

    plans = steps(controller, "plan")
    ref = ObjectRef(*CONFIG_MAP, namespace, "settings")
    cluster.patch(ref, {"data": {"a": "by hand"}}, manager="kubectl-edit")
    eventually(lambda: steps(controller, "plan") > plans)
    stack.sync()

    assert stack.status["appliedRevision"] == first
    assert stack.wait("ApplyFailed", first, saying="migrate")["status"] == "False"
    assert "Drifted" not in stack.reasons()


def test_a_dependency_on_the_same_branch_is_known_however_it_is_spelt(
    controller, new_stack, origin, cluster, namespace
):
    apps = {f"{name}/a.json": config_map(name) for name in ("named", "slash")}
    origin.push(apps | {"db/db.json": deployment("db")})
    # With credentials of its own it has a mirror of its own, which hears of the commit later.
    db = new_stack(origin, "db", interval="1h", secret={"password": "db"})
    sources = {"named": {"ref": {"branch": "main"}}, "slash": {"url": f"{origin.url}/"}}
    needs = [{"name": "db"}]
    stacks = [new_stack(origin, k, source=v, dependsOn=needs) for k, v in sources.items()]
    for stack in stacks:
        stack.wait("Applied")

    apps = {f"{name}/a.json": config_map(name, a="2") for name in sources}
    origin.push(apps | {"db/db.json": deployment("db", image="db:sandbox-unready")})
    for stack in stacks:
        stack.sync()
        assert stack.condition("Ready")["reason"] == "DependencyNotReady"
        assert data(cluster, namespace, stack.name) == {}

    fixed = origin.push({"db/db.json": deployment("db", image="db:2")})
    db.request_sync()
    for stack in stacks:
        stack.wait("Applied", fixed)


@pytest.mark.parametrize(
    ("action", "request_line"),
    [("garble", "asbuilt.record"), ("refuse", ""), ("refuse", WRITE.format("settings"))],
    ids=["an unexpected exception", "503 in the plan", "503 in the apply"],
)
def test_a_passing_error_is_reported_and_retried(
    api_proxy, start_controller, new_stack, origin, action, request_line
):
    running = start_controller("--allow-local-repos", env=api_proxy.env)
    running.may_log_traceback = action == "garble"
    first = origin.push({"shop/a.json": config_map()})
    stack = new_stack(origin)
    stack.wait("Applied", first)

    trouble = api_proxy.on(action, request_line, account="asbuilt")
    second = origin.push({"shop/a.json": config_map(a="2")})

    def failing():
        status = stack.status
        conditions = {each["type"]: each for each in status["conditions"]}
        return conditions["Ready"]["reason"].endswith("Failed") and (status, conditions)

    status, conditions = eventually(failing)
    assert conditions.keys() == {"Ready", "Reconciling"}
    assert (conditions["Ready"]["status"], status["appliedRevision"]) == ("False", first)
    assert action == "garble" or "overloaded" in conditions["Ready"]["message"]
    assert running.metric("asbuilt_stack_ready", namespace=stack.namespace) == 0
    trouble.end()
    stack.wait("Applied", second)


def test_a_plan_that_hangs_says_so_and_a_sync_meanwhile_is_not_lost(
    api_proxy, start_controller, new_stack, origin
):
    start_controller("--allow-local-repos", env=api_proxy.env)
    first = origin.push({"shop/a.json": config_map()})
    stack = new_stack(origin, interval="1h")
    stack.wait("Applied", first)

    hang = api_proxy.on("hold", "dryRun", account="asbuilt")
    origin.push({"shop/a.json": config_map(a="2")})
    stack.request_sync()
    assert stack.wait("Planning", first, timeout=25)["status"] == "False"

    third = origin.push({"shop/a.json": config_map(a="3")})
    token = stack.request_sync()
    hang.end()
    stack.wait("Applied", third)
    eventually(lambda: stack.status["lastSync"] == token)


def test_an_object_that_is_deleted_during_the_first_plan_is_healed(
    api_proxy, start_controller, new_stack, origin, cluster, namespace
):
    """It comes from another shard, so that no watch of its kind runs, and all others do."""
    blue = start_controller("--allow-local-repos", "--shard=blue")
    start_controller("--allow-local-repos", env=api_proxy.env)
    origin.push({"shop/a.json": config_map(a="1"), "other/a.json": deployment(replicas=0)})
    stack = new_stack(origin, labels={"asbuilt.dev/shard": "blue"})
    stack.wait(), new_stack(origin, "other").wait()
    assert blue.process.terminate() == 0
    read = api_proxy.on("hold answer", "^GET .*/configmaps", account="asbuilt", times=1)
    cluster.patch(stack.ref, {"metadata": {"labels": None}})
    read.wait()

    cluster.delete(ObjectRef(*CONFIG_MAP, namespace, "settings"))
    read.end()

    eventually(lambda: data(cluster, namespace) == {"a": "1"})


@pytest.mark.parametrize("secret", ["shop-git", "inputs"])
def test_a_secret_is_used_no_longer_than_the_right_to_read_it_lasts(
    controller, new_stack, origin, cluster, namespace, secret
):
    def allow(*names):
        named = {"resources": ["secrets"], "resourceNames": ["asbuilt.record.shop", *names]}
        rules = [
            {"apiGroups": [""], "verbs": ["*"], **named},
            {"apiGroups": [""], "verbs": ["create"], "resources": ["secrets"]},
            {"apiGroups": ["*"], "verbs": ["*"], "resources": ["configmaps", "leases"]},
            {"apiGroups": ["*"], "verbs": ["list"], "resources": ["pods", "replicasets"]},
        ]
        cluster.apply(rbac("ClusterRole", role, rules=rules))

    role, secrets = unique("narrow"), {"shop-git", "inputs"}
    allow(*secrets)
    inputs = {"metadata": {"name": "inputs", "namespace": namespace}}
    cluster.create({"apiVersion": "v1", "kind": "Secret"} | inputs)
    first = origin.push({"shop/a.json": config_map(a="1")})
    spec = {"secret": {"password": "token"}, "inputsFrom": [{"secretRef": {"name": "inputs"}}]}
    stack = new_stack(origin, role=role, **spec)
    stack.wait("Applied", first)
    stack.sync()

    allow(*secrets - {secret})
    stack.wait("InvalidSettings", first, saying=secret)
    second = origin.push({"shop/a.json": config_map(a="2")})
    stack.sync()
    assert data(cluster, namespace) == {"a": "1"}

    allow(*secrets)
    stack.wait("Applied", second)


def test_a_stack_that_is_deleted_during_a_fetch_leaves_no_metrics(
    start_controller, new_stack, origin, cluster, namespace
):
    def series():
        return running.series(r"\w+", namespace=namespace, stack="gone")

    running = start_controller("--git-timeout=2")
    origin.push({f"{name}/a.json": config_map(name) for name in ("gone", "stays")})
    with HttpGit(origin) as server:
        gone, stays = (new_stack(server, name, interval="1h") for name in ("gone", "stays"))
        gone.wait(), stays.wait()
        assert series()
        server.mode = "hang"
        stays.request_sync()
        eventually(lambda: server.hung)

        cluster.delete(gone.ref)
        eventually(lambda: not series())
        stays.wait("SourceUnavailable", saying="no progress")

    assert not series()


def test_a_pinned_commit_that_is_gone_with_the_cache_is_said_so_and_not_cloned_for_again(
    controller, new_stack, origin
):
    first = origin.push({"shop/a.json": config_map(a="1")})
    pinned = origin.push({"shop/a.json": config_map(a="2")})
    with HttpGit(origin) as server:
        stack = new_stack(server, interval="1h", pin=pinned)
        stack.wait("Applied", pinned)
        origin.git("reset", "--hard", first)
        origin.git("reflog", "expire", "--expire=now", "--all")
        origin.git("gc", "--quiet", "--prune=now")

        shutil.rmtree(controller.cache)
        # A plan that was under way finds the mirror damaged, which the next fetch mends.
        for _ in range(2):
            stack.sync()
            stack.wait("SourceUnavailable", saying=pinned[:7])

        before = server.packs
        for _ in range(3):
            stack.sync()
        assert server.packs == before
