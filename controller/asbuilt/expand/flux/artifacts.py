"""The files that Flux's source-controller hands to a build. They are not the whole checkout."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from pathspec import GitIgnoreSpec

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.expand.scope import Repository
from asbuilt.render.context import Context
from asbuilt.render.source import Tree

_IGNORE_FILE = ".sourceignore"
_ALWAYS_LEFT_OUT = ".git/ .gitignore .gitmodules .gitattributes"
_LEFT_OUT = (
    "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml "
    ".gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml "
    "codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml"
)
_MOST_RULES = 1000


@dataclass(frozen=True, slots=True)
class Contents:
    tree: Tree
    holds: Callable[[str], bool] = lambda _: True  # whether a file of the tree is in the artifact
    written_at: Callable[[str], str] = str  # the file of the repository that one is a copy of

    def find(self, written: str, origin: Origin) -> Path:
        """Flux takes any path as one within the artifact."""
        return self.tree.find(self.tree.root, os.path.normpath(f"/{written}").lstrip("/"), origin)

    def placed(self, origin: Origin) -> Origin:
        return origin._replace(file=self.written_at(origin.file))


class Artifact(Protocol):
    @property
    def here(self) -> bool:
        """Whether any of it comes from this checkout."""

    @property
    def identity(self) -> Json:
        """All that decides its files, but for those of this checkout."""

    def open(self, context: Context | None) -> AbstractContextManager[Contents]:
        """Fetches it. What is read counts for `context`, or else for the follower."""

    def revision(self) -> str:
        """As hexadecimal digits. Raises where only Flux knows it."""


@dataclass(frozen=True, slots=True)
class GitArtifact:
    repository: Repository
    ignore: str | None = None
    sparse: tuple[str, ...] = ()

    @property
    def here(self) -> bool:
        return self.repository.here

    @property
    def identity(self) -> Json:
        return [self.repository.identity, self.ignore, self.sparse]

    @contextmanager
    def open(self, context: Context | None) -> Iterator[Contents]:
        tree = self.repository.tree(context)
        yield Contents(tree, Filter(tree, self.ignore, self.sparse).holds)

    def revision(self) -> str:
        return self.repository.commit()


class Filter:
    """The rules of `.sourceignore` files, then those of the source's `ignore`. The last that
    fits a file decides, even within a folder that an earlier one left out."""

    def __init__(self, tree: Tree, ignore: str | None = None, sparse: tuple[str, ...] = ()) -> None:
        self._tree, self._sparse = tree, [PurePosixPath(each.strip("/")) for each in sparse]
        self._own = _rules(ignore or "", "spec.ignore")
        self._by_folder: dict[PurePosixPath, GitIgnoreSpec] = {}
        # Flux drops its default rules as soon as there is one of the user's.
        has_rules = any(
            pattern.include is not None
            for rules in (self._own, self._in(PurePosixPath()))
            for pattern in rules.patterns
        )
        self._first = GitIgnoreSpec.from_lines(
            f"{_ALWAYS_LEFT_OUT} {'' if has_rules else _LEFT_OUT}".split()
        )

    def holds(self, name: str) -> bool:
        path = PurePosixPath(name)
        if self._sparse and not any(map(path.is_relative_to, self._sparse)):
            return False
        asked = [(self._own, name)]
        asked += ((self._in(folder), str(path.relative_to(folder))) for folder in path.parents)
        for rules, relative in (*asked, (self._first, name)):
            for pattern in reversed(rules.patterns):
                if pattern.include is not None and pattern.match_file(relative):
                    return not pattern.include
        return True

    def _in(self, folder: PurePosixPath) -> GitIgnoreSpec:
        if folder not in self._by_folder:
            name = str(folder / _IGNORE_FILE)
            file = self._tree.first(self._tree.root, [name])
            text = self._tree.read(file).decode(errors="replace") if file else ""
            self._by_folder[folder] = _rules(text, name)
        return self._by_folder[folder]


def _rules(text: str, where: str) -> GitIgnoreSpec:
    lines = text.splitlines()
    if len(lines) > _MOST_RULES or any(len(line) > 4096 or line.count("*") > 8 for line in lines):
        message = f"past the limit of {_MOST_RULES:,} rules, each of 4 KiB and 8 stars"
        raise InputError(Problem(message, Origin(where)))
    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise InputError(Problem(str(error), Origin(where))) from None
