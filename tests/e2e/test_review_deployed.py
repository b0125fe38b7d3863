"""Comments on a real Gitea, for repositories that another tool deploys."""

import json
import re

import pytest

from asbuilt.core.objects import NAMESPACE, ObjectRef
from tests.support import flux_example
from tests.support.argo_cd import ArgoCd
from tests.support.chart_server import ChartServer
from tests.support.flux import Flux
from tests.support.objects import live_pods, ready_pods
from tests.support.pulls import comment, status
from tests.support.repositories import config_map, deployment

ARGO_CD_EXAMPLES = "https://github.com/dag-andersen/argocd-diff-preview"


def named_pods(body):
    """Those in the last column of the tables of workloads."""
    rows = re.findall(r"\| (?:Deployment|StatefulSet|DaemonSet) .*\| ([^|]*) \|$", body, re.M)
    return {name for row in rows for name in re.findall("`([^`]+)`", row)}


def merge(pull):
    """Leaves the repository's checkout at the result, for the tool to deploy."""
    pull.merge("squash")
    pull.repository.git("fetch", "--quiet", "origin")
    pull.repository.git("checkout", "--quiet", "--detach", "origin/main")


def running(cluster, namespaces):
    return {name for each in namespaces for name in live_pods(cluster, each)}


def edited(repository, path, old, new):
    text = (repository.checkout / path).read_text()
    assert old in text
    return {path: text.replace(old, new)}


@pytest.fixture
def charts():
    with ChartServer() as server:
        flux_example.publish(server)
        yield server


@pytest.fixture
def flux(sandbox, charts, repository):
    deploying = Flux(sandbox.kubeconfig, charts, repository.checkout)
    yield deploying
    deploying.remove_all()


@pytest.fixture
def emptied(kubectl):
    """`emptied(*namespaces)` gives them back, and removes their workloads after the test."""
    names = []
    yield lambda *more: names.extend(more) or more
    for name in names:
        kubectl("delete", "deployments", "--all", "--wait=false", "-n", name)


def test_an_observed_stack_shows_the_pods_of_a_deleted_file(
    controller, new_stack, repository, kubectl, asbuilt, cluster, namespace
):
    repository.push({"shop/web.json": deployment(replicas=2), "shop/s.json": config_map(mode="a")})
    kubectl("apply", "-n", namespace, "-f", repository.checkout / "shop")
    pods = ready_pods(cluster, namespace, 2)
    new_stack(repository, apply="never").wait("Observing")
    assert "2 instances" in asbuilt("instances", "-n", namespace, code=0).out

    pull = repository.propose({"shop/web.json": None})

    assert status(pull) == "2 instances stop; 1 to delete"
    body = comment(pull, without="adopt")
    assert named_pods(body) == set(pods)


def test_flux_example(
    corpus, start_controller, new_stack, repository, charts, flux, cluster, eventually
):
    path, places = "clusters/staging", flux_example.NAMESPACES
    repository.push({each.name: each for each in (corpus / "flux-example").iterdir()})
    flux.reconcile(path)
    before = {pod for n in places for pod in ready_pods(cluster, n, 2 if n == "podinfo" else 1)}
    start_controller(*charts.flags, f"--allow-host={charts.host}")
    stack = new_stack(repository, path=path, role="cluster-admin", apply="never", expand=True)
    assert "not known" not in stack.wait("Observing")["message"]

    change = edited(repository, "apps/staging/podinfo-values.yaml", "podinfo.staging", "new.test")
    change |= edited(repository, "infrastructure/controllers/cert-manager.yaml", '"1.x"', '"2.x"')
    pull = repository.propose(change)

    status(pull, saying="2 instances restart;")
    body = comment(pull, "`HelmRelease podinfo/podinfo` | 1 instance restarts")
    assert "`HelmRelease cert-manager/cert-manager` | 1 instance restarts" in body
    assert not re.search("adopt|detach|unknown|HelmRelease envoy", body)
    merge(pull)
    comment(pull, "is not updated yet")
    flux.reconcile(path)
    comment(pull, "**Live**")
    eventually(lambda: before - running(cluster, places) == named_pods(body))
    assert len(named_pods(body)) == 2


