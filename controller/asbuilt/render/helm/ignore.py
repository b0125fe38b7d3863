"""A chart's .helmignore, read as Helm reads it. It is not Git's format."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from asbuilt.core.errors import InputError, Origin, Problem

FILE = ".helmignore"
_MOST_RULES = 1000
_ALWAYS = "templates/.?*"
_PIECE = re.compile(r"\\(?P<escaped>.)|\[(?P<set>(?:\\.|[^]\\])+)\]|(?P<broken>[\[\\])")


class _Rule(NamedTuple):
    steps: tuple[str, ...]  # a pattern for each step of a path
    anchored: bool  # or else it is for the last step alone
    folders_only: bool
    negated: bool  # everything but this is ignored


class Ignore:
    def __init__(self, data: bytes, file: str) -> None:
        self._rules = [_rule(_ALWAYS)]
        for number, line in enumerate(data.decode("utf-8-sig", "replace").split("\n"), start=1):
            try:
                if (text := line.strip()) and not text.startswith("#"):
                    self._rules.append(_rule(text))
                if len(self._rules) > _MOST_RULES or len(text) > 4096:
                    raise ValueError(f"past the limit of {_MOST_RULES:,} rules of 4 KiB")
            except ValueError as error:
                raise InputError(Problem(str(error), Origin(file, number))) from None

    def covers(self, name: str, is_folder: bool) -> bool:
        """`name` starts at the chart's folder."""
        whole = name.split("/")
        for rule in self._rules:
            steps = whole if rule.anchored else whole[-1:]
            fits = (is_folder or not rule.folders_only) and len(steps) == len(rule.steps)
            if (fits and all(map(fnmatchcase, steps, rule.steps))) != rule.negated:
                return True
        return False


def _rule(text: str) -> _Rule:
    if "**" in text:
        raise ValueError("Helm has no ** in .helmignore; name the folder or the file")
    pattern = _PIECE.sub(_for_fnmatch, text.removeprefix("!").removesuffix("/"))
    steps = tuple(pattern.removeprefix("/").split("/"))
    return _Rule(steps, "/" in pattern, text.endswith("/"), text.startswith("!"))


def _for_fnmatch(piece: re.Match[str]) -> str:
    """Go escapes with a backslash and negates a set with ^, where Python has [x] and !."""
    if piece["broken"]:
        raise ValueError("this pattern has a [ or \\ that is not finished")
    if piece["escaped"]:
        return f"[{piece['escaped']}]" if piece["escaped"] in "*?[" else piece["escaped"]
    members = re.sub(r"\\(.)", r"\1", piece["set"])
    if members.startswith("!"):
        return f"[{members[1:]}!]" if members[1:] else "!"
    return f"[!{members[1:]}]" if members.startswith("^") else f"[{members}]"
