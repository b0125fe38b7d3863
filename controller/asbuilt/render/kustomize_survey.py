"""Visits all that a kustomization would make Kustomize read, before it runs."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from asbuilt.blueprint.hints import Problems
from asbuilt.core import limits
from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.core.yaml import Document, Location, load_all
from asbuilt.render.options import RenderOptions
from asbuilt.render.source import KUSTOMIZATIONS, Tree

# Kustomize matches field names without regard to case.
_BASES = frozenset({"resources", "bases", "components"})
_PLUGINS = frozenset({"generators", "transformers", "validators"})
_DATA = frozenset({"files", "envs", "env"})
_FILES = frozenset(
    {"crds", "configurations", "patchesstrategicmerge", "path", "paths", "targetfilepath"}
)
_NO_PATHS = frozenset({
    "annotations", "commonannotations", "commonlabels", "fields", "fieldspecs", "labels",
    "metadata", "pairs", "replicas", "target", "targets",
})  # fmt: skip
# Kustomize also takes `github.com/PATH`, and a slash for the colon of `user@host:PATH`.
_SHORTHAND = re.compile(r"^([\w.-]+@[^/:]+|github\.com)[:/]", re.IGNORECASE)
_MOST_BUILDS = 20_000
_ANCHOR = re.compile(rb"(?:^|[\s\[{,:])&[\w-]")


class Survey:
    """Visits every file and base that a kustomization names."""

    def __init__(self, tree: Tree, options: RenderOptions) -> None:
        self.problems = Problems()
        self.remote = False
        self.outer_file: Origin | None = None  # where a file outside its kustomization is named
        self.blind_spot = ""  # what could name files that the survey does not see
        self._tree = tree
        self._options = options
        self._seen: set[tuple[Path, bool]] = set()
        self._builds: dict[tuple[Path, bool], int] = {}  # that each base takes, with its own bases
        self._total_builds = 0
        self._yaml_files: list[Path] = []
        self._data_files: list[Path] = []
        self._depth = 0

    def kustomization(self, folder: Path, origin: Origin | None, *, plugins: bool = False) -> Path:
        file = self._tree.first(folder, KUSTOMIZATIONS) if folder.is_dir() else None
        if file is None:
            self._tree.refuse_submodule(folder)
            message = f"{self._tree.name(folder)} is no folder with a {KUSTOMIZATIONS[0]}"
            raise InputError(Problem(message, origin))
        if self._depth >= limits.NESTING // 2:
            raise InputError(Problem(f"bases nest more than {self._depth} deep", origin))
        before = self._total_builds
        self._total_builds += self._builds.get((folder, plugins), 1)
        if self._total_builds > _MOST_BUILDS:
            message = f"bases are used more than {_MOST_BUILDS:,} times in all; split the stack"
            raise limits.StackLimitError(Problem(message, origin))
        if (folder, plugins) not in self._seen:
            self._seen.add((folder, plugins))
            self._depth += 1
            try:
                self._configuration(folder, file, plugins=plugins)
            finally:
                self._depth -= 1
            self._builds[folder, plugins] = self._total_builds - before
        return file

    def secret_values(self) -> Iterator[str]:
        """Raises instead if a file is broken, since our own message has its line and column."""
        problems = Problems()
        for file in self._yaml_files:
            with problems.gathering():
                for document in load_all(self._tree.read(file), self._tree.name(file)):
                    yield from _secret_values(document.value, hidden=False)
        problems.check()
        for file in self._data_files:
            for line in self._tree.read(file).decode(errors="replace").splitlines():
                yield from (line, line.partition("=")[2])

    def _configuration(self, folder: Path, file: Path, *, plugins: bool) -> None:
        self._yaml_files.append(file)
        for document in load_all(self._tree.read(file), self._tree.name(file), located=True):
            self._document(folder, document, plugins=plugins)

    def _document(self, folder: Path, document: Document, *, plugins: bool) -> None:
        if document.duplicates:
            self.blind_spot = "a key that is given twice"
        for field, location, text in _strings(document.value, "", ()):
            if field in _PLUGINS:  # what configures one may itself be built and patched
                self.blind_spot = f"a list of {field}"
            if field == "files":
                text = text.partition("=")[2] or text
            origin = document.place(location)
            with self.problems.gathering(origin):
                if str(location[0]).casefold() in ("helmcharts", "helmchartinflationgenerator"):
                    raise InputError(
                        Problem(
                            "Kustomize may not run Helm; make the chart a helm component",
                            document.place(location[:1], key=True),
                        )
                    )
                if field == "patch" or _is_inline(folder, text):
                    self._inline(folder, field, text, origin)
                elif field in _BASES | _PLUGINS | _DATA | _FILES:
                    self._path(folder, field, text, origin, plugins=plugins or field in _PLUGINS)

    def _inline(self, folder: Path, field: str, text: str, origin: Origin) -> None:
        if field in _PLUGINS:
            for document in load_all(text.encode(), str(origin), located=True):
                self._document(folder, document, plugins=True)
        elif field in _FILES | {"patch"} and _ANCHOR.search(text.encode()):
            load_all(text.encode(), str(origin))

    def _path(self, folder: Path, field: str, text: str, origin: Origin, *, plugins: bool) -> None:
        if url := _remote(text):
            if url.lower().startswith("file:"):
                raise InputError("a file:// base leaves the repository; use a relative path")
            self._options.check_host(url, origin)
            self.remote, self.blind_spot = True, "a remote base or file"
            return
        text = os.path.normpath(text)  # Kustomize takes `link/..` away without following the link
        if plugins and field in ("path", "paths") and not os.path.lexists(folder / text):
            return  # in a plugin's configuration this may be a field path
        path = self._tree.find(folder, text, origin)
        if not (path.is_dir() or path.is_relative_to(folder)):
            self.outer_file = self.outer_file or origin
        if path.is_dir():
            self.kustomization(path, origin, plugins=plugins)
        elif field in _DATA:
            self._tree.read(path, origin)
            self._data_files.append(path)
        elif (path, plugins) not in self._seen:
            self._seen.add((path, plugins))
            if plugins and field in _BASES | _PLUGINS:
                self._configuration(folder, path, plugins=True)
                return
            self._yaml_files.append(path)
            data = self._tree.read(path, origin)
            # Kustomize expands aliases without a limit.
            if _ANCHOR.search(data) or data.count(b"[") + data.count(b"{") > limits.NESTING:
                documents = load_all(data, self._tree.name(path))
                self._tree.charge(path, sum(document.size for document in documents))


def _is_inline(folder: Path, text: str) -> bool:
    """Content in place of a path, unless a file really has such a name."""
    looks_so = "\n" in text or text.startswith("{")
    return looks_so and not os.path.lexists(os.path.normpath(folder / text))


def _remote(text: str) -> str | None:
    """A base that Kustomize would fetch, as an ordinary URL."""
    url = _SHORTHAND.sub(r"ssh://\1/", re.sub("(?i)^git::", "", text))
    return url if re.match("(?i)[a-z][a-z0-9+.-]*://", url) else None


def _strings(value: Json, field: str, location: Location) -> Iterator[tuple[str, Location, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key.casefold() not in _NO_PATHS:
                yield from _strings(item, key.casefold(), (*location, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strings(item, field, (*location, index))
    elif location and value:
        yield field, location, str(getattr(value, "text", value))


def _secret_values(value: Json, *, hidden: bool) -> Iterator[str]:
    if isinstance(value, dict):
        secret = value.get("kind") == "Secret"
        for key, item in value.items():
            inner = key in ("literals", "value") or (secret and key in ("data", "stringData"))
            yield from _secret_values(item, hidden=hidden or inner)
    elif isinstance(value, list):
        for item in value:
            yield from _secret_values(item, hidden=hidden)
    elif hidden:
        yield from (str(value), str(value).partition("=")[2])
    elif isinstance(value, str) and "\n" in value:
        with suppress(InputError):
            for document in load_all(value.encode(), ""):
                if not isinstance(document.value, str):
                    yield from _secret_values(document.value, hidden=False)
