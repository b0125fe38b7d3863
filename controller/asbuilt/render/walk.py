"""Lists the files under a folder of the repository, through its symbolic links."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from asbuilt.core import limits
from asbuilt.core.errors import InputError
from asbuilt.render.source import Tree

_MOST_FILES = 4 * limits.OBJECTS
# Links can lead to one folder by a number of ways that doubles at each level.
_MOST_REPEATS = 5_000


def walk(tree: Tree, folder: Path, skip: Callable[[str, bool], bool]) -> Iterator[tuple[str, Path]]:
    """Each file in name order: its name from `folder`, and its real path.

    What `skip(name, is_folder)` leaves out is not read, and not followed if it is a link.
    """
    pending: list[tuple[str, Path, frozenset[Path]]] = [("", folder, frozenset())]
    listed: dict[Path, list[os.DirEntry[str]]] = {}
    followed: dict[str, Path] = {}
    files = repeats = 0
    while pending:
        prefix, at, around = pending.pop()
        if at in around or len(around) > limits.NESTING:
            raise InputError(f"{tree.name(folder / prefix)} is a loop of links, or too deep")
        if at not in listed:
            listed[at] = tree.entries(at)
        elif (repeats := repeats + 1) > _MOST_REPEATS:
            raise InputError(
                f"the symbolic links in {tree.name(folder)} lead to the same folders more than "
                f"{_MOST_REPEATS:,} times; remove some"
            )
        if (files := files + len(listed[at])) > _MOST_FILES:
            raise InputError(f"{tree.name(folder)} holds more than {_MOST_FILES:,} files")
        inner, within = [], around | {at}
        for entry in listed[at]:
            # Only a link needs a look of its own, and that may find a loop.
            is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
            if entry.name == ".git" or skip(prefix + entry.name, is_folder):
                if entry.is_symlink() and not os.path.exists(entry.path):  # noqa: PTH110
                    _check_dangling(tree, entry, skip(prefix + entry.name, True))
                continue
            if entry.is_symlink() and entry.path not in followed:
                followed[entry.path] = tree.find(at, entry.name)
            path = followed.get(entry.path) or at / entry.name
            if is_folder:
                inner.append((f"{prefix}{entry.name}/", path, within))
            else:
                yield prefix + entry.name, path
        pending += reversed(inner)


def _check_dangling(tree: Tree, link: os.DirEntry[str], skipped_as_folder: bool) -> None:
    """It may be a folder's link into a submodule that is not there."""
    if not skipped_as_folder:
        tree.refuse_submodule(Path(os.path.realpath(link.path)))
