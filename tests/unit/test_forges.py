"""What is particular to one forge, addresses and credentials, and webhook signatures."""

import base64
import hmac

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from asbuilt.core.errors import InputError
from asbuilt.forge.connect import connect
from asbuilt.forge.model import (
    PLAN_LABEL,
    ForgeKind,
    ForgeRefusedError,
    ForgeUnavailableError,
    State,
    Status,
)
from asbuilt.forge.webhook import is_signed
from asbuilt.report.markdown import marker
from asbuilt.sandbox import certificates
from tests.support import hostile
from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.forges.server import Reply

MARK = marker("prod")
TOKEN = {"password": b"token\n"}


@pytest.fixture
def github():
    with GitHub() as host:
        yield host


@pytest.fixture
def gitlab():
    with GitLab() as host:
        yield host


@pytest.fixture(params=["github", "gitlab"])
def host(request):
    return request.getfixturevalue(request.param)


def test_our_comment_is_found_on_a_later_page(host):
    number = host.open_pull()
    for index in range(100):
        host.comment(number, "noise", user="dev" if index else None)  # one by a deleted account
    forge = host.connect()
    assert forge.find_comment(number, MARK) is None
    # The first page is full and unchanged, so its ETag would hide the second.
    ours = host.comment(number, MARK, user="asbuilt")
    assert forge.find_comment(number, MARK).id == ours["id"]


@pytest.mark.parametrize("user", ["triager", "stranger"])
def test_a_label_from_someone_who_cannot_push_is_worth_nothing(host, user):
    number, forge = host.open_pull(fork=True), host.connect()
    host.label(number, PLAN_LABEL, user=user)
    assert not forge.vouched(forge.pull_request(number))


def test_an_own_certificate_authority(tmp_path):
    issued = certificates.issue(tmp_path)
    with GitLab(issued) as host:
        number = host.open_pull()
        with pytest.raises(ForgeUnavailableError, match=r"not trusted.*ca\.crt"):
            host.connect().open_pull_requests()
        secret = {"password": host.token.encode(), "ca.crt": issued.authority.read_bytes()}
        assert host.connect(**secret).pull_request(number).open


def test_an_unchanged_list_costs_no_quota(github):
    github.open_pull()
    forge = github.connect()
    assert forge.open_pull_requests() == forge.open_pull_requests() != []
    assert [each.code for each in github.requests] == [200, 304]
    assert forge.remaining == 4999


def test_an_exhausted_quota_is_left_alone_until_its_reset(github):
    forge, github.quota = github.connect(), 0
    for _ in range(2):
        with pytest.raises(ForgeUnavailableError):
            forge.open_pull_requests()
        github.time.advance(901)
    assert (len(github.requests), forge.remaining) == (1, 0)
    assert forge.open_pull_requests() == []


def test_a_limit_that_names_no_time_backs_off(github):
    forge = github.connect()
    github.fail("", Reply(403, {"message": "You have exceeded a secondary rate limit"}))
    for _ in range(8):  # asks at 0, 60 and 180 seconds
        with pytest.raises(ForgeUnavailableError):
            forge.open_pull_requests()
        github.time.advance(30.01)
    assert len(github.requests) == 3


def test_a_renamed_repository_is_followed_but_no_other_host(github, gitlab):
    number, forge = github.open_pull(), github.connect()
    path = f"/api/v3/repos/ops/deploy/issues/{number}/comments"
    github.fail("POST", Reply(301, None, {"Location": f"{path}?moved"}), times=1)
    github.fail("POST", Reply(307, None, {"Location": gitlab.url + path}), times=1)
    with pytest.raises(ForgeRefusedError, match="apiURL"):
        forge.put_comment(number, MARK, MARK)
    assert [each.json for each in github.writes()] == [{"body": MARK}] * 2
    assert gitlab.requests == []


@pytest.mark.parametrize("installation", [{}, {"githubAppInstallationID": b"77"}])
def test_an_app_renews_its_token_and_knows_its_comment(github, installation):
    key = rsa.generate_private_key(65537, 2048)
    github.app_key, number = key.public_key(), github.open_pull()
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    forge = github.connect(githubAppID=b"42", githubAppPrivateKey=pem, **installation)
    forge.put_comment(number, MARK, MARK)
    first = forge.git_credentials()
    assert (first.username, [first.password]) == ("x-access-token", [*github.installation_tokens])

    github.time.advance(3500)
    assert forge.git_credentials() != first
    github.installation_tokens.clear()  # revoked
    forge.put_comment(number, MARK, f"{MARK}\nlater")
    assert github.comments(number) == [("ci[bot]", f"{MARK}\nlater")]


def test_an_installations_own_token_finds_its_comment(github):
    number = github.open_pull()
    github.installation_tokens["ghs_given"] = github.time.now + 3600
    ours = github.comment(number, MARK, user="ci[bot]")
    assert github.connect(password=b"ghs_given").find_comment(number, MARK).id == ours["id"]


def test_gitlab_runs_nothing_from_a_blueprint(gitlab):
    number, forge = gitlab.open_pull(), gitlab.connect()
    for text in hostile.TEXTS:
        forge.put_comment(number, MARK, hostile.comment_with(text))
    assert gitlab.quick_actions == []
    forge.put_comment(number, MARK, f"{MARK}\n/merge")
    assert gitlab.quick_actions == ["/merge"]


