"""A Stack whose account has only what `track --read-only` grants."""

import json

from asbuilt.core.objects import Kind
from tests.support import manifests as m
from tests.support.controller import Stack
from tests.support.objects import ready_pods
from tests.support.pulls import comment, status

RBAC = "rbac.authorization.k8s.io"


def test_a_read_only_stack_comments(
    asbuilt, controller, cluster, kubectl, namespace, repository, bot
):
    web, login = m.web(), m.secret(password="hunter2")
    repository.push({"shop/web.json": json.dumps(web), "shop/login.json": json.dumps(login)})
    kubectl("apply", "-n", namespace, "-f", repository.checkout / "shop")
    [pod] = ready_pods(cluster, namespace, 1)

    track = ("track", repository.url, "--path=shop", "-n", namespace, "--read-only")
    assert "--apply never" in asbuilt(*track, "--apply=auto", code=2).err
    assert "--role" in asbuilt(*track, "--role=admin", code=2).err
    forge = ("--forge=gitea", "--token-file=-", "--interval=500ms")
    asbuilt(*track, *forge, input=bot.token, code=0)
    bindings = cluster.items(Kind(RBAC, "RoleBinding"), namespace)
    [role] = cluster.items(Kind(RBAC, "Role"), namespace)
    assert {each["roleRef"]["name"] for each in bindings} == {"view", role["metadata"]["name"]}
    assert role["rules"] == [
        {
            "apiGroups": [""],
            "resources": ["secrets"],
            "resourceNames": ["shop-git"],
            "verbs": ["get"],
        }
    ]
    stack = Stack(cluster, namespace, "shop")
    stack.wait("Observing", saying="matches")

    pull = repository.propose({"shop/web.json": json.dumps(m.web(image="web:2"))})
    body = comment(pull, pod)
    assert "1 instance restarts" in body
    assert "the server checked nothing" in body
    status(pull)

    stack.edit(inputsFrom=[{"secretRef": {"name": "login"}}])
    stack.wait("Observing", saying="not known")
    comment(pull, "login cannot be read")
