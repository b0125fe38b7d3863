"""Signatures, made by the real ssh-keygen and gpg, and checked by the real Git."""

import codecs
from pathlib import Path

import pytest

from asbuilt.core.errors import InputError
from asbuilt.core.signers import Signers
from asbuilt.git.mirror import Mirror
from asbuilt.git.remote import Address, Remote
from asbuilt.git.signatures import Signatures
from tests.support.commands import run
from tests.support.repositories import LocalRepository
from tests.support.signing import gpg_signer, ssh_signer


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A listed and a stranger's key of each kind."""
    folder = tmp_path_factory.mktemp("keys")
    with gpg_signer() as listed, gpg_signer() as stranger:
        yield {
            "gpg": (listed, stranger),
            "ssh": (ssh_signer(folder / "a"), ssh_signer(folder / "b")),
        }


@pytest.fixture(params=["ssh", "gpg"])
def pair(keys, request):
    return keys[request.param]


@pytest.fixture
def repository(tmp_path):
    return LocalRepository(tmp_path / "origin")


@pytest.fixture
def refusal(tmp_path, repository):
    mirror = Mirror(tmp_path / "mirror", Remote(Address.parse(repository.url)))
    signatures = Signatures(mirror)

    def ask(commit, *files, tags=()):
        mirror.fetch()
        signers = Signers.parse({f"key{n}": each for n, each in enumerate(files)}, "Secret a/b")
        return signatures.refusal(commit, signers, tags)

    return ask


def test_only_a_listed_key_verifies(repository, refusal, pair, keys):
    listed, stranger = pair
    everyone = [each[0].public for each in keys.values()]
    signed = listed.push(repository, {"a": "1"})
    assert refusal(signed, *everyone) == ""
    assert refusal(repository.push({"a": "2"}), *everyone).endswith(" is not signed")
    assert refusal(stranger.push(repository, {"a": "3"}), *everyone).endswith("which is not listed")
    assert refusal(signed, stranger.public).endswith("which is not listed")


def test_a_signature_does_not_carry_over_to_other_content(repository, refusal, pair):
    signed = pair[0].push(repository, {"a": "1"})
    old, new = (
        repository.git("rev-parse", f"{c}^{{tree}}") for c in (signed, repository.push({"a": "2"}))
    )
    forged = repository.git("cat-file", "commit", signed).replace(old, new) + "\n"
    write = ("git", "hash-object", "-t", "commit", "-w", "--stdin")
    commit = run(*write, input=forged, cwd=repository.folder, code=0).out.strip()
    repository.git("reset", "--hard", commit)
    assert refusal(commit, pair[0].public).endswith("has a signature that does not hold")


def test_a_signed_tag_vouches_for_its_commit_under_its_own_name(repository, refusal, pair):
    listed, commit = pair[0], repository.push({"a": "1"})
    listed.tag(repository, "v1")
    repository.git("tag", "v2", "v1")
    repository.git("tag", "light", commit)
    repository.git("tag", "--annotate", "--message=plain", "plain")
    assert refusal(commit, listed.public, tags=["v1"]) == ""
    assert refusal(commit, listed.public, tags=["v2"]).endswith("v2 was made as the tag v1")
    for name in ("light", "plain", "missing"):
        assert refusal(commit, listed.public, tags=[name]).endswith(f"{name} is not signed")
    assert refusal(repository.push({"a": "2"}), listed.public, tags=["v1"])


def test_a_revoked_gpg_key_verifies_nothing(repository, refusal):
    with gpg_signer() as signer:
        commit, env = signer.push(repository, {"a": "1"}), {"GNUPGHOME": signer.home}
        (file,) = Path(signer.home, "openpgp-revocs.d").iterdir()
        run("gpg", "--import", input=file.read_text().replace(":-----", "-----"), env=env, code=0)
        revoked = run("gpg", "--export", "--armor", env=env, code=0).out.encode()
    assert refusal(commit, revoked).endswith("a key that was revoked")


@pytest.mark.parametrize(
    "saved",
    [
        lambda key: codecs.BOM_UTF8 + key.replace(b"\n", b"\r\n"),
        lambda key: b"# Ada\n" + key.strip(),
    ],
    ids=["on Windows", "with a comment and no last newline"],
)
def test_a_key_file_as_people_save_it(repository, refusal, pair, saved):
    assert refusal(pair[0].push(repository, {"a": "1"}), saved(pair[0].public)) == ""


def test_an_allowed_signers_file_keeps_its_options(repository, refusal, keys):
    signer = keys["ssh"][0]
    commit = signer.push(repository, {"a": "1"})
    assert refusal(commit, b"dev@sandbox.example " + signer.public) == ""
    assert refusal(commit, b'dev@sandbox.example valid-before="20200101" ' + signer.public)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\n", "Secret a/b holds no key"),
        (b"ssh-ed25519 AAAAC3\nCANARY", "line 2 of `keys` in Secret a/b is no public key"),
        ("ssh-ed25519 AAAAC3".encode("utf-16"), "line 1 of `keys`"),
        (b"-----BEGIN OPENSSH PRIVATE KEY-----\nCANARY", "holds a private key"),
    ],
)
def test_a_wrong_secret_is_named_and_not_quoted(content, words):
    with pytest.raises(InputError, match=words) as raised:
        Signers.parse({"keys": content}, "Secret a/b")
    assert "CANARY" not in str(raised.value)


def test_a_missing_program_is_named(monkeypatch, keys, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="need gpg; install it"):
        Signers.parse({"ada.asc": keys["gpg"][0].public}, "Secret a/b")
