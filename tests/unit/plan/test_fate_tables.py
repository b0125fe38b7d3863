"""The fate of each pod, from values alone."""

import pytest

from asbuilt.core import podspec
from asbuilt.core.errors import Origin
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.instances.model import Instance
from asbuilt.plan import fates, reloader
from asbuilt.plan.configuration import Config
from asbuilt.plan.forecast import Situation, bystanders, forecast
from asbuilt.plan.intent import Intent
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.plan.objects import Preview, Step
from asbuilt.render.desired import DesiredObject
from tests.support import manifests as m
from tests.support.manifests import CONTAINER, POD_SPEC, edited

NEW = {f"{CONTAINER}.image": "registry.example/web:2"}
MEMORY = f"{CONTAINER}.resources.requests.memory"
PARTITION = "spec.updateStrategy.rollingUpdate.partition"
ON_DELETE = {"spec.updateStrategy.type": "OnDelete"}
SETTINGS = ObjectRef("", "ConfigMap", "shop", "settings")
WIDGET = ObjectRef("test.example", "Widget", "shop", "gadget")
RELOADER = "reloader.stakater.com"


def workload(kind, changes=None):
    usual = {"metadata.namespace": "shop", "spec.replicas": 3, MEMORY: "1Gi"}
    if kind == "StatefulSet":
        usual["spec.volumeClaimTemplates"] = [{"metadata": {"name": "data"}}]
    return edited(m.workload(kind, "web"), usual | (changes or {}))


def pod(number, live, **state):
    template = fates.template(live)
    usual = {"node": "a", "phase": "Running", "ready": True, "created": number}
    usual |= {"revision": str(template), "reads": podspec.reads(template["spec"])}
    name, owner = f"web-{number}", ObjectRef.of(live)
    instance = Instance(name, name, "shop", name, number, number, owner, **usual | state)
    return fates.Pod(instance, template)


def predict(live, target, pods, action=Action.UPDATE, unknown=(), **situation):
    ref = ObjectRef.of(target)
    item = DesiredObject(ref, target, "main", Origin("web.yaml"), unknown=unknown)
    intent = Intent(item, StackId("shop", "app"), lambda _: None)
    preview = Preview(live, target, immutable=("spec",) * (action is Action.REPLACE))
    step = Step(intent, preview, "", "", change=ObjectChange("main", "apps/v1", ref, action))
    change = forecast(step, Situation(**situation), pods)
    return " ".join(each.fate for each in change.instances)


@pytest.mark.parametrize(
    ("kind", "change", "expected"),
    [
        ("Deployment", {"metadata.labels.a": "b"}, "kept kept kept"),
        ("Deployment", NEW, "restarted restarted restarted"),
        ("Deployment", {MEMORY: "1073741824"}, "kept kept kept"),
        ("Deployment", NEW | {"spec.paused": True}, "stale stale stale"),
        ("Deployment", {"spec.replicas": 5}, "kept kept kept"),
        ("Deployment", {"spec.replicas": 2}, "candidate candidate candidate"),
        ("Deployment", NEW | {"spec.replicas": 2}, "restarted restarted restarted"),
        ("Deployment", NEW | {"spec.replicas": 0}, "removed removed removed"),
        ("StatefulSet", {MEMORY: "1073741824"}, "restarted restarted restarted"),
        ("StatefulSet", NEW | {"spec.replicas": 2}, "restarted restarted removed"),
        ("StatefulSet", NEW | {PARTITION: 2}, "stale stale restarted"),
        ("StatefulSet", NEW | ON_DELETE, "stale stale stale"),
        ("StatefulSet", {"spec.ordinals.start": 1}, "removed kept kept"),
        ("StatefulSet", NEW | {"spec.ordinals.start": 1, PARTITION: 1}, "removed stale restarted"),
        ("DaemonSet", NEW, "restarted restarted restarted"),
        ("DaemonSet", NEW | ON_DELETE, "stale stale stale"),
        ("DaemonSet", ON_DELETE | {f"{POD_SPEC}.nodeName": "b"}, "candidate candidate candidate"),
    ],
)
def test_an_update(kind, change, expected):
    live = workload(kind)
    assert predict(live, workload(kind, change), [pod(n, live) for n in range(3)]) == expected


