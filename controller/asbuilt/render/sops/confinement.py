"""Takes every key service out of an encrypted file, and leaves its age and PGP keys.

`sops` tries each KMS and Vault address that a file names, with any identity that it finds, and
has no switch against that. This list is not covered by the file's checksum.
"""

import json
import re

from asbuilt.core.objects import Json
from asbuilt.core.yaml import dump, load_all
from asbuilt.render.sops.files import METADATA, Encrypted, Format

_SETTINGS = (
    "lastmodified", "mac", "mac_only_encrypted", "version", "shamir_threshold",
    "encrypted_suffix", "encrypted_regex", "encrypted_comment_regex",
    "unencrypted_suffix", "unencrypted_regex", "unencrypted_comment_regex",
)  # fmt: skip
_KEYS = ("age", "pgp")
_FLAT = rf"(?:{'|'.join(_SETTINGS)}|(?:key_groups__list_\d+__map_)?(?:age|pgp)__list_\d+__map_\w+)"
_IN_DOTENV = re.compile(f"sops_{_FLAT}=")
# No line of a long value can pass for the name of a section or a key service.
_IN_INI = re.compile(rf'''(?m)^{_FLAT} *= *(?:"""[-A-Za-z0-9+/=:. \n]*"""|.*)$''')


def confined(file: Encrypted) -> str:
    """Raises ValueError where `sops` could find other metadata than is seen here."""
    if file.format is Format.DOTENV:
        lines = file.text.split("\n")
        kept = (e for e in lines if not e.lower().startswith("sops_") or _IN_DOTENV.match(e))
        return "\n".join(kept)
    if file.format is Format.INI:
        if re.search(r"(?i)\[\s*sops\s*\]", file.body):
            raise ValueError
        entries = _IN_INI.findall(file.text, len(file.body))
        return "\n".join([f"{file.body}[sops]", *entries, ""])
    if file.format is Format.YAML:
        metadata = _kept(load_all(file.text.encode(), file.name)[0].value["sops"])
        text = METADATA[Format.YAML].sub(lambda _: dump({"sops": metadata}), file.text)
    else:
        value = json.loads(file.text)
        metadata = _kept(value["sops"])
        text = json.dumps(value | {"sops": metadata}, ensure_ascii=False)
    for document in load_all(text.encode(), file.name):
        found = [each for key, each in document.value.items() if key.casefold() == "sops"]
        if found != [metadata] or document.duplicates:
            raise ValueError
    return text


def _kept(metadata: Json) -> dict[str, Json]:
    kept = {name: metadata[name] for name in (*_SETTINGS, *_KEYS) if name in metadata}
    if groups := metadata.get("key_groups"):
        kept["key_groups"] = [
            {name: each[name] for name in _KEYS if name in each} for each in groups
        ]
    return kept
