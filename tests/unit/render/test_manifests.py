"""Folders of manifests: which files count, and the identity that each object gets."""

import json
import os
import sys

import pytest

from asbuilt.core import limits
from asbuilt.core.facts import ClusterFacts
from asbuilt.core.hooks import Moment
from asbuilt.core.objects import Kind
from asbuilt.render.source import Source
from tests.support.blueprints import CANARY, config_map, find, names, secret_data

SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"


def thing(kind, api="example.dev/v1", **metadata):
    return json.dumps({"apiVersion": api, "kind": kind, "metadata": {"name": "a", **metadata}})


def test_a_folder_is_one_component_of_all_its_manifests(project):
    desired = project.write({
        "a.yaml": config_map("a") + "---\n" + config_map("b"),
        "deep/er/c.YML": config_map("c"),
        "d.json": thing("ConfigMap", "v1", name="d"),
        "list.yaml": "apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: e}}]",
        "none.yaml": "apiVersion: v1\nkind: List\nitems:\n",
        "empty.yaml": "# later\n",
        "notes.md": "kind: {",
        ".hidden/f.yaml": config_map("f"),
    }).render()  # fmt: skip
    assert [component.name for component in desired.components] == ["main"]
    assert sorted(names(desired)) == [f"ConfigMap team/{name}" for name in "abcde"]
    assert str(find(desired, "ConfigMap", "b").origin) == "shop/a.yaml:6:1"
    assert desired.warnings == ()


@pytest.mark.parametrize(
    "text", ["replicas: 2\n", "- a\n- b\n", "apiVersion: 1\nproviders: []\n", ""]
)
def test_what_is_plainly_no_manifest_is_skipped_with_a_warning(project, text):
    desired = project.write({"a.yaml": config_map(), "other.yaml": text}).render()
    assert names(desired) == ["ConfigMap team/settings"]
    assert [(w.code, "shop/other.yaml" in w.message) for w in desired.warnings] == [
        ("not-a-manifest", True)
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("apiVersion: v1\nmetadata: {name: a}\n", "has no kind; add it"),
        ("apiVersion: v1\nKind: Pod\nmetadata: {name: a}\n", "is Kind misspelt?"),
        ("metadata: {name: a}\nspec: {}\n", "has no kind"),
        ("kind: Pod\n", "has no apiVersion"),
        ("apiVersion: v1\nkind: Pod\n", "has no metadata.name"),
        (config_map() + "---\ndata: {a: b}\n", "has no kind"),
        (f"[{thing('T')}]", "separate several by ---"),
        ("kind: List\nitems: [{kind: List, items: []}]\n", "items[0]: a List cannot hold a List"),
        (config_map() + "sops: {version: 3}\n", "has a sops key"),
        (thing("secret", "v1"), "there is no kind secret; did you mean Secret?"),
        (thing("T", name=5), "metadata.name must be a string"),
        (thing("T", name="../b"), "may not hold /"),
        (thing("T", namespace="a/b"), "metadata.namespace takes"),
        (thing("T", labels={"version": 1.5}), "metadata.labels.version must be a string"),
        (thing("T", name=None, generateName="a-"), "give it a name, or make it a hook"),
        (thing("Secret", "v1", name="asbuilt.record.shop"), "asbuilt's own"),
        (thing("Lease", "coordination.k8s.io/v1", name="asbuilt.shop"), "asbuilt's own"),
        (thing("Stack", "asbuilt.dev/v1alpha1", name="shop"), "its own Stack"),
        (thing("T", annotations={"helm.sh/hook": "pre-instal"}), "did you mean pre-install?"),
        (thing("T", annotations={"argocd.argoproj.io/sync-wave": "x"}), "a whole number"),
    ],
)
def test_a_faulty_manifest_is_an_error_at_its_place(project, text, words):
    problem = project.write({"a.yaml": text}).problem()
    assert problem.startswith("shop/a.yaml:")
    assert words in problem


def test_the_problems_of_all_files_come_at_once(project):
    problems = project.write(
        {"a.yaml": "a: [", "b.yaml": "kind: Pod", "c.yaml": "a: *b"}
    ).problems()
    assert [problem.split(":")[0] for problem in problems] == [f"shop/{n}.yaml" for n in "abc"]


