"""An artifact that an ArtifactGenerator copies together from others."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.core.yaml import dump
from asbuilt.expand import archives
from asbuilt.expand.argocd.globs import Dialect, matcher
from asbuilt.expand.flux import specs
from asbuilt.expand.flux.artifacts import Artifact, Contents
from asbuilt.expand.flux.values import merged, values_of
from asbuilt.render.context import Context
from asbuilt.render.source import Source, Tree
from asbuilt.render.walk import walk

_GLOB = re.compile(r"[*?\[\]]")


@dataclass(frozen=True, slots=True)
class GeneratedArtifact:
    output: specs.Output
    sources: Mapping[str, Artifact]  # by alias
    origin: Origin

    @property
    def here(self) -> bool:
        return any(source.here for source in self.sources.values())

    @property
    def identity(self) -> Json:
        return [self.output.plain(), {key: each.identity for key, each in self.sources.items()}]

    @contextmanager
    def open(self, context: Context | None) -> Iterator[Contents]:
        with ExitStack() as stack:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="asbuilt-")))
            opened = {
                alias: stack.enter_context(source.open(context))
                for alias, source in self.sources.items()
            }
            copied: dict[str, str] = {}
            try:
                for copy in self.output.copies:
                    copied |= self._copy(copy, opened[alias_of(copy.source)], root)
            except OSError as error:
                message = f"cannot make the artifact {self.output.name}: {error.strerror}"
                raise InputError(Problem(message, self.origin)) from None
            yield Contents(Tree(Source(root, ".")), written_at=lambda name: copied.get(name, name))

    def revision(self) -> str:
        if source := self.sources.get(alias_of(self.output.revision)):
            return source.revision()
        message = (
            f"Flux puts the digest of the artifact {self.output.name} into the chart's version, "
            "and only Flux can compute it; give the artifact a `revision`"
        )
        raise InputError(Problem(message, self.origin))

    def _copy(self, copy: specs.Copy, source: Contents, root: Path) -> dict[str, str]:
        """Gives the source of each file that it wrote."""
        tree, copied = source.tree, {}
        pattern = PurePosixPath(copy.source.partition("/")[2])
        to = PurePosixPath(copy.to.removeprefix("@artifact/"))
        if any(path.is_absolute() or ".." in path.parts for path in (pattern, to)):
            raise InputError(Problem(f"the copy to {copy.to} leaves its artifact", self.origin))
        base = PurePosixPath(*takewhile(lambda part: not _GLOB.search(part), pattern.parts))
        start = source.find(str(base), self.origin)
        below = walk(tree, start, lambda *_: False) if start.is_dir() else [("", start)]
        excluded = GitIgnoreSpec.from_lines(copy.exclude).match_file
        into_folder = copy.to.endswith("/") or (root / to).is_dir()
        if copy.strategy == "Extract":
            kept = (
                (str(base / inner), file)
                for inner, file in below
                if source.holds(str(base / inner))
                and not (excluded(base / inner) or excluded(inner))
            )
            self._extract(str(pattern), kept, tree, root / to)
            return {}
        for inner, file in below:
            name = base / inner
            target = _target(pattern, name, to, into_folder=into_folder)
            if not target or not source.holds(str(name)) or excluded(name) or excluded(inner):
                continue
            data, path = tree.read(file, pointers=True), root / target
            named = len(name.parts) == len(pattern.parts)  # a folder's files are never merged
            if copy.strategy == "Merge" and named and path.is_file():
                earlier = values_of(path.read_bytes(), copy.to)
                data = dump(merged(earlier, values_of(data, tree.name(file)))).encode()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            copied[os.path.normpath(target)] = source.written_at(tree.name(file))
        if not copied and _GLOB.search(str(pattern)):
            raise InputError(Problem(f"no file matches {copy.source}", self.origin))
        return copied

    def _extract(
        self, pattern: str, files: Iterable[tuple[str, Path]], tree: Tree, to: Path
    ) -> None:
        """Only here does `**` cross folders. A glob passes over what is no archive."""
        fits = matcher(re.sub(r"(^|/)\*\*$", r"\1**/*", pattern), Dialect.VALUES)
        matching = [(name, file) for name, file in files if fits(name)]
        packed = [each for each in matching if each[0].lower().endswith((".tgz", ".tar.gz"))]
        if not (matching if _GLOB.search(pattern) else packed):
            message = f"Extract needs a .tgz or .tar.gz, and the source has none at {pattern}"
            raise InputError(Problem(message, self.origin))
        for name, file in packed:
            archives.unpack(tree.read(file), to, name)


def alias_of(written: str) -> str:
    return written.removeprefix("@").partition("/")[0]


def _target(
    pattern: PurePosixPath, name: PurePosixPath, to: PurePosixPath, *, into_folder: bool
) -> PurePosixPath | None:
    """Where `name` goes, if the pattern matches it or a folder around it."""
    if not _GLOB.search(str(pattern)):
        return to / name.relative_to(pattern.parent) if name != pattern or into_folder else to
    fits = all(map(fnmatchcase, name.parts, pattern.parts))  # `**` is one step, as in Go
    if not fits or len(name.parts) < len(pattern.parts):
        return None
    stripped = pattern.name == "**" and name.is_relative_to(pattern.parent)
    return to / (name.relative_to(pattern.parent) if stripped else name)
