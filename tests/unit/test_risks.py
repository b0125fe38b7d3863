"""Risks that need no cluster: each where it appears, and where it must not."""

from dataclasses import replace

import pytest

from asbuilt.core.errors import Notice
from asbuilt.core.objects import ObjectRef
from asbuilt.plan.model import Action, Fate
from asbuilt.plan.review import steps
from asbuilt.plan.risks import downtime, privileges, rights
from asbuilt.plan.risks.codes import Risk
from asbuilt.report.document import document
from asbuilt.report.saved import load, outdated, save
from tests.support import manifests as m
from tests.support import plans
from tests.support.manifests import CONTAINER, POD_SPEC, edited
from tests.support.plans import change, workload


@pytest.mark.parametrize(
    ("kind", "strategy", "limits", "size", "why"),
    [
        ("Deployment", "Recreate", {}, 3, "Recreate"),
        ("Deployment", "Replace", {}, 3, "it is replaced"),
        ("Deployment", "RollingUpdate", {"maxUnavailable": "100%"}, 3, "maxUnavailable"),
        ("Deployment", "RollingUpdate", {"maxUnavailable": 3}, 3, "maxUnavailable"),
        ("Deployment", "RollingUpdate", {"maxUnavailable": 1, "maxSurge": 1}, 1, "only one"),
        ("Deployment", "RollingUpdate", {"maxUnavailable": "25%", "maxSurge": 0}, 1, "only one"),
        ("Deployment", "RollingUpdate", {"maxUnavailable": "25%", "maxSurge": "25%"}, 1, None),
        ("Deployment", "RollingUpdate", {"maxUnavailable": "99%"}, 3, None),
        ("Deployment", "RollingUpdate", {"maxUnavailable": 2}, 3, None),
        ("Deployment", "RollingUpdate", {}, 1, None),
        ("StatefulSet", "RollingUpdate", {}, 1, "only one"),
        ("StatefulSet", "RollingUpdate", {}, 2, None),
        ("DaemonSet", "RollingUpdate", {"maxUnavailable": 1, "maxSurge": 0}, 1, "only one"),
        ("DaemonSet", "RollingUpdate", {"maxUnavailable": "70%"}, 3, "maxUnavailable"),
        ("DaemonSet", "RollingUpdate", {"maxUnavailable": 1}, 3, None),
        ("DaemonSet", "RollingUpdate", {"maxUnavailable": 0, "maxSurge": 1}, 1, None),
    ],
)
def test_all_down(kind, strategy, limits, size, why):
    ref = ObjectRef("apps", kind, "shop", "web")
    rolled = replace(workload("web", Fate.RESTARTED, "abc"[:size], strategy=strategy), ref=ref)
    field = "strategy" if kind == "Deployment" else "updateStrategy"
    found = downtime.all_down([rolled], {ref: {"spec": {field: {"rollingUpdate": limits}}}})
    assert why in found[ref] if why else not found


@pytest.mark.parametrize(
    ("moved", "down"),
    [
        (workload("w", Fate.KEPT, "ab", (2, 3)), False),
        (workload("w", Fate.STALE, "ab"), False),
        (workload("w", Fate.RESTARTED, "", (2, 2)), False),  # none runs
        (workload("w", Fate.RESTARTED, "a", kind="Job"), False),
        (workload("w", Fate.RESTARTED, "", (2, None), pods_seen=False), True),
        (workload("w", Fate.RESTARTED, "", (0, 2), pods_seen=False), False),
    ],
)
def test_recreate_is_a_risk_only_where_instances_restart(moved, down):
    assert bool(downtime.all_down([replace(moved, strategy="Recreate")], {})) is down


def at_home(manifest):
    is_global = manifest is None or manifest["kind"].startswith("Cluster")
    return manifest if is_global else edited(manifest, {"metadata.namespace": "shop"})


def changes(*pairs):
    return [change(at_home(before), at_home(after)) for before, after in pairs]


def role(verbs, resources="pods", kind="Role", name="reader", **rule):
    rule = {"apiGroups": [""], "verbs": verbs.split(), "resources": resources.split(), **rule}
    return m.rbac(kind, name, rules=[rule])


def urls(*paths):
    return m.rbac("ClusterRole", "u", rules=[{"verbs": ["get"], "nonResourceURLs": list(paths)}])


