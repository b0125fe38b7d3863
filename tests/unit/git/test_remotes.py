"""Less common remotes: SHA-256, refs that are gone, misleading names and rotated tokens."""

import pytest

from asbuilt.git.checkouts import Checkouts
from asbuilt.git.errors import MissingRefError, RemoteError, remote_fault
from asbuilt.git.mirror import Mirror
from asbuilt.git.remote import Address, Credentials, Remote
from tests.support.git_servers import HttpGit
from tests.support.repositories import LocalRepository


def mirror_of(url, folder, token=""):
    credentials = Credentials(lambda: ("bot", token) if token else None)
    return Mirror(folder / "mirror", Remote(Address.parse(url), credentials))


def test_a_sha_256_repository(tmp_path):
    origin = LocalRepository(tmp_path / "origin", "sha256")
    with HttpGit(origin) as server:
        mirror = mirror_of(server.url, tmp_path)
        assert mirror.fetch().branches == {}
        for damaged in (False, True):
            commit, mirror.damaged = origin.push({"a": str(damaged)}), damaged
            assert mirror.fetch().branches == {"main": commit}
        packs = server.packs
        assert mirror_of(server.url, tmp_path).fetch().default_branch == "main"
        assert server.packs == packs
    with Checkouts(tmp_path / "trees", mirror).of(mirror.tree(commit)) as files:
        assert (len(commit), (files / "a").read_text()) == (64, "True")


def test_a_commit_whose_ref_is_gone_is_asked_for_by_its_id(origin, tmp_path):
    base, head = origin.push({"a": "1"}), origin.push({"a": "2"})
    origin.git("update-ref", f"refs/keep-around/{head}", head)
    origin.git("reset", "--hard", base)
    mirror = mirror_of(origin.url, tmp_path)
    mirror.fetch()
    mirror.ensure(head, "refs/merge-requests/1/head")
    assert mirror.find(head)
    with pytest.raises(MissingRefError):
        mirror.ensure("1" * 40, "refs/merge-requests/2/head")


@pytest.mark.parametrize(
    ("complaint", "words"),
    [
        ("repository 'https://git.example/ops/certificate/' not found", "no such repository"),
        ("unable to access 'https://g.example/CAfile/': Could not resolve host: g", "resolve"),
        ("ssh: connect to host certificate port 22: refused; early EOF", "server is up"),
        ("unable to access 'https://g/': server certificate verification failed", "not trusted"),
        ("unable to access 'https://g/': SSL certificate problem: it has expired", "not trusted"),
        ("unable to access 'https://g/': SSL: certificate subject name (a) differs", "not trusted"),
    ],
)
def test_tls_is_blamed_only_for_its_own_faults(complaint, words):
    assert words in remote_fault(complaint)


def test_a_new_token_downloads_nothing_again_but_must_work_first(origin, tmp_path):
    commit = origin.push({"a": "1"})
    with HttpGit(origin, {"old", "new"}) as server:
        old, wrong, new = (mirror_of(server.url, tmp_path / t, t) for t in ("old", "wrong", "new"))
        old.fetch()
        wrong.seed_from(old)
        with pytest.raises(RemoteError, match="refused the credentials"):
            wrong.fetch()
        assert wrong.find(commit) is None

        new.seed_from(wrong)
        assert new.fetch().branches == {"main": commit}
        assert (new.find(commit), server.packs) == (commit, 1)
