"""Flux's `${NAME}` substitution. It looks like a shell's, and differs in many details."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from asbuilt.core import limits

Lookup = Callable[[str], str | None]

_MARK = re.compile(r"\$[${]")
_NAME = re.compile(r"#?\w+")
_OPERATOR = re.compile(r":[-=?+]|=|:|,,?|\^\^?|/[/#%]?|##?|%%?|")
_DEFAULTS = (":-", ":=", ":?", ":+", "=")  # all five mean "if unset or empty"
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_ESCAPE = re.compile(r"\$(\$)|\\([/\\])")
_ARGUMENT = re.compile(r"(?:(?!\$\{)[^}])+")
_OFFSET = re.compile(r"(?:(?!\$\{)[^:}])+")
_SOUGHT = re.compile(r"(?:\$\$|\\[/\\]|(?!\$\{)[^/])+")
_REPLACEMENT = re.compile(r"(?:\$\$|\\[/\\]|(?!\$\{)[^}])+")
_COLONS, _SLASHES = re.compile(":+"), re.compile("/+")
_DEEPEST = 50
_LONGEST_TRIMMED = 4096  # each prefix is matched on its own


class SubstitutionError(Exception):
    """Its text names a variable at most, since the rest may be part of a Secret."""


def substitute(text: str, lookup: Lookup) -> str:
    """`lookup` gives None for a variable that is not set."""
    reader, pieces, size = _Reader(text, lookup), [], 0
    while mark := _MARK.search(text, reader.at):
        pieces.append(text[reader.at : mark.start()])
        reader.at = mark.end()
        pieces.append("$" if mark[0] == "$$" else reader.expression(0))
        _check_size(size := size + len(pieces[-1]))
    return "".join(pieces) + text[reader.at :]


class _Reader:
    def __init__(self, text: str, lookup: Lookup) -> None:
        self.at = 0
        self._text, self._lookup = text, lookup

    def expression(self, depth: int) -> str:
        """Reads from after `${` to after its `}`."""
        written = self._take(_NAME)
        name = written.removeprefix("#")
        if not name or depth > _DEEPEST:
            raise SubstitutionError("a ${ has no variable's name after it; write $${ to keep it")
        operator = self._take(_OPERATOR) if name == written else ""
        arguments = self._arguments(operator, depth + 1)
        if arguments is None or not self._skip("}"):
            raise SubstitutionError(f"Flux cannot read ${{{name}…}}; write $${{ to keep it")
        value = self._lookup(name)
        if operator in _DEFAULTS:
            return value or "".join(arguments)
        if value is None:
            raise SubstitutionError(
                f"the variable {name} is not set; set it, give it a default, or write $${{{name}}}"
            )
        return _applied(operator, value, arguments) if name == written else str(len(value.encode()))

    def _arguments(self, operator: str, depth: int) -> list[str] | None:
        found: list[str | None] = []
        if operator in _DEFAULTS:
            while not self._closes() and None not in found[-1:]:
                found.append(self._argument(_ARGUMENT, depth))
        elif operator == ":":
            found.append(self._argument(_OFFSET, depth))
            if self._take(_COLONS):
                found.append(self._argument(_ARGUMENT, depth))
        elif operator.startswith("/"):
            found.append(self._argument(_SOUGHT, depth))
            if not self._take(_SLASHES):
                return None
            if not self._closes():
                found.append(self._argument(_REPLACEMENT, depth))
        elif operator.startswith(("#", "%")):
            found.append(self._argument(_ARGUMENT, depth))
        return None if None in found else [each or "" for each in found]

    def _argument(self, pattern: re.Pattern[str], depth: int) -> str | None:
        """One piece of text or one expression, never a mix."""
        if self._skip("${"):
            return self.expression(depth)
        text = self._take(pattern)
        if pattern in (_SOUGHT, _REPLACEMENT):
            text = _ESCAPE.sub(r"\1\2", text)
        return text or None

    def _closes(self) -> bool:
        return self._text.startswith("}", self.at)

    def _skip(self, text: str) -> bool:
        found = self._text.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self.at)
        self.at = found.end() if found else self.at
        return found[0] if found else ""


def _applied(operator: str, value: str, arguments: list[str]) -> str:
    match operator, arguments:
        case "^" | "^^" | "," | ",,", _:
            end = 1 if len(operator) == 1 else len(value)
            return (str.upper if "^" in operator else str.lower)(value[:end]) + value[end:]
        case ":", _ if all(map(_INTEGER.fullmatch, arguments)):
            return _slice(value.encode(), *map(int, arguments)).decode(errors="replace")
        case "/" | "//", [old, *new]:
            count = 1 if operator == "/" else value.count(old)
            _check_size(count * len("".join(new)))
            return value.replace(old, "".join(new), count)
        case "/#", [old, start] if value.startswith(old):
            return start + value.removeprefix(old)
        case "/%", [old, ending] if value.endswith(old):
            return value.removesuffix(old) + ending
        case "#" | "##", [pattern]:
            return _trimmed(value, pattern, longest=operator == "##")
        case "%" | "%%", [pattern]:  # Flux reverses the pattern too, so a [set] does not work here
            return _trimmed(value[::-1], pattern[::-1], longest=operator == "%%")[::-1]
    return value


def _slice(data: bytes, start: int, length: int | None = None) -> bytes:
    if length is not None and length < 0:
        raise SubstitutionError("Flux takes no negative length in ${NAME:start:length}")
    return data[start:][:length]


def _trimmed(value: str, pattern: str, *, longest: bool) -> str:
    if max(len(value), len(pattern)) > _LONGEST_TRIMMED:
        raise SubstitutionError(f"# and % work on at most {_LONGEST_TRIMMED:,} characters")
    glob = re.sub(r"\\(.)|\[\^", lambda m: "[!" if m[1] is None else _literal(m[1]), pattern)
    ends: Iterable[int] = range(len(value), 0, -1) if longest else range(1, len(value) + 1)
    return value[next((end for end in ends if fnmatchcase(value[:end], glob)), 0) :]


def _literal(character: str) -> str:
    return f"[{character}]" if character in "*?[" else character


def _check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        limit = limits.FILE_BYTES // limits.MIB
        raise SubstitutionError(f"its variables expand past the limit of {limit} MiB")
