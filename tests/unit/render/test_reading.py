"""Which files are read, and what may never be taken for an absence of objects."""

import os
import shutil

import pytest
import yaml

from asbuilt.core.errors import InputError
from asbuilt.render.renderer import Renderer, Source
from tests.support import commands
from tests.support.blueprints import CANARY, STACK, config_map, find, names

pytestmark = pytest.mark.usefixtures("tools")
CONTROLLER = {"allowed_hosts": ()}
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 120\n"
LISTING = config_map(files="{{ range $name, $_ := .Files }}{{ $name }},{{ end }}end")
GENERATOR = "configMapGenerator: [{name: a, files: [../shared/app.conf]}]\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (POINTER, "Git LFS pointer"),
        (POINTER.replace("\n", "\r\n"), "Git LFS pointer"),
        ("/annex/objects/SHA256E-s9--ab.yaml\n", "git-annex pointer"),
        ("$ANSIBLE_VAULT;1.1;AES256\n6162\n", "encrypted"),
        ("../common/b.yaml", "symbolic link that Git wrote as text"),
    ],
)
def test_a_stand_in_for_a_manifest_is_an_error(project, content, cause):
    problem = project.write({"a.yaml": config_map(), "b.yaml": content}).problem()
    assert problem.startswith("shop/b.yaml is ")
    assert cause in problem


def test_a_pointer_is_no_data_for_a_generator(project):
    project.write({"kustomization.yaml": GENERATOR, "../shared/app.conf": POINTER})
    assert "shared/app.conf is a Git LFS pointer" in project.problem()


def test_a_pointer_in_a_chart(project):
    project.chart({"a.yaml": config_map()}).write({"app/icon.png": POINTER})
    assert "icon.png is a Git LFS pointer" in project.render("app").warnings[0].message
    assert "Git LFS pointer" in project.write({"app/crds/a.yaml": POINTER}).problem("app")


@pytest.mark.parametrize("known_by", ["the index", ".gitmodules", "a checkout without .git"])
@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({"a.yaml": config_map()}, ""),
        ({}, "vendor"),
        ({}, "vendor/deploy"),
        ({"kustomization.yaml": "resources: [vendor]"}, ""),
        ({"Chart.yaml": "apiVersion: v2\nname: a\nversion: 1.0.0"}, ""),
        ({"app/a.yaml": config_map()}, "app"),
    ],
)
def test_a_submodule_that_is_not_there_is_an_error(project, known_by, files, path):
    (project.write(files).folder / "vendor").mkdir()
    if path == "app":
        (project.folder / "app/more").symlink_to("../vendor/deploy")
    if known_by == "the index":
        commands.run("git", "init", cwd=project.root, code=0)
        entry = f"160000,{'a' * 40},shop/vendor"
        commands.run("git", "update-index", "--add", "--cacheinfo", entry, cwd=project.root, code=0)
    elif known_by == ".gitmodules":
        project.write({"../.gitmodules": '[submodule "v"]\n\tpath = shop/vendor\n\turl = ../v\n'})
    else:
        (project.root / ".git").rmdir()
    assert "shop/vendor is a Git submodule" in project.problem(path)


def test_an_empty_folder_is_no_submodule(project):
    (project.write({"a.yaml": config_map()}).folder / "later").mkdir()
    assert names(project.render()) == ["ConfigMap team/settings"]


@pytest.mark.parametrize(
    ("values", "codes"),
    [("", ["not-a-manifest"]), ("a: 1\na: 2", ["duplicate-key"]), ("# none yet", [])],
)
def test_a_values_file_that_may_have_lost_something(project, values, codes):
    project.chart({"a.yaml": config_map()}).write({"v.yaml": values})
    project.blueprint("components: {a: {helm: {chart: app, valuesFiles: [v.yaml]}}}")
    assert [each.code for each in project.render().warnings] == codes


def test_what_helmignore_names_is_not_read(project, tmp_path):
    project.chart({"a.yaml": config_map()}).write({"app/.helmignore": "venv/\n*.iso\nresult\n"})
    (project.folder / "app/venv").mkdir()
    for link in ("venv/python", "result"):
        (project.folder / "app" / link).symlink_to(tmp_path)
    with (project.folder / "app/large.iso").open("wb") as file:
        file.truncate(33 << 20)
    assert names(project.render("app", options=CONTROLLER)) == ["ConfigMap team/settings"]


