"""What a checkout may have in place of a file or folder. Taken at face value, it would look as if
the objects in it had been removed."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path

_FILES = (
    (
        re.compile(rb"version https://(git-lfs|hawser)\.github\.com/spec/v1\s+(ext-|oid )"),
        "a Git LFS pointer, not the file itself; commit the file without LFS",
    ),
    (
        re.compile(rb"/annex/objects/\S+\s*\Z"),
        "a git-annex pointer, not the file itself; commit the file to Git",
    ),
)
_SUBMODULE_PATH = re.compile(r'^\s*path\s*=\s*"?(.*?)/?"?\r?$', re.MULTILINE)


def pointer(data: bytes) -> str | None:
    """What the file is and the way out, if it only points at its content."""
    return next((words for pattern, words in _FILES if pattern.match(data[:1024])), None)


def is_submodule(root: Path, name: str, *, in_git: bool) -> bool:
    """Whether the empty folder `name` stands for a submodule that is not checked out."""
    if in_git and not (root / ".git").exists():
        return True  # written from a commit, in which nothing else makes an empty folder
    listed = root / ".gitmodules"
    with suppress(OSError):
        if listed.is_file() and name in _SUBMODULE_PATH.findall(listed.read_text(errors="replace")):
            return True
    with suppress(OSError):  # `git add` of a nested repository lists it only in the index
        command = ["git", "--git-dir=.git", "--literal-pathspecs", "ls-files", "-s", "--", name]
        return subprocess.run(command, cwd=root, capture_output=True).stdout.startswith(b"160000")
    return False
