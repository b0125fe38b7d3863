"""What the pages say, to whom, and what they ask of the API server."""

import json
import re
from collections import Counter
from functools import partial

import pytest

from asbuilt.api.install import ensure_crd
from asbuilt.api.stack import API_VERSION
from asbuilt.core import marks
from asbuilt.core.objects import CONFIG_MAP, STACK, STACK_SET, Kind, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.discovery import Discovery
from asbuilt.web import live
from asbuilt.web.fleet import serves
from asbuilt.web.viewer import Viewer
from tests.support import kubeconfigs
from tests.support.access import VIEWER, viewer
from tests.support.commands import ASBUILT
from tests.support.instances import define_kind, serve_usage
from tests.support.objects import live_pods, ready_pods, unique
from tests.support.repositories import config_map, deployment
from tests.support.ui import kubeconfig_of, put_stack, ui_of

CANARY = "canary-7f3a91"
SENSITIVE = """\
apiVersion: asbuilt.dev/v1alpha1
kind: Blueprint
inputs: {key: {type: string, sensitive: true}}
components:
  main: {helm: {chart: chart, values: {key: "${{ inputs.key }}"}}}
"""


@pytest.fixture
def applied(asbuilt, cluster, namespace, tmp_path):
    """A stack from the command line. Gives the paths of its page, and of its instance's."""
    (folder := tmp_path / "shop").mkdir()
    (folder / "web.json").write_text(deployment())
    (folder / "settings.json").write_text(config_map())
    asbuilt("apply", folder, "-n", namespace, "--yes", code=0)
    [pod] = ready_pods(cluster, namespace, 1)
    return f"/stacks/{namespace}/shop", f"/stacks/{namespace}/shop/pods/{namespace}/{pod}"


def serving_groups(cluster, edit):
    """The same server, whose API groups seem to be what `edit` makes of them."""

    def fetch(path, accept):
        found = cluster.request("GET", path, accept=accept).body
        return found | {"items": edit(found["items"])} if path == "/apis" else found

    cluster.discovery = Discovery(fetch)
    return cluster


def test_a_stack_from_the_command_line_with_no_crd(applied, sandbox, cluster, namespace):
    def without_ours(groups):
        return [each for each in groups if each["metadata"]["name"] != "asbuilt.dev"]

    stack, instance = applied
    [pod] = live_pods(cluster, namespace).values()
    with ui_of(serving_groups(sandbox.control_plane.connect(), without_ours), namespace) as ui:
        assert "incomplete" not in ui.showing("/", "Applied shop", "1 of 1", "web 1").text
        ui.showing(stack, "✓ ready · 2 objects", "Current", "2 created", "No Stack follows")
        ui.showing(instance, pod["metadata"]["uid"], "An apply created its workload", "no metrics")
        cluster.delete(ObjectRef(*CONFIG_MAP, namespace, "settings"))
        ui.showing("/", "NotReady shop", "settings: it does not exist")
        gone = ui.get(f"{instance}x")
        assert (gone.status, ui.get(f"{stack}x").status) == (404, 404)
        assert "See the instances of" in gone.text
        ui.showing(instance.replace("/shop/", "/other/"), "There is no stack", "See all stacks")


def test_an_open_page_costs_watches_and_no_polling(
    applied, sandbox, cluster, namespace, audit, monkeypatch, tmp_path
):
    """Also for an account that is refused much, where a retry would be polling too."""
    monkeypatch.setattr(live, "_HOLD_SECONDS", 6)  # longer than any pause before a retry
    viewer(cluster, namespace)
    account = kubeconfig_of(sandbox, namespace, VIEWER, tmp_path)
    kubeconfigs.new_admin(cluster, namespace, "owner")
    owner = kubeconfig_of(sandbox, namespace, "owner", tmp_path)
    with (
        audit() as requests,
        ui_of(Cluster.connect(account)) as limited,
        ui_of(Cluster.connect(owner)) as ui,
    ):
        looks = [partial(each.get, path) for each in (limited, ui) for path in ("/", *applied)]
        tag = [look() for look in looks][-2].headers["Etag"]
        cluster.create(json.loads(config_map("unrelated", namespace)))
        # No page shows that, so this one waits until the server gives up.
        assert ui.get(applied[0], If_None_Match=tag).status == 304
        assert {look().status for look in looks * 3} == {200}
    own = [each for each in requests if each.user.startswith(f"system:serviceaccount:{namespace}")]
    assert {each.verb for each in own if each.resource} == {"list", "watch"}
    asked = Counter(each for each in own if (each.verb, each.code) != ("watch", 200))
    # Discovery, which has no resource, is read again where the Stack's CRD is missing.
    assert {each for each, count in asked.items() if count > (1 if each.resource else 3)} == set()


