"""Plans made as an account with only `view`, held against full plans of the same change."""

import json
import re
import shutil

import pytest
from yaml import dump

from asbuilt.core.access import AccessLevel
from asbuilt.core.errors import InputError
from asbuilt.kube.facts import cluster_facts
from asbuilt.plan.deployer import Rules
from asbuilt.plan.model import Fate
from asbuilt.plan.planner import PlanOptions, make_plan
from asbuilt.render.renderer import Inputs, Renderer, Source
from asbuilt.report.document import document
from tests.support import manifests as m
from tests.support.access import viewer
from tests.support.deployers import HERE, application
from tests.support.objects import ready_pods
from tests.support.planning import actions, blueprint, chart, drift, warnings
from tests.support.repositories import LocalRepository

READS_LOGIN = m.web(envFrom=[{"secretRef": {"name": "login"}}])
READS_SETTINGS = m.web(envFrom=[{"configMapRef": {"name": "settings"}}])


class Change:
    """What the stack's folder held at `begin` is the base."""

    def __init__(self, stack, base):
        self._stack, self._base = stack, base
        self._viewer = viewer(stack.cluster, stack.namespace)

    def begin(self):
        shutil.copytree(self._stack.folder, self._base, dirs_exist_ok=True)

    def planned(self, access=AccessLevel.READ_ONLY, **inputs):
        stack = self._stack
        cluster = self._viewer if access.limited else stack.cluster
        cluster.discovery.forget()
        base, head = (
            Renderer(
                Source(each, "."), stack.id, Inputs(texts=inputs), lambda: cluster_facts(cluster)
            )
            for each in (self._base, stack.folder)
        )
        options = PlanOptions(baseline=base, rules=Rules(), access=access)
        return make_plan(cluster, stack.id, head, options)

    def plan(self, *manifests, **component):
        if manifests:
            self._stack.write(*manifests, **component)
        return self.planned().plan

    def as_in_full(self, *manifests, **component):
        plan, full = self.plan(*manifests, **component), self.planned(AccessLevel.FULL).plan
        assert (actions(plan), effects(plan)) == (actions(full), effects(full))
        assert (plan.fates, bool(plan.errors)) == (full.fates, bool(full.errors))
        return plan


@pytest.fixture
def change(stack, tmp_path):
    return Change(stack, tmp_path / "base")


def effects(plan):
    return {each.ref.name: each.effect for each in plan.workloads}


@pytest.mark.parametrize("how", ["asbuilt", "apply", "apply --server-side", "create"])
def test_fates_are_those_of_a_full_plan_whoever_deploys(stack, change, kubectl_apply, how):
    memory, grace = f"{m.CONTAINER}.resources.limits.memory", f"{m.POD_SPEC}.dnsPolicy"
    web = m.edited(
        m.web(env=m.env(A="1")), {memory: "1Gi", grace: "ClusterFirst", "spec.replicas": 2}
    )
    rest = (m.service(), m.secret(password="hunter2"), m.binding("view"), m.cron_job(), m.claim())
    stack.write(web, *rest)
    stack.apply() if how == "asbuilt" else kubectl_apply(web, *rest, how=how)
    change.begin()

    assert change.as_in_full().empty
    same = {memory: "1024Mi", grace: ..., f"{m.POD_SPEC}.hostNetwork": False}
    assert change.as_in_full(m.edited(web, same), *rest).empty
    for edit, fates in (
        ({memory: "1073741824"}, {Fate.KEPT: 2}),
        ({f"{m.CONTAINER}.env": ...}, {Fate.RESTARTED: 2}),
        ({memory: "2Gi", "spec.paused": True}, {Fate.STALE: 2}),
        ({"spec.replicas": 1}, {Fate.CANDIDATE: 2}),
    ):
        assert change.as_in_full(m.edited(web, edit), *rest).fates == fates
    assert change.as_in_full(*rest).fates == {Fate.REMOVED: 2}
    selector = {"spec.selector.matchLabels.app": "new", "spec.template.metadata.labels.app": "new"}
    assert bool(change.as_in_full(m.edited(web, selector), *rest).errors) == (how != "asbuilt")


