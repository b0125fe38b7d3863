"""The files that a stack is rendered from. Nothing outside their repository is ever read."""

import copy
import hashlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from asbuilt.blueprint.hints import did_you_mean
from asbuilt.core import limits
from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.yaml import Document, load_all, too_large
from asbuilt.render.files_read import FilesRead
from asbuilt.render.parse_cache import ParseCache
from asbuilt.render.stand_ins import is_submodule, pointer

BLUEPRINTS = ("blueprint.yaml", "blueprint.yml")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART = "Chart.yaml"

_MAX_LINKS = 40


@dataclass(frozen=True, slots=True)
class Source:
    root: Path  # the repository
    path: str  # a folder or file within it
    in_git: bool = True

    @classmethod
    def locate(cls, path: Path) -> Self:
        """Outside Git, the working folder stands in for the repository if it holds `path`."""
        real = Path(os.path.realpath(path))
        if not os.path.lexists(real):
            raise InputError(f"{path} does not exist; name a folder or a file of manifests")
        folder = real if real.is_dir() else real.parent
        found = next((at for at in (folder, *folder.parents) if os.path.lexists(at / ".git")), None)
        here = Path.cwd()
        root = found or (here if here.name and folder.is_relative_to(here) else folder)
        return cls(root, real.relative_to(root).as_posix(), in_git=found is not None)


