"""Apps whose Stacks a parent keeps in Git are added, edited, renamed and removed by review."""

import json

import pytest

from asbuilt.api.stack import API_VERSION, FINALIZER
from asbuilt.core.objects import DEPLOYMENT, STACK, ObjectRef
from tests.support.controller import Stack
from tests.support.objects import live_pods, ready_pods
from tests.support.pulls import comment, push, status
from tests.support.repositories import config_map, data, deployment
from tests.support.waiting import eventually

CHART = {
    "Chart.yaml": "apiVersion: v2\nname: keys\nversion: 1.0.0\n",
    "templates/secret.yaml": (
        "apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\n"
        "stringData: {key: {{ randAlphaNum 20 | quote }} }\n"
    ),
    "templates/web.json": deployment(),
}


@pytest.fixture
def parent(new_stack, repository, cluster, namespace):
    """`parent(files)` pushes them, and gives the Stack of `stacks/` once it has applied them."""

    def start(files, **spec):
        rules = [{"apiGroups": [STACK.group], "resources": ["*"], "verbs": ["*"]}]
        rbac, metadata = "rbac.authorization.k8s.io", {"name": "stacks", "namespace": namespace}
        head = {"apiVersion": f"{rbac}/v1", "metadata": metadata}
        cluster.create(head | {"kind": "Role", "rules": rules})
        role = {"apiGroup": rbac, "kind": "Role", "name": "stacks"}
        subjects = [{"kind": "ServiceAccount", "name": "asbuilt", "namespace": namespace}]
        cluster.create(head | {"kind": "RoleBinding", "roleRef": role, "subjects": subjects})
        first = repository.push(files | {"stacks/own.json": config_map("own")})
        stack = new_stack(repository, "stacks", **spec)
        stack.wait("Applied", first)
        return stack

    return start


@pytest.fixture
def child(repository):
    """`child(name)` gives the file of a Stack with the parent's rights."""

    def file(name, path=None, **spec):
        source = {"url": repository.url, "path": path or name, "secretRef": {"name": "stacks-git"}}
        spec = {"source": source, "forge": {"gitea": {}}, "interval": "500ms"} | spec
        manifest = {"apiVersion": API_VERSION, "kind": "Stack", "metadata": {"name": name}}
        return {f"stacks/{name}.json": json.dumps(manifest | {"spec": spec})}

    return file


