"""Users' text as HTML."""

import re

from markupsafe import Markup, escape

from asbuilt.report.escape import visible
from asbuilt.report.model import Name, Words

_QUOTED = re.compile(r"(?<![^\s(])`([^`\n]+)`(?![^\s,.;:?)])")


def text(value: str) -> Markup:
    """With escapes for markup, and for characters that hide or reorder text."""
    return escape(visible(value))


def lines(value: str) -> Markup:
    """As `text`, but line breaks stay."""
    return Markup("\n").join(map(text, value.split("\n")))


def words(pieces: Words) -> Markup:
    """Names are code, and so is what a sentence quotes in backticks."""
    return Markup().join(_code(e) if isinstance(e, Name) else _sentence(e) for e in pieces)


def _sentence(value: str) -> Markup:
    parts = enumerate(_QUOTED.split(value))
    return Markup().join(_code(part) if at % 2 else lines(part) for at, part in parts)


def _code(value: str) -> Markup:
    return Markup("<code>{}</code>").format(text(value))
