"""A checkout's files as `git add -A` would commit them: no ignored file, and no empty folder."""

import shutil
from pathlib import Path, PurePosixPath

from asbuilt.core.errors import InputError
from asbuilt.git.worktree import Worktree


def committable(root: Path, scratch: Path) -> Path:
    """`root` itself if it has just those files, and otherwise a copy under `scratch`."""
    # Any other tag is for a file that is untracked, deleted, or outside a sparse checkout.
    tagged = Worktree(root).listed("-t", "--cached", "--others", "--deleted", "--directory")
    if all(each.startswith("H ") for each in tagged):
        return root
    try:
        _copy(root, scratch / "files")
    except OSError as error:
        raise InputError(f"cannot copy {error.filename}: {error.strerror}") from None
    return scratch / "files"


def _copy(root: Path, to: Path) -> None:
    git = Worktree(root)
    to.mkdir(parents=True, exist_ok=True)
    untracked = git.listed("--others", "--exclude-standard")
    entries = [each.split("\t", 1) for each in git.listed("-t", "--stage")]
    new = {PurePosixPath(name) for name in untracked}
    outside = []
    for about, name in (*entries, *(("? ", name) for name in untracked)):
        file, copy = root / name, to / name
        if not new.isdisjoint(PurePosixPath(name).parents):  # its folder has become a link
            continue
        if file.is_symlink() or file.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)  # a conflict lists a name more than once
            shutil.copy(file, copy, follow_symlinks=False)
        elif about[2:].startswith("160000") and (file / ".git").exists():
            _copy(file, copy)
        elif about.startswith("S "):
            outside.append(name)
        elif file.is_dir() and (about[2:].startswith("160000") or name.endswith("/")):
            copy.mkdir(parents=True, exist_ok=True)  # a submodule, as a checkout leaves it
    if outside:
        git.write_staged(outside, to)
