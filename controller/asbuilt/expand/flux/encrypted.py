"""What kustomize-controller does with SOPS, beyond what any render does."""

import base64
import re
from collections.abc import Callable
from dataclasses import replace

from asbuilt.blueprint.hints import Problems
from asbuilt.core.objects import SECRET
from asbuilt.expand.renders import Fixed
from asbuilt.render.context import Context
from asbuilt.render.draft import Draft, Raw
from asbuilt.render.sops.files import Encrypted, placeholder
from asbuilt.render.sops.opener import Opener
from asbuilt.render.sops.stage import Decrypting

_SECRET = re.compile(rb"""\bkind"?: *["']?Secret\b""")


def decrypting(context: Context, build: Callable[[Context], Draft]) -> Draft:
    """With the keys at hand, or else with each encrypted value known after apply."""
    stage = Decrypting(context, lambda each: Fixed(build(each)), observed=True, guarded=False)
    [draft] = stage.drafts({}, None, lambda *_: 1, Problems())
    return draft


def is_secret(data: bytes) -> bool:
    return bool(Encrypted.of(data, "") and _SECRET.search(data))


def with_values_opened(raw: Raw, opener: Opener | None) -> Raw:
    """A single value of a Secret may be a SOPS document too."""
    data = raw.manifest.get("data")
    if not opener or raw.manifest["kind"] != SECRET.name or not isinstance(data, dict):
        return raw
    found = {}
    for key, text in data.items():
        try:
            written = base64.b64decode(text)
        except (ValueError, TypeError):
            continue
        if (opened := opener.open(written, key, as_one_value=True)) is not written:
            which = opener.stand_ins
            found[key] = placeholder(text, which) if which else base64.b64encode(opened).decode()
    return replace(raw, manifest=raw.manifest | {"data": data | found}) if found else raw