def test_a_forgotten_separator_is_an_error_and_other_repeats_warn(project):
    problems = project.write({"a.yaml": config_map("a") + config_map("b")}).problems()
    assert problems[0] == "shop/a.yaml:6:1: kind is given twice; is a --- missing above?"
    desired = project.write({"a.yaml": config_map(a="first") + "  a: last\n"}).render()
    assert find(desired, "ConfigMap").manifest["data"] == {"a": "last"}
    assert [warning.code for warning in desired.warnings] == ["duplicate-key"]


def test_an_object_defined_twice_names_both_places(project):
    project.write({
        "a.yaml": thing("HorizontalPodAutoscaler", "autoscaling/v1"),
        "b.yaml": thing("HorizontalPodAutoscaler", "autoscaling/v2", namespace="team"),
    })  # fmt: skip
    assert project.problem() == (
        "shop/b.yaml:1:1: HorizontalPodAutoscaler team/a is defined twice, "
        "first at shop/a.yaml:1:1; remove one"
    )


def test_scope_comes_from_the_render_then_the_cluster(project):
    crd = json.loads(thing("CustomResourceDefinition", "apiextensions.k8s.io/v1"))
    crd["spec"] = {"group": "example.dev", "scope": "Cluster", "names": {"kind": "Defined"}}
    kinds = [thing(kind, namespace="x") for kind in ("Defined", "Served", "Local")]
    role = thing("ClusterRole", "rbac.authorization.k8s.io/v1", namespace="x")
    project.write({"a.json": "".join([*kinds, role, json.dumps(crd)])})
    scopes = {Kind("example.dev", "Served"): False, Kind("example.dev", "Defined"): True}
    assert names(project.render(facts=lambda: ClusterFacts("v1.34.0", (), scopes))) == [
        "Defined a", "Served a", "Local x/a", "ClusterRole a", "CustomResourceDefinition a",
    ]  # fmt: skip


def test_what_a_server_wrote_is_dropped(project):
    last = {"kubectl.kubernetes.io/last-applied-configuration": CANARY, "kept": "yes"}
    exported = json.loads(thing("T", uid="1", resourceVersion="2", annotations=last))
    desired = project.write({"a.json": json.dumps(exported | {"status": {}, "a": None})}).render()
    metadata = {"name": "a", "namespace": "team", "annotations": {"kept": "yes"}}
    assert find(desired, "T").manifest == exported | {"metadata": metadata, "a": None}


def test_string_data_becomes_data(project):
    text = SECRET + 'data: {a: b2xk, b: "a2Vw\\ndA=="}\nstringData: {a: né, c: null}\n'
    secret = find(project.write({"a.yaml": text}).render(), "Secret")
    assert secret_data(secret) == {"a": "né", "b": "kept"}
    assert "stringData" not in secret.manifest


@pytest.mark.parametrize(
    "body",
    [
        "stringData: {pin: 81234}",
        f"stringData: {CANARY}",
        f"stringData: {{p: {{x: {CANARY}}}}}",
        f"stringData: {{p:{CANARY}}}",
        f"data: {{p: {CANARY}}}",
        f"stringdata: {{p: {CANARY}}}",
    ],
)
def test_a_faulty_secret_is_refused_without_its_value(project, body):
    problem = project.write({"a.yaml": SECRET + body}).problem()
    assert problem.startswith("shop/a.yaml:1:1: Secret team/login: ")
    assert "81234" not in problem


def test_hooks_and_waves_of_argo_cd_and_helm(project):
    def job(name, **notes):
        known = {
            "hook": "argocd.argoproj.io/hook",
            "wave": "argocd.argoproj.io/sync-wave",
            "helm": "helm.sh/hook",
            "weight": "helm.sh/hook-weight",
            "policy": "helm.sh/hook-delete-policy",
        }
        annotations = {known[key]: value for key, value in notes.items()}
        naming = {"name": None, "generateName": name} if name.endswith("-") else {"name": name}
        return thing("Job", "batch/v1", annotations=annotations, **naming)

    desired = project.write({"a.json": "".join([
        job("late", wave="3"),
        job("skipped", hook="Skip"),
        job("tested", helm="test"),
        job("undo", helm="pre-rollback"),
        job("migrate-", hook="PreSync", wave="-1"),
        job("seed", helm="post-install, pre-delete", weight="5", policy="hook-succeeded"),
    ])}).render()  # fmt: skip
    assert [(item.ref.name, item.wave) for item in desired.objects] == [("late", 3)]
    migrate, seed = desired.components[0].hooks
    assert (migrate.moments, migrate.weight) == ((Moment.BEFORE_CREATE, Moment.BEFORE_UPDATE), -1)
    assert migrate.ref.name.startswith("migrate-")
    assert project.render().components[0].hooks[0].ref == migrate.ref
    assert (seed.moments, seed.weight) == ((Moment.AFTER_CREATE, Moment.BEFORE_DELETE), 5)
    assert (seed.delete_on_success, seed.delete_on_failure) == (True, False)
    assert [warning.code for warning in desired.warnings] == ["hook-not-run"]