def test_argo_cd_examples(
    corpus, start_controller, new_stack, repository, kubectl, asbuilt, cluster, emptied, eventually
):
    example = "examples/use-cases/appset-refactoring"
    places = emptied(*(f"refactoring-appset-example-{e}" for e in ("production", "staging")))
    repository.push({each.name: each for each in (corpus / "argocd-examples").iterdir()})
    argo = ArgoCd(kubectl, repository.checkout)
    argo.sync(f"{example}/appsets")
    production, staging = (ready_pods(cluster, n, c) for n, c in zip(places, (3, 2), strict=True))

    here = repository.url.removesuffix(".git")
    controller = start_controller(f"--mirror={ARGO_CD_EXAMPLES}={here}")
    path = f"{example}/appsets"
    stack = new_stack(repository, path=path, role="cluster-admin", apply="never", expand=True)
    stack.wait("Observing")
    component = {"component": "refactoring-appset-example-staging"}
    eventually(lambda: controller.metric("asbuilt_instance_info", **component) == 2)
    listed = asbuilt("instances", *stack.options, "-o", "json", code=0).out
    assert all(pod in listed for pod in (*production, *staging))

    limits = f"{example}/my-service/overlay/staging/memory_limit.yaml"
    pull = repository.propose(edited(repository, limits, "256Mi", "300Mi"))
    assert status(pull) == "2 instances restart; 1 to update"
    body = comment(pull, "Application argocd/refactoring-appset-example-staging")
    assert named_pods(body) == set(staging)
    assert not re.search("adopt|detach|production", body)
    merge(pull)
    comment(pull, "is not updated yet")
    argo.sync(path)
    comment(pull, "**Live**")
    eventually(lambda: {*production, *staging} - running(cluster, places) == named_pods(body))

    before = running(cluster, places)
    dropped = edited(repository, f"{path}/my-app-set.yaml", "      - env: production\n", "")
    pull = repository.propose(dropped, "retire")
    status(pull, saying="3 instances stop")
    body = comment(pull)
    merge(pull)
    comment(pull, "is not deleted yet")
    argo.sync(path)
    comment(pull, "**Live**")
    eventually(lambda: before - running(cluster, places) == named_pods(body) == set(production))
    assert cluster.get(ObjectRef(*NAMESPACE, "", places[0]))


def test_a_pull_request_gets_no_secret_no_other_host_and_no_other_rights(
    controller, new_stack, repository, kubectl, cluster, namespace, new_namespace
):
    canary, elsewhere = "canary-7f3a9c1e", new_namespace()

    def file_of(kind, name, **spec):
        group = "source" if kind == "GitRepository" else "kustomize"
        head = {"apiVersion": f"{group}.toolkit.fluxcd.io/v1", "kind": kind}
        metadata = {"name": name, "namespace": namespace}
        return {f"fleet/{name}.yaml": json.dumps(head | {"metadata": metadata, "spec": spec})}

    def kustomization(name, source="here", **more):
        spec = {"sourceRef": {"kind": "GitRepository", "name": source}, "path": "app"}
        spec |= {"prune": True, "targetNamespace": namespace}
        spec["postBuild"] = {"substituteFrom": [{"kind": "Secret", "name": "variables"}]}
        return file_of("Kustomization", name, **spec | more)

    kubectl(
        "create", "secret", "generic", "variables", "-n", namespace, f"--from-literal=T={canary}"
    )
    kubectl("apply", "-n", namespace, "-f-", input=deployment(image=f"web:{canary}"))
    ready_pods(cluster, namespace, 1)
    files = file_of("GitRepository", "here", url=repository.url, ref={"branch": "main"})
    repository.push(files | kustomization("app") | {"app/web.yaml": deployment(image="web:${T}")})
    new_stack(repository, path="fleet", apply="never", expand=True).wait("Observing")

    change = {"app/web.yaml": deployment(replicas=2, image="web:${T}")}
    change["app/copy.yaml"] = config_map("copy", token="is ${T}")
    change |= file_of("GitRepository", "far", url="http://127.0.0.1:1/far.git")
    change |= kustomization("far-app", source="far")
    change |= kustomization("intruder", targetNamespace=elsewhere, serviceAccountName="root")
    pull = repository.propose(change)

    status(pull, "failure", saying="intruder cannot be applied")
    body = comment(pull, "1 instance starts; what 1 deployer will restart is unknown")
    assert "--allow-host" in body
    assert f"system:serviceaccount:{namespace}:asbuilt" in body
    assert "(known after apply)" in body
    assert canary not in body + controller.process.log()
