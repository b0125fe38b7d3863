"""One controller and two real control planes."""

import json
import os

import pytest

from asbuilt.core.objects import CONFIG_MAP, SECRET, SERVICE_ACCOUNT, ObjectRef, StackId
from asbuilt.record import store
from asbuilt.sandbox.sandbox import Sandbox
from tests.support import kubeconfigs
from tests.support.kubeconfigs import leading_to, new_admin, through
from tests.support.loop import reviewed
from tests.support.objects import create_namespace, live_pods, ready_pods
from tests.support.repositories import config_map, data, deployment


@pytest.fixture
def second(tools):
    with Sandbox() as running:
        yield running


def test_the_same_app_in_two_clusters(
    second, sandbox, start_controller, new_stack, repository, cluster, namespace, asbuilt,
    eventually, tmp_path,
):  # fmt: skip
    edge = second.control_plane.connect()
    create_namespace(edge, namespace)
    users = [new_admin(edge, namespace, name) for name in ("first", "rotated")]

    def lead_to(where, user):
        cluster.apply(kubeconfigs.secret(namespace, "edge", leading_to(where, user)))

    def uids(stack):
        series = controller.series("asbuilt_instance_info", stack=stack.name, namespace=namespace)
        return {line.partition('uid="')[2].partition('"')[0] for line in series}

    def measured(stack, where):
        pods = ready_pods(where, namespace, 1).values()
        eventually(lambda: uids(stack) == {each["metadata"]["uid"] for each in pods})

    def reach():
        names = ("asbuilt_stack_cluster_up", "asbuilt_stack_instances_known")
        return [controller.metric(each, stack="far", target_cluster="edge") for each in names]

    lead_to(second, users[0])
    controller = start_controller("--allow-host=127.0.0.1")
    files = {f"shop/{name}.json": config_map(name, a="1") for name in ("settings", "old", "more")}
    first = repository.push(files | {"shop/web.json": deployment()})
    near = new_stack(repository, "near", path="shop")
    far = new_stack(repository, "far", path="shop", cluster=through("edge"))
    far.edit(deletionPolicy="destroy")
    for stack, where in ((near, cluster), (far, edge)):
        stack.wait("Applied", first)
        assert store.stacks(where, namespace) == [StackId(namespace, stack.name)]
        measured(stack, where)

    # One comment names each cluster's own pod.
    pull = repository.propose({"shop/web.json": deployment(image="registry.example/web:2")})
    body = reviewed(pull)["body"]
    assert f"`{namespace}/far` on `edge`" in body
    assert all(f"`{pod}`" in body for each in (cluster, edge) for pod in live_pods(each, namespace))
    merged = pull.merge()
    near.wait("Applied", merged), far.wait("Applied", merged)

    # The commands find the cluster among the user's own contexts, or say which one is missing.
    assert second.control_plane.url in asbuilt("history", *far.options, code=2).err
    assert "Its components are not known" in asbuilt("status", *far.options).out
    (both := tmp_path / "edge").write_text(json.dumps(leading_to(second, users[1])))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", f"{sandbox.kubeconfig}{os.pathsep}{both}")
        [pod] = ready_pods(edge, namespace, 1)
        assert pod in asbuilt("instances", *far.options, "-o", "json").out
        assert merged[:7] in asbuilt("history", *far.options).out

    # While it is away the other goes on, even with a delete of what both had.
    second.control_plane.stop_api_server()
    far.wait("ClusterUnavailable", saying="cannot be reached")
    eventually(lambda: reach() == [0, 0])
    eventually(lambda: not controller.series("asbuilt_stack_drifted_objects", stack="far"))
    removed = repository.push({"shop/old.json": None})
    near.wait("Applied", removed)
    assert data(cluster, namespace, "old") is None
    pull = repository.propose({"shop/more.json": config_map("more", a="2")})
    eventually(lambda: "nothing is known of it" in str(pull.comments()))
    reviewed(pull, "pending")
    second.control_plane.start_api_server()
    far.wait("Applied", removed)
    assert data(edge, namespace, "old") is None
    reviewed(pull)

    # A rotated kubeconfig takes over the watches too.
    lead_to(second, users[1])
    edge.delete(ObjectRef(*SERVICE_ACCOUNT, namespace, "first"))
    far.sync()
    eventually(lambda: reach() == [1, 1])
    edge.delete(ObjectRef(*CONFIG_MAP, namespace, "settings"))
    eventually(lambda: data(edge, namespace))
    measured(far, edge)

    # A destroy waits for its Secret, and for that to lead to the right cluster.
    cluster.delete(ObjectRef(*SECRET, namespace, "edge"))
    far.wait("InvalidSettings", saying="Secret")
    cluster.delete(far.ref)
    far.wait("DestroyFailed", saying="edge does not exist")
    lead_to(sandbox, new_admin(cluster, namespace, "wrong"))
    far.request_sync()
    far.wait("DestroyFailed", saying="nothing is destroyed until it leads back")
    lead_to(second, users[1])
    far.request_sync()
    eventually(lambda: far.get() is None)
    assert (data(edge, namespace), store.stacks(edge, namespace)) == (None, [])
    assert data(cluster, namespace) == {"a": "1"}
    assert not any(user["token"] in controller.process.log() for user in users)


