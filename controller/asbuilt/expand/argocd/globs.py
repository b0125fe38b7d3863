"""The four dialects of patterns that Argo CD uses for paths."""

import functools
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path

import re2

from asbuilt.core import limits
from asbuilt.core.errors import InputError
from asbuilt.render.source import Tree

_PIECE = re.compile(r"\*\*/|\\.|\[[!^]?[^\]]+\]|.", re.DOTALL)
_SPECIAL = re.compile(r"[*?\[\\]")
_LONGEST = 4_000
_MOST_ENTRIES = 4 * limits.OBJECTS


class Dialect(Enum):
    FOLDERS = auto()  # Go's path.Match: `*` stops at a slash
    GIT = auto()  # a pathspec: `*` crosses slashes, and a folder means all that is in it
    FILTER = auto()  # a directory source's: `*` crosses slashes, and `{a,b}` is either
    VALUES = auto()  # `*` stops at a slash, `**/` is any number of folders, and `{a,b}` is either


@functools.lru_cache(1024)
def matcher(pattern: str, dialect: Dialect) -> Callable[[str], bool]:
    if len(pattern) > _LONGEST:
        raise InputError(f"a pattern is longer than the limit of {_LONGEST:,} characters")
    one = "." if dialect in (Dialect.GIT, Dialect.FILTER) else "[^/]"
    braces = dialect in (Dialect.FILTER, Dialect.VALUES)
    pieces, depth = [], 0
    for piece in _PIECE.findall(pattern):
        if piece == "**/":
            pieces.append("(?:.*/)?" if dialect is Dialect.VALUES else f"{one}*/")
        elif piece in ("*", "?"):
            pieces.append(one + "*" * (piece == "*"))
        elif piece[0] == "[" and len(piece) > 1:
            negates = piece[1] == "!" and dialect is not Dialect.FOLDERS
            pieces.append("[^" + piece[2:] if negates else piece)
        elif braces and (piece == "{" or (depth and piece in ",}")):
            pieces.append({"{": "(?:", ",": "|", "}": ")"}[piece])
            depth += {"{": 1, ",": 0, "}": -1}[piece]
        else:
            pieces.append(re2.escape(piece[-1]))
    if dialect is Dialect.GIT and not _SPECIAL.search(pattern):
        pieces.append("(?:/.*)?")
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile("(?s)" + "".join(pieces), options)
    except re2.error:
        raise InputError(f"cannot read the pattern {pattern!r}; check its brackets") from None
    return lambda path: compiled.fullmatch(path) is not None


def fixed_folder(pattern: str) -> str:
    """The folder that holds all that the pattern can match."""
    return re.split(r"[*?\[\\{]", pattern, maxsplit=1)[0].rpartition("/")[0] or "."


def files_under(tree: Tree, folder: Path) -> Iterator[Path]:
    """As in Git, a link is a file, whatever it leads to."""
    pending, count = [folder] if folder.is_dir() else [], 0
    while pending:
        entries = [each for each in tree.entries(pending.pop()) if each.name != ".git"]
        if (count := count + len(entries)) > _MOST_ENTRIES:
            raise InputError(f"{tree.name(folder)} holds more than {_MOST_ENTRIES:,} files")
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                pending.append(Path(entry.path))
            else:
                yield Path(entry.path)