def test_a_crd_that_comes_later_is_noticed(sandbox, cluster, eventually):
    user, kind = Viewer(sandbox.control_plane.connect()), Kind(f"{unique('ui')}.test", "Late")
    assert not serves(user.look(), kind)
    define_kind(cluster, *kind)
    eventually(lambda: serves(user.look(), kind))
    user.stop()


def test_a_held_set_and_a_stack_that_is_only_observed(cluster, namespace, applied):
    ensure_crd(cluster)
    ensure_crd(cluster, STACK_SET)
    spec = {"source": {"url": "git@a.example:b"}, "apply": "never"}
    metadata = {"name": "apps", "namespace": namespace, "labels": {marks.SHARD: "nobody"}}
    owner = {"apiVersion": API_VERSION, "kind": STACK_SET.name, "metadata": metadata}
    template = {"metadata": {"name": "a"}, "spec": spec}
    cluster.create(owner | {"spec": {"generate": {"list": [{"a": "b"}]}, "template": template}})
    held = {"type": "Ready", "status": "False", "reason": "Held", "message": "5 would go"}
    status = {"conditions": [held | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}
    cluster.apply(owner | {"status": status}, subresource="status")
    cluster.create(observer := owner | {"kind": STACK.name, "spec": spec})
    with ui_of(cluster, namespace) as ui:
        ui.showing("/", f"{namespace}/apps", "5 would go", f"approve --set apps -n {namespace}")
        ui.showing(f"/stacks/{namespace}/apps", "Its instances are not known", "asbuilt run")
        status = {"observed": [f"web/apps/Deployment/{namespace}/web"]}
        cluster.apply(observer | {"status": status}, subresource="status")
        ui.showing(f"/stacks/{namespace}/apps", "1 ready, 1 wanted")


def test_a_user_with_one_namespace_and_no_secrets(applied, sandbox, cluster, namespace, tmp_path):
    stack, instance = applied
    viewer(cluster, namespace)
    with ui_of(Cluster.connect(kubeconfig_of(sandbox, namespace, VIEWER, tmp_path))) as ui:
        fleet = ui.showing("/", "Unknown shop", "1 of 1", "may be incomplete", "asbuilt ui -n")
        assert re.search(f"may not list [^.]*Secrets in {namespace}", fleet.text)
        why = f"is not known: its record is a Secret in {namespace}, which you may not list"
        ui.showing(stack, f"Its history {why}", "components are not known", "1 ready, 1 wanted")
        assert "asbuilt restart" not in ui.showing(instance, f"That {why}", "UID").text
        ui.showing(f"{stack}x", "carries its mark", "there may be no such stack")

        role = {"kind": "ClusterRole", "name": "admin"}
        cluster.create({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "roleRef": role,
            "metadata": {"name": "promoted", "namespace": namespace},
            "subjects": [{"kind": "ServiceAccount", "name": VIEWER, "namespace": namespace}],
        })  # fmt: skip
        ui.showing("/", "Applied shop", f"so only those in {namespace}", Cache_Control="max-age=0")


def test_a_user_who_may_see_nothing_is_not_told_that_there_is_nothing(cluster, namespace):
    with ui_of(cluster.as_service_account(namespace, "default"), namespace) as ui:
        fleet = ui.showing("/", f"Secrets or workloads in {namespace}", "asbuilt ui -n NAME")
        assert "No stack" not in fleet.text
        page = ui.showing(f"/stacks/{namespace}/shop", "Its instances are not known", "forbidden")
        assert "no workloads" not in page.text
        path = f"/stacks/{namespace}/shop/pods/{namespace}/web"
        assert ui.showing(path, "You may not see this", "Ask for the verbs").status == 403


def test_a_crash_is_not_called_ready_for_a_status_that_is_old(applied, cluster, namespace, node):
    put_stack(cluster, namespace, "shop")
    with ui_of(cluster, namespace) as ui:
        ui.showing(applied[0], "Ready: all that was applied")
        node.tell(namespace, applied[1].rpartition("/")[2], "crash")
        page = ui.showing(applied[0], "CrashLoopBackOff: some of its pods", "Stack says Applied")
        assert "Ready: all" not in page.text
        ui.showing("/", "1 stack, 0 ready")


def test_a_stack_in_another_cluster_is_read_through_the_user_s_own_context(
    applied, sandbox, cluster, namespace, new_stack, origin
):
    tracked = new_stack(origin, cluster={"secretRef": {"name": "edge"}})

    def say_it_is_at(server):
        status = {"cluster": {"secret": "edge", "server": server, "uid": ""}}
        cluster.patch(tracked.ref, {"status": status}, subresource="status")

    say_it_is_at("edge.example")
    with ui_of(cluster, namespace) as ui:
        ui.showing("/", "in cluster edge", "not known")
        ui.showing(applied[0], "instances are not known", "none of your contexts has the server")
        say_it_is_at(cluster.address)
        ui.showing(applied[0], "read through your context", "1 ready, 1 wanted")
        ui.showing(applied[1], "An apply created its workload", "--all-containers --context")


def test_cpu_and_memory(applied, cluster, namespace, monkeypatch):
    pods = {"resource": "pods", "scope": "Namespaced", "responseKind": {"kind": "PodMetrics"}}
    versions = [{"version": "v1beta1", "resources": [pods]}]
    metrics = {"metadata": {"name": "metrics.k8s.io"}, "versions": versions}
    serve_usage(monkeypatch, namespace)
    with ui_of(serving_groups(cluster, lambda groups: [*groups, metrics]), namespace) as ui:
        ui.showing(applied[1], "CPU 250m", "Memory 96Mi")


def test_no_page_shows_a_secret_also_while_its_apply_runs(
    background, api_proxy, cluster, namespace, node, tmp_path, eventually
):
    (templates := tmp_path / "vault" / "chart" / "templates").mkdir(parents=True)
    (templates.parent / "Chart.yaml").write_text("{apiVersion: v2, name: a, version: 1.0.0}")
    (templates / "web.yaml").write_text(deployment(image="registry.example/web:{{ .Values.key }}"))
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
    (templates / "login.yaml").write_text(json.dumps(secret | {"stringData": {"a": CANARY}}))
    (tmp_path / "vault" / "blueprint.yaml").write_text(SENSITIVE)
    node.rule(namespace, "web", "no-image")  # the kubelet then quotes the image
    write = api_proxy.on("hold answer", r"^PATCH \S+/deployments/web\?(?!.*dryRun)")
    flags = ("-n", namespace, "--yes", "--no-wait", f"--input=key={CANARY}")
    apply = background(*ASBUILT, "apply", tmp_path / "vault", *flags, env=api_proxy.env)
    write.wait()
    [pod] = eventually(lambda: live_pods(cluster, namespace))
    stack = f"/stacks/{namespace}/vault"
    with ui_of(cluster, namespace) as ui:
        for _ in ("before the write is recorded", "after"):
            for path in ("/", "/grid", stack, f"{stack}/pods/{namespace}/{pod}"):
                words = ["ImagePullBackOff"] * (path != "/grid")
                assert CANARY not in ui.showing(path, "(sensitive)", *words).html
            assert "No stack matches" in ui.get("/", f"q={CANARY}").text
            write.end()
            assert apply.popen.wait(60) == 0