def test_a_kubeconfig_gives_its_own_users_rights_and_only_to_who_may_read_it(
    sandbox, start_controller, new_stack, new_namespace, repository, cluster, namespace, asbuilt,
    eventually, tmp_path,
):  # fmt: skip
    """Here the kubeconfigs lead back to the controller's own cluster, where it has all rights."""
    other, user = new_namespace(), new_admin(cluster, namespace, "user")
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": user}
    (login := tmp_path / "login.json").write_text(json.dumps(answer))
    plugin = {"exec": {"apiVersion": version, "command": "cat", "args": [str(login)]}}
    cluster.apply(kubeconfigs.secret(namespace, "edge", leading_to(sandbox, plugin)))
    unsafe = leading_to(sandbox, {"token": "CANARY", "tokenFile": "CANARY"})
    cluster.apply(kubeconfigs.secret(namespace, "unsafe", unsafe))
    controller = start_controller("--allow-host=127.0.0.1", f"--allow-exec={namespace}=cat {login}")
    files = {f"{name}/a.json": config_map(name) for name in ("own", "unsafe", "borrow", "plain")}
    repository.push(files | {"climb/a.json": config_map("new", other), "own/b.json": config_map()})
    own = new_stack(repository, "own", cluster=through("edge"))
    own.wait("Applied")

    climb = new_stack(repository, "climb", cluster=through("edge"))
    foreign = new_stack(repository, "borrow", namespace=other, cluster=through("edge"))
    refused = new_stack(repository, "unsafe", cluster=through("unsafe"))
    climb.wait("PlanFailed", saying=f"system:serviceaccount:{namespace}:user")
    foreign.wait("InvalidSettings", saying="edge does not exist")
    cluster.apply(kubeconfigs.secret(other, "edge", leading_to(sandbox, plugin)))
    foreign.wait("InvalidSettings", saying=f"--allow-exec '{other}=")
    refused.wait("InvalidSettings", saying="`tokenFile` names a file")
    body = reviewed(repository.propose({"unsafe/a.json": config_map("unsafe", a="1")}), "failure")
    assert "tokenFile" in body["body"]
    said = (body, refused.get(), refused.events(), controller.process.log())
    assert "CANARY" not in str(said)
    assert (data(cluster, other, "new"), data(cluster, other, "borrow")) == (None, None)
    for each in (climb, foreign, refused):
        cluster.delete(each.ref)

    # An object moves to a Stack that reaches the same cluster another way, and is not deleted.
    plain = new_stack(repository, "plain")
    plain.wait("Applied")
    moving = ObjectRef(*CONFIG_MAP, namespace, "settings")
    uid = cluster.get(moving)["metadata"]["uid"]
    moved = repository.push({"own/b.json": None, "plain/b.json": config_map()})
    own.wait("Applied", moved), plain.wait("Applied", moved)
    assert cluster.get(moving)["metadata"]["uid"] == uid

    plain.edit(cluster=through("edge"), review="none")
    plain.wait("Held", saying="applied to the controller's own cluster, and now leads to")
    asbuilt("approve", *plain.options, "--yes")
    plain.wait("Applied")
    eventually(lambda: plain.status["cluster"]["secret"] == "edge")