def test_a_namespace_is_never_a_hook(project):
    notes = {"helm.sh/hook": "pre-install"}
    desired = project.write({"a.json": thing("Namespace", "v1", annotations=notes)}).render()
    assert (find(desired, "Namespace").before_hooks, desired.components[0].hooks) == (True, ())


@pytest.mark.parametrize("name", ["sub/kustomization.yaml", "sub/Chart.yaml", "sub/blueprint.yaml"])
def test_another_tools_folder_is_not_misread(project, name):
    assert "point at shop/sub itself" in project.write({name: "a: b"}).problem()


def test_links_are_followed_only_within_the_repository(project, tmp_path):
    project.write({"../common/a.yaml": config_map()})
    (project.folder / "common").symlink_to("../common")
    assert names(project.render()) == ["ConfigMap team/settings"]
    (tmp_path / "outside.yaml").write_text(config_map("outside"))
    for target in (tmp_path / "outside.yaml", "../../outside.yaml", "common/../../outside.yaml"):
        (link := project.folder / "b.yaml").symlink_to(target)
        assert "leaves the repository" in project.problem()
        link.unlink()


@pytest.mark.parametrize(
    ("target", "words"),
    [("b.yaml", "is a loop"), (".", "loop of links"), ("../.git/config", "reaches into .git")],
)
def test_links_that_lead_nowhere_good(project, target, words):
    (project.folder / "b.yaml").symlink_to(target)
    assert words in project.problem()


def test_only_regular_files_of_a_bounded_size_are_read(project):
    os.mkfifo(project.folder / "a.yaml")
    with (project.folder / "b.yaml").open("wb") as huge:
        huge.truncate(100 * limits.FILE_BYTES)
    assert project.problems() == [
        "shop/a.yaml is not a regular file",
        "shop/b.yaml: larger than the limit of 32 MiB a file; split it",
    ]


def test_the_limits_of_a_stack_span_its_files(project, monkeypatch):
    project.write({f"{name}.yaml": config_map(name) for name in "abc"})
    monkeypatch.setattr(limits, "OBJECTS", 2)
    assert project.problem().startswith("shop/c.yaml:1:1: more than the limit")
    monkeypatch.setattr(limits, "STACK_BYTES", 400)
    assert "the stack expands past the limit" in project.problem()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_in_another_encoding_can_be_printed(project):
    desired = project.write({os.fsdecode(b"caf\xe9.yaml"): config_map()}).render()
    assert desired.objects[0].origin.file == "shop/caf\ufffd.yaml"


def test_a_missing_path_suggests_the_near_one(project):
    problem = project.write({"web/a.yaml": config_map()}).problem("wep/../webb")
    assert problem == "shop/webb does not exist; did you mean web?"


def test_touches_knows_what_was_read(project):
    project.write({"../common/a.yaml": config_map(), "../other/b.yaml": config_map("b")})
    (project.folder / "a.yaml").symlink_to("../common/a.yaml")
    renderer = project.renderer()
    assert renderer.touches(["README.md"]), "nothing is known before a render"
    renderer.render()
    for path in ("shop/new/c.yaml", "shop/blueprint.yaml", "common/a.yaml", "common"):
        assert renderer.touches([path]), path
    assert not renderer.touches(["README.md", "other/b.yaml", "common/b.yaml", "shopping/a.yaml"])


def test_the_repository_is_found_from_any_path(project, tmp_path, monkeypatch):
    assert Source.locate(project.folder) == Source(project.root, "shop")
    (project.root / ".git").rmdir()
    assert Source.locate(project.folder).root == project.folder
    monkeypatch.chdir(project.root)
    assert Source.locate(project.folder).root == project.root


def test_a_render_returns_the_files_that_it_read(project):
    read = project.write({"a.yaml": config_map()}).render().files_read
    assert read.folders == {"shop"}
    assert "shop/blueprint.yaml" in read.files, "it would change the result by appearing"
    assert read.touches(["shop/new.yaml"])
    assert not read.touches(["other/a.yaml"])
