"""Has Git check a commit's or a tag's signature, against listed keys and no others."""

import contextlib
import hashlib
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from cachetools import LRUCache

from asbuilt.core.errors import InputError
from asbuilt.core.signers import Signers
from asbuilt.git.mirror import Mirror

_GPG_SETTINGS = "no-autostart\nno-auto-key-retrieve\nno-auto-key-import\n"
_BAD = "has a signature that does not hold"
_REMEMBERED = 256
_IMPORT_SECONDS = 30


class Signatures:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._lock = threading.Lock()
        self._answers: LRUCache[tuple[str, bytes], str] = LRUCache(_REMEMBERED)

    def refusal(self, commit: str, signers: Signers, tags: Sequence[str] = ()) -> str:
        """Why the commit is not verified, or "". A signature on one of its `tags` does too."""
        if not (fault := self._check("commit", commit, signers)):
            return ""
        faults = [f"the commit {commit[:7]} {fault}"]
        for name in tags:
            if not (fault := self._of_tag(name, commit, signers)):
                return ""
            faults.append(f"its tag {name} {fault}")
        return ", and ".join(faults[:3])

    def _of_tag(self, name: str, commit: str, signers: Signers) -> str:
        fields = "--format=%(refname) %(objectname) %(*objectname) %(tag)"
        listing = self._mirror.read("for-each-ref", fields, f"refs/tags/{name}").text
        ref, found, target, own_name = (*listing.split(), "", "", "", "")[:4]
        if (ref, target) != (f"refs/tags/{name}", commit):
            return "is not signed"
        if own_name != name:  # or else any release that was ever signed could pass for this one
            return f"was made as the tag {own_name}"
        return self._check("tag", found, signers)

    def _check(self, kind: str, found: str, signers: Signers) -> str:
        """Nothing for a good signature, or else what is wrong, to follow the object's name."""
        key = found, hashlib.sha256(repr(signers).encode()).digest()
        with self._lock:  # Stacks that share a repository ask the same question at once
            if (answer := self._answers.get(key)) in (None, _BAD):  # Git may have been in trouble
                answer = self._answers[key] = self._ask_git(kind, found, signers)
            return answer

    def _ask_git(self, kind: str, found: str, signers: Signers) -> str:
        if not re.search(
            rb"^(gpgsig\S* )?-----BEGIN [A-Z]+ (SIGNATURE|MESSAGE)",
            self._mirror.read("cat-file", kind, found).output,
            re.MULTILINE,
        ):
            return "is not signed"
        with _trusting(signers) as variables:
            result = self._mirror.attempt(f"verify-{kind}", "--raw", found, environment=variables)
        # Git's letters for trust differ between SSH and GPG; its exit status does not.
        return _explained(result.complaint) if result.status else ""


@contextlib.contextmanager
def _trusting(signers: Signers) -> Iterator[dict[str, str]]:
    """Variables under which Git knows these keys alone."""
    with tempfile.TemporaryDirectory(prefix="asbuilt-") as home:
        Path(home, "signers").write_text(signers.ssh, encoding="utf-8")
        Path(home, "gpg.conf").write_text(_GPG_SETTINGS, encoding="utf-8")
        for key in signers.gpg:
            command = ["gpg", "--homedir", home, "--batch", "--import"]
            done = subprocess.run(
                command, input=key.encode(), capture_output=True, timeout=_IMPORT_SECONDS
            )
            if done.returncode:
                raise InputError("a listed GPG key is damaged; export it again, with --armor")
        settings = {"gpg.ssh.allowedSignersFile": f"{home}/signers", "gpg.x509.program": "false"}
        variables = {"GNUPGHOME": home, "GIT_CONFIG_COUNT": str(len(settings))}
        for index, (name, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{index}": name, f"GIT_CONFIG_VALUE_{index}": value}
        yield variables


def _explained(complaint: str) -> str:
    """Only a key's id is repeated, since the rest is the signer's own text."""
    if re.search(r"\b(EXPKEYSIG|KEYEXPIRED)\b|key has expired", complaint):
        return "is signed with a key that has expired"
    if re.search(r"\b(REVKEYSIG|KEYREVOKED)\b", complaint):
        return "is signed with a key that was revoked"
    if key := re.search(r"NO_PUBKEY ([0-9A-F]+)|(SHA256:\S{43}).*No principal", complaint):
        return f"is signed with the key {key[1] or key[2]}, which is not listed"
    return _BAD
