"""The public keys whose signatures count."""

import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from asbuilt.core.errors import InputError

_GPG_KEY = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
_SSH_KEY = re.compile(r"(?<!\S)(?:ssh|ecdsa|sk)-\S+\s+AAAA\S+")


@dataclass(frozen=True, slots=True)
class Signers:
    ssh: str = ""  # as an allowed-signers file
    gpg: tuple[str, ...] = ()  # armored public keys

    @classmethod
    def parse(cls, files: Mapping[str, bytes], holder: str) -> Self:
        """Each file has armored GPG keys, or SSH keys on a line each. No error quotes one."""
        ssh: list[str] = []
        gpg = []
        for name, content in sorted(files.items()):
            text, place = content.decode("utf-8-sig", "replace"), f"`{name}` in {holder}"
            if "PRIVATE KEY" in text:
                raise InputError(f"{place} holds a private key; put the public one there")
            if _GPG_KEY in text:
                gpg.append(text)
            else:
                ssh += _allowed_signers(text, place)
        if not (ssh or gpg):
            raise InputError(f"{holder} holds no key; add the signers' public SSH or GPG keys")
        for program, keys in (("ssh-keygen", ssh), ("gpg", gpg)):
            if keys and not shutil.which(program):
                raise InputError(f"the keys in {holder} need {program}; install it on PATH")
        return cls("".join(f"{line}\n" for line in ssh), tuple(gpg))


def _allowed_signers(text: str, place: str) -> Iterator[str]:
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if not (key := _SSH_KEY.search(line)):
            raise InputError(
                f"line {number} of {place} is no public key; give SSH keys as in a .pub file, "
                "and GPG keys as `gpg --export --armor` prints them"
            )
        yield line if key.start() else f"listed {line}"
