"""From a runner's variables, or from flags, to a pull request and a token."""

import json

import pytest

from asbuilt.core.errors import InputError
from asbuilt.forge.ci_job import JobFlags, find_job
from asbuilt.forge.model import ForgeKind

GITLAB = {
    "GITLAB_CI": "true",
    "CI_MERGE_REQUEST_PROJECT_URL": "https://lab.example/ops/team/deploy",
    "CI_MERGE_REQUEST_IID": "7",
    "CI_JOB_TOKEN": "cannot-comment",
    "GITLAB_TOKEN": "secret",
}
ELSEWHERE = JobFlags(ForgeKind.GITEA, "git@tea.example:ops/deploy.git", 3)


@pytest.fixture
def actions(tmp_path):
    def variables(event=None, **more):
        (tmp_path / "event").write_text(json.dumps(event or {"pull_request": {"number": 7}}))
        usual = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": "https://hub.example/",
            "GITHUB_REPOSITORY": "ops/deploy",
            "GITHUB_EVENT_PATH": str(tmp_path / "event"),
            "GITHUB_TOKEN": "secret",
        }
        return usual | more

    return variables


def found(variables, flags=None):
    job = find_job(variables, flags or JobFlags())
    assert job.token not in repr(job)
    return job.kind, job.url, job.number, job.token


def test_each_runner_is_recognised(actions):
    hub = "https://hub.example/ops/deploy.git"
    assert found(actions()) == ("github", hub, 7, "secret")
    assert found(actions({"issue": {"number": 8}})) == ("github", hub, 8, "secret")
    assert found(actions(GITEA_ACTIONS="true")) == ("gitea", hub, 7, "secret")
    assert found(GITLAB) == ("gitlab", "https://lab.example/ops/team/deploy.git", 7, "secret")


def test_flags_win_over_variables(actions):
    assert found(actions({"ref": "main"}), JobFlags(pull_request=3))[2] == 3
    elsewhere = found(actions(ASBUILT_TOKEN="own"), ELSEWHERE)
    assert elsewhere == ("gitea", "https://tea.example/ops/deploy.git", 3, "own")


def test_in_a_job_a_repository_alone_is_only_another_name(actions):
    job = find_job(actions(), JobFlags(repository="https://other.example/a/b"))
    assert job.url == "https://hub.example/ops/deploy.git"


def test_one_forges_token_is_not_sent_to_another(actions):
    with pytest.raises(InputError, match="set ASBUILT_TOKEN or GITEA_TOKEN"):
        find_job(actions(), ELSEWHERE)


@pytest.mark.parametrize("name", ["SERVER_URL", "REPOSITORY", "EVENT_PATH", "TOKEN"])
def test_a_missing_variable_of_actions_is_named(actions, name):
    with pytest.raises(InputError, match=f"GITHUB_{name}"):
        found(actions(**{f"GITHUB_{name}": ""}))


@pytest.mark.parametrize(
    ("variables", "flags", "words"),
    [
        (GITLAB | {"CI_MERGE_REQUEST_IID": ""}, JobFlags(), "CI_MERGE_REQUEST_IID.*merge_request_"),
        (GITLAB | {"GITLAB_TOKEN": ""}, JobFlags(), "ASBUILT_TOKEN.*CI_JOB_TOKEN lacks"),
        ({}, JobFlags(), "add --forge .*, --repository URL, --pull-request N$"),
        ({}, JobFlags(repository="https://github.com/a/b"), "add --pull-request N$"),
        ({"ASBUILT_TOKEN": "a"}, ELSEWHERE._replace(repository="a/b"), "--repository takes"),
        ({"ASBUILT_TOKEN": "two words"}, ELSEWHERE, "ASBUILT_TOKEN must hold the token alone"),
    ],
)
def test_what_is_missing_or_wrong_is_named(variables, flags, words):
    with pytest.raises(InputError, match=words):
        find_job(variables, flags)


def test_an_event_with_no_pull_request(actions):
    with pytest.raises(InputError, match="on: pull_request"):
        found(actions({"ref": "refs/heads/main"}))


def test_a_token_file_as_people_save_it(tmp_path):
    flags = ELSEWHERE._replace(token_file=tmp_path / "token")
    with pytest.raises(InputError, match="cannot read the file that --token-file names"):
        found({}, flags)
    flags.token_file.write_bytes(b"\xef\xbb\xbfsecret\r\n")
    assert found({}, flags)[3] == "secret"
    flags.token_file.write_text("secret", "utf-16")
    with pytest.raises(InputError, match="saved as UTF-8"):
        found({}, flags)
