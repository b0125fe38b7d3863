"""`diff --offline`, with no cluster and no kubeconfig."""

import json

import pytest
from yaml import dump, safe_load

from tests.support import manifests as m
from tests.support.deployers import HERE, application, flux_object, kustomization
from tests.support.planning import blueprint, chart
from tests.support.repositories import LocalRepository

NEW = "registry.example/web:2"
MEMORY = f"{m.CONTAINER}.resources.limits.memory"
WEB = m.edited(m.web(), {"spec.replicas": 3, MEMORY: "1Gi"})
DB = m.edited(WEB, {"kind": "StatefulSet"})
PAUSED = m.edited(WEB, {"spec.paused": True})
SCALED = m.edited(WEB, {"spec.replicas": ...})
CONFIGURED = m.edited(WEB, {f"{m.CONTAINER}.envFrom": [{"configMapRef": {"name": "settings"}}]})
SECRETIVE = m.edited(WEB, {f"{m.CONTAINER}.envFrom": [{"secretRef": {"name": "login"}}]})
RELOADED = m.annotated(CONFIGURED, "reloader.stakater.com/auto", "true")
PARTITION = "spec.updateStrategy.rollingUpdate.partition"


def updated(workload):
    return m.edited(workload, {f"{m.CONTAINER}.image": NEW})


@pytest.fixture
def diff(asbuilt, tmp_path):
    """`diff(base, head)` takes the files of the folder `app` at each commit."""
    repository = LocalRepository(tmp_path / "deploy")
    repository.git("remote", "add", "origin", HERE)

    def push(files):
        texts = {n: json.dumps(t) if isinstance(t, dict) else t for n, t in files.items()}
        return repository.push({f"app/{name}": text for name, text in texts.items()})

    def run(base, head, *flags, path="", code=None):
        commit = push(base)
        push(head)
        folder = repository.folder / "app" / path
        return asbuilt("diff", folder, "--offline", "--base", commit, *flags, code=code)

    return run


def listed(*manifests):
    return {"all.json": {"apiVersion": "v1", "kind": "List", "items": manifests}}


def effects(plan):
    assert not any(each["instances"] or each["podsSeen"] for each in plan["workloads"])
    return [(each["effect"], *each["size"].values()) for each in plan["workloads"]]


CASES = {
    "an image": ([WEB], [updated(WEB)], ("restarted", 3, 3)),
    "a smaller size": ([WEB], [m.edited(WEB, {"spec.replicas": 1})], ("removed", 3, 1)),
    "a larger size": ([WEB], [m.edited(WEB, {"spec.replicas": 4})], ("kept", 3, 4)),
    "a delete": ([WEB, m.service()], [m.service()], ("removed", 3, 0)),
    "a new workload": ([m.service()], [WEB, m.service()], ("kept", 0, 3)),
    "a respelt quantity": ([DB], [m.edited(DB, {MEMORY: "1024Mi"})], None),
    "bytes in a Deployment": ([WEB], [m.edited(WEB, {MEMORY: 2**30})], ("kept", 3, 3)),
    "bytes in a StatefulSet": ([DB], [m.edited(DB, {MEMORY: 2**30})], ("restarted", 3, 3)),
    "a default": ([WEB], [m.edited(WEB, {f"{m.POD_SPEC}.dnsPolicy": "ClusterFirst"})], None),
    "while paused": ([PAUSED], [updated(PAUSED)], ("stale", 3, 3)),
    "unpausing": ([PAUSED], [WEB], ("unknown", 3, 3)),
    "a lower partition": (
        [m.edited(DB, {PARTITION: 2})], [m.edited(DB, {PARTITION: 1})], ("unknown", 3, 3),
    ),
    "a replacement that may adopt": (
        [DB], [m.edited(DB, {"spec.podManagementPolicy": "Parallel"})], ("unknown", 3, 3),
    ),
    "autoscaled": (
        [SCALED, m.autoscaler()], [updated(SCALED), m.autoscaler()], ("restarted", None, None),
    ),
    "a lower limit": (
        [SCALED, m.autoscaler()], [SCALED, m.autoscaler(maxReplicas=2)], ("unknown", None, None),
    ),
    "a ConfigMap": (
        [CONFIGURED, m.config_map()], [CONFIGURED, m.config_map(mode="wild")], ("stale", 3, 3),
    ),
    "Reloader": (
        [RELOADED, m.config_map()], [RELOADED, m.config_map(mode="wild")], ("restarted", 3, 3),
    ),
    "a Secret": (
        [SECRETIVE, m.secret(key="one")], [SECRETIVE, m.secret(key="two")], ("unknown", 3, 3),
    ),
    "a custom resource": (
        [m.widget("a.example")], [m.widget("a.example", size=2)], ("unknown", None, None),
    ),
    "a Namespace": (
        [m.manifest("v1", "Namespace", "shop"), m.service()], [m.service()], ("unknown", None, 0),
    ),
    "a kind without pods": (
        [m.widget("cert-manager.io")], [m.widget("cert-manager.io", size=2)], None,
    ),
}  # fmt: skip


