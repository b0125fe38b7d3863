"""Risks that depend on what runs: each where it appears, and where it must not."""

from asbuilt.plan.risks.codes import Risk
from tests.cluster.plan.test_requests import act_as
from tests.support import manifests as m
from tests.support.manifests import CONTAINER, edited
from tests.support.objects import unique

LABELS = "spec.template.metadata.labels"
NEW_IMAGE = {f"{CONTAINER}.image": "registry.example/web:2"}
KEEP = m.config_map()  # so that the stack is never empty


def said(plan):
    assert not plan.errors
    found = {}
    for each in plan.warnings:
        if each.code in (*Risk, "risk-unchecked"):
            found[each.code] = f"{found.get(each.code, '')} {each.message}"
    return found


def web(replicas=2, name="web", **labels):
    labels = {"app": name, "tier": "front", **labels}
    return edited(m.workload("Deployment", name), {"spec.replicas": replicas, LABELS: labels})


def budget(name="web", **spec):
    selector = {"matchLabels": {"tier": "front"}}
    return m.manifest("policy/v1", "PodDisruptionBudget", name, spec={"selector": selector, **spec})


def labelled_pod(**labels):
    return edited(m.pod(), {"metadata.labels": labels})


def test_a_service_left_with_no_pods(stack):
    front = m.service(selector={"tier": "front"})
    assert said(stack.apply(KEEP, web(), front, m.service("early"))) == {}

    for wanted in (
        (web(), m.service(selector={"tier": "typo"})),
        (web(tier="back"), front),
        (web(0), front),
        (front,),
    ):
        found = said(stack.plan(KEEP, *wanted, m.service("early")))
        assert list(found) == ["service-without-pods"]
        assert f"Service {stack.namespace}/web is left" in found["service-without-pods"]
        assert "early" not in found["service-without-pods"]
    for wanted in (
        (edited(web(1), NEW_IMAGE), front),
        (web(tier="back"), m.service(selector={"tier": "back"})),
        (web(name="renamed"), front),
        (),
    ):
        assert said(stack.plan(KEEP, *wanted)) == {}

    stack.put(m.service("theirs"))
    stack.put(m.service("their-web", selector={"app": "web"}))
    assert "their-web is left" in said(stack.plan(KEEP))["service-without-pods"]
    stack.put(labelled_pod(app="web", tier="front"))
    assert said(stack.plan(KEEP, front)) == {}


def test_labels_that_no_template_has(stack):
    db = edited(m.workload("StatefulSet", "db"), {"spec.replicas": 2, f"{LABELS}.chart": "1"})
    second = m.service("second", selector={"statefulset.kubernetes.io/pod-name": "db-1"})
    leader = m.service("leader", selector={"app": "db", "role": "leader"})
    stack.apply(db, second, leader)
    stack.edit(m.pod("db-0"), {"metadata": {"labels": {"role": "leader"}}})

    assert said(stack.plan(edited(db, {f"{LABELS}.chart": "2"}), second, leader)) == {}
    found = said(stack.plan(edited(db, {"spec.replicas": 1}), second, leader))
    assert "/second is left" in found["service-without-pods"]
    assert "leader" not in found["service-without-pods"]


def test_a_budget_that_cannot_hold(stack):
    two = budget(minAvailable=2)
    assert said(stack.apply(web(3), two)) == {}

    shrunk = said(stack.plan(web(1), two))["budget-cannot-hold"]
    assert "needs 2 available pods, and has only 1 afterwards" in shrunk
    assert list(said(stack.plan(web(3), budget(minAvailable=4)))) == ["budget-cannot-hold"]
    at_once = edited(web(3), NEW_IMAGE | {"spec.strategy": {"type": "Recreate"}})
    found = said(stack.plan(at_once, budget(maxUnavailable=1)))
    assert "Recreate" in found["all-down"]
    assert "has 0 while Deployment" in found["budget-cannot-hold"]
    assert list(said(stack.plan(at_once, budget(maxUnavailable="100%")))) == ["all-down"]
    for wanted in (
        (web(2), two),
        (edited(web(3), NEW_IMAGE), two),
        (web(1), budget(minAvailable="50%")),
        (web(1), web(1, "second"), two),
        (web(1),),
        (web(3), two, budget("early", minAvailable=1, selector={"matchLabels": {"a": "b"}})),
    ):
        assert said(stack.plan(*wanted)) == {}

    stack.put(budget("theirs", minAvailable=2))
    assert "/theirs needs" in said(stack.plan(web(1)))["budget-cannot-hold"]
    stack.put(labelled_pod(tier="front"))
    assert said(stack.plan(web(1), two)) == {}


def test_replacements_rights_and_privileges_reach_the_plan(stack, audit):
    stack.apply(web(), m.service(), m.binding("edit"))

    with audit() as requests:
        assert said(stack.plan(edited(web(), NEW_IMAGE), m.service(), m.binding("edit"))) == {}
    assert "poddisruptionbudgets" not in {each.resource for each in requests}
    moved = edited(web(), {"spec.selector.matchLabels.tier": "front"})
    found = said(stack.plan(moved, m.service(), m.binding("edit")))
    assert list(found.keys() - {"all-down"}) == ["replaced"]
    assert "it is replaced" in found["all-down"]
    assert "spec.selector" in found["replaced"]
    assert "rbac-widened" not in said(stack.plan(web(), m.service(), m.binding("view")))
    root = edited(web(), {f"{m.POD_SPEC}.hostPID": True})
    found = said(stack.plan(root, m.service(), m.binding("admin")))
    assert found.keys() == {"replaced", "rbac-widened", "privileged"}


def test_what_may_not_be_listed_is_said_to_be_unchecked(stack, temporary, eventually):
    stack.apply(KEEP, web())
    stack.put(m.service())
    kinds = ["secrets", "configmaps", "pods", "deployments", "replicasets"]
    rule = {"apiGroups": ["", "apps"], "resources": kinds, "verbs": ["*"]}
    stack.put(temporary(narrow := m.rbac("ClusterRole", unique("narrow"), rules=[rule])))
    act_as(stack, narrow["metadata"]["name"], eventually)

    found = said(stack.plan(KEEP, web(0)))

    assert list(found) == ["risk-unchecked"]
    assert "each Service in" in found["risk-unchecked"]
