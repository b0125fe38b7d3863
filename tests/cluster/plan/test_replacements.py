"""An object is replaced only for an immutable field, and only if its successor is valid."""

import pytest

from asbuilt.plan.model import UNKNOWN, Fate
from tests.support import manifests as m
from tests.support.manifests import CONTAINER, POD_SPEC, edited
from tests.support.objects import unique
from tests.support.planning import actions, fields, warnings

LABELS = ("spec.selector.matchLabels.app", "spec.template.metadata.labels.app")
ACCOUNT = f"{POD_SPEC}.serviceAccountName"


def test_each_kind_of_immutable_field_leads_to_a_replacement(stack, temporary):
    def cluster_wide(group, kind, **more):
        return temporary(m.manifest(f"{group}.k8s.io/v1", kind, unique("x"), **more))

    changes = [
        (m.job(), {f"{CONTAINER}.image": "registry.example/web:2"}),
        (edited(m.job("lone"), {ACCOUNT: "default"}), {ACCOUNT: ...}),
        (m.web(), dict.fromkeys(LABELS, "shop")),
        (m.workload("DaemonSet", "agent"), dict.fromkeys(LABELS, "other")),
        (m.workload("StatefulSet", "db"), {"spec.podManagementPolicy": "Parallel"}),
        (m.pod(), {"spec.containers[0].args": ["now"]}),
        (m.pod("pair"), {"spec.containers[1]": {"name": "side", "image": m.IMAGE}}),
        (m.binding("view"), {"roleRef.name": "edit"}),
        (m.config_map() | {"immutable": True}, {"data.mode": "wild"}),
        (m.secret(username="someone"), {"type": "kubernetes.io/basic-auth"}),
        (cluster_wide("storage", "StorageClass", provisioner="a.b/c"), {"parameters.tier": "a"}),
        (cluster_wide("scheduling", "PriorityClass", value=1), {"value": 2}),
        (cluster_wide("node", "RuntimeClass", handler="a"), {"handler": "b"}),
    ]
    stack.apply(*(before for before, _ in changes))
    plan = stack.apply(*(edited(*each) for each in changes))
    assert list(actions(plan).values()) == ["replace"] * len(changes)
    assert all("cannot change in place" in each.note for each in plan.objects)
    [task] = (each for each in plan.objects if each.ref.name == "task")
    assert [each.path for each in task.fields] == [f"{CONTAINER}.image"]
    assert plan.fates == {Fate.RESTARTED: 4, Fate.KEPT: 1}


def test_a_replacement_shows_what_others_had_added_as_lost(stack):
    frozen = m.config_map() | {"immutable": True}
    stack.apply(frozen)
    stack.edit(frozen, {"metadata": {"labels": {"seen": "yes"}}}, "an-operator")
    plan = stack.apply(edited(frozen, {"data.mode": "wild"}))
    assert fields(plan)["metadata.labels.seen"] == ("yes", None)


def test_a_service_is_replaced_though_it_holds_its_own_port(stack):
    first = m.service(type="LoadBalancer", loadBalancerClass="a.example/one")
    stack.apply(first)
    port = "spec.ports[0].nodePort"
    second = {port: stack.live(first, port), "spec.loadBalancerClass": "a.example/two"}
    plan = stack.apply(edited(first, second))
    assert actions(plan) == {"Service/web": "replace"}
    assert fields(plan)["spec.clusterIP"][1] == UNKNOWN


def test_a_replacement_fits_into_a_full_quota(stack, eventually):
    quota = m.manifest("v1", "ResourceQuota", "room", spec={"hard": {"count/jobs.batch": "1"}})
    # A Job that is made before the quota's first count can be missed until the next, minutes on.
    stack.apply(quota)
    eventually(lambda: stack.live(quota, "status.used") == {"count/jobs.batch": "0"})
    stack.apply(quota, m.job())
    eventually(lambda: stack.live(quota, "status.used") == {"count/jobs.batch": "1"})
    assert actions(stack.apply(quota, m.job(args=["again"]))) == {"Job/task": "replace"}


