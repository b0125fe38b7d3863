"""Ciphertext that no decrypting has reached is never applied."""

import base64
from contextlib import suppress

from asbuilt.blueprint.hints import Problems
from asbuilt.core.errors import Origin
from asbuilt.core.hashing import canonical
from asbuilt.core.objects import SECRET, Manifest, dig
from asbuilt.render.draft import Draft
from asbuilt.render.sops.files import CIPHERTEXT, OPT_OUT
from asbuilt.render.sops.opener import Opener


def refuse_ciphertext(draft: Draft, opener: Opener, problems: Problems) -> None:
    edits = [(each.target.origin, "this value", str(each.value)) for each in draft.main.edits]
    objects = (
        (raw.origin, f"a {raw.manifest['kind']}", _text(raw.manifest))
        for raw in draft.main.objects
        if raw.manifest["kind"] != "SopsSecret"
        and dig(raw.manifest, "metadata", "annotations", OPT_OUT) != "disabled"
    )
    for origin, what, text in (*edits, *objects):
        if found := CIPHERTEXT.search(text):
            holders = (name for name, data in opener.strays.items() if found[0].encode() in data)
            problems.add(
                f"{what} would be applied with SOPS ciphertext in it. Only whole files with their "
                "sops metadata are decrypted, and in a chart only its values. Encrypt the file "
                f"again, or if this is meant, annotate the object `{OPT_OUT}: disabled`",
                next(map(Origin, holders), origin),
            )


def _text(manifest: Manifest) -> str:
    texts = [canonical(manifest).decode()]
    encoded = manifest.get("data" if manifest["kind"] == SECRET.name else "binaryData")
    for value in encoded.values() if isinstance(encoded, dict) else ():
        with suppress(ValueError, TypeError):
            texts.append(base64.b64decode(value).decode("latin-1"))
    return "\n".join(texts)
