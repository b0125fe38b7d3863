"""What a job plans, whatever its checkout holds."""

import json
from pathlib import Path

import pytest

from tests.support.commands import run
from tests.support.repositories import config_map, deployment

CHANGE = {"deploy/web.yaml": deployment(image="registry.example/web:2")}
BLUEPRINT = """\
apiVersion: asbuilt.dev/v1alpha1
kind: Blueprint
inputs:
  tag: {type: string}
  password: {type: string, sensitive: true}
components:
  web:
    group:
      instance:
        image: registry.example/web:${{ inputs.tag }}
      allocation: {size: 1}
      flavor:
        env: {PASSWORD: "${{ inputs.password }}"}
"""


def git(*arguments):
    return run("git", *arguments, code=0).out


def check_out(forge, ref, *depth):
    git("init", "--quiet")
    git("remote", "add", "origin", forge.origin.url)
    git("fetch", "--quiet", *depth, "origin", ref)
    git("checkout", "--quiet", "FETCH_HEAD")


def changed(result):
    return {(each["name"], each["action"]) for each in result.json()["objects"]}


@pytest.mark.parametrize("serves_git", [True, False])
@pytest.mark.parametrize(
    "checkout",
    [
        ("refs/pull/1/head", "--depth=1"),
        ("refs/pull/1/merge", "--depth=1"),
        ("main", "--depth=1"),
        ("refs/pull/1/head",),
    ],
    ids=["shallow head", "trial merge", "default branch", "whole history"],
)
def test_the_head_is_merged_into_the_base_as_it_is_now(forge, job, checkout, serves_git):
    number, origin = forge.propose(CHANGE), forge.origin
    origin.push({"deploy/early.yaml": config_map("early")})
    tree = origin.git("merge-tree", "--write-tree", "main", "refs/pull/1/head")
    merge = origin.git("commit-tree", tree, "-p", "main", "-p", "refs/pull/1/head", "-m", "Merge")
    origin.git("update-ref", "refs/pull/1/merge", merge)
    check_out(forge, *checkout)
    origin.push({"deploy/late.yaml": config_map("late")})
    forge.serves_git = serves_git
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    assert changed(job(number, "-o", "json")) == {("web", "update")}
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("file", ["deploy/web.yaml", "elsewhere.yaml"])
def test_a_conflict_is_said_and_fails(forge, job, file):
    number = forge.propose({file: deployment(replicas=2)})
    forge.origin.push({file: deployment(replicas=3)})
    assert "merge conflict" in job(number, code=2).err
    [(_, body)] = forge.comments(number)
    assert "merge conflict" in body
    assert forge.statuses(forge.pulls[number].head) == [("asbuilt/ci/deploy", "failure")]


def test_a_broken_file_is_named_in_the_comment(forge, job):
    number = forge.propose({"deploy/web.yaml": "a: [\n"})
    assert job(number, "-o", "json", code=2).out == ""
    assert "deploy/web.yaml" in forge.comments(number)[0][1]


def test_a_new_folder_is_planned_without_a_checkout(forge, job):
    number = forge.propose({"apps/my.app/api.yaml": deployment("api")})
    result = job(number, "-o", "json", "-n", "shop", path="apps/my.app")
    assert changed(result) == {("api", "create")}
    assert "my-app" in json.dumps(result.json()["stack"])


def test_path_is_relative_to_the_working_folder(forge, job, monkeypatch):
    number = forge.propose(CHANGE)
    check_out(forge, "main")
    monkeypatch.chdir("deploy")
    job(number, path=".")
    assert forge.statuses(forge.pulls[number].head) == [("asbuilt/ci/deploy", "success")]


def test_another_base(forge, job):
    forge.origin.git("tag", "released")
    forge.origin.push({"deploy/later.yaml": config_map("later")})
    result = job(forge.propose(CHANGE), "-o", "json", "--base", "released")
    assert changed(result) == {("web", "update"), ("later", "create")}


def test_an_input_file_in_git_is_read_at_each_commit_and_a_secret_stays_hidden(forge, job):
    forge.origin.push({"app/blueprint.yaml": BLUEPRINT, "inputs.yaml": "tag: first"})
    number = forge.propose({"inputs.yaml": "tag: second"})
    Path("own.yaml").write_text("password: canary-value")
    result = job(number, "-i", "inputs.yaml", "-i", "own.yaml", path="app")
    [(_, body)] = forge.comments(number)
    assert "web:first" in body
    assert "web:second" in body
    assert "canary-value" not in body + result.text


@pytest.mark.parametrize(
    ("options", "path", "words"),
    [
        (["--base", "gone"], "deploy", "--base 'gone' is no commit"),
        ([], "depoly", "depoly is neither in the pull request nor in its base"),
        ([], "../outside", "is outside the repository"),
        (["--name", "a\nb"], "deploy", "give another --name"),
        (["--pull-request", "9"], "deploy", "check that both exist"),
        (["--out", "plan"], "deploy", "is never applied"),
    ],
)
def test_bad_input_posts_nothing(forge, job, options, path, words):
    assert words in job(forge.propose(CHANGE), *options, path=path, code=2).err
    assert not [each for each in forge.writes() if each.path.startswith(forge.prefix)]


def test_with_no_way_to_the_base_the_error_names_both_ways_out(forge, job):
    number, forge.serves_git = forge.propose(CHANGE), False
    said = job(number, code=2).err
    assert "let the token read the repository" in said
    assert "Secret" not in said

    check_out(forge, "refs/pull/1/head")
    git("remote", "remove", "origin")
    assert changed(job(number, "-o", "json", "--base", "HEAD^")) == {("web", "update")}