VIEW, EDIT = m.binding("view"), m.binding("edit")
OWN, TO_OTHER = m.binding("reader", "Role"), m.binding("other", "Role")
EVERYWHERE = edited(VIEW, {"kind": "ClusterRoleBinding", "subjects[0].namespace": "shop"})
BOTH = edited(VIEW, {"subjects": [*VIEW["subjects"], {"kind": "Group", "name": "devs"}]})
PART = role("get", kind="ClusterRole")
JOINS = edited(PART, {"metadata.labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}})
LIVE = {"view": role("get"), "edit": role("get update"), "reader": role("get")}


@pytest.mark.parametrize(
    ("pairs", "said"),
    [
        ([(role("get"), role("get list"))], "Role shop/reader now also allows list on pods"),
        ([(role("get"), role("get", "pods secrets"))], "now also allows get on secrets"),
        ([(role("get"), role("*"))], "* on pods"),
        ([(role("get", resourceNames=["a"]), role("get"))], "get on pods"),
        ([(role("get"), role("get", "pods pods/exec"))], "get on pods/exec"),
        ([(urls("/healthz"), urls("/*"))], "get on /*"),
        ([(PART, JOINS)], "adds its rules to the ClusterRole view"),
        ([(None, VIEW)], "gives ServiceAccount shop/default the ClusterRole view in shop"),
        ([(VIEW, BOTH)], "gives Group devs the"),
        ([(VIEW, EDIT)], "the ClusterRole edit"),
        ([(VIEW, m.binding("unreadable"))], "the ClusterRole unreadable"),
        ([(VIEW, None), (None, EVERYWHERE)], "in the whole cluster"),
        ([(None, role("get")), (None, OWN)], "Role reader in shop, which allows get on pods"),
        ([(role("get list"), role("get"))], None),
        ([(role("get list"), role("list get"))], None),
        ([(role("*", "*"), role("delete", "secrets"))], None),
        ([(role("get", "*/status"), role("get", "pods/status"))], None),
        ([(role("get"), role("get", resourceNames=["a"]))], None),
        ([(urls("/api/*"), urls("/api/v1"))], None),
        ([(JOINS, PART)], None),
        ([(role("get"), None), (VIEW, None)], None),
        ([(BOTH, VIEW)], None),
        ([(EDIT, VIEW)], None),
        ([(VIEW, None), (None, m.binding("view", name="renamed"))], None),
        ([(EVERYWHERE, None), (None, VIEW)], None),
        ([(role("get"), None), (None, role("get", name="other")), (OWN, TO_OTHER)], None),
        ([(role("get"), edited(role("get"), {"rules": "(sensitive)"}))], None),
    ],
)
def test_wider_rbac(pairs, said):
    found = list(rights.widened(changes(*pairs), lambda ref: LIVE.get(ref.name)))
    assert [said in each.message for each in found] == [True] if said else not found


def context(make=m.web, **fields):
    return make(securityContext=fields)


ROOT = context(privileged=True)
HOST_PATH = {f"{POD_SPEC}.volumes": [{"name": "v", "hostPath": {"path": "/var/run"}}]}


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (m.web(), ROOT, "pods of Deployment shop/web get a privileged container"),
        (None, context(m.cron_job, privileged=True), "a privileged container"),
        (None, m.pod(hostPID=True), "hostPID"),
        (ROOT, edited(ROOT, {f"{POD_SPEC}.hostNetwork": True}), "get hostNetwork"),
        (m.web(), context(capabilities={"add": ["SYS_ADMIN"]}), "the capability SYS_ADMIN"),
        (m.web(), edited(m.web(), HOST_PATH), "the node's path /var/run"),
        (ROOT, edited(ROOT, {f"{CONTAINER}.image": "web:2"}), None),
        (ROOT, m.web(), None),
        (ROOT, None, None),
        (m.web(), context(privileged=False), None),
        (m.web(), context(capabilities={"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]}), None),
        (None, m.config_map(privileged="true"), None),
    ],
)
def test_privileged_pods(before, after, said):
    found = list(privileges.gained(changes((before, after))))
    assert [said in each.message for each in found] == [True] if said else not found


def test_an_orphaned_pod_gains_nothing():
    assert not list(privileges.gained([change(None, at_home(ROOT), Action.ORPHAN)]))


def test_risks_are_in_the_json_and_in_no_digest_or_step():
    calm = plans.upgrade()
    warnings = (Notice("moved", "-"), *(Notice(each.value, "!") for each in reversed(Risk)))
    risky = replace(calm, warnings=warnings)
    assert [each["code"] for each in document(risky)["risks"]] == list(Risk)
    assert len(document(risky)["warnings"]) == len(warnings)
    assert (risky.digest, steps(risky)) == (calm.digest, steps(calm))
    assert outdated(load(save(calm), "plan.json"), risky) == []
