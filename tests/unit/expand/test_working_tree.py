"""With --expand, the head is what `git add -A` would commit."""

import shutil

import pytest

from asbuilt.git.committable import committable
from tests.support.deployers import HERE, application
from tests.support.repositories import LocalRepository, config_map


@pytest.fixture
def fleet(tmp_path):
    repository = LocalRepository(tmp_path / "fleet")
    repository.push(
        {
            ".gitignore": "*.log\nlocal.yaml\nbuild/\n",
            "cluster/shop.yaml": application("shop", "apps/shop"),
            "apps/shop/settings.yaml": config_map(),
            "apps/blog/a b.yaml": config_map("blog"),
        }
    )
    return repository


def write(root, name, text="text"):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)


def link_in_place_of_a_folder(root, _):
    shutil.rmtree(root / "apps/shop")
    (root / "apps/shop").symlink_to("blog")


def folder_in_place_of_a_file(root, _):
    (root / "cluster/shop.yaml").unlink()
    write(root, "cluster/shop.yaml/inner.yaml")


EDITS = {
    "none": lambda root, git: None,
    "ignored": lambda root, git: write(root, "apps/old/x.log"),
    "new": lambda root, git: write(root, "apps/new/é.yaml"),
    "empty": lambda root, git: (root / "apps/empty").mkdir(),
    "emptied": lambda root, git: (root / "apps/shop/settings.yaml").unlink(),
    "forced": lambda root, git: (
        write(root, "build/a"),
        write(root, "build/b"),
        git("add", "-f", "build/a"),
    ),
    "sparse": lambda root, git: git("sparse-checkout", "set", "cluster"),
    "link": link_in_place_of_a_folder,
    "folder": folder_in_place_of_a_file,
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_files_are_those_that_git_would_commit(fleet, tmp_path, edit):
    EDITS[edit](fleet.folder, fleet.git)
    status = fleet.git("status", "--porcelain")
    root = committable(fleet.folder, tmp_path / "scratch")
    found = {str(each.relative_to(root)) for each in root.rglob("*")}
    assert fleet.git("status", "--porcelain") == status

    fleet.git("add", "-A")
    listed = fleet.git("ls-tree", "-rtz", "--name-only", fleet.git("write-tree"))
    assert {each for each in found if each.split("/")[0] != ".git"} == {*listed.split("\0")} - {""}


def validate(asbuilt, fleet, path="cluster", code=0):
    flags = ("--expand", "--repository", HERE, "--base", "HEAD")
    return asbuilt("validate", fleet.folder / path, *flags, code=code)


def test_an_ignored_manifest_is_no_change(asbuilt, fleet):
    write(fleet.folder, "apps/shop/local.yaml", config_map("local"))
    assert "0 stacks rendered, 1 the same as at the base" in validate(asbuilt, fleet).out


@pytest.mark.parametrize("left", [(), ("x.log",)])
def test_a_folder_that_git_would_not_have_is_a_missing_path(asbuilt, fleet, left):
    (fleet.folder / "apps/shop/settings.yaml").unlink()
    for name in left:
        write(fleet.folder / "apps/shop", name)
    assert "apps/shop does not exist" in validate(asbuilt, fleet, code=2).err


def test_a_path_that_git_ignores_is_refused(asbuilt, fleet):
    write(fleet.folder, "build/shop.yaml", application("shop", "apps/shop"))
    assert "build is empty or ignored by Git" in validate(asbuilt, fleet, "build", 2).err