@pytest.mark.parametrize(
    ("kind", "change", "expected"),
    [
        ("Deployment", {"spec.selector.matchLabels.a": "b"}, "restarted restarted restarted"),
        ("StatefulSet", {"spec.volumeClaimTemplates[0].spec.x": 1}, "kept kept kept"),
        ("StatefulSet", {"spec.volumeClaimTemplates": [], "spec.replicas": 2}, "kept kept removed"),
        ("StatefulSet", NEW | {PARTITION: 1}, "stale restarted restarted"),
        ("StatefulSet", {"spec.serviceName": "b"} | ON_DELETE, "restarted restarted restarted"),
        (
            "StatefulSet",
            {"spec.volumeClaimTemplates[1].metadata.name": "logs", "spec.replicas": 2},
            "restarted restarted removed",
        ),
    ],
)
def test_a_replacement(kind, change, expected):
    live = workload(kind)
    pods = [pod(n, live) for n in range(3)]
    assert predict(live, workload(kind, change), pods, Action.REPLACE) == expected


def test_a_pod_is_judged_by_its_own_revision():
    old, stuck = workload("Deployment"), workload("Deployment", NEW)
    pods = [*(pod(n, old) for n in range(3)), pod(3, stuck, ready=False)]
    assert predict(stuck, old, pods) == "kept kept kept restarted"
    paused = edited(stuck, {"spec.paused": True})
    assert predict(paused, stuck, pods[:3]) == "restarted restarted restarted"


def test_a_new_set_adopts_the_pods_that_run():
    old = workload("StatefulSet")
    pods = [pod(0, old), pod(1, workload("StatefulSet", NEW)), pod(3, old)]
    assert predict(None, old, pods, Action.CREATE) == "kept restarted removed"


@pytest.mark.parametrize(
    ("states", "leaving"),
    [({}, 2), ({0: {"ready": False}}, 0), ({0: {"ready": False}, 1: {"node": ""}}, 1)],
)
def test_a_group_gives_up_the_pod_that_kubernetes_would_take_first(states, leaving):
    live = workload("Deployment")
    pods = [pod(n, live, **states.get(n, {})) for n in range(3)]
    verdicts = fates.decide(live, workload("Deployment", {"spec.replicas": 2}), pods, 2, pick=True)
    assert verdicts == ["removed" if n == leaving else "kept" for n in range(3)]


@pytest.mark.parametrize("path", [("spec", "replicas"), ("spec", "template", "spec", "hostname")])
def test_a_value_known_after_apply(path):
    live = workload("Deployment")
    assert predict(live, live, [pod(0, live)], unknown=(path,)) == "unknown"


def config(name="settings", **more):
    sides = {"before": m.config_map(a="1", b="1"), "after": m.config_map(a="2", b="1")}
    ref = SETTINGS._replace(name=name)
    return {ref: Config(ref, "main", **sides | more)}


def key(name):
    source = {"configMapKeyRef": {"name": "settings", "key": name}}
    return {f"{CONTAINER}.env": [{"name": "X", "valueFrom": source}]}


def mount(source=(), **more):
    return {
        f"{POD_SPEC}.volumes": [{"name": "v", "configMap": {"name": "settings", **dict(source)}}],
        f"{CONTAINER}.volumeMounts": [{"name": "v", "mountPath": "/v", **more}],
    }


OPERATED = config(before=None, after=None, writer=WIDGET)
FROZEN = config(before=m.config_map(a="1") | {"immutable": True}, replaced=True)
LISTED = {"items": [{"key": "a", "path": "a"}, {"key": "b", "path": "folder/b"}]}
WITHOUT_B = config(after=m.config_map(a="2"))
AUTO = {f"metadata.annotations['{RELOADER}/auto']": "true"}


