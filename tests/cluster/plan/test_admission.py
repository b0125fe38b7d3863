"""A plan knows whether the server would take the pods, and whether its objects fit together."""

import pytest

from tests.cluster.plan.test_requests import act_as
from tests.support import manifests as m
from tests.support.manifests import CONTAINER, POD_SPEC, edited
from tests.support.objects import unique
from tests.support.planning import warnings
from tests.support.waiting import eventually

ENFORCE = "metadata.labels['pod-security.kubernetes.io/enforce']"
MEMORY = f"{CONTAINER}.resources.limits.memory"
ROBOT = m.manifest("v1", "ServiceAccount", "robot")


def web(memory="512Mi", size=2, name="web", strategy="Recreate"):
    changes = {MEMORY: memory, "spec.replicas": size, "spec.strategy.type": strategy}
    return edited(m.workload("Deployment", name), changes)


def limit(memory):
    rule = {"type": "Container", "max": {"memory": memory}}
    return m.manifest("v1", "LimitRange", "rule", spec={"limits": [rule]})


def quota(**hard):
    return m.manifest("v1", "ResourceQuota", "room", spec={"hard": hard})


def counted(stack, rule):
    eventually(lambda: stack.live(rule, "status.hard") == stack.live(rule, "spec.hard"))
    return rule


def errors(plan):
    return " ".join(each.message for each in plan.errors)


def test_a_pod_that_a_limit_range_refuses_is_known_before_the_old_ones_go(stack):
    stack.put(limit("1Gi"))
    stack.apply(web())
    [error] = eventually(lambda: stack.plan(web("2Gi")).errors)
    assert "would refuse its pods: maximum memory usage per Container is 1Gi" in error.message
    assert error.origin.file.endswith("deployment-web.yaml")

    large = {"resources": {"limits": {"memory": "2Gi"}}}
    others = [m.workload(kind, kind.lower(), **large) for kind in ("StatefulSet", "DaemonSet")]
    hook = m.annotated(m.job("hook", **large), "helm.sh/hook", "post-upgrade")
    assert len(stack.plan(web(), *others, m.job(**large), m.cron_job(**large), hook).errors) == 5

    idle = stack.plan(web("2Gi", size=0))
    assert (idle.errors, list(warnings(idle))) == ((), ["pod-refused"])
    assert not stack.plan(m.annotated(web("2Gi"), "asbuilt.dev/check-pods", "false")).errors


def test_a_restart_by_reloader_is_checked_though_the_workload_is_not_written(stack):
    follower = m.annotated(web("2Gi"), "configmap.reloader.stakater.com/reload", "settings")
    stack.apply(follower, m.config_map())
    stack.put(limit("1Gi"))
    eventually(lambda: "would refuse" in errors(stack.plan(follower, m.config_map(mode="wild"))))
    assert stack.plan(follower, m.config_map()).empty


def test_a_limit_range_is_judged_as_the_same_change_leaves_it(stack):
    stack.apply(limit("1Gi"), web())
    assert "maximum memory limit of 1536Mi" in errors(stack.plan(limit("1536Mi"), web("2Gi")))
    assert "maximum memory limit of 600Mi" in errors(stack.plan(limit("600Mi"), web("700Mi")))
    eventually(lambda: stack.plan(web("2Gi")).errors)  # it is deleted only after the rollout
    stack.apply(limit("2Gi"), web("2Gi"))


def test_pod_security_and_policies_judge_the_pod(stack, temporary):
    def space(level):
        return edited(m.manifest("v1", "Namespace", stack.namespace), {ENFORCE: level})

    on_host = edited(web(), {f"{POD_SPEC}.hostNetwork": True})
    stack.apply(space("baseline"), web())
    eventually(lambda: "PodSecurity" in errors(stack.plan(space("baseline"), on_host)))
    assert "PodSecurity" in errors(stack.plan(space("restricted"), on_host))
    assert "pods-unchecked" in warnings(stack.apply(space("privileged"), on_host))

    policy, binding = map(temporary, m.denial(unique("no-pods"), stack.namespace, "CREATE"))
    stack.put(edited(policy, {"spec.matchConstraints.resourceRules[0].resources": ["pods"]}))
    stack.put(binding)
    eventually(lambda: "by decree" in errors(stack.plan(space("privileged"), web())))


def test_the_apply_asks_again_before_the_old_pods_go(stack, monkeypatch):
    monkeypatch.setattr("asbuilt.apply.writes._SETTLE_SECONDS", 0)
    stack.apply(limit("4Gi"), web())
    pods = stack.pods()
    stack.write(limit("4Gi"), web("2Gi"))
    planned = stack.planned()
    stack.put(m.manifest("v1", "LimitRange", "late", spec=limit("1Gi")["spec"]))
    eventually(lambda: stack.plan().errors)
    assert "maximum memory usage" in stack.run(planned, timeout=5).failures[0].message
    assert stack.pods() == pods


