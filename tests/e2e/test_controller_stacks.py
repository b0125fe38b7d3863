"""What a Stack's fields do, under a running controller."""

import json

from asbuilt.core.objects import CONFIG_MAP, NAMESPACE, SECRET, SERVICE, ObjectRef
from tests.support.git_servers import HttpGit
from tests.support.objects import live_pods, ready_pods
from tests.support.repositories import config_map, data, deployment

STUCK = "registry.example/web:sandbox-unready"


def edit(cluster, namespace, name="settings", **values):
    ref = ObjectRef(*CONFIG_MAP, namespace, name)
    cluster.patch(ref, {"data": values}, manager="kubectl-edit")


def test_drift_is_healed_or_reported_without_a_poll(
    controller, new_stack, origin, cluster, namespace, node, eventually
):
    files = {"shop/a.json": config_map(a="1"), "shop/web.json": deployment()}
    origin.push(files | {"told/a.json": config_map("told", a="1")})
    healed = new_stack(origin, interval="1h")
    told = new_stack(origin, "told", interval="1h", drift="report")
    healed.wait()
    healed.edit(review="strict")
    healed.wait()
    told.wait()

    edit(cluster, namespace, a="by hand")
    eventually(lambda: data(cluster, namespace) == {"a": "1"})
    cluster.delete(ObjectRef(*CONFIG_MAP, namespace, "settings"))
    eventually(lambda: data(cluster, namespace) == {"a": "1"})
    eventually(lambda: "Healing" in healed.reasons())

    edit(cluster, namespace, "told", a="by hand")
    assert told.wait("Drifted", saying="/told")["status"] == "True"
    assert controller.metric("asbuilt_stack_drifted_objects", stack="told") == 1
    assert data(cluster, namespace, "told") == {"a": "by hand"}
    edit(cluster, namespace, "told", a="1")
    told.wait("Applied")

    (pod,) = ready_pods(cluster, namespace, 1)
    node.tell(namespace, pod, "unready")
    assert healed.wait("Progressing", saying="Deployment")["status"] == "False"
    assert controller.metric("asbuilt_stack_ready", stack="shop") == 0
    for value in ("again", "and again"):  # an unready pod holds up no repair
        edit(cluster, namespace, a=value)
        eventually(lambda: data(cluster, namespace) == {"a": "1"})
    node.tell(namespace, pod, "run")
    healed.wait("Applied")


def test_a_fight_over_a_field_slows_down_and_is_named(
    controller, new_stack, origin, cluster, namespace, eventually
):
    origin.push({"shop/a.json": config_map(a="1")})
    stack = new_stack(origin)
    stack.wait()

    def fight():
        edit(cluster, namespace, a="theirs")
        return "keeps changing ConfigMap" in str(stack.status["conditions"])

    eventually(fight)
    stack.wait("Applied")
    assert data(cluster, namespace) == {"a": "1"}


def test_a_ref_is_a_branch_a_tag_or_a_commit(controller, new_stack, origin):
    names = ("branch", "tag", "commit")
    first = origin.push({f"{name}/a.json": config_map(name) for name in names})
    origin.git("tag", "--annotate", "--message=Release", "v1")
    origin.git("branch", "prod")
    second = origin.push({f"{name}/a.json": config_map(name, a="2") for name in names})
    refs = zip(names, ("prod", "v1", first[:10]), strict=True)
    branch, tag, commit = (new_stack(origin, k, source={"ref": {k: to}}) for k, to in refs)
    for stack in (branch, tag, commit):
        stack.wait("Applied", first)
    origin.git("tag", "--force", "v1")
    tag.wait("Applied", second)
    assert [each.status["appliedRevision"] for each in (branch, commit)] == [first, first]