def test_a_custom_resource_is_replaced_for_an_immutable_field_and_no_other_rule(stack, group):
    def ruled(rule):
        return {"type": "integer", "x-kubernetes-validations": [{"rule": rule}]}

    crd = m.definition(group, zone=ruled("self == oldSelf"), disk=ruled("self >= oldSelf"))
    stack.apply(crd, m.widget(group, zone=1, disk=5))
    [error] = stack.plan(crd, m.widget(group, zone=1, disk=4)).errors
    assert "spec.disk" in error.message
    plan = stack.apply(crd, m.widget(group, zone=2, disk=5))
    assert actions(plan) == {"Widget/gadget": "replace"}


def test_a_volume_with_no_source_gets_one_in_place(stack):
    def with_volume(original, volume):
        spec = POD_SPEC if original["kind"] != "CronJob" else f"spec.jobTemplate.{POD_SPEC}"
        return edited(original, {f"{spec}.volumes": [{"name": "v"} | volume]})

    kinds = [m.web(), m.workload("StatefulSet", "db"), m.workload("DaemonSet", "a"), m.cron_job()]
    before = [{"emptyDir": None}, {}, {}, {"emptyDir": None}]
    after = [{"configMap": {"name": "settings"}}, {"secret": {"secretName": "login"}}] * 2
    stack.apply(*map(with_volume, kinds, before))
    plan = stack.apply(*map(with_volume, kinds, after))
    assert list(actions(plan).values()) == ["update"] * 4
    assert not any("emptyDir" in str(stack.live(each, "spec")) for each in kinds)


def test_a_typo_is_never_taken_for_an_immutable_field(stack):
    typos = [
        (m.workload("Deployment", "a"), {f"{CONTAINER}.name": "Not_A_Label"}),
        (m.workload("Deployment", "b"), {"spec.selector.matchLabels.app": "bb"}),
        (m.workload("StatefulSet", "c"), {"spec.podManagementPolicy": "Paralel"}),
        (m.job(), {f"{CONTAINER}.image": ""}),
        (m.service(), {"spec.clusterIP": "none"}),
        (m.service("bare", clusterIP="None"), {"spec.clusterIP": ..., "spec.type": "Nodeport"}),
        (m.binding("view"), {"roleRef.kind": "Clusterrole"}),
        (m.secret(user="someone"), {"type": "kubernetes.io/tls"}),
    ]
    stack.apply(*(before for before, _ in typos))
    plan = stack.plan(*(edited(*each) for each in typos))
    assert (len(plan.errors), plan.objects) == (len(typos), ())


def test_a_policys_denial_is_never_taken_for_an_immutable_field(stack, temporary, eventually):
    stack.apply(m.config_map())
    for each in m.denial(unique("frozen"), stack.namespace, "UPDATE"):
        stack.put(temporary(each))
    [error] = eventually(lambda: stack.plan(m.config_map(mode="wild")).errors)
    assert "by decree" in error.message


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (m.claim(), {"spec.accessModes": ["ReadWriteMany"]}),
        (m.annotated(m.job(), "helm.sh/resource-policy", "keep"), {f"{CONTAINER}.args": ["x"]}),
        (m.prunable(m.claim()), {"spec.volumeMode": "Block", "metadata.annotations": ...}),
    ],
    ids=["a claim", "marked to keep", "consent withdrawn"],
)
def test_what_would_be_orphaned_is_never_replaced(stack, before, change):
    stack.apply(before)
    plan = stack.plan(edited(before, change))
    assert "is never replaced" in plan.errors[0].message
    assert not plan.objects


def test_a_claim_is_replaced_with_consent_and_a_warning(stack):
    stack.apply(m.claim())
    plan = stack.plan(m.prunable(m.claim(accessModes=["ReadWriteMany"])))
    assert actions(plan) == {"PersistentVolumeClaim/data": "replace"}
    assert "data-loss" in warnings(plan)
    assert stack.run(stack.planned()).ok
    assert stack.live(m.claim(), "spec.accessModes") == ["ReadWriteMany"]
    assert stack.plan().empty
