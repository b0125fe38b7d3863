"""Stand-ins for what SOPS has encrypted. asbuilt has no key, so each is known after apply."""

import base64
import re
from contextlib import suppress
from dataclasses import replace

from asbuilt.blueprint.expressions import Reference
from asbuilt.core.hashing import digest
from asbuilt.core.objects import SECRET
from asbuilt.core.yaml import dump, load_all
from asbuilt.render import placeholders
from asbuilt.render.draft import Raw, Variant

_VALUE = re.compile(r"ENC\[AES256_GCM,data:[^\]\s]*,type:(\w+)\]")
_SEAL = re.compile(rb"""(?:\bmac"?: *["']?|\b(?:sops_)?mac *= *)ENC\[AES256_GCM,""")
_FLAT_METADATA = re.compile(r"(?m)^sops_\w+ *=.*\n?|^\[sops\]$(?s:.*)")  # in .env and .ini
_SECRET = re.compile(rb"""\bkind"?: *["']?Secret\b""")
_OPTED_OUT = re.compile(rb"""kustomize\.toolkit\.fluxcd\.io/decrypt"?: *["']?disabled""")


def is_encrypted(data: bytes) -> bool:
    return b"ENC[" in data and bool(_SEAL.search(data)) and not _OPTED_OUT.search(data)


def opened(data: bytes, file: str, variant: Variant) -> bytes:
    """The file as decrypting would leave it, with a placeholder for each value. SOPS keeps the
    ciphertext of a value that an edit leaves alone, and so its placeholder stays too."""
    text = _VALUE.sub(lambda found: _stand_in(found[0], found[1], variant), data.decode("latin-1"))
    if _FLAT_METADATA.search(text):
        return _FLAT_METADATA.sub("", text).encode("latin-1")
    documents = [each.value for each in load_all(text.encode("latin-1"), file)]
    for value in documents:
        if isinstance(value, dict):
            value.pop("sops", None)
    return "---\n".join(map(dump, documents)).encode()


def with_values_opened(raw: Raw, variant: Variant) -> Raw:
    """A single value of a Secret may be a SOPS document too."""
    data = raw.manifest.get("data")
    if raw.manifest["kind"] != SECRET.name or not isinstance(data, dict):
        return raw
    found = {}
    for key, text in data.items():
        with suppress(ValueError, TypeError):
            if is_encrypted(base64.b64decode(text)):
                found[key] = _stand_in(text, "str", variant)
    return replace(raw, manifest=raw.manifest | {"data": data | found}) if found else raw


def with_booleans(text: str) -> str:
    """An opened file, in which what stands in for a boolean is one."""
    return re.sub(r"\benabled[0-9a-f]{17}\b", "true", text)


def holds_secret(data: bytes) -> bool:
    return bool(_SECRET.search(data))


def _stand_in(ciphertext: str, kind: str, variant: Variant) -> str:
    main = variant is Variant.MAIN
    if kind == "bool":  # as text, since `true` would not show that the ciphertext has changed
        return f"enabled{digest(ciphertext)[:17]}" if main else "false"
    if kind in ("int", "float"):
        return str(int(digest(ciphertext), 16) % 10_000 + (10_000 if main else 20_000))
    return placeholders.unknown(Reference("", ciphertext), variant)
