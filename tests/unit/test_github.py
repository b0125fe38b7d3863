"""GitHub's stacked pull requests, and its limits on writes."""

import contextlib

import pytest

from asbuilt.forge.connect import connect
from asbuilt.forge.model import ForgeRefusedError, ForgeUnavailableError, State, Status
from tests.support.forges.github import GitHub


@pytest.fixture
def github():
    with GitHub() as host:
        yield host


def test_a_layer_of_a_stack_has_the_trunk_as_its_base(github):
    layer, chained = (github.pulls[github.open_pull()] for _ in range(2))
    layer.base, layer.trunk, chained.base = "lower", "main", "lower"
    forge = github.connect()
    assert {each.number: each.base for each in forge.open_pull_requests()} == {
        1: "main",
        2: "lower",
    }
    assert [each.base for each in forge.merged_by(github.merge(1, "squash"))] == ["main"]


def test_repositories_share_their_credentials_writes_and_reads_go_on(github):
    github.installation_tokens["ghs_given"] = github.time.now + 9000
    url, secret = github.git_url.replace("deploy", "other"), {"password": b"ghs_given"}
    other = connect(url, github.kind, None, secret, github.time.clock)
    with contextlib.closing(other):
        forges = github.connect(**secret), other
        pull = other.pull_request(github.open_pull())

        def write(index):
            forges[index % 2].set_status(pull, Status("ci", State.FAILURE, f"error {index}"))

        for index in range(500):
            write(index)
        for index in (500, 501):
            with pytest.raises(ForgeUnavailableError, match=r"500 writes.*waits until"):
                write(index)
        assert {each.code for each in github.writes()} == {201}

        # What the gate asks before an apply. This token learns its own name by a POST.
        assert other.find_comment(pull.number, "marker") is None
        assert other.merged_by(github.merge(pull.number, "merge"))
        github.time.advance(3600)
        write(502)
        assert github.posted[-1]["description"] == "error 502"


def test_a_commit_that_is_full_of_statuses_says_so(github):
    forge = github.connect()
    pull = forge.pull_request(github.open_pull())
    github.posted += [{"commit": pull.head, "context": "ci", "state": "pending"}] * 1000
    with pytest.raises(ForgeRefusedError, match="push a new commit"):
        forge.set_status(pull, Status("ci", State.SUCCESS, "fine"))
