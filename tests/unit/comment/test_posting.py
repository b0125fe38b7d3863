"""Which comments and statuses a job leaves, beside other jobs, runs and controllers."""

import pytest

from asbuilt.report import markdown
from asbuilt.sandbox import certificates
from tests.support.forges.hosted import HostedGitLab
from tests.support.forges.server import Reply
from tests.support.repositories import deployment

STATUS = "asbuilt/ci/deploy"


def image(tag):
    return {"deploy/web.yaml": deployment(image=f"registry.example/web:{tag}")}


def once(forge, matches, action):
    def before(request):
        if matches(request):
            forge.before = lambda request: None
            action()

    forge.before = before


def is_comment_write(request):
    return request.method in ("POST", "PATCH") and "/comments" in request.path


@pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)
def test_with_no_flags_one_comment_is_posted_and_then_edited(forge, job):
    number = forge.propose(image("second"))
    assert "web:second" in job(number, "-o", "markdown").out
    [(author, body)] = forge.comments(number)
    assert author == forge.login
    assert "web:second" in body
    assert forge.statuses(forge.pulls[number].head) == [(STATUS, "success")]

    forge.propose(image("third"), number)
    job(number)
    [(_, body)] = forge.comments(number)
    assert "web:third" in body
    assert "web:second" not in body

    forge.propose(image("1"), number)
    job(number)
    [(_, body)] = forge.comments(number)
    assert "no longer affects" in body


def test_a_pull_request_about_other_files_gets_only_a_status(forge, job):
    number = forge.propose({"README.md": "words"})
    job(number)
    assert forge.comments(number) == []
    assert forge.statuses(forge.pulls[number].head) == [(STATUS, "success")]


def test_jobs_and_a_controller_with_one_login_keep_a_comment_each(forge, job):
    number = forge.propose(image(2))
    marker = markdown.marker("offline")
    job(number)
    controller = forge.connect(password=forge.job_token.encode())
    controller.put_comment(number, marker, f"{marker}\nthe controller's")
    job(number, "--name", "offline")
    job(number)
    own, controllers, named = (body for _, body in forge.comments(number))
    assert controllers == f"{marker}\nthe controller's"
    assert "web:2" in own
    assert "web:2" in named
    assert controller.find_comment(number, marker).body == controllers
    names = {name for name, _ in forge.statuses(forge.pulls[number].head)}
    assert names == {STATUS, "asbuilt/ci/offline"}


@pytest.mark.parametrize("other_deletes_first", [False, True])
def test_of_two_comments_made_at_once_one_survives(forge, job, other_deletes_first):
    number = forge.propose(image(2))

    def other_run_posts():
        forge.comment(number, "<!-- asbuilt:ci deploy -->\nthe other run's", forge.login)
        if other_deletes_first:
            forge.fail("DELETE", Reply(404, {"message": "Not Found"}), times=1, handled=True)

    once(forge, is_comment_write, other_run_posts)
    job(number)
    [(_, body)] = forge.comments(number)
    assert "web:2" in body


@pytest.mark.parametrize("moment", ["while planning", "while writing"])
def test_an_older_run_leaves_the_newer_head_in_the_comment(forge, job, moment):
    number = forge.propose(image("older"))
    comment = forge.comment(number, "<!-- asbuilt:ci deploy -->\nearlier", forge.login)

    def newer_run_finishes():
        forge.propose(image("newer"), number)
        comment["body"] = "<!-- asbuilt:ci deploy -->\nweb:newer"

    def has_fetched(_):
        return any("upload-pack" in each.target for each in forge.requests)

    once(forge, has_fetched if moment == "while planning" else is_comment_write, newer_run_finishes)
    job(number)
    [(_, body)] = forge.comments(number)
    assert "web:newer" in body
    assert "web:older" not in body
    if moment == "while planning":
        assert not any(b"web:older" in each.content for each in forge.writes())


@pytest.mark.parametrize("fork", [True, False])
def test_a_token_that_only_reads_gets_the_plan_into_the_summary(forge, job, fork):
    number, forge.read_only = forge.propose(image(2), fork=fork), True
    said = job(number).err
    assert "web:2" in forge.summary.read_text()
    assert forge.comments(number) == []
    assert ("a fork's token" if fork else "`pull-requests: write`") in said


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_with_no_summary_a_refused_comment_fails_the_job(forge, job):
    number, forge.read_only = forge.propose(image(2)), True
    assert "the `api` scope" in job(number, code=2).err


def test_a_refused_status_leaves_the_comment(forge, job):
    number = forge.propose(image(2))
    forge.fail("POST .*/statuses/", Reply(403, {"message": "Resource not accessible"}))
    assert "`statuses: write`" in job(number).err
    assert len(forge.comments(number)) == 1


def test_a_closed_pull_request_is_left_alone(forge, job):
    number = forge.propose(image(2))
    forge.merge(number, "merge")
    assert "is closed" in job(number).err
    assert forge.writes() == []


def test_a_token_that_is_refused_is_explained_without_a_stack(forge, job, tmp_path):
    (tmp_path / "token").write_text("expired\n")
    said = job(forge.propose(image(2)), "--token-file", tmp_path / "token", code=2).err
    assert "401" in said
    assert "check that the token is valid" in said
    assert "Secret" not in said


def test_a_private_ca_serves_the_api_and_git(asbuilt, tmp_path, monkeypatch):
    issued = certificates.issue(tmp_path)
    monkeypatch.chdir(tmp_path)
    with HostedGitLab(tmp_path, issued) as gitlab:
        gitlab.origin.push(image(1))
        number = gitlab.propose(image(2))
        (tmp_path / "token").write_text(gitlab.job_token)
        command = ["comment", "deploy", "--offline", "--forge=gitlab", "--token-file=token"]
        command += ["--repository", gitlab.git_url, "--pull-request", number]
        assert "SSL_CERT_FILE" in asbuilt(*command, code=2).err
        monkeypatch.setenv("SSL_CERT_FILE", str(issued.authority))
        asbuilt(*command, code=0)
        assert "web:2" in gitlab.comments(number)[0][1]
