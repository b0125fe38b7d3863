"""The chart, installed by Helm on a cluster of its own, so that all rights come from the chart."""

from pathlib import Path

import httpx
import pytest
import yaml

from asbuilt.core.objects import CRD, ObjectRef
from asbuilt.sandbox.processes import free_port
from asbuilt.sandbox.sandbox import Sandbox
from tests.support import loop
from tests.support.audit import recording
from tests.support.commands import ASBUILT, run
from tests.support.objects import create_namespace, ready_pods, token_of, unique
from tests.support.repositories import config_map
from tests.support.sets import create_set, set_spec
from tests.support.waiting import eventually

CHART = Path(__file__).parents[2] / "charts" / "asbuilt"
HOME = "asbuilt-system"
CONTROLLER = f"system:serviceaccount:{HOME}:asbuilt-controller"


class Site:
    def __init__(self, sandbox):
        self.control_plane = sandbox.control_plane
        self.cluster = sandbox.control_plane.connect()
        self.kubeconfig = ("--kubeconfig", sandbox.kubeconfig)

    def helm(self, *arguments):
        return run("helm", *arguments, *self.kubeconfig, "--namespace", HOME, code=0)

    def install(self, *values):
        values = ("image.repository=registry.example/asbuilt", "clusterName=prod", *values)
        settings = [f"--set={value}" for value in values]
        self.helm("upgrade", "--install", "asbuilt", CHART, "--reset-values", "--wait", *settings)

    def may(self, user, verb, what, *options):
        answer = run(
            "kubectl", *self.kubeconfig, "auth", "can-i", verb, what, "--as", user, *options
        )
        return {"yes": True, "no": False}[answer.out.split()[0]]


@pytest.fixture(scope="module")
def site(tools):
    with Sandbox(audit=True) as sandbox:
        site = Site(sandbox)
        create_namespace(site.cluster, HOME)
        # The API server then admits no pod that is less than fully hardened.
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        site.cluster.patch(ObjectRef("", "Namespace", "", HOME), {"metadata": {"labels": labels}})
        yield site


def start_the_pod(site, background, folder):
    """Runs the pod's container here, as its service account: the process and its address."""
    [pod] = ready_pods(site.cluster, HOME, 1).values()
    [container] = pod["spec"]["containers"]
    token = token_of(site.cluster, HOME, pod["spec"]["serviceAccountName"])
    kubeconfig = site.control_plane.write_kubeconfig(folder / "kubeconfig", token, HOME)
    address = f"127.0.0.1:{free_port()}"
    here = {f"0.0.0.0:{container['ports'][0]['containerPort']}": address}
    for mount in container["volumeMounts"]:
        here[mount["mountPath"]] = volume = folder / mount["name"]
        volume.mkdir()
    arguments = [
        f"{flag}{equals}{here.get(value, value)}"
        for flag, equals, value in (each.partition("=") for each in container["args"])
    ]
    assert f"--listen={address}" in arguments
    env = {each["name"]: here.get(each["value"], each["value"]) for each in container["env"]}
    process = background(*ASBUILT, *arguments, env=env | {"KUBECONFIG": kubeconfig})
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        url = f"http://{address}{container[probe]['httpGet']['path']}"
        eventually(lambda url=url: loop.answers(url))
    return process, address


@pytest.mark.parametrize("watch_all", [True, False])
def test_the_loop_runs_on_the_charts_rights(
    site, watch_all, repository, bot, asbuilt, background, tmp_path
):
    site.install(f"rbac.watchAll={str(watch_all).lower()}", "rbac.impersonate={asbuilt}")
    namespace = create_namespace(site.cluster, unique("shop"))
    commit = repository.push({"shop": loop.SHOP})
    track = loop.track_arguments(repository, bot, namespace, "shop", tmp_path)
    with recording(site.control_plane.audit_log) as requests:
        controller, address = start_the_pod(site, background, tmp_path)
        asbuilt(*track, *site.kubeconfig, code=0)
        loop.applied(site.cluster, namespace, "shop", commit)
        pods = loop.change_the_shop(site.cluster, namespace, repository)

        def exported():
            metrics = httpx.get(f"http://{address}/metrics").text
            return all(pod["metadata"]["uid"] in metrics for pod in pods.values())

        eventually(exported)
        kubectl = ("kubectl", *site.kubeconfig, "-n", namespace)
        run(*kubectl, "delete", "configmap", "cache", code=0)
        eventually(lambda: run(*kubectl, "get", "configmap", "cache").code == 0)
        destroy = '{"spec": {"deletionPolicy": "destroy"}}'
        run(*kubectl, "patch", "stack", "shop", "--type=merge", "--patch", destroy, code=0)
        finalizer = ("--for=jsonpath={.metadata.finalizers[0]}", "--timeout=60s")
        run(*kubectl, "wait", "stack/shop", *finalizer, code=0)
        run(*kubectl, "delete", "stack", "shop", "--timeout=60s", code=0)
        ready_pods(site.cluster, namespace, 0)
        assert controller.terminate() == 0

    own = [request for request in requests if request.user == CONTROLLER]
    refused = {request.verb for request in own if request.code == 403}
    assert refused <= (set() if watch_all else {"list", "watch"})
    written = {(r.namespace, r.resource) for r in own if r.writes}
    assert written == {
        (HOME, "leases"),
        (HOME, "secrets"),
        (namespace, "stacks"),
        (namespace, "stacks/status"),
        (namespace, "events"),
    }


