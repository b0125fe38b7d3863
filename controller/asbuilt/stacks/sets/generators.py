"""What each generator gives: the variables of one Stack after another."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import re2
from pathspec import GitIgnoreSpec

from asbuilt.api.stack_set import Folders
from asbuilt.core.errors import InputError
from asbuilt.forge.model import PullRequest
from asbuilt.stacks.sets.variables import Variables

_PIECE = re.compile(r"\{(?P<name>[A-Za-z_][\w-]*)\}|.", re.DOTALL | re.ASCII)
_WHERE = "generate.folders"


@dataclass(frozen=True, slots=True)
class Item:
    made_for: str  # such as `folder apps/web/staging`
    variables: Variables
    folder: str = ""
    pull: PullRequest | None = None


def of_list(entries: Iterable[Variables]) -> list[Item]:
    return [Item(f"list[{index}]", entry) for index, entry in enumerate(entries)]


def of_pulls(pulls: Iterable[PullRequest]) -> list[Item]:
    return [
        Item(
            f"pull request {pull.number}",
            {"number": str(pull.number), "branch": pull.branch, "head": pull.head},
            pull=pull,
        )
        for pull in pulls
    ]


def of_folders(generator: Folders, folders: Iterable[str]) -> list[Item]:
    """`folders` are paths from the repository's root. As in a shell, a pattern skips `.hidden`."""
    names = variable_names(generator.pattern)
    expression = re2.compile("(?s)" + "/".join(map(_segment, _segments(generator.pattern))))
    try:
        excluded = GitIgnoreSpec.from_lines(generator.exclude)
    except ValueError as error:
        raise InputError(f"{_WHERE}.exclude: {error}") from None
    items = []
    for folder in sorted(folders):
        found = expression.fullmatch(printable := folder.encode(errors="replace").decode())
        if found and not excluded.match_file(f"{printable}/"):
            variables = {"path": printable, **dict(zip(names, found.groups(), strict=True))}
            items.append(Item(f"folder {printable}", variables, printable))
    return items


def variable_names(pattern: str) -> list[str]:
    names = [found["name"] for found in _PIECE.finditer(pattern) if found["name"]]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"{_WHERE}.pattern: {{{twice}}} is there twice; rename one")
    return names


def _segments(pattern: str) -> list[str]:
    segments = [each for each in pattern.split("/") if each not in ("", ".")]
    if not segments or ".." in segments or "**" in pattern:
        raise InputError(
            f"{_WHERE}.pattern: it must be a path in the repository with a {{name}} or a * for "
            "each folder that varies, such as apps/{app}/{env}"
        )
    return segments


def _segment(segment: str) -> str:
    pieces = []
    for found in _PIECE.finditer(segment):
        first = "[^/.]" if found.start() == 0 else "[^/]"
        if found["name"]:
            pieces.append(f"({first}[^/]*)")
        elif found[0] in "{}":
            raise InputError(
                f"{_WHERE}.pattern: cannot read {segment!r}; a variable is written as {{name}}"
            )
        else:
            pieces.append(f"(?:{first}[^/]*)?" if found[0] == "*" else re2.escape(found[0]))
    return "".join(pieces)
