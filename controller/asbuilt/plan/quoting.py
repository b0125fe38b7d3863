"""Takes secrets out of what servers, operators and hooks say.

A chart can alter a value in any way, so its spelling is no guide. What counts as secret is whatever
stands in the fields that it reached: `values_at` gives that, and the other functions hide it.
"""

import base64
import contextlib
import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator

from asbuilt.core import fieldpath
from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.objects import Json, Manifest
from asbuilt.plan.model import HIDDEN

_GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&"}
_SHORTEST_SECRET = 4  # anything shorter would blot out ordinary words, and so give itself away
_SHORTEST_LINE = 12
_STRING = r'"(?:[^"\\]|\\.?)*+(?:"|\Z)'
# These name the object, a rule or the choices, and no value.
_HARMLESS = (
    r'^[\w.-]+ "[^"]*" is (?:invalid|forbidden)|webhook "[^"]*"'
    rf"|supported values: (?:{_STRING}(?:, )?)++"
    r'|User "[^"]*" cannot \w+ resource "[^"]*" in API group "[^"]*"'
)
# Where the server repeats a field's value, and any other text in quotes.
_ECHO = re.compile(
    rf"(?P<kept>{_HARMLESS})"
    r"|(?P<lead>(?:(?:Invalid|Unsupported|Duplicate) value|Not found|Too many): )"
    rf'(?P<value>(?:{_STRING}|[^"])*?)(?=: |, [\w.\[\]-]+: [A-Z]|\]?$)'
    r"|&\{(?P<mistyped>.*)\}"
    rf"|(?P<quoted>{_STRING})"
)


def values_at(manifest: Manifest | None, paths: Iterable[FieldPath]) -> set[str]:
    """As text. A map of plain values counts with its keys, which may be what was reached."""
    values: set[str] = set()
    for path in paths:
        if (found := fieldpath.get(manifest, path)) is not fieldpath.MISSING:
            values.update(_scalars(found, keys=False))
            if isinstance(found, dict) and not any(
                isinstance(v, dict | list) for v in found.values()
            ):
                values.update(found)
    return values - {""}


def secret_values(secret: Manifest | None) -> list[str]:
    data = (secret or {}).get("data")
    values = []
    for encoded in data.values() if isinstance(data, dict) else ():
        with contextlib.suppress(ValueError, TypeError):
            values.append(base64.b64decode(encoded).decode())
    return values


def without_echoes(text: str, manifest: Manifest, secrets: Collection[str]) -> str:
    """If `manifest` holds a secret, a value is left in `text` only if it is one of its others.

    The server cuts, converts and escapes what it repeats, so a secret may not be recognised.
    """
    forms = spellings(secrets)
    parts = set(_scalars(manifest, keys=True))
    public = {part for part in parts if part not in secrets and not any(f in part for f in forms)}
    if public == parts:
        return text
    public |= {"", "null"}

    def shown(found: re.Match[str]) -> str:
        value = found["value"] or found["mistyped"] or found["quoted"] or ""
        with contextlib.suppress(ValueError):
            value = json.loads(value) if value.startswith('"') else value
        return found[0] if found["kept"] or value in public else (found["lead"] or "") + HIDDEN

    return _ECHO.sub(shown, text)


def scrub(text: str, secrets: Iterable[str]) -> str:
    secrets = list(secrets)
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    lowered = text.lower()
    for form in spellings({*secrets, *(line for line in lines if len(line) >= _SHORTEST_LINE)}):
        if form.lower() in lowered:
            text = re.sub(re.escape(form), HIDDEN, text, flags=re.IGNORECASE)
    return text


def spellings(secrets: Iterable[str]) -> list[str]:
    """The forms in which others repeat these values, the longest first."""
    forms: set[str] = set()
    for secret in secrets:
        if len(bare := secret.strip()) >= _SHORTEST_SECRET:
            forms |= {bare, base64.b64encode(secret.encode()).decode()}
            forms |= {json.dumps(bare, ensure_ascii=each)[1:-1] for each in (True, False)}
            forms.add(json.dumps(bare, ensure_ascii=False)[1:-1].translate(_GO_ESCAPES))
            forms.add(hashlib.sha256(secret.encode()).hexdigest())
    return sorted(forms, key=len, reverse=True)


def _scalars(value: Json, *, keys: bool) -> Iterator[str]:
    if isinstance(value, dict | list):
        yield from value if keys and isinstance(value, dict) else ()
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item, keys=keys)
    elif value is not None:
        yield value if isinstance(value, str) else json.dumps(value)