@pytest.mark.parametrize(
    ("reading", "configs", "own", "operators"),
    [
        (key("a"), config(), "stale", "unknown"),
        (key("b"), config(), "kept", "kept"),
        (key("b"), config(unknown=frozenset("b")), "unknown", "unknown"),
        (key("b"), OPERATED, "unknown", "unknown"),
        (mount(), config(), "kept", "kept"),
        (mount(), OPERATED, "kept", "kept"),
        (mount(), FROZEN, "stale", "unknown"),
        (mount(subPath="a"), config(), "stale", "unknown"),
        (mount(LISTED, subPath="folder/b"), config(), "kept", "kept"),
        (mount(LISTED, subPath="folder"), config(), "stale", "unknown"),
        (mount(LISTED), config(), "kept", "kept"),
        (mount(LISTED), WITHOUT_B, "stale", "unknown"),
        (mount(LISTED | {"optional": True}), WITHOUT_B, "kept", "kept"),
        (mount(), WITHOUT_B, "kept", "kept"),
        (mount() | AUTO, config(), "restarted", "kept"),
        (mount() | AUTO, OPERATED, "unknown", "kept"),
        (key("a") | AUTO | {"spec.paused": True}, config(), "stale", "unknown"),
    ],
)
def test_changed_configuration(reading, configs, own, operators):
    live = workload("Deployment", reading)
    one = pod(0, live)
    assert predict(live, live, [one], configs=configs) == own
    assert bystanders(ObjectRef.of(live), live, [one.instance], configs).effect == own
    assert bystanders(WIDGET, None, [one.instance], configs).effect == operators


NAMED = f"configmap.{RELOADER}/reload"


@pytest.mark.parametrize(
    ("own", "template", "name", "follows"),
    [
        ({NAMED: "app-.*"}, {}, "app-one", True),
        ({NAMED: "x, app-[[:digit:]]+"}, {}, "app-12", True),
        ({NAMED: "app"}, {}, "app-one", False),
        ({NAMED: "app|x"}, {}, "app-one", True),  # Reloader anchors it without a group
        ({NAMED: "app-("}, {}, "app-one", False),
        ({NAMED: "(a*)*b"}, {}, "a" * 200, False),
        ({f"secret.{RELOADER}/reload": ".*"}, {}, "app-one", False),
        ({NAMED: ".*", f"configmaps.exclude.{RELOADER}/reload": "app"}, {}, "app", False),
        ({NAMED: ".*", f"configmaps.exclude.{RELOADER}/reload": "a.*"}, {}, "app", True),
        ({f"{RELOADER}/auto": "True"}, {}, "settings", True),
        ({f"{RELOADER}/auto": "true"}, {}, "unread", False),
        ({}, {f"{RELOADER}/auto": "true"}, "settings", True),
        ({NAMED: "other"}, {f"{RELOADER}/auto": "true"}, "settings", False),
    ],
)
def test_what_reloader_follows(own, template, name, follows):
    marks = {"metadata.annotations": own, "spec.template.metadata.annotations": template}
    live = workload("Deployment", key("a") | marks)
    assert bool(reloader.followed(live, pod(0, live).instance.reads, config(name))) == follows


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
def test_a_revision_from_an_older_server_counts_only_until_the_template_moves_on(kind):
    generation = "metadata.annotations['deprecated.daemonset.template.generation']"
    first = workload(kind, {generation: "1", "status.updateRevision": "web-1"})
    second = workload(kind, NEW | {generation: "2", "status.updateRevision": "web-2"})
    pods = [pod(0, first, revision="web-1", template_generation="1")]
    from_before = [each._replace(respelt=True) for each in pods]
    assert predict(first, first, from_before) == "kept"
    assert predict(first, second, from_before) == "restarted"
    assert predict(second, first, from_before) == "restarted"
    assert predict(second, first, pods) == "kept"
