"""What every forge adapter does: on the real Gitea, and on stand-ins for GitHub and GitLab."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from asbuilt.forge.model import PLAN_LABEL, ForgeRefusedError, ForgeUnavailableError, State, Status
from asbuilt.report.markdown import marker
from tests.support.forges.gitea import Gitea
from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.forges.server import Reply
from tests.support.objects import unique

COMMENTS = "/(comments|notes)"


@pytest.fixture(scope="module", params=["github", "gitlab", "gitea"])
def shared_host(request):
    if request.param == "gitea":
        host = Gitea(request.getfixturevalue("gitea"), request.getfixturevalue("bot"))
    else:
        host = {"github": GitHub, "gitlab": GitLab}[request.param]()
    with host:
        host.shared_pull = host.open_pull()
        yield host


@pytest.fixture
def host(shared_host):
    shared_host.faults.clear()
    shared_host.requests.clear()
    shared_host.time.advance(5)
    return shared_host


@pytest.fixture
def forge(host):
    return host.connect()


@pytest.fixture
def number(host):
    return host.shared_pull


@pytest.fixture
def mark():
    return marker(unique("cluster"))


def marked(host, number, mark):
    return [(user, body) for user, body in host.comments(number) if mark in body]


def test_a_pull_request(host, forge, number):
    head = host.push(number)
    host.label(number, "urgent")
    pull = forge.pull_request(number)
    assert (pull.head, pull.base, pull.labels) == (head, "main", {"urgent"})
    assert (pull.open, pull.fork, pull.merge_commit) == (True, False, "")
    assert pull.head_ref.endswith(f"/{number}/head")
    assert pull in forge.open_pull_requests()
    assert forge.commit_count(pull) == 2
    assert forge.merged_by(head) == []


@pytest.mark.parametrize("style", ["merge", "squash", "rebase"])
def test_a_merge_is_traced_to_its_pull_request(host, forge, style):
    number = host.open_pull()
    tip = host.merge(number, style)
    (pull,) = forge.merged_by(tip)
    assert (pull.number, pull.merge_commit, pull.open) == (number, tip, False)
    assert number not in [each.number for each in forge.open_pull_requests()]


def test_a_direct_push_has_none_but_only_a_working_forge_says_so(host, forge):
    commit = host.push()
    assert forge.merged_by(commit) == []
    host.fail("", Reply(503))
    with pytest.raises(ForgeUnavailableError, match="503"):
        forge.merged_by(commit)
    host.faults[0].reply = Reply(404, {"message": "Not Found"})  # the token has lost its access
    with pytest.raises(ForgeRefusedError, match="may see the repository"):
        forge.merged_by(commit)


def test_one_comment_is_edited_in_place_also_after_a_restart(host, forge, number, mark):
    assert forge.find_comment(number, mark) is None
    first = forge.put_comment(number, mark, f"{mark}\none\n")
    host.time.advance(5)
    restarted = host.connect()
    assert restarted.put_comment(number, mark, f"{mark}\ntwo\n").id == first.id
    assert restarted.put_comment(number, mark, f"{mark}\ntwo\n").id == first.id
    assert [body.strip() for _, body in marked(host, number, mark)] == [f"{mark}\ntwo"]
    assert len(host.writes()) == 2


def test_only_our_own_comment_for_this_cluster_is_ours(host, forge, number, mark):
    host.comment(number, f"{mark}\nforged")
    host.comment(number, f"> {mark}\n\nquoted", user="asbuilt")
    other = mark.replace(" -->", "-2 -->")
    forge.put_comment(number, other, f"{other}\nanother cluster")
    assert forge.find_comment(number, mark) is None
    forge.put_comment(number, mark, f"{mark}\nours")
    assert [body.split()[-1] for _, body in host.comments(number)[-4:]] == [
        "forged", "quoted", "cluster", "ours",
    ]  # fmt: skip


def test_the_largest_comment_is_taken(forge, number, mark):
    body = f"{mark}\n".ljust(forge.comment_limit, "x")
    forge.put_comment(number, mark, body)
    assert forge.find_comment(number, mark).body == body


@pytest.mark.parametrize("reply", [Reply(502), None], ids=["bad gateway", "hangs up"])
def test_a_lost_reply_makes_no_second_comment(host, forge, number, mark, reply):
    host.fail(f"POST .*{COMMENTS}", reply, times=1, handled=True)
    with pytest.raises(ForgeUnavailableError):
        forge.put_comment(number, mark, mark)
    forge.put_comment(number, mark, mark)
    assert marked(host, number, mark) == [("asbuilt", mark)]


def test_a_create_that_landed_late_is_taken_back(host, forge, number, mark):
    forge.put_comment(number, mark, f"{mark}\nfirst")
    host.comment(number, f"{mark}\nlate", user="asbuilt")
    forge.put_comment(number, mark, f"{mark}\nnew")
    assert marked(host, number, mark) == [("asbuilt", f"{mark}\nnew")]


def test_threads_share_one_comment(host, forge, number, mark):
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: forge.put_comment(number, mark, mark).id, range(4)))
    assert len(ids) == len(marked(host, number, mark)) == 1


def test_reads_and_edits_survive_a_hiccup(host, forge, number, mark):
    forge.put_comment(number, mark, mark)
    host.fail("GET", Reply(500), times=2)
    host.fail("PATCH|PUT", None, times=1)
    forge.put_comment(number, mark, f"{mark}\nedited")
    assert marked(host, number, mark) == [("asbuilt", f"{mark}\nedited")]


def test_a_limit_on_writes_holds_up_no_read(host, forge, number, mark):
    host.fail("POST", Reply(429, {"message": "slow down"}, {"Retry-After": 90}), times=1)
    for each in (forge, host.connect()):
        with pytest.raises(ForgeUnavailableError, match="waits until"):
            each.put_comment(number, mark, mark)
    assert len(host.writes()) == 1
    assert forge.pull_request(number) in forge.open_pull_requests()
    host.time.advance(91)
    forge.put_comment(number, mark, mark)


def test_a_rate_limit_is_waited_out_in_silence(host, forge, number, mark):
    host.fail("GET", Reply(429, {"message": "slow down"}, {"Retry-After": 90}), times=1)
    with pytest.raises(ForgeUnavailableError, match="waits until"):
        forge.put_comment(number, mark, mark)
    host.requests.clear()
    host.time.advance(80)
    with pytest.raises(ForgeUnavailableError):
        forge.open_pull_requests()
    assert host.requests == []
    host.time.advance(11)
    forge.put_comment(number, mark, mark)
    assert len(marked(host, number, mark)) == 1


def test_a_status_is_written_only_when_it_changes(host, forge, number):
    pull, context = forge.pull_request(number), "asbuilt/prod"
    pending = Status(context, State.PENDING, "planning")
    failure = Status(context, State.FAILURE, "🚀 wrong\n" * 99, "http://127.0.0.1/plan")
    success = Status(context, State.SUCCESS, "fine")
    for status in (pending, pending, failure, success):
        forge.set_status(pull, status)
    host.connect().set_status(pull, success)
    assert host.statuses(pull.head) == [(context, s) for s in ("pending", "failure", "success")]


def test_a_commit_of_a_branch_gets_a_status_once(host, forge, number):
    pull, context = forge.pull_request(number), unique("asbuilt/apply")
    for state in (State.PENDING, State.PENDING, State.FAILURE, State.SUCCESS):
        forge.set_branch_status(pull.head, pull.branch, Status(context, state, "words"))
    written = [state for name, state in host.statuses(pull.head) if name == context]
    assert written == ["pending", "failure", "success"]


def test_a_status_is_not_written_again_for_another_number_of_instances(host, forge, number):
    pull, context = forge.pull_request(number), unique("asbuilt/counts")
    for words, writes in [
        ("1 instance restarts; 1 to update", 1),
        ("1,200 instances restart; 1 to update", 1),
        ("1,200 instances stop; 1 to update", 2),
        ("1,200 instances stop; 2 to update", 3),
    ]:
        forge.set_status(pull, Status(context, State.SUCCESS, words))
        assert len(host.writes()) == writes


def test_a_label_vouches_for_one_head_of_a_fork(host, forge):
    number = host.open_pull(fork=True)
    pull = forge.pull_request(number)
    assert pull.fork
    assert not forge.vouched(pull)
    forge.set_status(pull, Status("asbuilt/prod", State.PENDING, "waiting for a label"))
    assert host.statuses(pull.head) == [("asbuilt/prod", "pending")]

    host.label(number, PLAN_LABEL)
    assert forge.vouched(forge.pull_request(number))

    host.push(number)
    pull = forge.pull_request(number)
    assert PLAN_LABEL in pull.labels
    assert not forge.vouched(pull)
    assert not host.connect().vouched(pull)
    host.requests.clear()
    assert not forge.vouched(pull)
    assert host.requests == []

    host.label(number, PLAN_LABEL, added=False)
    assert not forge.vouched(forge.pull_request(number))
    host.label(number, PLAN_LABEL)
    assert forge.vouched(forge.pull_request(number))


def test_a_wrong_token_is_named_but_not_shown(host):
    with pytest.raises(ForgeRefusedError, match=r"401.*check the token") as refusal:
        host.connect(password=b"0123456789abcdef0123456789abcdef01234567").open_pull_requests()
    assert "0123456789" not in str(refusal.value)


def test_a_site_that_is_no_forge(host, forge):
    host.fail("", Reply(200, b"<html>Sign in</html>"))
    with pytest.raises(ForgeRefusedError, match="does not answer as this kind of forge"):
        forge.open_pull_requests()


def test_git_gets_the_token(host, forge):
    assert forge.git_credentials().password == host.token
    assert host.token not in repr(forge.git_credentials())


def test_a_poll_is_one_request_a_page(host, forge, monkeypatch):
    size = host.fill_pages(monkeypatch)
    host.requests.clear()
    pulls = forge.open_pull_requests()
    assert len(pulls) > 2 * size
    assert [each.method for each in host.requests] == ["GET"] * math.ceil(len(pulls) / size)