class Tree:
    """Reads within a repository, and remembers what a render depended on."""

    def __init__(
        self, source: Source, earlier: "Tree | None" = None, cache: ParseCache | None = None
    ) -> None:
        self.root = Path(os.path.realpath(source.root))
        self._boundary = self.root
        self._in_git = source.in_git
        self._prefix = str(self.root).rstrip("/") + "/"
        self._files: set[str] = set()
        self._folders: set[str] = set()
        self._spent: dict[Path, int] = {}
        self._total = 0
        self._parsed: dict[str, tuple[bytes, list[Document]]] = {}
        self._parsed_earlier = earlier._parsed if earlier else {}
        self._cache = cache

    def name(self, path: Path) -> str:
        """The path within the repository, fit to print even if its bytes are not UTF-8."""
        inside = f"{path}/".startswith(self._prefix)
        name = str(path)[len(self._prefix) :] if inside else os.path.relpath(path, self.root)
        return os.fsencode(name).decode(errors="replace") or "."

    def find(self, folder: Path, written: str, origin: Origin | None = None) -> Path:
        """The real path of something that must exist."""
        path = self.resolve(folder, written, origin)
        if not os.path.lexists(path):
            self.refuse_submodule(path)
            message = f"{self.name(path)} does not exist{self._near(path)}"
            raise InputError(Problem(message, origin))
        return path

    def resolve(self, folder: Path, written: str, origin: Origin | None = None) -> Path:
        """Follows symbolic links one by one, since changing any of them changes the result."""
        if written.startswith("/") or "\0" in written:
            raise InputError(Problem(f"the path {written!r} must be a relative one", origin))
        at, pending, links = folder, written.split("/")[::-1], []
        while pending:
            part = pending.pop()
            at = at.parent if part == ".." else at / part
            if part == ".git":
                raise InputError(Problem(f"{written} reaches into .git, which is not read", origin))
            if part != ".." and at.is_relative_to(self._boundary) and os.path.islink(at):  # noqa: PTH114
                links.append(self.name(at))
                self._files.add(links[-1])
                if len(links) > _MAX_LINKS:
                    raise InputError(Problem(f"the symbolic link {links[0]} is a loop", origin))
                target = str(at.readlink())
                at = Path("/") if target.startswith("/") else at.parent
                pending += target.split("/")[::-1]
        if not at.is_relative_to(self._boundary):
            what = f"the symbolic link {links[-1]}" if links else written
            way_out = "move what it names inside"
            if not self._in_git:
                way_out = f"without Git that is {self.root}, so run from a folder that holds both"
            raise InputError(Problem(f"{what} leaves the repository; {way_out}", origin))
        self._files.add(self.name(at))
        return at

    def first(self, folder: Path, names: Iterable[str]) -> Path | None:
        paths = [self.resolve(folder, name) for name in names]
        return next((path for path in paths if os.path.lexists(path)), None)

    def read(self, path: Path, origin: Origin | None = None, *, pointers: bool = False) -> bytes:
        data = read_file(path, self.name(path), origin)
        if not pointers and (what := pointer(data)):
            raise InputError(Problem(f"{self.name(path)} is {what}", origin))
        self.charge(path, len(data))
        return data

    def parse(self, path: Path, data: bytes, *, on_disk: bool = False) -> list[Document]:
        """A file that the earlier tree had too is not parsed again. Never change the result.

        `on_disk`: nothing has been decrypted or filled in, so the result may be cached.
        """
        name, checksum = self.name(path), hashlib.sha256(data).digest()
        known = self._parsed_earlier.get(name)
        if known is None or known[0] != checksum:
            cache = self._cache if on_disk else None
            if not cache or (documents := cache.get(checksum, name)) is None:
                documents = load_all(data, name)
                if cache:
                    cache.put(checksum, data, documents)
            known = checksum, documents
        self._parsed[name] = known
        return known[1]

    def charge(self, path: Path, size: int) -> None:
        """Counts a file, at its largest expansion, towards the limit of a stack."""
        more = max(0, size - self._spent.get(path, 0))
        self._spent[path] = self._spent.get(path, 0) + more
        self._total += more
        if self._total > limits.STACK_BYTES:
            limit = limits.STACK_BYTES // limits.MIB
            message = f"the stack expands past the limit of {limit} MiB; split the stack"
            raise limits.StackLimitError(Problem(message, Origin(self.name(path))))

    def entries(self, folder: Path) -> list[os.DirEntry[str]]:
        """In name order. From now on anything under `folder` counts as read."""
        self._folders.add(self.name(folder))
        if not (found := self._entries(folder)):
            self.refuse_submodule(folder)
        return found

    def refuse_submodule(self, path: Path) -> None:
        """Raises if `path` is, or would be inside, a submodule whose files are not there."""
        at = next(each for each in (path, *path.parents) if os.path.lexists(each))
        if self.root not in at.parents or not os.path.isdir(at):  # noqa: PTH112
            return
        if not self._entries(at) and is_submodule(self.root, self.name(at), in_git=self._in_git):
            raise InputError(
                f"{self.name(at)} is a Git submodule, and its files are not here; commit them to "
                "this repository, or for a run by hand do `git submodule update --init`"
            )

    def beyond_folder(self) -> Self:
        """Outside Git there is no repository to stay in, so this view follows any relative path."""
        view = copy.copy(self)
        view._boundary = self.root if self._in_git else Path("/")
        return view

    def files_read(self) -> FilesRead:
        return FilesRead(frozenset(self._files), frozenset(self._folders))

    def _entries(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            raise InputError(f"cannot read {self.name(folder)}: {error.strerror}") from None

    def _near(self, path: Path) -> str:
        siblings = self._entries(path.parent) if os.path.isdir(path.parent) else []  # noqa: PTH112
        return did_you_mean(path.name, [entry.name for entry in siblings[:1000]])


def read_file(path: Path, name: str, origin: Origin | None = None, *, pipe: bool = False) -> bytes:
    try:
        status = path.stat()
        if not (stat.S_ISREG(status.st_mode) or (pipe and stat.S_ISFIFO(status.st_mode))):
            raise InputError(Problem(f"{name} is not a regular file", origin))
        if status.st_size > limits.FILE_BYTES:
            raise too_large(name)
        with path.open("rb") as file:
            return file.read(limits.FILE_BYTES + 1) if pipe else file.read()
    except OSError as error:
        raise InputError(Problem(f"cannot read {name}: {error.strerror}", origin)) from None