def test_gitlab_statuses_that_collide(gitlab):
    forge = gitlab.connect()
    pull = forge.pull_request(gitlab.open_pull())
    forge.set_status(pull, Status("ci", State.PENDING, "one"))
    forge.set_status(pull, Status("ci", State.PENDING, "two"))
    gitlab.fail("POST", Reply(409, {"message": "Another update is in progress"}), times=2)
    forge.set_status(pull, Status("ci", State.SUCCESS, "done"))
    assert gitlab.statuses(pull.head) == [("ci", "pending"), ("ci", "success")]


@pytest.mark.parametrize(
    ("url", "kind", "api_url", "expected"),
    [
        ("https://github.com/o/r", None, None, "https://api.github.com"),
        ("git@github.com:o/r.git", None, None, "https://api.github.com"),
        ("https://corp.ghe.com/o/r.git", None, None, "https://api.corp.ghe.com"),
        ("ssh://git@git.example:2222/o/r", "github", None, "https://git.example/api/v3"),
        ("https://me:pw@gitlab.com/o/sub/r.git/", None, None, "https://gitlab.com/api/v4"),
        ("https://codeberg.org/o/r", None, None, "https://codeberg.org/api/v1"),
        ("http://git.example:3000/git/o/r", "gitea", None, "http://git.example:3000/git/api/v1"),
        ("git@git.example:o/r", "gitea", "https://a.example/api/v1/", "https://a.example/api/v1"),
    ],
)
def test_addresses(url, kind, api_url, expected):
    forge = connect(url, kind and ForgeKind(kind), api_url, TOKEN)
    project = "/projects/o%2fsub%2fr" if "gitlab" in url else "/repos/o/r"
    assert forge.address == expected + project
    forge.close()


@pytest.mark.parametrize("code", [401, 403, 404])
def test_a_forge_that_refuses_the_token_names_the_way_to_do_without(host, code):
    host.fail("GET", Reply(code, {"message": "no"}), times=1)
    with pytest.raises(ForgeRefusedError, match=r"deploy token, set `forge: \{none: \{\}\}`"):
        host.connect().open_pull_requests()


def test_no_forge_is_guessed():
    assert connect("https://git.example/o/r", None, None, TOKEN) is None
    assert connect("/srv/repository", None, None, {}) is None
    assert connect("https://github.com/o/r", None, None, {}) is None


@pytest.mark.parametrize(
    ("url", "api_url", "secret", "message"),
    [
        ("https://git.example/r", None, TOKEN, "OWNER/REPOSITORY"),
        ("https://git.example:port/o/r", None, TOKEN, "OWNER/REPOSITORY"),
        ("https://git.example/o/r", "git.example", TOKEN, "apiURL"),
        ("https://git.example/o/r", None, {}, "needs a token"),
        ("https://git.example/o/r", None, {"password": b"canary\nb"}, "one word"),
        ("https://git.example/o/r", None, TOKEN | {"ca.crt": b"canary"}, "ca.crt"),
        ("https://git.example/o/r", None, {"githubAppID": b"1"}, "githubAppPrivateKey"),
        (
            "https://git.example/o/r", None,
            {"githubAppID": b"1", "githubAppPrivateKey": b"canary"}, "RSA private key",
        ),
    ],
)  # fmt: skip
def test_bad_settings(url, api_url, secret, message):
    with pytest.raises(InputError, match=message) as error:
        connect(url, ForgeKind.GITHUB, api_url, secret)
    assert "canary" not in str(error.value)


BODY, KEY = b"Hello, World!", b"It's a Secret to Everybody"
MAC = hmac.new(KEY, BODY, "sha256").hexdigest()
STANDARD_MAC = base64.b64encode(hmac.digest(KEY, b"id.1700000000." + BODY, "sha256")).decode()


@pytest.mark.parametrize(
    ("headers", "secret"),
    [
        ({"X-Hub-Signature-256": f"sha256={MAC}"}, KEY),
        ({"x-gitea-signature": MAC}, KEY + b"\n"),
        ({"X-Forgejo-Signature": MAC}, KEY),
        (
            {
                "webhook-id": "id",
                "webhook-timestamp": "1700000000",
                "webhook-signature": f"v1,older v1,{STANDARD_MAC}",
            },
            b"whsec_" + base64.b64encode(KEY),
        ),
    ],
)
def test_a_signature_covers_the_body_and_the_secret(headers, secret):
    assert is_signed(headers, BODY, secret)
    assert not is_signed(headers, BODY + b" ", secret)
    assert not is_signed(headers, BODY, b"whsec_" + base64.b64encode(b"other"))


def test_gitlabs_plain_token_and_deliveries_that_prove_nothing():
    assert is_signed({"X-Gitlab-Token": "open"}, BODY, b"open")
    assert not is_signed({"X-Gitlab-Token": "öpen"}, BODY, b"open")
    assert not is_signed({}, BODY, KEY)
    assert not is_signed({"X-Gitlab-Token": ""}, BODY, b"")
