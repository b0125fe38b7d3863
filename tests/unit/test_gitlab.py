"""GitLab's pipelines, forks, renamed projects and subfolders."""

import contextlib

import pytest

from asbuilt.forge.connect import connect
from asbuilt.forge.model import PLAN_LABEL, ForgeRefusedError, State, Status
from tests.support.forges.gitlab import GitLab
from tests.support.forges.server import Reply

GREEN, RED = Status("ci", State.SUCCESS, "fine"), Status("ci", State.FAILURE, "broken")


@pytest.fixture
def gitlab():
    with GitLab() as host:
        yield host


@pytest.fixture
def forge(gitlab):
    return gitlab.connect()


@pytest.mark.parametrize("kind", ["branch", "head", "merge"])
def test_a_status_follows_the_pipeline_that_the_merge_request_goes_by(gitlab, forge, kind):
    pull = forge.pull_request(number := gitlab.open_pull())
    for _ in range(3):  # before CI has started, in its pipeline, and in one that is run again
        for each in (forge, forge, gitlab.connect()):
            each.set_status(pull, RED)
        assert gitlab.shown(number) == ["failed"]
        [before], _ = forge.open_pull_requests(), gitlab.run_pipeline(number, kind)
        assert forge.open_pull_requests()[0].updated != before.updated  # which wakes its job


@pytest.mark.parametrize("kind", ["branch", "head", "merge"])
def test_a_status_never_reaches_the_pipeline_of_another_head(gitlab, forge, kind):
    old = forge.pull_request(number := gitlab.open_pull())
    gitlab.run_pipeline(number, kind)
    outdated = gitlab.head_pipelines[number]["id"]
    gitlab.push(number)
    forge.set_status(forge.pull_request(number), RED)
    assert gitlab.posted[-1]["pipeline_id"] != outdated

    gitlab.run_pipeline(number, kind)
    forge.set_status(old, GREEN)
    assert gitlab.shown(number) == []


def test_merge_requests_are_listed_where_pipelines_cannot_be(gitlab, forge):
    pull = forge.pull_request(gitlab.open_pull())
    forge.set_status(pull, GREEN)
    gitlab.fail("GET .*/pipelines", Reply(403))
    assert forge.open_pull_requests() == [pull]


def test_a_fork_is_told_in_a_note_until_it_has_its_label(gitlab, forge):
    number = gitlab.open_pull(fork=True)
    gitlab.run_pipeline(number)
    for each in (forge, gitlab.connect()):
        each.set_status(each.pull_request(number), Status("ci", State.PENDING, "needs a label"))
    [(_, note)] = gitlab.comments(number)
    assert "needs a label" in note
    assert gitlab.shown(number) == []

    gitlab.label(number, PLAN_LABEL)
    forge.set_status(forge.pull_request(number), Status("ci", State.PENDING, "planning"))
    assert gitlab.comments(number) == []


def test_a_renamed_project_is_written_to_by_its_id(gitlab, forge):
    pull, address = forge.pull_request(gitlab.open_pull()), forge.address
    gitlab.renamed = True
    for body in ("mark\none", "mark\ntwo"):
        forge.put_comment(pull.number, "mark", body)
    gitlab.connect().set_status(pull, GREEN)
    assert gitlab.comments(pull.number) == [("asbuilt", "mark\ntwo")]
    assert gitlab.shown(pull.number) == ["success"]
    assert forge.address == address  # stored reviews are found by it


def test_a_protected_source_branch_is_named(gitlab, forge):
    pull = forge.pull_request(gitlab.open_pull())
    gitlab.fail("POST", Reply(403, {"message": "403 Forbidden"}), times=1)
    with pytest.raises(ForgeRefusedError, match="check the token's permissions"):
        forge.set_status(pull, GREEN)
    gitlab.protected.add("change-1")
    with pytest.raises(ForgeRefusedError, match=r"change-1 is protected.*allow"):
        forge.set_status(pull, GREEN)


@pytest.mark.parametrize(
    ("folder", "url"),
    [
        ("/gitlab", "https://git.example/gitlab/ops/team/deploy.git"),
        ("/gitlab", "git@git.example:ops/team/deploy.git"),
        ("/ops", "git@git.example:ops/team/deploy.git"),
    ],
)
def test_an_install_under_a_subfolder(folder, url):
    with GitLab(folder=folder) as host:
        forge = connect(url, host.kind, host.site, {"password": host.token.encode()})
        with contextlib.closing(forge):
            pull = forge.pull_request(host.open_pull())
            note = forge.put_comment(pull.number, "mark", "mark")
    assert note.url == f"{host.url}{folder}/ops/team/deploy/-/merge_requests/1#note_{note.id}"