@pytest.mark.parametrize(
    "rules",
    [
        "\ufeff*.txt \r\n# docs\r\n\r\n",
        "docs/\nb.md/",
        "/a.txt\ndocs/*.md",
        "deep\n?.md",
        "[^a].txt\n\\[x].md",
        "[!a].txt\n/docs/deep/",
        "![C-Dt.ad]*",
    ],
)
def test_helmignore_leaves_out_what_helm_does(project, rules):
    files = ["a.txt", "b.txt", "b.md", "[x].md", "docs/a.txt", "docs/c.md", "docs/deep/d.md"]
    project.chart({"a.yaml": LISTING, ".hidden.yaml": config_map("hidden")})
    project.write({f"app/{name}": "" for name in files} | {"app/.helmignore": rules.encode()})
    theirs = commands.run("helm", "template", project.folder / "app", code=0).out
    assert (
        find(project.render("app"), "ConfigMap").manifest["data"] == yaml.safe_load(theirs)["data"]
    )


@pytest.mark.parametrize("packaged", [True, False])
def test_helmignore_is_not_for_archives_or_dependencies(project, packaged):
    needs = "dependencies: [{name: sub, version: 1.0.0, repository: 'file://../sub'}]"
    project.chart({}, more=needs).write({"app/.helmignore": "*.md\n"})
    project.chart({"a.yaml": config_map(text='{{ .Files.Get "a.md" | quote }}')}, "sub")
    project.write({"sub/a.md": "kept"})
    if packaged:
        commands.run("helm", "package", "--dependency-update", "app", cwd=project.folder, code=0)
        shutil.rmtree(project.folder / "sub")
    chart = "app-1.0.0.tgz" if packaged else "app"
    desired = project.blueprint(f"components: {{a: {{helm: {{chart: {chart}}}}}}}").render()
    assert find(desired, "ConfigMap").manifest["data"] == {"text": "kept"}


@pytest.mark.parametrize("options", [None, CONTROLLER])
def test_a_generator_reads_a_file_anywhere_in_the_repository(project, options):
    project.write({"kustomization.yaml": GENERATOR, "../shared/app.conf": "level=1"})
    desired = project.render(options=options)
    assert find(desired, "ConfigMap").manifest["data"] == {"app.conf": "level=1"}


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("secretGenerator: [{name: b, files: [../../outside.txt]}]", "leaves the repository"),
        ("secretGenerator: [{name: b, files: [link/../../../outside.txt]}]", "leaves the"),
        ("secretGenerator: [{name: b, files: ['{/../../../outside.txt']}]", "leaves the"),
        ("resources: ['{base']", "leaves the repository"),
        ("transformers: [labels.yaml]", "where there is a list of transformers"),
        ("namePrefix: a\nnamePrefix: b", "a key that is given twice"),
    ],
)
def test_that_does_not_open_the_way_out_of_the_repository(project, tmp_path, more, words):
    (tmp_path / "outside.txt").write_text(CANARY)
    project.write({
        "kustomization.yaml": GENERATOR + more,
        "../shared/app.conf": "",
        "a/b/outside.txt": "",
        "outside.txt": "",
        "../outside.txt": "",
        "{base/kustomization.yaml": "secretGenerator: [{name: b, files: [../../../outside.txt]}]",
        "labels.yaml": "apiVersion: builtin\nkind: LabelTransformer\nmetadata: {name: a}",
    })  # fmt: skip
    (project.folder / "link").symlink_to("a/b")
    assert words in project.problem(options=CONTROLLER)


def test_outside_git_a_base_may_lie_beside_the_overlay(project, asbuilt, monkeypatch):
    (project.root / ".git").rmdir()
    project.write({
        "overlays/prod/kustomization.yaml": "resources: [../../base]",
        "base/kustomization.yaml": "resources: [a.yaml]",
        "base/a.yaml": config_map(),
    })  # fmt: skip
    monkeypatch.chdir("/")
    overlay = project.folder / "overlays/prod"
    assert "name: settings" in asbuilt("render", overlay, code=0).out
    (project.folder / "base/a.yaml").unlink()
    assert "../../base/a.yaml does not exist" in asbuilt("render", overlay, code=2).err


def test_links_that_double_are_refused_with_little_work(project, monkeypatch):
    for level in range(25):
        (project.root / str(level + 1)).mkdir()
        for name in "ab":
            folder = project.root / str(level) if level else project.folder
            (folder / name).symlink_to(f"../{level + 1}")
    project.write({"../25/a.yaml": config_map()})
    looks, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda *a, **k: looks.append(a) or stat(*a, **k))
    with pytest.raises(InputError, match="symbolic links in shop lead to the same folders"):
        Renderer(Source(project.root, "shop"), STACK).render()
    assert len(looks) < 20_000


def test_bases_that_double_are_refused_before_kustomize_runs(project, monkeypatch):
    for level in range(30):
        project.write({
            f"{level}/kustomization.yaml": f"resources: [../a{level}, ../b{level}]",
            **{f"{s}{level}/kustomization.yaml": f"resources: [../{level + 1}]" for s in "ab"},
        })  # fmt: skip
    project.write({"30/kustomization.yaml": "resources: []"})
    monkeypatch.setenv("PATH", "")
    assert "bases are used more than 20,000 times" in project.problem("0")