@pytest.mark.parametrize(("base", "head", "expected"), CASES.values(), ids=CASES)
def test_what_a_change_does_to_a_workload(diff, base, head, expected):
    plan = diff(listed(*base), listed(*head), "-o", "json").json()
    assert effects(plan) == [expected] * bool(expected)


@pytest.mark.parametrize("view", ["text", "markdown", "json", "html"])
def test_every_view_says_what_is_not_known(diff, view):
    shown = diff(listed(WEB), listed(updated(WEB)), "-o", view, code=1).out
    assert "pods, drift and autoscaled sizes are not known" in shown
    assert "no instance restarts" not in shown
    assert "web-0" not in shown
    assert "Offline: " in diff(listed(WEB), {}, "-o", view, code=0).out


def test_a_pull_policy_outlives_the_tag_that_gave_it(diff):
    plan = diff(listed(m.web(image="web:latest")), listed(m.web()), "-o", "json").json()
    assert [each["path"] for each in plan["objects"][0]["fields"]] == [f"{m.CONTAINER}.image"]


def test_a_field_that_cannot_change_in_place(diff):
    moved = {"spec.selector.matchLabels.app": "new", "spec.template.metadata.labels.app": "new"}
    plan = diff(listed(WEB), listed(m.edited(WEB, moved)), "-o", "json", code=1).json()
    assert (plan["objects"][0]["action"], effects(plan)) == ("replace", [("restarted", 3, 3)])
    assert "may-fail" in [each["code"] for each in plan["warnings"]]


def test_claims_that_go_with_a_scale_down_are_named(diff):
    claims = {
        "spec.volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": m.claim()["spec"]}],
        "spec.persistentVolumeClaimRetentionPolicy.whenScaled": "Delete",
    }
    base = m.edited(DB, claims)
    plan = diff(listed(base), listed(m.edited(base, {"spec.replicas": 2})), "-o", "json").json()
    [warning] = plan["warnings"]
    assert (warning["code"], "data-web-2" in warning["message"]) == ("data-loss", True)


def test_what_runs_in_a_deleted_namespace_may_stop(diff):
    base = listed(m.manifest("v1", "Namespace", "shop"), m.service())
    assert "1 workload may stop" in diff(base, listed(m.service()), code=1).out


def codes(plan):
    return [each["code"] for each in plan["warnings"]]


@pytest.mark.parametrize(
    ("gone", "expected"),
    [
        (safe_load(application("shop", "app/shop", "shop")), ["not-expanded"]),
        (m.widget("cert-manager.io"), []),
        (m.widget("a.example"), ["risk-unchecked"]),
    ],
    ids=["a deployer", "a kind without pods", "an operator's"],
)
def test_a_deleted_custom_resource_is_not_guessed_to_lose_data(diff, gone, expected):
    plan = diff(listed(gone, m.config_map()), listed(m.config_map()), "-o", "json").json()
    assert (plan["risks"], codes(plan)) == ([], expected)


