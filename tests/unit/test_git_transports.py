"""Git over HTTPS and SSH, against real servers."""

import threading
from dataclasses import replace

import pytest

from asbuilt.core.errors import InputError, TemporaryError
from asbuilt.git.errors import RemoteError
from asbuilt.git.mirror import Mirror
from asbuilt.git.remote import Address, Credentials, Remote
from asbuilt.sandbox import certificates
from tests.support.git_servers import HttpGit, ssh_key, sshd


@pytest.fixture
def mirror(tmp_path):
    def make(url, credentials, **options):
        return Mirror(tmp_path / "mirror", Remote(Address.parse(url), credentials, **options))

    return make


def test_https_needs_the_private_ca_and_the_right_token(origin, mirror, tmp_path):
    commit = origin.push({"a": "1"})
    issued = certificates.issue(tmp_path)
    right = Credentials(lambda: ("bot", "CANARY"), issued.authority.read_bytes())
    with HttpGit(origin, {"CANARY"}, issued) as server:
        with pytest.raises(RemoteError, match=r"not trusted.*ca\.crt"):
            mirror(server.url, replace(right, ca=b"")).fetch()
        with pytest.raises(RemoteError, match="refused the credentials") as refusal:
            mirror(server.url, replace(right, login=lambda: ("bot", "CANARY-old"))).fetch()
        assert "CANARY" not in str(refusal.value)
        with pytest.raises(RemoteError, match="no such repository"):
            mirror(server.url + "-typo", right).fetch()
        assert mirror(server.url, right).fetch().branches == {"main": commit}
    stored = (path.read_bytes() for path in (tmp_path / "mirror").rglob("*") if path.is_file())
    assert not any(b"CANARY" in content or b"Authorization" in content for content in stored)


LOGIN = Credentials(lambda: ("bot", "CANARY"))


@pytest.mark.parametrize("code", [301, 302, 307])
def test_a_token_does_not_follow_a_redirect_to_another_server(origin, mirror, code):
    commit = origin.push({"a": "1"})
    with HttpGit(origin, {"CANARY"}) as first, HttpGit(origin) as second:
        first.moved, first.redirect_code = {"/old": "/origin", "/origin": second.url}, code
        fetching = mirror(first.url.replace("/origin", "/old"), LOGIN)
        assert fetching.fetch().branches == {"main": commit}
        assert second.logins == []

        second.tokens = {"CANARY"}
        with pytest.raises(RemoteError, match=f"redirects to {second.url}.*without the cred"):
            fetching.fetch()
        assert second.logins == []


def test_a_renamed_repository_keeps_its_token_but_never_loses_tls(origin, mirror, tmp_path):
    commit = origin.push({"a": "1"})
    issued = certificates.issue(tmp_path)
    login = replace(LOGIN, ca=issued.authority.read_bytes())
    with HttpGit(origin, {"CANARY"}, issued) as server, HttpGit(origin) as plain:
        fetching = mirror(server.url.replace("/origin", "/old"), login)
        server.moved = {"/old": server.url}
        assert fetching.fetch().branches == {"main": commit}
        for target, words in [
            (plain.url, "without TLS"),
            ("/old", "without end"),
            ("/sign-in?next=", "no repository"),
        ]:
            server.moved = {"/old": target}
            with pytest.raises(RemoteError, match=words):
                fetching.fetch()
        assert (plain.fetches, plain.logins) == (0, [])


def test_the_machines_own_logins_are_not_lent_to_a_stack(origin, mirror, tmp_path, monkeypatch):
    origin.push({"a": "1"})
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password mine\n")
    (tmp_path / ".gitconfig").write_text(
        "[http]\nextraHeader = Authorization: Basic bWU6bWluZQ==\n"
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    with HttpGit(origin, {"mine"}) as server:
        assert origin.git("ls-remote", server.url)
        with pytest.raises(RemoteError, match="refused the credentials"):
            mirror(server.url, Credentials()).fetch()


def test_ssh_checks_both_the_host_and_the_user(origin, mirror, tmp_path):
    commit = origin.push({"a": "1"})
    other_private, other_public = ssh_key(tmp_path / "other")
    with sshd(origin, tmp_path) as server:
        right = Credentials(identity=server.identity.strip(), known_hosts=server.known_hosts)
        assert mirror(server.url, right).fetch().branches == {"main": commit}
        changed = server.known_hosts.split()[0] + b" " + other_public
        for wrong, words in [
            (replace(right, known_hosts=changed), "host key is not in `known_hosts`"),
            (replace(right, known_hosts=b"elsewhere " + other_public), "host key is not in"),
            (replace(right, identity=other_private), "refused the credentials"),
            (replace(right, identity=b"not a key"), "not a private key"),
        ]:
            with pytest.raises(RemoteError, match=words):
                mirror(server.url, wrong).fetch()
        with pytest.raises(InputError, match="known_hosts"):
            mirror(server.url, replace(right, known_hosts=b""))


def test_a_fetch_that_hangs_is_ended_with_all_its_processes(origin, mirror, eventually):
    with HttpGit(origin) as server:
        server.mode = "hang"
        with pytest.raises(RemoteError, match="no progress"):
            mirror(server.url, Credentials(), silence_seconds=0.3).fetch()
        eventually(lambda: not server.hung)  # the helper that held the connection is gone too

        patient = mirror(server.url, Credentials(), silence_seconds=600)
        threading.Thread(target=lambda: eventually(lambda: server.hung) and patient.close()).start()
        with pytest.raises(TemporaryError, match="closed"):
            patient.fetch()
        eventually(lambda: not server.hung)