def test_a_stuck_rollout_starves_nobody_but_its_dependants_and_yields_to_its_fix(
    start_controller, new_stack, origin, cluster, namespace
):
    start_controller("--allow-local-repos", "--workers=1")
    others = {f"{name}/a.json": config_map(name, a="1") for name in ("after", "beside", "x", "y")}
    origin.push({"shop/web.json": deployment(image=STUCK), **others})
    shop = new_stack(origin)
    shop.wait("Applying")
    after = new_stack(origin, "after", dependsOn=[{"name": "shop"}])
    new_stack(origin, "beside").wait("Applied")
    after.wait("DependencyNotReady", saying=f"{namespace}/shop")
    assert data(cluster, namespace, "after") is None

    fixed = origin.push({"shop/web.json": deployment()})
    shop.wait("Applied", fixed)
    after.wait("Applied", fixed)

    # Being ready at the commit before does not do.
    origin.push({"shop/web.json": deployment(image=STUCK), "after/a.json": config_map("after")})
    shop.edit(timeout="1s")
    shop.wait("ApplyFailed", kind="Stalled", saying="web")
    after.wait("DependencyNotReady")
    assert data(cluster, namespace, "after") == {"a": "1"}

    new_stack(origin, "x", dependsOn=[{"name": "y"}])
    new_stack(origin, "y", dependsOn=[{"name": "x"}]).wait("DependencyNotReady", saying="circle")


def test_a_consumer_follows_a_later_change_of_an_output(
    controller, new_stack, origin, cluster, namespace, eventually
):
    output = {
        "from": {"kind": "Service", "name": "edge"},
        "fieldPath": "status.loadBalancer.ingress[0].hostname",
    }
    setting = {
        "target": {"kind": "ConfigMap", "name": "settings"},
        "fieldPath": "data.host",
        "value": "${{ components.edge.outputs.host }}",
    }
    components = {
        "edge": {"manifests": {"paths": ["edge.json"]}, "outputs": {"host": output}},
        "app": {"manifests": {"paths": ["app.json"]}, "set": [setting]},
    }
    blueprint = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": "Blueprint"}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "edge"}}
    spec = {"type": "LoadBalancer", "ports": [{"port": 80}]}
    origin.push(
        {
            "shop/blueprint.yaml": json.dumps(blueprint | {"components": components}),
            "shop/edge.json": json.dumps(service | {"spec": spec}),
            "shop/app.json": config_map(),
        }
    )
    stack = new_stack(origin, interval="1h")
    edge = ObjectRef(*SERVICE, namespace, "edge")
    eventually(lambda: cluster.get(edge))
    for host in ("first.example", "second.example"):
        status = {"loadBalancer": {"ingress": [{"hostname": host}]}}
        cluster.patch(edge, {"status": status}, subresource="status", manager="cloud")
        eventually(lambda host=host: data(cluster, namespace) == {"host": host})
        stack.wait()
        stack.edit(review="strict")
        stack.wait()


def test_objects_that_swap_stacks_are_neither_deleted_nor_stuck(
    controller, new_stack, origin, cluster, namespace
):
    def owners():
        live = (each["metadata"] for each in cluster.items(CONFIG_MAP, namespace))
        found = (m for m in live if m["name"] in ("x", "y"))
        return {m["name"]: (m["uid"], m["annotations"]["asbuilt.dev/stack"]) for m in found}

    files = {"a/stays.json": config_map("a"), "b/stays.json": config_map("b")}
    origin.push(files | {"a/moves.json": config_map("x"), "b/moves.json": config_map("y")})
    # With credentials of their own they have mirrors of their own, and hear of a commit apart.
    a, b = new_stack(origin, "a"), new_stack(origin, "b", interval="1h", secret={"password": "b"})
    a.wait(), b.wait()
    before = owners()
    swapped = origin.push({"a/moves.json": config_map("y"), "b/moves.json": config_map("x")})
    a.wait("Applied", swapped), b.wait("Applied", swapped)
    assert owners() == {
        "x": (before["x"][0], f"{namespace}/b"),
        "y": (before["y"][0], f"{namespace}/a"),
    }

    origin.push({"a/moves.json": None, "b/more.json": config_map("y"), "b/bad.yaml": "a: ["})
    b.wait("PlanFailed")
    a.wait("OwnerUnknown", kind="DeletesDeferred", saying=f"{namespace}/b")
    fixed = origin.push({"b/bad.yaml": None})
    a.wait("Applied", fixed), b.wait("Applied", fixed)
    assert owners()["y"] == (before["y"][0], f"{namespace}/b")


