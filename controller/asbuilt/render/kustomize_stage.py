"""A copy of what a kustomization reads, in which some files are ours."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from asbuilt.core.errors import InputError
from asbuilt.render.source import Tree


def staged(home: Path, path: Path) -> Path:
    """The copy keeps whole paths, so each relative one leads where it did."""
    return home / Path(os.path.normpath(path)).relative_to("/")


def stage(home: Path, tree: Tree, names: frozenset[str], written: Mapping[Path, bytes]) -> None:
    """Copies the files, folders and links with these names, and lays `written` over them."""
    try:
        for name in names:
            path = Path(os.path.normpath(tree.root / name))
            if path in written or not os.path.lexists(path):
                continue
            copy = staged(home, path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.is_symlink():
                copy.symlink_to(staged(home, Path(os.path.realpath(path))))
            elif path.is_dir():
                copy.mkdir(exist_ok=True)
            elif path.is_file():
                shutil.copyfile(path, copy)
        for path, data in written.items():
            staged(home, path).parent.mkdir(parents=True, exist_ok=True)
            staged(home, path).write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot hand the files to Kustomize: {error}") from None