def test_stacks_are_served_alone_until_the_sets_crd_comes(
    site, repository, bot, asbuilt, background, tmp_path
):
    site.install("rbac.watchAll=false", "rbac.impersonate={asbuilt}")
    kubectl = ("kubectl", *site.kubeconfig)
    run(*kubectl, "delete", "crd/stacksets.asbuilt.dev", code=0)
    namespace = create_namespace(site.cluster, unique("shop"))
    commit = repository.push({f"{name}/a.json": config_map(name) for name in ("shop", "a", "b")})
    controller, _ = start_the_pod(site, background, tmp_path)
    asbuilt(*loop.track_arguments(repository, bot, namespace, "shop", tmp_path), *site.kubeconfig)
    loop.applied(site.cluster, namespace, "shop", commit)

    site.install("rbac.watchAll=false", "rbac.impersonate={asbuilt}")
    run(*kubectl, "wait", "crd/stacksets.asbuilt.dev", "--for=condition=Established", code=0)
    spec = set_spec({"folders": {"pattern": "{app}", "exclude": ["shop"]}}, "${{ app }}")
    owner = create_set(site.control_plane.connect(), namespace, repository, spec, token=bot.token)
    owner.stack("a").wait()
    owner.cluster.patch(owner.ref, {"spec": {"template": {"spec": {"timeout": "1h"}}}})
    eventually(lambda: owner.stack("a").get()["spec"]["timeout"] == "1h")
    owner.wait("Applied", repository.push({"b/a.json": None}))
    assert owner.names() == {"a"}
    assert controller.terminate() == 0
    run(*kubectl, "delete", "stacksets,stacks", "--all", "-n", namespace, code=0)


def test_who_may_do_what(site):
    site.install("rbac.watchAll=false", "rbac.impersonate={asbuilt}")
    namespace = ("-n", create_namespace(site.cluster, unique("team")))
    assert site.may(CONTROLLER, "impersonate", "serviceaccounts/asbuilt", *namespace)
    for verb, what in (
        ("impersonate", "serviceaccounts/other"),
        ("impersonate", "users"),
        ("list", "secrets"),
        ("get", "secrets"),
        ("create", "deployments"),
    ):
        assert not site.may(CONTROLLER, verb, what, *namespace), (verb, what)

    for role in ("view", "admin"):
        binding = ("rolebinding", role, f"--clusterrole={role}", f"--user={role}")
        run("kubectl", *site.kubeconfig, *namespace, "create", *binding, code=0)
    eventually(lambda: site.may("view", "list", "stacks", *namespace))
    eventually(lambda: site.may("admin", "create", "stacks", *namespace))
    assert not site.may("view", "patch", "stacks", *namespace)
    assert not site.may("admin", "patch", "stacks", "--subresource=status", *namespace)

    # A set is worth as much as the Stacks that it makes, so nobody has more rights to one.
    for verb, user in (("list", "view"), ("create", "view"), ("create", "admin")):
        expected = (verb, user) != ("create", "view")
        assert site.may(user, verb, "stacksets", *namespace) is expected, (verb, user)
    assert not site.may("admin", "patch", "stacksets", "--subresource=status", *namespace)
    assert not site.may(CONTROLLER, "create", "namespaces")


def test_optional_objects_are_valid_and_the_crd_outlasts_the_release(site):
    site.install(
        "dashboards.enabled=true",
        "podDisruptionBudget.enabled=true",
        "ingress.enabled=true,ingress.host=hooks.example,ingress.tlsSecretName=hooks",
    )
    kinds = {
        each["kind"]
        for each in yaml.safe_load_all(site.helm("get", "manifest", "asbuilt").out)
        if each
    }
    assert kinds >= {"ConfigMap", "Ingress", "PodDisruptionBudget"}
    site.helm("uninstall", "asbuilt", "--wait")
    for name in ("stacks.asbuilt.dev", "stacksets.asbuilt.dev"):
        assert "deletionTimestamp" not in site.cluster.get(ObjectRef(*CRD, "", name))["metadata"]


def test_the_prometheus_operators_crds_accept_the_monitoring_objects(site, corpus):
    setup = corpus / "kube-prometheus" / "after" / "setup"
    for kind in ("servicemonitor", "prometheusrule"):
        [definition] = setup.glob(f"*{kind}CustomResourceDefinition.yaml")
        run("kubectl", *site.kubeconfig, "create", "-f", definition, code=0)
        run(
            "kubectl",
            *site.kubeconfig,
            "wait",
            "--for=condition=Established",
            "-f",
            definition,
            code=0,
        )
    site.install("serviceMonitor.enabled=true", "prometheusRule.enabled=true")
    listing = ("get", "servicemonitors,prometheusrules", "-n", HOME, "-o", "name")
    assert len(run("kubectl", *site.kubeconfig, *listing, code=0).out.split()) == 2