@pytest.mark.parametrize(("head", "expected"), [(CONFIGURED, ["deleted-in-use"]), (WEB, [])])
def test_configuration_that_is_deleted_under_its_reader(diff, head, expected):
    plan = diff(listed(CONFIGURED, m.config_map()), listed(head), "-o", "json").json()
    assert "delete" in [each["action"] for each in plan["objects"]]
    assert codes(plan) == expected


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("spec.replicas", "2", "spec.replicas must be a whole number"),
        (f"{m.POD_SPEC}.volumes", [None], "volumes[0] must be a mapping"),
        ("spec.paused", "no", "spec.paused must be true or false"),
        ("spec.selector", "web", "spec.selector must be a mapping"),
        (f"{m.CONTAINER}.env", {"A": "hush"}, "containers[0].env must be a list"),
        (f"{m.CONTAINER}.image", {"tag": "hush"}, "containers[0].image must be a single value"),
    ],
)
def test_a_value_of_the_wrong_type_is_named(diff, path, value, words):
    broken = listed(m.edited(WEB, {path: value}))
    result = diff(listed(WEB), broken, code=2)
    assert "app/all.json:1:" in result.err
    assert words in result.err
    assert "hush" not in result.text
    assert "base-unknown" in codes(diff(broken, listed(WEB), "-o", "json", code=1).json())


@pytest.mark.parametrize("flags", [[], ["--expand"]])
@pytest.mark.parametrize("moved", [True, False])
def test_a_new_path_that_may_have_moved_is_unknown(diff, tools, flags, moved):
    head = {"new/web.yaml": WEB} | ({"old/web.yaml": None} if moved else {})
    shown = diff({"old/web.yaml": WEB}, head, *flags, path="new", code=1).out
    assert ("its path may have moved" in shown) == moved


def test_a_flux_folder_names_the_flag_that_reads_it(diff):
    files = {"apps.yaml": kustomization("apps", "apps"), "flux-system/kustomization.yaml": "{}"}
    assert "add `--expand`" in diff(files, {}, code=2).err


def test_a_chart_and_a_kustomization(diff, tools):
    web = m.edited(SECRETIVE, {f"{m.CONTAINER}.image": "web:{{ .Values.tag }}"})
    files = chart(web=dump(web), login=dump(m.secret(key="x{{ randAlphaNum 9 }}")))
    files = {f"chart/{name}": each for name, each in files.items()}
    plan = diff(
        files | {"chart/values.yaml": "tag: 1"}, {"chart/values.yaml": "tag: 2"},
        "-o", "json", path="chart",
    ).json()  # fmt: skip
    assert ([o["name"] for o in plan["objects"]], effects(plan)) == (["web"], [("restarted", 3, 3)])

    def overlay(mode):
        generated = [{"name": "settings", "literals": [f"mode={mode}"]}]
        return {"kustomization.yaml": {"resources": ["web.json"], "configMapGenerator": generated}}

    plan = diff(overlay("calm") | {"web.json": CONFIGURED}, overlay("wild"), "-o", "json").json()
    assert sorted(each["action"] for each in plan["objects"]) == ["create", "delete", "update"]
    assert effects(plan) == [("restarted", 3, 3)]


@pytest.mark.parametrize(
    ("word", "tag", "effect"), [("one", 1, None), ("one", 2, "restarted"), ("two", 1, "unknown")]
)
def test_a_blueprint_with_a_group_a_hook_and_an_output(diff, word, tag, effect):
    def files(word, tag):
        output = {"from": {"kind": "ConfigMap"}, "fieldPath": "data.mode"}
        group = {
            "instance": {"image": f"registry.example/web:{tag}"},
            "flavor": {"env": {"WORD": "${{ components.source.outputs.word }}"}},
            "allocation": {"size": 2},
        }
        hooks = {"beforeUpdate": {"image": m.IMAGE, "command": ["migrate"]}}
        source = {"manifests": {"paths": ["source.json"]}, "outputs": {"word": output}}
        components = {"source": source, "web": {"group": group, "hooks": hooks}}
        return blueprint(components) | {"source.json": m.config_map(mode=word)}

    plan = diff(files("one", 1), files(word, tag), "-o", "json").json()
    assert effects(plan) == [(effect, 2, 2)] * bool(effect)
    assert [each["name"] for each in plan["hooks"]] == ["web-before-update"] * bool(effect)