def test_deleting_a_stack_follows_its_policy_and_never_wedges_a_namespace(
    controller, new_stack, new_namespace, origin, cluster, namespace, eventually
):
    origin.push({f"{name}/a.json": config_map(name) for name in ("kept", "gone", "lost")})
    doomed = new_namespace()
    kept = new_stack(origin, "kept")
    gone = new_stack(origin, "gone", deletionPolicy="destroy")
    lost = new_stack(origin, "lost", namespace=doomed, deletionPolicy="destroy")
    kept.wait(), gone.wait(), lost.wait()
    assert "finalizers" not in kept.get()["metadata"]

    cluster.delete(kept.ref), cluster.delete(gone.ref)
    eventually(lambda: not kept.get() and not gone.get())
    assert (data(cluster, namespace, "kept"), data(cluster, namespace, "gone")) == ({}, None)
    assert [each["metadata"]["name"] for each in cluster.items(SECRET, namespace)] == [
        "asbuilt.record.kept"
    ]
    eventually(lambda: not controller.series("asbuilt_stack_ready", namespace=namespace))

    cluster.delete(ObjectRef("", "ServiceAccount", doomed, "asbuilt"))
    cluster.delete(lost.ref)
    lost.wait("DestroyFailed", saying="deletionPolicy: orphan")
    cluster.delete(ObjectRef(*NAMESPACE, "", doomed))
    eventually(lambda: not lost.get())


def test_never_only_observes(controller, new_stack, origin, cluster, namespace, audit, eventually):
    running = json.loads(deployment())
    running["metadata"]["namespace"] = namespace
    cluster.create(running)
    (pod,) = ready_pods(cluster, namespace, 1)
    origin.push({"shop/web.json": deployment(image="web:2")})
    with audit() as requests:
        stack = new_stack(origin, apply="never", deletionPolicy="destroy")
        stack.wait("Observing", saying="1 to update")
        eventually(lambda: controller.metric("asbuilt_instance_info", stack="shop", pod=pod))
        cluster.delete(stack.ref)
        eventually(lambda: not stack.get())
    assert not [each for each in requests if each.writes and each.user.endswith(":asbuilt")]
    assert list(live_pods(cluster, namespace)) == [pod]


def test_cost_follows_the_change(controller, new_stack, origin, audit, eventually):
    names = [f"s{n}" for n in range(5)]
    first = origin.push({f"{name}/a.json": config_map(name) for name in names})

    def plans():
        return controller.metric("asbuilt_step_duration_seconds_count", step="plan")

    def polls():
        return controller.metric("asbuilt_step_duration_seconds_count", step="poll")

    def after_polls(count):
        target = polls() + count
        eventually(lambda: polls() >= target)

    def settle():
        eventually(lambda: (plans(), after_polls(3))[0] == plans())

    with HttpGit(origin) as server:
        stacks = [new_stack(server, name, interval="200ms") for name in names]
        for stack in stacks:
            stack.wait("Applied", first)

        def is_idle():
            with audit() as requests:
                fetched, polled = server.fetches, polls()
                after_polls(10)
                assert server.fetches - fetched <= polls() - polled + 2  # one may straddle each end
            return {each.resource for each in requests if each.verb != "watch"} <= {"leases"}

        eventually(is_idle)  # the plans that follow the applies may come late

        with audit() as requests:
            second = origin.push({"s0/a.json": config_map("s0", a="2")})
            for stack in stacks:
                stack.wait("Applied", second)
            settle()
    records = {each.name for each in requests if each.name.startswith("asbuilt.record.")}
    assert records == {"asbuilt.record.s0"}  # every plan begins by reading its record
