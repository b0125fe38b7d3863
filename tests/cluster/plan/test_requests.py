"""What a plan asks of the server, and the rights that it needs."""

import json

import pytest

from asbuilt.core.objects import Kind
from asbuilt.kube.transport import Transport
from asbuilt.report.document import document
from tests.support import manifests as m
from tests.support.manifests import edited
from tests.support.objects import unique
from tests.support.planning import actions


def act_as(stack, role, eventually):
    stack.put(m.manifest("v1", "ServiceAccount", "deployer"))
    stack.put(m.binding(role, name="deployer", account="deployer"))
    stack.user = stack.cluster.as_service_account(stack.namespace, "deployer")
    review = {"verb": "list", "resource": "secrets", "namespace": stack.namespace}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    body = {"spec": {"resourceAttributes": review}}
    eventually(lambda: stack.user.request("POST", path, body=body).body["status"]["allowed"])


def test_making_a_plan_writes_nothing(stack, kubectl_apply, audit):
    frozen = m.config_map("frozen") | {"immutable": True}
    stack.apply(m.config_map("gone"), m.config_map(), frozen, m.claim())
    kubectl_apply(m.config_map("theirs", a="1", b="2"))
    wanted = m.config_map(a="2"), edited(frozen, {"data.a": "2"}), m.config_map("theirs", a="1")

    def versions():
        found = stack.cluster.items(Kind("", "ConfigMap"), stack.namespace)
        return {each["metadata"]["name"]: each["metadata"]["resourceVersion"] for each in found}

    before = versions()
    with audit() as requests:
        plan = stack.plan(*wanted, m.web())
    assert set(actions(plan).values()) == {"create", "update", "replace", "delete", "orphan"}
    # The log does not tell a delete's dry run from a delete; the versions do.
    assert {(each.verb, each.name) for each in requests if each.writes} <= {
        ("delete", "gone"),
        ("delete", "frozen"),
    }
    assert versions() == before


def test_unchanged_objects_cost_no_request_of_their_own(stack, audit):
    settings = [m.config_map(f"c{number}") for number in range(10)]
    others = [make(name) for make in (m.service, m.job, m.cron_job) for name in "ab"]
    others += [
        m.workload(kind, kind.lower() + n)
        for kind in ("Deployment", "StatefulSet", "DaemonSet")
        for n in "ab"
    ]
    stack.apply(*settings, *others)
    names = {each["metadata"]["name"] for each in (*settings, *others)}

    def asked_about(**options):
        with audit() as requests:
            stack.planned(**options)
            stack.cluster.request("GET", "/version")  # the log trails the last answer
        return {each.name for each in requests} & names

    assert asked_about() == set()
    assert asked_about(full=True) == names
    stack.edit(settings[0], {"data": {"mode": "wild"}})
    stack.write(*settings[:-1], m.config_map("c9", mode="wild"), *others)
    assert asked_about() == {"c0", "c9"}


def test_a_command_reads_a_large_stack_ahead_and_only_once(stack, asbuilt, audit):
    settings = [m.config_map(f"c{number}") for number in range(120)]
    stack.write(*settings)
    asbuilt("apply", *stack.arguments, "--yes", code=0)
    stack.edit(settings[0], {"data": {"mode": "wild"}})
    stack.write(*settings[:-1], m.config_map("c119", mode="wild"))
    with audit() as requests:
        shown = json.loads(asbuilt("diff", *stack.arguments, "-o", "json", code=1).out)
    assert shown == json.loads(json.dumps(document(stack.plan())))
    assert {each["name"] for each in shown["objects"]} == {"c0", "c119"}
    reads = [r.uri for r in requests if r.namespace == stack.namespace and not r.dry_run]
    assert len(reads) == len(set(reads))
    assert sum("/configmaps" in uri for uri in reads) == 1


@pytest.mark.parametrize(("disabled", "encoding"), [(False, "gzip"), (True, None)])
def test_large_answers_are_compressed_unless_the_kubeconfig_says_no(
    stack, sandbox, tmp_path, disabled, encoding
):
    stack.put(m.config_map(large="x" * 200_000))
    config = json.loads(sandbox.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["disable-compression"] = disabled
    (tmp_path / "config").write_text(json.dumps(config))
    transport = Transport.configured(str(tmp_path / "config"), None)
    path = f"/api/v1/namespaces/{stack.namespace}/configmaps"
    answer = transport.send("GET", path, transport.identity, headers={}, timeout=60)
    assert answer.headers.get("Content-Encoding") == encoding
    assert b"x" * 200_000 in answer.data


def test_a_changed_definition_has_its_objects_checked_again(stack, group, eventually):
    stack.put(m.definition(group, colour={"type": "string"}))
    eventually(lambda: not stack.plan(m.widget(group, colour="red")).errors)
    stack.apply()
    stack.put(m.definition(group, colour={"type": "integer"}))
    eventually(lambda: stack.plan().errors)


def test_a_namespaces_admin_can_do_everything_in_it(
    stack, kubectl_apply, group, temporary, eventually
):
    stack.put(m.definition(group, note={"type": "string", "nullable": True}))
    rule = {"apiGroups": [group], "resources": ["widgets"], "verbs": ["*"]}
    stack.put(temporary(widgets := m.rbac("ClusterRole", unique("widgets"), rules=[rule])))
    stack.put(m.binding(widgets["metadata"]["name"], name="widgets", account="deployer"))
    kubectl_apply(m.config_map(a="1", b="2"))
    act_as(stack, "admin", eventually)
    role = m.rbac(
        "Role", "reader", rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    )
    lasting = role, m.binding("reader", "Role"), m.config_map(a="1"), m.widget(group, note=None)
    eventually(lambda: "'note': None" in str(stack.plan(lasting[-1]).objects))  # OpenAPI lags
    stack.apply(*lasting, m.web(), m.job(), m.claim(), m.service(), createNamespace=True)
    plan = stack.apply(*lasting, m.web(args=["x"]), m.job(args=["x"]), createNamespace=True)
    assert sorted(actions(plan).values()) == ["delete", "orphan", "replace", "update"]
    assert stack.live(m.widget(group), "spec") == {"note": None}


def test_an_object_beyond_ones_rights_is_reported_beside_the_rest(stack, eventually):
    act_as(stack, "admin", eventually)
    plan = stack.plan(m.config_map(), m.rbac("ClusterRole", "beyond"))
    assert actions(plan) == {"ConfigMap/settings": "create"}
    assert "forbidden" in plan.errors[0].message
    assert plan.errors[0].origin.file.endswith("clusterrole-beyond.yaml")


@pytest.mark.parametrize("wanted", [m.config_map(mode="wild"), m.config_map("other")])
def test_a_reader_is_told_that_dry_runs_need_the_right_to_write(
    stack, temporary, eventually, wanted
):
    stack.apply(m.config_map())
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    stack.put(temporary(reader := m.rbac("ClusterRole", unique("reader"), rules=[rule])))
    act_as(stack, reader["metadata"]["name"], eventually)
    assert stack.plan().empty
    errors = stack.plan(wanted).errors
    assert errors
    assert all("need the same rights as the apply" in each.message for each in errors)
