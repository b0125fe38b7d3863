"""A Stack's keys: those of its Secret, and no others."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from asbuilt.api.resource import StackResource
from asbuilt.core.errors import InputError
from asbuilt.core.objects import StackId
from asbuilt.render.secrets import encoded
from asbuilt.render.sops.confinement import confined
from asbuilt.render.sops.files import Encrypted, StandIns
from asbuilt.render.sops.keys import Keys, SecretKeys
from asbuilt.stacks.definition import StackDefinition, Target
from asbuilt.stacks.keys import keys_of
from tests.support.signing import gpg_signer
from tests.support.sops import CANARY, age_key, assert_no_canary, pgp_key

PLAIN = {
    "yaml": f"word: {CANARY}\n---\nport: 5432\n",
    "json": json.dumps({"word": CANARY, "é_unencrypted": 1.5}),
    "dotenv": f"word={CANARY}\n",
    "ini": f"[login]\nword = {CANARY}\n",
    "binary": CANARY,
}
SHOP = StackDefinition(StackId("a", "shop"), Target("a", "asbuilt"), key_secret="keys")


@pytest.fixture(scope="module")
def key(tools):
    return age_key()


@pytest.fixture(scope="module")
def files(key):
    return {kind: encrypted(key.encrypt(text, kind)) for kind, text in PLAIN.items()}


@pytest.fixture
def vault():
    """Refuses everything, and lists the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            asked.append(self.path)
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def encrypted(text):
    return Encrypted.of(text.encode(), "file")


def secret(private):
    return {"data": {"identity.agekey": encoded(private)}}


def naming_a_vault(file, address):
    entry = {"vault_address": address, "engine_path": "sops", "key_name": "a", "enc": "vault:v1:a"}
    entry["created_at"] = "2026-01-01T00:00:00Z"
    if file.format == "yaml":
        return encrypted(file.text.replace("sops:\n", f"sops:\n    hc_vault: [{entry}]\n"))
    if file.format in ("json", "binary"):
        value = json.loads(file.text)
        return encrypted(json.dumps(value | {"sops": value["sops"] | {"hc_vault": [entry]}}))
    prefix = "sops_" * (file.format == "dotenv")
    lines = (f"{prefix}hc_vault__list_0__map_{name}={text}\n" for name, text in entry.items())
    return encrypted(file.text + "".join(lines))


@pytest.mark.parametrize("kind", PLAIN)
def test_each_format_is_opened_and_no_address_in_it_is_asked(key, files, vault, monkeypatch, kind):
    address, asked = vault
    file = naming_a_vault(files[kind], address)
    assert file.format == kind

    plaintext = keys_of(SHOP, secret(key.private)).decrypt(file)
    assert CANARY in file.hidden_in(plaintext)
    monkeypatch.setenv("SOPS_AGE_KEY", key.private)
    with pytest.raises(InputError, match="no key in the Secret keys opens it"):
        SecretKeys("keys", {"misnamed.txt": key.private.encode()}).decrypt(file)
    assert not asked

    monkeypatch.delenv("SOPS_AGE_KEY")
    monkeypatch.setenv("VAULT_TOKEN", "made-up")
    with pytest.raises(InputError):
        Keys().decrypt(file)
    assert asked, "on the command line, sops asks whom the file names"


@pytest.mark.parametrize("kind", PLAIN)
def test_each_format_gets_stand_ins(files, kind):
    main, other = map(files[kind].with_stand_ins, (StandIns.MAIN, StandIns.OTHER))
    assert main != other
    assert (b"word" in main, b"sops" in main, b"ENC[" in main) == (kind != "binary", False, False)
    assert_no_canary(main, other)


@pytest.mark.parametrize(
    ("kind", "before"),
    [("yaml", '"sops": {kms: []}\n'), ("yaml", "Sops: {}\n"), ("ini", "[ sops ]\nkms = a\n")],
)
def test_metadata_in_another_spelling_is_refused(files, kind, before):
    with pytest.raises(InputError, match="damaged"):
        SecretKeys("keys", {}).decrypt(encrypted(before + files[kind].text))


def test_key_groups_keep_only_age_and_pgp(files):
    value = json.loads(files["json"].text)
    value["sops"] |= {"KMS": [{}], "key_groups": [{"age": [], "gcp_kms": [{}], "new": [{}]}]}
    kept = json.loads(confined(encrypted(json.dumps(value))))["sops"]
    assert (kept["key_groups"], "KMS" in kept) == ([{"age": []}], False)


def test_a_pgp_key_needs_no_keyring_of_the_machine(tools, monkeypatch):
    with gpg_signer() as signer:
        key = pgp_key(signer)
        file = encrypted(key.encrypt(PLAIN["dotenv"], "dotenv"))
        monkeypatch.setenv("GNUPGHOME", signer.home)
        assert Keys().decrypt(file).decode() == PLAIN["dotenv"]
        with pytest.raises(InputError, match=f"encrypted for {key.public}"):
            SecretKeys("keys", {}).decrypt(file)
    held = {"sops.asc": key.private.replace("\n", "\r\n").encode()}
    assert SecretKeys("keys", held).decrypt(file).decode() == PLAIN["dotenv"]


def test_what_was_opened_is_remembered_for_that_stack_and_those_keys(key, files, monkeypatch):
    file, other_key = files["dotenv"], age_key()
    plaintext = keys_of(SHOP, secret(key.private)).decrypt(file)
    monkeypatch.setenv("PATH", "")

    assert keys_of(SHOP, secret(key.private)).decrypt(file) == plaintext
    for keys in (
        keys_of(replace(SHOP, id=StackId("b", "shop")), secret(key.private)),
        keys_of(SHOP, secret(other_key.private)),
    ):
        with pytest.raises(InputError, match="not on PATH"):
            keys.decrypt(file)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({}, "the Secret keys cannot be read"),
        ({"key_secret": ""}, "spec.decryption.sops.secretRef"),
    ],
)
def test_a_stack_without_keys_says_why(files, change, said):
    with pytest.raises(InputError, match=said):
        keys_of(replace(SHOP, **change), None).decrypt(files["yaml"])


def test_a_preview_gets_no_key_whatever_its_stack_names(files):
    spec = {"source": {"url": "https://git.example/a"}, "targetNamespace": "pr-1"}
    spec |= {"preview": {"pullRequest": 1}, "decryption": {"sops": {"secretRef": {"name": "keys"}}}}
    stack = StackResource.proposed({"metadata": {"name": "a", "namespace": "b"}, "spec": spec})
    definition = StackDefinition.of(stack)
    assert not definition.secrets
    with pytest.raises(InputError, match="a preview is never decrypted"):
        keys_of(definition, None).decrypt(files["yaml"])