def test_a_field_that_kubectl_drops_is_not_said_to_stay(change, stack, kubectl_apply):
    web = m.edited(m.web(), {"spec.replicas": 2})
    stack.write(web)
    kubectl_apply(web, how="apply")
    change.begin()
    plan = change.plan(m.edited(web, {"spec.replicas": ...}))
    assert [each.code for each in plan.warnings] == ["replicas-default"]


def test_what_the_server_has_added_is_no_change(stack, change):
    tolerant = m.pod(tolerations=[{"key": "spot", "operator": "Exists"}])
    home = m.manifest("v1", "Namespace", stack.namespace)
    objects = (tolerant, home, m.job(), m.service(type="NodePort"), m.autoscaler(), m.web())
    stack.apply(*objects)
    change.begin()
    assert change.plan().empty

    plan = change.as_in_full(*(m.edited(each, {"metadata.labels.team": "a"}) for each in objects))
    assert {f.path for each in plan.objects for f in each.fields} == {"metadata.labels.team"}


def test_it_only_reads_and_cannot_be_applied(stack, change, audit):
    stack.apply(m.web(), m.config_map())
    change.begin()
    stack.write(
        m.web(image="registry.example/web:2"), m.annotated(m.job(), "helm.sh/hook", "pre-upgrade")
    )
    with audit() as requests:
        planned = change.planned()

    own = [each for each in requests if "viewer" in str(each)]
    assert {each.verb for each in own} == {"get", "list"}
    assert actions(planned.plan) == {"Deployment/web": "update", "ConfigMap/settings": "delete"}
    assert [each.ref.name for each in planned.plan.hooks] == ["task"]
    with pytest.raises(InputError, match="--read-only cannot be applied"):
        stack.run(planned)


@pytest.mark.parametrize("restarts", [False, True])
def test_what_depends_on_a_secret_is_unknown(stack, change, restarts):
    stack.apply(READS_LOGIN, m.secret(password="hunter2"), restartOnConfigChange=restarts)
    change.begin()
    assert change.plan().empty

    plan = change.plan(READS_LOGIN, m.secret(password="hunter3"), restartOnConfigChange=restarts)
    assert plan.fates == {Fate.UNKNOWN: 1}
    assert "Secret login changes, and cannot be read" in plan.workloads[0].because
    shown = document(plan)
    assert [each["name"] for each in shown["unread"]] == ["login"]
    assert "1 Secret" in shown["limits"]
    assert "hunter" not in str(shown)
    assert m.encoded("hunter3") not in str(shown)


def test_a_hand_edit_that_git_then_repeats_may_restart(stack, change):
    stack.apply(READS_SETTINGS, m.config_map(mode="calm"), restartOnConfigChange=True)
    change.begin()
    wild = (READS_SETTINGS, m.config_map(mode="wild"))
    assert change.as_in_full(*wild, restartOnConfigChange=True).fates == {Fate.RESTARTED: 1}

    stack.edit(m.config_map(), {"data": {"mode": "wild"}})
    assert change.planned(AccessLevel.FULL).plan.fates == {Fate.RESTARTED: 1}
    assert change.plan().fates == {Fate.UNKNOWN: 1}


def test_a_key_that_was_added_by_hand_is_not_said_to_restart(stack, change):
    stack.apply(READS_SETTINGS, m.config_map(mode="calm"), restartOnConfigChange=True)
    change.begin()
    stack.edit(m.config_map(), {"data": {"extra": "by hand"}})
    assert Fate.RESTARTED not in change.planned(AccessLevel.FULL).plan.fates
    assert change.plan().fates == {Fate.UNKNOWN: 1}