def test_deployers_are_followed(diff, tools):
    private = {"substituteFrom": [{"kind": "Secret", "name": "vars", "optional": True}]}
    placed = m.edited(WEB, {"metadata.namespace": "blog"})
    base = {
        "cluster/shop.yaml": application("shop", "app/shop", "shop"),
        "cluster/blog.yaml": kustomization("blog", "app/blog"),
        "cluster/wiki.yaml": kustomization("wiki", "app/blog", postBuild=private),
        "shop/web.yaml": dump(WEB),
        "blog/web.yaml": dump(placed),
    }
    head = {
        "shop/web.yaml": dump(updated(WEB)),
        "blog/web.yaml": dump(m.edited(placed, {"spec.replicas": 1})),
    }
    found = diff(base, head, "--expand", "-o", "json", path="cluster", code=1).json()

    plans = {each["deployer"]["name"]: each for each in found["stacks"]}
    assert effects(plans["shop"]) == [("restarted", 3, 3)]
    assert effects(plans["blog"]) == [("removed", 3, 1)]
    assert "cannot read Secret flux-system/vars" in plans["wiki"]["warnings"][0]["message"]
    assert {found["access"], *(each["access"] for each in plans.values())} == {"offline"}


def test_a_helm_release_whose_revision_cannot_be_read(diff, tools):
    def release(mode):
        source = {"kind": "GitRepository", "name": "flux-system"}
        template = {"spec": {"chart": "app/chart", "sourceRef": source}}
        spec = {"interval": "1h", "chart": template, "values": {"mode": mode}}
        return {"cluster/web.yaml": flux_object("HelmRelease", "web", **spec)}

    web = m.edited(WEB, {"spec.template.metadata.annotations.at": "r{{ .Release.Revision }}"})
    files = chart(web=dump(web), settings=dump(m.config_map(mode="x{{ .Values.mode }}")))
    base = {f"chart/{name}": each for name, each in files.items()} | release("calm")
    found = diff(base, release("wild"), "--expand", "-o", "json", path="cluster", code=1).json()

    [plan] = (each for each in found["stacks"] if each["deployer"]["kind"] == "HelmRelease")
    assert {each["name"] for each in plan["objects"]} == {"web", "settings"}
    assert effects(plan) == [("unknown", 3, 3)]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--offline"], "add --base"),
        (["--read-only"], "add --base"),
        (["--read-only", "--offline", "--base", "main"], "choose one"),
        (["--offline", "--base", "main", "--out", "plan.json"], "--offline cannot make"),
        (["--read-only", "--base", "main", "--helm-lookup"], "--read-only does not"),
    ],
)
def test_flags_that_do_not_go_together(asbuilt, tmp_path, flags, words):
    assert words in asbuilt("diff", tmp_path, *flags, code=2).err


@pytest.mark.parametrize(
    ("size", "image", "effects_"),
    [(1, NEW, ["restarted"]), (2, None, ["unknown"]), (1, None, [])],
    ids=["a new image", "a new output", "nothing"],
)
def test_a_size_that_comes_from_an_output_is_not_known(diff, size, image, effects_):
    def files(size, workload):
        output = {"from": {"kind": "Service"}, "fieldPath": "spec.ports[0].port"}
        setting = {"target": {"kind": "Deployment"}, "fieldPath": "spec.replicas"}
        setting["value"] = "${{ components.source.outputs.size }}"
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "source"}}
        parts = {
            "source": {"manifests": {"paths": ["source.json"]}, "outputs": {"size": output}},
            "web": {"manifests": {"paths": ["web.json"]}, "set": [setting]},
        }
        head = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": "Blueprint", "components": parts}
        source = service | {"spec": {"ports": [{"port": size}]}}
        return {"blueprint.yaml": head, "source.json": source, "web.json": workload}

    plan = diff(files(1, WEB), files(size, updated(WEB) if image else WEB), "-o", "json").json()
    assert [each[0] for each in effects(plan)] == effects_
