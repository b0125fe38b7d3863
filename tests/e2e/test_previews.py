"""A preview for each labelled pull request, which reaches nothing outside its namespace."""

import functools
import json

import pytest

from tests.support.controller import Stack
from tests.support.objects import live_pods, unique
from tests.support.repositories import config_map, data, deployment
from tests.support.sets import create_previews, is_going
from tests.support.waiting import eventually

INGRESS = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "Ingress",
    "metadata": {"name": "web"},
    "spec": {"rules": [{"host": "a.preview.example"}], "tls": [{"hosts": ["*.preview.example"]}]},
}


@pytest.fixture
def new_previews(cluster, namespace, repository, bot):
    return functools.partial(create_previews, cluster, namespace, repository, bot.token)


def says(pull, words):
    def found():
        [comment] = pull.comments() or [{"body": ""}]
        assert words in comment["body"]
        return comment["body"]

    return eventually(found)


def test_a_preview_follows_its_pull_request_and_goes_with_it(
    start_controller, cluster, namespace, repository, new_previews, new_stack, kubectl
):
    repository.push({"shop/a.json": config_map(a="main"), "shop/web.json": deployment()})
    controller = start_controller()
    new_stack(repository).wait()
    owner = new_previews(1, inputsFrom=[{"secretRef": {"name": "previews-git"}}], helmLookup=True)
    pull = repository.propose(
        {"shop/a.json": config_map(a="1"), "shop/i.json": json.dumps(INGRESS)}
    )
    pull.label("preview")
    preview = owner.stack(home := f"{namespace}-{pull.number}")
    body = says(pull, f"is ready at `{pull.head()[:7]}")
    assert "<https://a.preview.example>" in body
    says(pull, "ConfigMap")  # the plan for the Stack on the base is in the same comment
    assert (data(cluster, home), data(cluster, namespace)) == ({"a": "1"}, {"a": "main"})
    assert (preview.get()["spec"]["helmLookup"], len(live_pods(cluster, home))) == (False, 1)
    eventually(lambda: controller.series("asbuilt_instance_info", stack=preview.name))

    # Its account has no right in the set's namespace or at cluster scope, nor its pods on a node.
    account = f"--as=system:serviceaccount:{home}:preview-of.{namespace}"
    for what in (("get", "secrets", "-n", namespace), ("patch", f"namespace/{home}", "-n", home)):
        assert kubectl("auth", "can-i", *what, account, code=1).out.startswith("no")
    pod = ("run", "x", "--image=registry.example/x", "--privileged", "--dry-run=server", "-n", home)
    assert "violates PodSecurity" in kubectl(*pod, account, code=1).err

    repository.push({"shop/b.json": config_map("b", namespace)}, branch="change")
    says(pull, "a preview writes only in its namespace")
    assert data(cluster, namespace, "b") is None
    head = repository.push({"shop/b.json": None, "shop/a.json": config_map(a="2")}, branch="change")
    preview.wait("Applied", head)

    second = repository.propose({"shop/a.json": config_map(a="3")}, "second")
    second.label("preview")
    says(second, "**No preview**")

    controller.process.terminate()
    pull.close()
    start_controller()
    owner.stack(f"{namespace}-{second.number}").wait()
    eventually(lambda: preview.get() is None and is_going(cluster, home))


def test_a_forks_preview_needs_the_label_at_its_head_and_takes_no_namespace_over(
    controller, cluster, namespace, new_namespace, repository, new_previews, gitea
):
    repository.push({"shop/a.json": config_map(a="main")})
    stranger = gitea.create_user(unique("stranger"))
    repository.grant(stranger, "read")
    fork = repository.fork(stranger)
    labelled = fork.push({"shop/a.json": config_map(a="seen")}, branch="change")
    pull = repository.open_pull("change", fork=fork)
    pull.label("preview")
    taken = new_namespace()
    owner = new_previews(targetNamespace=taken)
    says(pull, "that this set has not made")
    assert not owner.names()

    cluster.patch(owner.ref, {"spec": {"template": {"spec": {"targetNamespace": None}}}})
    preview = owner.stack(home := f"{namespace}-{pull.number}")
    preview.wait("Applied", labelled)
    fork.push({"shop/a.json": config_map(a="unseen")}, branch="change")
    says(pull, "it is from a fork")
    assert (preview.get()["spec"]["source"]["ref"], data(cluster, home)) == (
        {"commit": labelled},
        {"a": "seen"},
    )

    # By hand, `preview` gives no way into a namespace that has not made the account for it.
    spec = preview.get()["spec"] | {"targetNamespace": taken}
    metadata = {"name": "by-hand", "namespace": namespace}
    cluster.create(preview.get() | {"metadata": metadata, "spec": spec})
    Stack(cluster, namespace, "by-hand").wait("InvalidSettings", saying=f"{taken}/preview-of.")

    pull.close()
    eventually(lambda: is_going(cluster, home))
    assert not is_going(cluster, taken)
