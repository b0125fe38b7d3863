"""What can be read off an encrypted file without a key. Pure."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Self

from asbuilt.core.errors import InputError
from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json, dig
from asbuilt.core.yaml import decode, load_all

MARK = "ENC[AES256_GCM,"
CIPHERTEXT = re.compile(r"ENC\[AES256_GCM,data:([^,\]\s]*),[^\]\s]*,type:(\w+)\]")
# Flux's annotation, for an object that is meant to hold ciphertext.
OPT_OUT = "kustomize.toolkit.fluxcd.io/decrypt"
NOT_DECRYPTED = (
    "has a sops key, but is not decrypted here; check that it is a whole file as sops wrote it, "
    "and that its deployer decrypts"
)

_QUOTED = re.compile(rf"""(?P<quote>["']?)(?P<value>{CIPHERTEXT.pattern})(?P=quote)""")
_COMMENT_IN_A_LIST = re.compile(r"(?m)^( *)- (?=ENC\[\S*,type:comment\]$)")
# A SopsSecret is decrypted by its operator.
_LEFT_ALONE = re.compile(
    rf"""{re.escape(OPT_OUT)}"?: *["']?disabled|\bkind"?: *["']?SopsSecret\b"""
)
_FALSE_AS_BASE64 = re.compile(r"[^=]{7}=")  # five bytes, where "True" has four


class Format(StrEnum):
    """By the names that `sops` has for them."""

    YAML = "yaml"
    JSON = "json"
    DOTENV = "dotenv"
    INI = "ini"
    BINARY = "binary"  # all of the file is one value


# What SOPS adds to a file of each format that is not JSON.
METADATA = {
    Format.DOTENV: re.compile(r"(?m)^sops_\w+=.*\n"),
    Format.INI: re.compile(r"(?m)^\[sops\]\n(?s:.*)"),
    Format.YAML: re.compile(r"(?m)^sops:.*\n(?:[ \t].*\n|\n)*"),
}


class StandIns(Enum):
    """The renders with two sets differ in the fields that an encrypted value reaches."""

    MAIN = auto()
    OTHER = auto()
    OTHER_BUT_BOOLEANS = auto()  # for a chart in which those decide which objects there are


@dataclass(frozen=True, slots=True)
class Encrypted:
    name: str
    format: Format
    text: str = field(repr=False)

    @classmethod
    def of(cls, data: bytes, name: str) -> Self | None:
        """None for any other file, also for one that only holds such a file as a value."""
        if MARK.encode() not in data and b"\0" not in data[:4]:
            return None
        text = decode(data)[0].replace("\r\n", "\n").removesuffix("\n") + "\n"
        if MARK not in text or _LEFT_ALONE.search(text):
            return None
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
            if not isinstance(dig(value, "sops"), dict):
                return None
            is_whole = value.keys() == {"data", "sops"} and isinstance(value["data"], str)
            is_whole &= not name.endswith(".json")
            return cls(name, Format.BINARY if is_whole else Format.JSON, text)
        found = (each for each, pattern in METADATA.items() if pattern.search(text))
        return next((cls(name, each, text) for each in found), None)

    @property
    def body(self) -> str:
        """Without what SOPS has added, and still encrypted."""
        if self.format in METADATA:
            return METADATA[self.format].sub("", self.text)
        value = json.loads(self.text)
        del value["sops"]
        return str(value["data"]) if self.format is Format.BINARY else json.dumps(value, indent=2)

    @property
    def recipients(self) -> list[str]:
        """The age keys and PGP fingerprints that can open it."""
        pattern = r"""(?:recipient|fp)"? *[:=] *["']?(age1[0-9a-z]{58}|[0-9A-F]{16,64})\b"""
        return list(dict.fromkeys(re.findall(pattern, self.text)))

    def with_stand_ins(self, which: StandIns) -> bytes:
        """The file as decrypting would leave it, with a placeholder for each value. SOPS keeps the
        ciphertext of a value that an edit leaves alone, and so its placeholder stays too."""
        body = _COMMENT_IN_A_LIST.sub(r"\1#", self.body)
        return _QUOTED.sub(lambda found: _stand_in(found, which), body).encode()

    def hides_an_identity(self) -> bool:
        """Whether it has a manifest of which not even the kind and the name can be read."""
        structured = self.format in (Format.YAML, Format.JSON)
        return any(
            MARK in str([each["apiVersion"], each["kind"], _names(each["metadata"])])
            for each in (_documents(self.body.encode()) if structured else ())
            if isinstance(each, dict) and each.keys() >= {"apiVersion", "kind", "metadata"}
        )

    def hidden_in(self, plaintext: bytes) -> set[str]:
        """The values of `plaintext` that were encrypted."""
        return self._values(plaintext) - self._values(self.body.encode())

    def _values(self, data: bytes) -> set[str]:
        from asbuilt.render.placeholders import texts_of  # it brings pydantic, which loads slowly

        text = data.decode(errors="replace")
        if self.format is Format.BINARY:
            return {text}
        if self.format in (Format.DOTENV, Format.INI):
            return {line.partition("=")[2].strip() for line in text.splitlines()}
        return set(texts_of(_documents(data)))


def placeholder(ciphertext: str, which: StandIns) -> str:
    """Valid as base64 and as a name, like those in render.placeholders."""
    seed = digest(ciphertext)
    return f"unknown{seed[:17]}" if which is StandIns.MAIN else f"pending{seed[:21]}"


def _stand_in(found: re.Match[str], which: StandIns) -> str:
    quote, ciphertext, data, kind = found.groups()
    if kind == "bool":  # a wrong guess would make a chart render other objects
        is_true = not _FALSE_AS_BASE64.fullmatch(data)
        return json.dumps(is_true != (which is StandIns.OTHER))
    if kind in ("int", "float"):
        return str(
            int(digest(ciphertext), 16) % 10_000 + 10_000 * (1 + (which is not StandIns.MAIN))
        )
    return f"{quote}{placeholder(ciphertext, which)}{quote}"


def _names(metadata: Json) -> list[Json]:
    return [dig(metadata, "name"), dig(metadata, "namespace")]


def _documents(data: bytes) -> list[Json]:
    try:
        return [each.value for each in load_all(data, "")]
    except InputError:  # whoever reads the file next says where it is broken
        return []