def under(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def without(files):
    return dict.fromkeys(files)


def test_an_app_is_added_renamed_and_removed_as_its_comments_say(
    controller, parent, child, repository, cluster, namespace, asbuilt
):
    stacks = parent({})
    stacks.edit(review="strict")
    spec = {"deletionPolicy": "destroy", "review": "strict"}
    app = child("shop", **spec) | under("shop", CHART)
    greedy = json.loads(deployment())
    greedy["spec"]["template"]["spec"]["containers"][0]["resources"] = {
        "limits": {"memory": "1Gigs"}
    }
    pull = repository.propose(app | {"shop/templates/web.json": json.dumps(greedy)}, "add")
    status(pull, "failure", f"{namespace}/shop")
    push(pull, app)
    status(pull, saying="1 instance starts")
    stacks.wait("Applied", pull.merge())
    eventually(lambda: comment(pull).count("Applied") >= 2)
    pods = ready_pods(cluster, namespace, 1)
    secret = ObjectRef("", "Secret", namespace, "keys")
    key = cluster.get(secret)["data"]

    renamed = child("store", **spec) | under("store", CHART)
    pull = repository.propose(without(app) | renamed, "rename")
    status(pull, saying="no instance restarts")
    comment(pull, "renamed from")
    flags = ("--expand", "--base=HEAD~", "--repository", repository.url, "-n", namespace, "-ojson")
    plans = json.loads(asbuilt("diff", repository.checkout / "stacks", *flags, code=1).out)[
        "stacks"
    ]
    actions = {each["deployer"]["name"]: {c["action"] for c in each["objects"]} for each in plans}
    assert actions == {"stacks": {"create", "delete"}, "shop": {"orphan"}, "store": {"adopt"}}
    estimate = asbuilt("diff", repository.checkout / "stacks", *flags, "--read-only", code=1)
    [store] = [each for each in estimate.json()["stacks"] if each["deployer"]["name"] == "store"]
    assert {each["action"] for each in store["objects"]} == {"adopt"}
    stacks.wait("Applied", pull.merge())
    store = Stack(cluster, namespace, "store")
    eventually(lambda: Stack(cluster, namespace, "shop").get() is None)
    assert store.get()["metadata"]["finalizers"] == [FINALIZER]
    assert live_pods(cluster, namespace).keys() == pods.keys()
    assert cluster.get(secret)["data"] == key
    assert "Failed" not in comment(pull, "the Stack is removed")

    pull = repository.propose(without(renamed), "remove")
    status(pull, saying="1 instance stops")
    comment(pull, next(iter(pods)))
    stacks.wait("Applied", pull.merge())
    comment(pull, "the Stack is removed")
    assert store.get() is None
    assert cluster.get(ObjectRef(*DEPLOYMENT, namespace, "web")) is None
    assert "Held" not in stacks.reasons() + store.reasons()


@pytest.mark.slow
def test_an_edit_is_planned_with_merged_rights_and_applied_along_with_its_files(
    controller, parent, child, repository, cluster, namespace
):
    files = {"shop/s.json": config_map(mode="a")}
    old = child("old") | under("old", {"web.json": deployment()})
    stacks = parent(files | child("shop", review="none") | old)
    shop = Stack(cluster, namespace, "shop")
    (pod,) = ready_pods(cluster, namespace, 1)

    chosen = child("shop", serviceAccountName="admin") | child("new", serviceAccountName="admin")
    pull = repository.propose(chosen | {"new/s.json": config_map("canary")}, "edit")
    status(pull, saying="unknown")
    assert "canary" not in comment(pull, "another account")

    moved = {"shop/s.json": None, "next/s.json": config_map(mode="b")}
    dropped = without([*child("new"), "new/s.json", *old])
    repository.push({"far/s.json": config_map("far")}, "stable")
    (far,) = child("far").values()
    far = far.replace('"path"', '"ref": {"branch": "stable"}, "path"')
    push(pull, child("shop", "next", review="strict") | moved | dropped | {"stacks/far.json": far})
    assert pod in comment(pull, "These pods keep running", without="another account")
    status(pull, saying="unknown")
    merged = pull.merge()
    stacks.wait("Applied", merged), shop.wait("Applied", merged)
    assert data(cluster, namespace) == {"mode": "b"}
    assert not {"Held", "PlanFailed"} & set(shop.reasons())
    comment(pull, "the Stack is removed")
    comment(pull, "the Stack follows another branch")
    assert list(live_pods(cluster, namespace)) == [pod]


@pytest.mark.slow
def test_a_destroy_that_the_comment_showed_as_a_move_is_held(
    start_controller, parent, child, repository, cluster, namespace, asbuilt
):
    controller = start_controller()
    objects = {"web.json": deployment(), "s.json": config_map()}
    app = child("shop", deletionPolicy="destroy") | under("shop", objects)
    parent(app)
    pods = ready_pods(cluster, namespace, 1)
    pull = repository.propose(without(app) | child("store") | under("store", objects))
    status(pull, saying="no instance restarts")

    assert controller.process.terminate() == 0
    pull.merge()
    repository.push({"store/web.json": None})
    start_controller()
    shop = Stack(cluster, namespace, "shop")
    shop.wait("Held", saying=f"Deployment {namespace}/web would be deleted")
    eventually(lambda: "orphan" not in shop.status["pending"]["plan"])  # the rest has moved
    comment(pull, "Held")
    assert live_pods(cluster, namespace).keys() == pods.keys()
    asbuilt("approve", *shop.options, "--digest", shop.status["pending"]["digest"], code=0)
    comment(pull, "the Stack is removed")
    assert cluster.get(ObjectRef(*DEPLOYMENT, namespace, "web")) is None
    assert data(cluster, namespace) == {}
