"""Folders that hold one tree each, shared by everyone who reads that tree."""

import contextlib
import hashlib
import os
import re
import shutil
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from asbuilt.core.errors import InputError
from asbuilt.git.command import Result
from asbuilt.git.errors import DamagedError
from asbuilt.git.mirror import ATTRIBUTES, Mirror

_KEPT_IDLE = 3
_MOST_BYTES = 2 << 30
_MOST_FILES = 250_000
_UNWRITABLE = re.compile("invalid path|File name too long|no valid working-tree-encoding")
_UNREAD_OBJECT = re.compile("(?<!warning: )unable to")


@dataclass
class _Slot:
    readers: int = 0
    filled: bool = False
    # What `_modified` gave straight after the files were written.
    modified: dict[bytes, bytes] | None = None
    filled_at: int = 0  # in nanoseconds, by the file system's clock
    filling: threading.Lock = field(default_factory=threading.Lock)


class Checkouts:
    """A tree always has the same path. A new one reuses an idle folder, and writes what differs."""

    def __init__(self, folder: Path, mirror: Mirror) -> None:
        self._folder = folder
        self._mirror = mirror
        self._lock = threading.Lock()
        self._slots: dict[str, _Slot] = {}  # least recently used first
        shutil.rmtree(folder, ignore_errors=True)

    def path(self, tree: str) -> Path:
        return self._folder / tree / "files"

    @contextlib.contextmanager
    def of(self, tree: str) -> Iterator[Path]:
        with self._lock:
            slot = self._slots.pop(tree, None) or self._recycle(tree)
            self._slots[tree] = slot
            slot.readers += 1
        try:
            with slot.filling:
                if not (slot.filled and self.path(tree).is_dir()):
                    self._fill(tree)
                    slot.modified = self._modified(tree)
                    os.utime(self._folder / tree)
                    slot.filled_at, slot.filled = (self._folder / tree).stat().st_ctime_ns, True
            yield self.path(tree)
        finally:
            with self._lock:
                slot.readers -= 1
                for spare in self._idle()[:-_KEPT_IDLE]:
                    del self._slots[spare]
                    shutil.rmtree(self._folder / spare, ignore_errors=True)

    def verify(self, tree: str, files: Collection[str] = (), folders: Collection[str] = ()) -> None:
        """Call before acting on what was read: a file lost from the disk is not a deletion.

        Naming all that was read, or looked for, mostly spares a look at the whole tree.
        """
        slot = self._slots[tree]
        if (files or folders) and _untouched(self.path(tree), files, folders, slot.filled_at):
            return
        modified = self._modified(tree)
        if modified is None or modified != slot.modified:
            slot.filled = False
            raise DamagedError("files in the cache folder were changed or lost; restoring them")

    def _modified(self, tree: str) -> dict[bytes, bytes] | None:
        """A digest of each file that git calls modified; None if a file or the index is lost.

        git calls a fresh file modified if its attributes do not lead back to what was committed,
        as for one that was committed with CRLF and is now marked as `text`.
        """
        listing = self._git(tree, "diff-files", "-z", "--name-only")
        if listing.status != 0 or not (self._folder / tree / "index").exists():
            return None
        digests = {}
        for name in listing.output.split(b"\0")[:-1]:
            try:
                with (self.path(tree) / os.fsdecode(name)).open("rb") as file:
                    digests[name] = hashlib.file_digest(file, "sha256").digest()
            except OSError:
                return None
        return digests

    def _idle(self) -> list[str]:
        return [tree for tree, slot in self._slots.items() if not slot.readers]

    def _recycle(self, tree: str) -> _Slot:
        if len(idle := self._idle()) >= _KEPT_IDLE:
            del self._slots[idle[0]]
            with contextlib.suppress(OSError):  # then it is written from nothing
                (self._folder / idle[0]).rename(self._folder / tree)
        return _Slot()

    def _fill(self, tree: str) -> None:
        self._check_size(tree)
        if not self._can_update(tree) or self._write(tree).status != 0:
            shutil.rmtree(self._folder / tree, ignore_errors=True)
            result = self._write(tree)
            if result.status != 0 and _UNWRITABLE.search(result.complaint):
                raise InputError(f"the commit cannot be checked out: {result.complaint}")
            self._mirror.sound(result)

    def _can_update(self, tree: str) -> bool:
        # Without a sound index git would leave the last tree's files lying among the new ones.
        if not (self._folder / tree / "index").exists():
            return False
        # Nor does it write a file again when only its attributes have changed.
        attributes = f":(top,glob)**/{ATTRIBUTES}"
        return (
            self._git(tree, "diff-index", "--cached", "--quiet", tree, "--", attributes).status == 0
        )

    def _write(self, tree: str) -> Result:
        self.path(tree).mkdir(parents=True, exist_ok=True, mode=0o700)
        result = self._git(tree, "read-tree", "--reset", "-u", "--end-of-options", tree)
        # git can complain of an object that it cannot read, and still exit with 0.
        unread = bool(_UNREAD_OBJECT.search(result.complaint))
        return result._replace(status=result.status or int(unread))

    def _check_size(self, tree: str) -> None:
        listing = self._mirror.read("ls-tree", "-r", "--format=%(objectsize)", tree)
        sizes = [int(size) for size in listing.output.split() if size.isdigit()]
        if len(sizes) > _MOST_FILES or sum(sizes) > _MOST_BYTES:
            raise InputError(
                f"the commit has {len(sizes):,} files of {sum(sizes) >> 20:,} MiB; the limits are "
                f"{_MOST_FILES:,} files and {_MOST_BYTES >> 20:,} MiB"
            )

    def _git(self, tree: str, *arguments: str) -> Result:
        environment = {
            "GIT_INDEX_FILE": str(self._folder / tree / "index"),
            "GIT_WORK_TREE": str(self.path(tree)),
        }
        return self._mirror.attempt(*arguments, environment=environment)


def _untouched(root: Path, files: Collection[str], folders: Collection[str], since: int) -> bool:
    """A write moves a file's change time. Making or removing one moves that of its folder."""
    paths = {str(each) for name in (*files, *folders) for each in (name, *Path(name).parents)}
    try:
        for folder in folders:
            for parent, *names in os.walk(root / folder):
                paths.update(f"{parent}/{name}" for each in names for name in each)
        for path in paths:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                if os.lstat(root / path).st_ctime_ns >= since:
                    return False
    except OSError:
        return False
    return root.is_dir()