def test_drift_is_told_from_the_change(stack, change):
    stack.apply(m.edited(m.web(), {"spec.replicas": 1}))
    change.begin()
    stack.edit(m.web(), {"spec": {"replicas": 0}})
    assert drift(change.plan()) == {"spec.replicas": "kubectl-edit"}


def test_the_pods_of_a_custom_resource_are_found_by_its_name(stack, change, group):
    stack.apply(m.definition(group), m.widget(group))
    change.begin()
    gadget = stack.live(m.widget(group))
    owner = {key: gadget[key] for key in ("apiVersion", "kind")}
    owner |= {key: gadget["metadata"][key] for key in ("name", "uid")}
    stack.put(m.edited(m.web(), {"metadata.ownerReferences": [owner]}))
    ready_pods(stack.cluster, stack.namespace, 1)
    assert change.plan().empty

    plan = change.as_in_full(m.definition(group), m.widget(group, size=2))
    assert plan.fates == {Fate.UNKNOWN: 1}
    assert {each.kind for each in plan.unread} == {"CustomResourceDefinition", "Widget"}
    assert not warnings(plan)


def test_a_chart_keeps_its_random_values_and_its_revision(stack, change):
    notes = {
        "sum": '{{ include "app/templates/login.yaml" . | sha256sum }}',
        "revision": "r{{ .Release.Revision }}",
    }
    web = m.edited(READS_LOGIN, {"spec.template.metadata.annotations": notes})
    files = chart(
        web=dump(web, width=200),
        login=dump(m.secret(password="x{{ randAlphaNum 16 }}")),
        settings=dump(m.config_map(mode="x{{ .Values.mode }}")),
    )
    for mode in ("one", "two"):
        stack.write_files(files | {"values.yaml": {"mode": mode}})
        assert stack.run(stack.planned()).ok
    change.begin()
    assert change.plan().empty

    stack.write_files(files | {"values.yaml": {"mode": "three"}})
    plan = change.plan()
    assert actions(plan) == {"ConfigMap/settings": "update", "Deployment/web": "update"}
    assert plan.fates == {Fate.UNKNOWN: 1}


def test_a_group_that_is_named_after_a_sensitive_input(stack, change):
    def write(password, tag=1):
        flavor = {"env": {"PASSWORD": "${{ inputs.password }}"}}
        group = {"instance": {"image": f"registry.example/web:{tag}"}, "flavor": flavor}
        group["allocation"] = {"size": 1}
        inputs = {"password": {"type": "string", "sensitive": True, "default": password}}
        stack.write_files(blueprint({"web": {"group": group}}, inputs=inputs))

    write("hunter2")
    assert stack.run(stack.planned()).ok
    change.begin()
    assert change.plan().empty

    write("hunter2", tag=2)
    assert change.as_in_full().fates == {Fate.RESTARTED: 1}
    write("hunter3")
    plan = change.plan()
    assert plan.fates == {Fate.UNKNOWN: 1}
    assert "hunter" not in str(document(plan))


def test_a_default_diff_names_the_rights_that_it_lacks(asbuilt, cluster, namespace, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(json.dumps(viewer(cluster, namespace).kubeconfig()))
    repository = LocalRepository(tmp_path / "deploy")
    repository.git("remote", "add", "origin", HERE)
    app = application("shop", "shop", namespace)
    base = repository.push({"cluster/shop.yaml": app, "shop/a.json": json.dumps(m.config_map())})
    repository.push({"shop/web.json": json.dumps(m.web())})

    for path, *flags in (("shop",), ("cluster", "--expand")):
        diff = ("diff", repository.folder / path, "-n", namespace, "--kubeconfig", kubeconfig)
        refusal = asbuilt(*diff, *flags, "--base", base, code=2).err
        assert re.search(
            r'cannot (get|patch) resource "(secrets|configmaps)".*--read-only', refusal
        )
        shown = asbuilt(*diff, *flags, "--base", base, "--read-only", code=1).out
        assert "create Deployment" in shown
        assert "Read-only: the server checked nothing" in shown
