"""Visits all that a kustomization would make Kustomize read, before it runs."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from asbuilt.blueprint.hints import Problems
from asbuilt.core import limits
from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.core.yaml import Document, Location, load_all
from asbuilt.render.options import RenderOptions
from asbuilt.render.sops.opener import Opener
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

# Kustomize's own mark on what a chart made. Its `namespace` leaves such objects alone.
FROM_HELM = ("metadata", "annotations", "internal.config.kubernetes.io/helm-generated")


class ChartList(NamedTuple):
    """A kustomization with `helmCharts`."""

    folder: Path
    file: Path
    document: Document
    origin: Origin
    size: int


class Survey:
    """Visits every file and base that a kustomization names."""

    def __init__(
        self,
        tree: Tree,
        options: RenderOptions,
        written: Mapping[Path, bytes],
        opener: Opener | None = None,
    ) -> None:
        self.opened: dict[Path, bytes] = {}  # what stands for each encrypted file
        self._opener = opener
        self.problems = Problems()
        self.remote = False
        self.outer_file: Origin | None = None  # where a file outside its kustomization is named
        self.blind_spot = ""  # what could name files that the survey does not see
        self.kustomizations: dict[Path, Path] = {}  # by folder
        self.chart_lists: dict[Path, ChartList] = {}  # by folder
        self.mirrored: dict[Path, dict[str, str]] = {}  # by folder, where remote bases come from
        self._tree = tree
        self._written = written
        self._namespaces: dict[Path, str] = {}
        self._users: dict[Path, set[Path]] = {}  # the kustomizations that name each base
        self._options = options
        self._seen: set[tuple[Path, bool]] = set()
        self._builds: dict[tuple[Path, bool], int] = {}  # that each base takes, with its own bases
        self._total_builds = 0
        self._yaml_files: list[Path] = []
        self._data_files: list[Path] = []
        self._depth = 0

    def kustomization(self, folder: Path, origin: Origin | None, *, plugins: bool = False) -> Path:
        file = self._tree.first(folder, KUSTOMIZATIONS) if folder.is_dir() else None
        file = file or next((f for n in KUSTOMIZATIONS if (f := folder / n) in self._written), None)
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
        self.kustomizations[folder] = file
        if (folder, plugins) not in self._seen:
            self._seen.add((folder, plugins))
            self._depth += 1
            try:
                self._configuration(folder, file, plugins=plugins)
            finally:
                self._depth -= 1
            self._builds[folder, plugins] = self._total_builds - before
        return file

    @property
    def files(self) -> list[Path]:
        """All that the build reads."""
        return [*self._yaml_files, *self._data_files]

    def read(
        self, path: Path, origin: Origin | None = None, *, as_one_value: bool = False
    ) -> bytes:
        if path in self._written or path in self.opened:
            return self._written[path] if path in self._written else self.opened[path]
        data = self._tree.read(path, origin)
        if self._opener:
            opened = self._opener.open(data, self._tree.name(path), as_one_value=as_one_value)
            if opened is not data:
                data = self.opened[path] = opened
        return data

    def namespace_of(self, listed: ChartList) -> str:
        """That of the nearest kustomization that sets one, from this one outwards."""
        found, pending, seen = set(), [listed.folder], {listed.folder}
        while pending:
            folder = pending.pop()
            users = self._users.get(folder, set())
            if self._namespaces.get(folder) or not users:
                found.add(self._namespaces.get(folder, ""))
            else:
                pending += users - seen
                seen |= users
        charts = listed.document.value[key_of(listed.document.value, "helmcharts")]
        if len(found) > 1 and not all(key_of(chart, "namespace") for chart in charts):
            message = "these charts inherit several namespaces; list them in each overlay instead"
            raise InputError(Problem(message, listed.origin))
        return min(found, default="")

    def secret_values(self) -> Iterator[str]:
        """Raises instead if a file is broken, since our own message has its line and column."""
        problems = Problems()
        for file in self._yaml_files:
            with problems.gathering():
                for document in load_all(self.read(file), self._tree.name(file)):
                    yield from _secret_values(document.value, hidden=False)
        problems.check()
        for file in self._data_files:
            for line in self.read(file).decode(errors="replace").splitlines():
                yield from (line, line.partition("=")[2])

    def _configuration(self, folder: Path, file: Path, *, plugins: bool) -> None:
        self._yaml_files.append(file)
        for document in load_all(self.read(file), self._tree.name(file), located=True):
            self._document(folder, document, plugins=plugins)
            if not plugins:
                self._note_charts(folder, file, document)

    def _note_charts(self, folder: Path, file: Path, document: Document) -> None:
        fields = document.value
        if key := key_of(fields, "namespace"):
            self._namespaces[folder] = str(getattr(fields[key], "text", fields[key] or ""))
        if (key := key_of(fields, "helmcharts")) and fields[key]:
            origin = document.place((key,), key=True)
            if not isinstance(fields[key], list):
                raise InputError(Problem("helmCharts is a list, such as [{name: a}]", origin))
            self.chart_lists[folder] = ChartList(folder, file, document, origin, len(fields[key]))

    def _document(self, folder: Path, document: Document, *, plugins: bool) -> None:
        if document.duplicates:
            self.blind_spot = "a key that is given twice"
        for field, location, text in _strings(document.value, "", ()):
            if str(location[0]).casefold() in ("helmcharts", "helmglobals"):
                continue  # Kustomize never acts on these: see kustomize_charts
            if field in _PLUGINS:  # what configures one may itself be built and patched
                self.blind_spot = f"a list of {field}"
            if field == "files":
                text = text.partition("=")[2] or text
            origin = document.place(location)
            with self.problems.gathering(origin):
                if str(location[0]).casefold() == "helmchartinflationgenerator":
                    raise InputError(
                        Problem(
                            "this older form is not read; list the chart under helmCharts",
                            document.place(location[:1], key=True),
                        )
                    )
                if field == "patch" or _is_inline(folder, text):
                    self._inline(folder, field, text, origin)
                elif field in _BASES | _PLUGINS | _DATA | _FILES:
                    self._path(folder, field, text, origin, plugins=plugins or field in _PLUGINS)

    def _mirror(self, folder: Path, text: str) -> str | None:
        written = re.sub("(?i)^git::", "", text)
        written = re.sub(r"(?i)^github\.com[:/]", "https://github.com/", written)
        if (url := self._options.mirrored(written)) == written:
            return None
        self.mirrored.setdefault(folder, {})[text] = url
        return _remote(url) or url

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
            if field in _BASES and not plugins:
                url = self._mirror(folder, text) or url
            self._options.check_host(url, origin)
            self.remote, self.blind_spot = True, "a remote base or file"
            return
        text = os.path.normpath(text)  # Kustomize takes `link/..` away without following the link
        if plugins and field in ("path", "paths") and not os.path.lexists(folder / text):
            return  # in a plugin's configuration this may be a field path
        path = self._tree.resolve(folder, text, origin)
        if path not in self._written:
            path = self._tree.find(folder, text, origin)
        if not (path.is_dir() or path.is_relative_to(folder)):
            self.outer_file = self.outer_file or origin
        if path.is_dir():
            self._users.setdefault(path, set()).add(folder)
            self.kustomization(path, origin, plugins=plugins)
        elif field in _DATA:
            self.read(path, origin, as_one_value=field == "files")
            self._data_files.append(path)
        elif (path, plugins) not in self._seen:
            self._seen.add((path, plugins))
            if plugins and field in _BASES | _PLUGINS:
                self._configuration(folder, path, plugins=True)
                return
            self._yaml_files.append(path)
            data = self.read(path, origin)
            # Kustomize expands aliases without a limit.
            if _ANCHOR.search(data) or data.count(b"[") + data.count(b"{") > limits.NESTING:
                documents = load_all(data, self._tree.name(path))
                self._tree.charge(path, sum(document.size for document in documents))


def key_of(fields: Json, folded: str) -> str | None:
    """How a map spells this key, if it has it."""
    keys = fields if isinstance(fields, dict) else ()
    return next((key for key in keys if key.casefold() == folded), None)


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
