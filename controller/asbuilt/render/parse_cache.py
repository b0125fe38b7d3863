"""Keeps a folder's parsed manifests between commands. It may be lost or damaged at any time."""

import contextlib
import hashlib
import os
import re
import tempfile
from functools import cache, cached_property
from pathlib import Path

import orjson
import yaml

from asbuilt.core import limits
from asbuilt.core.errors import Origin
from asbuilt.core.objects import Json, dig
from asbuilt.core.yaml import Document, decode

MOST_BYTES = 128 * limits.MIB  # for all stacks together
LEAST_BYTES = 64 * 1024  # fewer are parsed in no time
_CHECKSUM_BYTES = 32
_EMBEDDED_SECRET = re.compile(r"kind\W+Secret\b")


class ParseCache:
    """One file for each stack's path. In it, documents are found by the hash of their text."""

    def __init__(self, folder: Path, stack_path: Path) -> None:
        self._file = folder / hashlib.sha256(os.fsencode(stack_path)).hexdigest()[:32]
        self._used: dict[str, list[Json]] = {}

    def get(self, checksum: bytes, name: str) -> list[Document] | None:
        if (rows := self._stored.get(checksum.hex())) is None:
            return None
        self._used[checksum.hex()] = rows
        return [Document(value, Origin(name, *place), size) for value, size, *place in rows]

    def put(self, checksum: bytes, data: bytes, documents: list[Document]) -> None:
        """`data` has to be a file as it is on the disk, and never a decrypted one."""
        if all(map(_may_be_kept, documents)) and not _EMBEDDED_SECRET.search(decode(data)[0]):
            rows = [(each.value, each.size, *each.origin[1:]) for each in documents]
            self._used[checksum.hex()] = rows

    def save(self) -> None:
        """Keeps only what this command has read."""
        if self._used.keys() == self._stored.keys():
            return
        with contextlib.suppress(OSError, orjson.JSONEncodeError):
            content = orjson.dumps(self._used)
            self._stored = dict(self._used)
            self._file.unlink(missing_ok=True)
            if LEAST_BYTES <= len(content) <= MOST_BYTES // 2:
                folder = self._file.parent
                folder.mkdir(parents=True, exist_ok=True)
                _make_room(folder, _CHECKSUM_BYTES + len(content))
                with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:  # mode 600
                    file.write(_checksum(content) + content)
                Path(file.name).replace(self._file)

    @cached_property
    def _stored(self) -> dict[str, list[Json]]:
        try:
            # Another user's file, or one that Git has checked out, could say anything.
            status = self._file.lstat()
            if status.st_uid != os.getuid() or status.st_mode & 0o077:
                return {}
            data = self._file.read_bytes()
            checksum, content = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
            return orjson.loads(content) if checksum == _checksum(content) else {}
        except OSError:
            return {}


def _may_be_kept(document: Document) -> bool:
    """A list can hold a Secret. A repeated key is rare, and has a warning of its own to keep."""
    kind = dig(document.value, "kind")
    ordinary = isinstance(kind, str) and not re.search("(?i)secret|list$", kind)
    return ordinary and "items" not in document.value and not document.duplicates


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(_parser() + content).digest()


@cache
def _parser() -> bytes:
    """Stands for asbuilt's version, whose number is the same for many commits."""
    bounds = Path(limits.__file__)
    sources = (*sorted(bounds.parent.glob("yaml*.py")), bounds, Path(__file__))
    return yaml.__version__.encode() + b"".join(map(Path.read_bytes, sources))


def _make_room(folder: Path, wanted: int) -> None:
    """The files that were written longest ago go."""
    files = [(each.stat(), each) for each in folder.iterdir()]
    for status, file in sorted(files, key=lambda each: -each[0].st_mtime):
        if (wanted := wanted + status.st_size) > MOST_BYTES:
            file.unlink()