def test_what_the_same_change_brings_is_no_alarm_and_hides_none(stack, temporary):
    urgent = temporary(m.manifest("scheduling.k8s.io/v1", "PriorityClass", unique("p"), value=1))
    needs = {
        f"{POD_SPEC}.serviceAccountName": "robot",
        f"{POD_SPEC}.priorityClassName": urgent["metadata"]["name"],
    }
    stack.put(limit("1Gi"))
    stack.apply(web())
    assert '"robot" not found' in errors(stack.plan(urgent, edited(web(), needs)))
    eventually(lambda: "maximum" in errors(stack.plan(ROBOT, urgent, edited(web("2Gi"), needs))))
    assert list(warnings(stack.apply(ROBOT, urgent, edited(web(), needs)))) == ["all-down"]


def test_a_quota_that_is_full_of_the_pods_that_go_is_no_alarm(stack):
    stack.put(room := quota(**{"limits.memory": "1Gi", "pods": "2"}))
    counted(stack, room)
    stack.apply(web())
    assert list(warnings(stack.apply(edited(web(), {f"{CONTAINER}.args": ["x"]})))) == ["all-down"]
    assert "allows 1Gi of limits.memory, and this change needs 1200Mi" in errors(
        stack.plan(web("600Mi"))
    )
    assert "allows 2 of pods" in errors(stack.plan(web("100Mi", size=3)))
    assert not stack.plan(web(size=1), web(size=1, name="other")).errors
    assert "must specify" in errors(stack.plan(edited(web(), {MEMORY: ...})))
    rolling = stack.plan(web(strategy="RollingUpdate"))
    assert (rolling.errors, list(warnings(rolling))) == ((), ["no-room-to-roll"])


def test_an_account_that_may_not_make_pods_gets_a_note(stack):
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": ["*"], "resources": ["deployments", "secrets", "leases"], "verbs": ["*"]},
    ]
    stack.put(m.rbac("Role", "deploys", rules=rules))
    stack.put(m.binding("deploys", "Role", "deploys", "deployer"))
    act_as(stack, "view", eventually)
    stack.apply(web())
    assert "may not create pods" in warnings(stack.apply(web("1Gi")))["pods-unchecked"]


def test_only_a_new_template_or_more_pods_cost_a_dry_run(stack, audit):
    def dry_runs(*manifests):
        with audit() as requests:
            stack.plan(*manifests)
            stack.cluster.request("GET", "/version")  # the log trails the last answer
        return sum(each.resource == "pods" and each.dry_run for each in requests)

    other = web(name="other")
    stack.apply(web(), other)
    changes = web(), web(size=1), m.annotated(web(), "a", "b"), web(size=3), web("1Gi")
    assert [dry_runs(each, other) for each in changes] == [0, 0, 0, 1, 1]


def test_two_services_cannot_have_one_node_port(stack):
    ports = [{"port": 80, "nodePort": 30007}]
    plan = stack.plan(*(m.service(name, type="NodePort", ports=ports) for name in "ab"))
    assert "both ask for the nodePort 30007" in errors(plan)


@pytest.mark.parametrize(
    ("hard", "make"),
    [
        ({"count/services": "1"}, m.service),
        ({"requests.storage": "1500Mi"}, m.claim),
        ({"limits.memory": "1500Mi"}, lambda name: web(name=name)),
    ],
    ids=["count", "storage", "pods"],
)
def test_objects_whose_sum_exceeds_a_quota(stack, hard, make):
    room = quota(**hard)
    assert "would exceed the quota" in errors(stack.plan(room, make("a"), make("b")))
    stack.put(room)
    counted(stack, room)
    assert "would exceed the quota" in errors(stack.plan(make("a"), make("b")))
    assert not stack.plan(make("a")).errors


def test_a_definition_that_gets_stricter_than_its_objects(stack, group):
    def crd(size=None, **more):
        return m.definition(group, **more, size={"type": "integer"} | (size or {}))

    text = {"type": "string"}
    widget = m.widget(group, size=9, colour="red")
    stack.apply(crd(colour=text), widget)
    stack.put(m.widget(group, "v1", "theirs", size=7))
    small = crd({"maximum": 5}, colour=text)

    def said(*manifests):
        plan = stack.plan(*manifests)
        assert not plan.errors
        return " ".join(each.message for each in plan.warnings if each.code == "schema-mismatch")

    assert "gadget does not fit" in said(small, widget)
    assert "spec.size: should be less than or equal to 5" in said(small, widget)
    assert "theirs does not fit" in said(small, widget)
    assert "spec.colour: the schema has no such field" in said(crd(), widget)
    ruled = {"x-kubernetes-validations": [{"rule": "self < 8", "message": "too large"}]}
    assert "spec.size: too large" in said(crd(ruled, colour=text), widget)
    assert "spec.size" in errors(stack.plan(small, m.widget(group, size=8, colour="red")))

    required = "spec.versions[0].schema.openAPIV3Schema.properties.spec.required"
    assert "spec.tier" in said(edited(crd(colour=text, tier=text), {required: ["tier"]}), widget)
    defaulted = crd(colour=text, tier=text | {"default": "a"})
    assert not stack.plan(edited(defaulted, {required: ["tier"]}), widget).warnings
