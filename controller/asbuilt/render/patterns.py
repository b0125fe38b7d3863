"""A generated text as a pattern: what is written in it, and what is drawn at random.

In a traced render each random function leaves a term in place of its result: a mark, an id that is
this draw's own, and the call in base32. A hash of a term is a term too.
"""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import orjson

from asbuilt.core import limits
from asbuilt.core.objects import Json

MARK = "Zqxjkv"
ID_LENGTH = 6
HASHES = {"sha1sum": hashlib.sha1, "sha256sum": hashlib.sha256, "sha512sum": hashlib.sha512}
CERTIFICATES = tuple(
    name + suffix
    for name in ("genCA", "genSelfSignedCert", "genSignedCert")
    for suffix in ("", "WithKey")
)
LOGINS = ("bcrypt", "htpasswd")

_ALPHABETS = {
    "randAlphaNum": "[A-Za-z0-9]", "randAlpha": "[A-Za-z]", "randNumeric": "[0-9]",
    "randAscii": "[ -~]",
}  # fmt: skip
_BASE64 = "[A-Za-z0-9+/]+={0,2}"
_PEM = r"-----BEGIN [A-Z ]+-----[\w\s+/=]+-----END [A-Z ]+-----"
_BCRYPT = r"\$2[aby]\$(?:0[4-9]|1[0-2])\$[./A-Za-z0-9]{53}"  # dearer ones take long to check
_ID = re.compile(rf"(?i:{MARK}([a-z]{{{ID_LENGTH}}}))")
_TERM = re.compile(rf"(?i:{_ID.pattern}([a-z2-7]++)9)")
_ENCODED = re.compile("[A-Za-z0-9+/]{16,}+={0,2}")


@dataclass(frozen=True, slots=True)
class Term:
    """Equal terms stand for equal text. A chart that changes the case makes another term."""

    spelling: str = field(repr=False)
    id: str
    function: str
    part: str  # of a certificate: Cert or Key
    arguments: tuple[Json, ...] = field(repr=False, compare=False)

    @property
    def derived(self) -> bool:
        """It can be worked out again from its arguments."""
        return self.function in HASHES or self.function in LOGINS

    @property
    def shape(self) -> str:
        """A regular expression for its text."""
        first = self.arguments[0] if self.arguments else None
        if self.function in _ALPHABETS:
            length = first if isinstance(first, int) and 0 < first <= limits.FILE_BYTES else 1
            return f"{_ALPHABETS[self.function]}{{{length}}}"
        if self.function in HASHES:
            return f"[0-9a-fA-F]{{{HASHES[self.function]().digest_size * 2}}}"
        if self.function in LOGINS:
            return f"[^:\n]*:{_BCRYPT}" if self.function == "htpasswd" else _BCRYPT
        if self.function == "shuffle":
            return r"\S+"
        if self.function == "uuidv4":
            return "[-0-9a-fA-F]{36}"
        return _PEM if self.part or self.function == "genPrivateKey" else _BASE64


@dataclass(frozen=True, slots=True)
class Encoded:
    inner: "Pattern"


Pattern = tuple[str | Term | Encoded, ...]
Drawn = Mapping[Term, str]


def parse(traced: str) -> Pattern:
    parts: list[str | Term | Encoded] = []
    position = 0
    for found in _TERM.finditer(traced):
        try:
            call = found[2].upper()
            function, part, arguments = orjson.loads(
                base64.b32decode(call + "=" * (-len(call) % 8))
            )
            term = Term(found[0], found[1].lower(), str(function), str(part), tuple(arguments))
        except (ValueError, TypeError):
            continue  # the chart has altered it
        parts += _between_terms(traced[position : found.start()])
        parts.append(term)
        position = found.end()
    return (*parts, *_between_terms(traced[position:]))


def terms(pattern: Pattern) -> Iterator[Term]:
    """Not those in other terms' arguments."""
    for part in pattern:
        if isinstance(part, Encoded):
            yield from terms(part.inner)
        elif isinstance(part, Term):
            yield part


def draws(pattern: Pattern, *, salts: bool = True) -> set[str]:
    """The ids of all that went into it, also where the chart has cut a term short."""
    found: set[str] = set()
    for part in pattern:
        if isinstance(part, str):
            found |= {each.lower() for each in _ID.findall(part)}
        elif isinstance(part, Encoded):
            found |= draws(part.inner, salts=salts)
        else:
            found |= {part.id} if salts or not part.derived else set()
            for text in _texts(list(part.arguments)):
                found |= draws(parse(text), salts=salts)
    return found


def match(pattern: Pattern, text: str) -> dict[Term, str] | None:
    """What each term is in `text`, or None if it does not fit."""
    found: dict[Term, str] = {}
    position = 0
    for part in pattern:
        if isinstance(part, str):
            if not text.startswith(part, position):
                return None
            position += len(part)
            continue
        piece = re.compile(part.shape if isinstance(part, Term) else _BASE64).match(text, position)
        if not piece:
            return None
        inner = {part: piece[0]} if isinstance(part, Term) else match(part.inner, decoded(piece[0]))
        if inner is None:
            return None
        found, position = found | inner, piece.end()
    return found if position == len(text) else None


def search(pattern: Pattern, text: str) -> dict[Term, str]:
    """The random strings in a text that has changed in other places. Each is known by what stands
    on one side of it, on its line, if that occurs only once."""
    if len(pattern) == 1 and isinstance(pattern[0], Encoded):
        return search(pattern[0].inner, decoded(text))
    found = {}
    written = {word for part in pattern if isinstance(part, str) for word in re.split(r"\W", part)}
    for before, part, after in zip(("", *pattern), pattern, (*pattern[1:], ""), strict=False):
        if isinstance(part, Term) and (part.function in _ALPHABETS or part.function == "uuidv4"):
            left = re.split(r"[\n\0]", before)[-1] if isinstance(before, str) else ""
            right = re.split(r"[\n\0]", after)[0] if isinstance(after, str) else ""
            sides = [f"{re.escape(left)}({part.shape})(?![A-Za-z0-9])"] * bool(left)
            sides += [f"(?<![A-Za-z0-9])({part.shape}){re.escape(right)}"] * bool(right)
            for side in sides or [f"(?<![^\n\0])({part.shape})(?![^\n\0])"]:
                if len(hits := set(re.findall(side, text))) == 1 and hits.isdisjoint(written):
                    found[part] = hits.pop()
                    break
    return found


def fill(pattern: Pattern, drawn: Drawn) -> str | None:
    """None if a term is missing."""
    pieces = []
    for part in pattern:
        if isinstance(part, Encoded):
            inner = fill(part.inner, drawn)
            piece = inner if inner is None else base64.b64encode(inner.encode()).decode()
        else:
            piece = part if isinstance(part, str) else drawn.get(part)
        if piece is None:
            return None
        pieces.append(piece)
    return "".join(pieces)


def decoded(text: str) -> str:
    """Empty unless it is text in base64."""
    try:
        return base64.b64decode(text, validate=True).decode()
    except ValueError:
        return ""


def _between_terms(text: str) -> Iterator[str | Encoded]:
    position = 0
    for found in _ENCODED.finditer(text):
        if draws(inner := parse(decoded(found[0]))):
            yield from filter(None, (text[position : found.start()], Encoded(inner)))
            position = found.end()
    if text[position:]:
        yield text[position:]


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield value
