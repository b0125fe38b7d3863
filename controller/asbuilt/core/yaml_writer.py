"""Writes YAML that kubectl and YAML 1.1 and 1.2 parsers all read back as the same value.

libyaml's emitter gives up block literals for a trailing space or an emoji, which would turn
the diff of a configuration file into one long line.
"""

import json
import re

from asbuilt.core.objects import Json
from asbuilt.core.yaml_scalars import resolve

_NEEDS_ESCAPE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
_NOT_PLAIN = re.compile(
    r"""^[\s,\[\]{}#&*!|>'"%@`?:=<]|^-(?:\s|$|--)|^\.\.\.|:(?:\s|$)|\s#|\s$|[\t\n]"""
    r"|^[-+]?[0-9._][0-9._:]*(?:[eE][-+]?[0-9]+)?$|^[-+]?0[xob][0-9a-fA-F_]*$"  # numbers to some
    r"|^[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:$|[Tt ])"
)
_LONGEST_SIMPLE_KEY = 250  # characters; parsers look only 1024 bytes ahead for the colon


def dump(value: Json) -> str:
    """One document, with keys in their given order and a final newline."""
    lines: list[str] = []
    if value and isinstance(value, dict | list | tuple):
        _collection(value, "", "", lines)
    else:
        _leaf(value, "", "  ", lines)
    return "\n".join(lines) + "\n"


def _collection(value: Json, first: str, indent: str, lines: list[str]) -> None:
    """`first` stands in for `indent` on the first line, where it may hold list dashes."""
    deeper = indent + "  "
    if not isinstance(value, dict):
        for item in value:
            if item and isinstance(item, dict | list | tuple):
                _collection(item, first + "- ", deeper, lines)
            else:
                _leaf(item, first + "- ", deeper, lines)
            first = indent
        return
    for key, item in value.items():
        name = _text(str(key))
        if len(name) > _LONGEST_SIMPLE_KEY:
            lines.append(f"{first}? {name}")
            first, name = indent, ""
        if item and isinstance(item, dict | list | tuple):
            lines.append(f"{first}{name}:")
            inner = deeper if isinstance(item, dict) else indent
            _collection(item, inner, inner, lines)
        else:
            _leaf(item, f"{first}{name}: ", deeper, lines)
        first = indent


def _leaf(value: Json, lead: str, indent: str, lines: list[str]) -> None:
    if isinstance(value, float):
        mantissa, e, exponent = repr(value).partition("e")
        lines.append(f"{lead}{mantissa}{'' if '.' in mantissa else '.0'}{e}{exponent}")
    elif not isinstance(value, str):
        lines.append(lead + json.dumps(value))
    elif "\n" in value and value.strip() and not _NEEDS_ESCAPE.search(value):
        ending = "+" if value.endswith("\n\n") else "" if value.endswith("\n") else "-"
        lines.append(f"{lead}|{'2' if value[0].isspace() else ''}{ending}")
        lines.extend(line and indent + line for line in value.removesuffix("\n").split("\n"))
    else:
        lines.append(lead + _text(str(value)))


def _text(text: str) -> str:
    if resolve(text) is text and not _NOT_PLAIN.search(text) and not _NEEDS_ESCAPE.search(text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)
