"""Gathers a chart and its dependencies as files in memory, from the repository or a registry."""

import io
import json
import re
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from asbuilt.core import limits
from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.objects import Json, dig
from asbuilt.core.yaml import Document, load_one
from asbuilt.render.context import Context
from asbuilt.render.helm import ignore
from asbuilt.render.helm.registry import pull
from asbuilt.render.source import CHART
from asbuilt.render.stand_ins import pointer
from asbuilt.render.walk import walk

Files = dict[str, bytes]

_DEEPEST = 10
_MOST_FOLDERS = 500
_LOCKS = ("Chart.lock", "requirements.lock")  # they pin versions, even if left out of a package
_READ_BY_HELM = re.compile(
    r"(charts/[^/]+/)*((templates|crds)/.*|charts/[^/]+\.tgz|(Chart|values|requirements)\.[\w.]+)"
)
_DEFAULTS = re.compile(r"(charts/[^/]+/)*values\.yaml")
_LARGEST = 4 * limits.FILE_BYTES
_EXACT = re.compile(r"v?[0-9]+\.[0-9]+\.[0-9]+(?:[-+]\S+)?")
_SCHEMA_STANDARD = re.compile(r"https?://json-schema\.org/")


class Gatherer:
    """Helm follows any link and fetches from any host, so it is handed a finished copy."""

    def __init__(self, context: Context, secret: str | None, warnings: list[Notice]) -> None:
        self._context = context
        self._tree = context.tree
        self._secret = secret
        self._warnings = warnings
        self._size = self._folders = 0

    def remote(self, repo: str, name: str, version: str, origin: Origin) -> Files:
        archive = pull(repo, name, version, self._secret, self._context.options, origin)
        return self.unpacked(archive, origin)

    def local(self, path: Path, origin: Origin, around: tuple[Path, ...] = ()) -> Files:
        if not path.is_dir():
            return self.unpacked(self._tree.read(path, origin), origin)
        if path in around or len(around) > _DEEPEST:
            chain = " -> ".join(map(self._tree.name, (*around, path)))
            raise InputError(Problem(f"charts depend on each other without end: {chain}", origin))
        self._folders += 1
        if self._folders > _MOST_FOLDERS:
            message = f"the chart and its dependencies are more than {_MOST_FOLDERS} charts"
            raise InputError(Problem(message, origin))
        files = {name: self._counted(data, origin) for name, data in self._files_in(path)}
        if CHART not in files:
            raise InputError(Problem(f"{self._tree.name(path)} has no {CHART}", origin))
        for name in list(files):
            if re.fullmatch(rf"(charts/[^/]+/)*{CHART}", name):
                self._add_dependencies(files, name.removesuffix(CHART), path, (*around, path))
        return files

    def _files_in(self, folder: Path) -> Iterator[tuple[str, bytes]]:
        tree = self._tree
        listed = tree.first(folder, [ignore.FILE])
        rules = ignore.Ignore(tree.read(listed) if listed else b"", tree.name(folder / ignore.FILE))

        def skip(name: str, is_folder: bool) -> bool:
            return name not in _LOCKS and rules.covers(name, is_folder)

        for name, file in walk(tree, folder, skip):
            data = tree.read(file, pointers=not _READ_BY_HELM.fullmatch(name))
            if what := pointer(data):  # perhaps only an icon
                self._warnings.append(Notice("not-a-manifest", f"{tree.name(file)} is {what}"))
            is_values = _DEFAULTS.fullmatch(name)
            yield name, self._context.opened(data, tree.name(file)) if is_values else data

    def _add_dependencies(
        self, files: Files, prefix: str, root: Path, around: tuple[Path, ...]
    ) -> None:
        def document(name: str) -> Document:
            shown = self._tree.name(root / prefix / name)
            return load_one(files.get(prefix + name, b""), shown, located=True)

        old_style = f"{prefix}requirements.yaml" in files
        chart = document("requirements.yaml" if old_style else CHART)
        locked = _dependencies(document("requirements.lock" if old_style else "Chart.lock"))
        present = set(self._vendored(files, f"{prefix}charts/", chart.origin))
        for index, (name, repo, version) in enumerate(_dependencies(chart)):
            origin = chart.place(("dependencies", index))
            if not _EXACT.fullmatch(version):
                version = next((v for n, r, v in locked if (n, r) == (name, repo)), version)
            exact = version.removeprefix("v") if _EXACT.fullmatch(version) else None
            if not repo or any(n == name and exact in (None, v) for n, v in present):
                continue
            if repo.startswith("file://"):
                folder = self._tree.find(root, prefix or ".")
                path = self._tree.find(folder, repo.removeprefix("file://"), origin)
                found = self.local(path, origin, around)
            elif re.match("(https?|oci)://", repo):
                found = self.remote(repo, name, version, origin)
                if not exact:
                    message = f"{origin}: {name} has no exact version; commit a Chart.lock"
                    self._warnings.append(Notice("unpinned-chart", message))
            else:
                message = f"give the address of {name}'s repository, not an alias of this machine"
                raise InputError(Problem(message, origin))
            files.update({f"{prefix}charts/fetched-{index}/{k}": v for k, v in found.items()})
            present.add((name, exact or ""))

    def _vendored(self, files: Files, prefix: str, origin: Origin) -> Iterator[tuple[str, str]]:
        for name, data in files.items():
            if re.fullmatch(rf"{re.escape(prefix)}[^/]+\.tgz", name):
                data = self.unpacked(data, origin)[CHART]
            elif not re.fullmatch(rf"{re.escape(prefix)}[^/]+/{CHART}", name):
                continue
            chart = load_one(data, name, located=True).value
            yield _text(chart, "name"), _text(chart, "version").removeprefix("v")

    def unpacked(self, archive: bytes, origin: Origin) -> Files:
        files = {}
        try:
            with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as tar:
                for member in tar:
                    self._counted(b"", origin, more=member.size + tarfile.BLOCKSIZE)
                    steps = member.name.replace("\\", "/").split("/")[1:]
                    if ".." in steps or (member.isfile() and "" in steps):
                        raise tarfile.TarError
                    if steps and member.isfile() and (content := tar.extractfile(member)):
                        files["/".join(steps)] = content.read()
        except (tarfile.TarError, OSError, EOFError):
            files = {}
        if CHART not in files:
            raise InputError(Problem(f"this is no chart: give a folder with a {CHART}, or "
                                     "an archive from `helm package`", origin))  # fmt: skip
        return files

    def _counted(self, data: bytes, origin: Origin, more: int = 0) -> bytes:
        self._size += len(data) + more
        if self._size > _LARGEST:
            message = f"the chart unpacks past the limit of {_LARGEST // limits.MIB} MiB"
            raise InputError(Problem(message, origin))
        return data

    def refers_outside(self, files: Mapping[str, bytes], origin: Origin, depth: int = 0) -> bool:
        """Whether a schema of the chart would make Helm read a URL or a file."""
        return depth > _DEEPEST or any(
            self.refers_outside(self.unpacked(data, origin), origin, depth + 1)
            if re.search(r"(^|/)charts/[^/]+\.tgz$", name)
            else name.endswith("values.schema.json") and _has_outer_reference(data)
            for name, data in files.items()
        )


def packed(files: Files) -> bytes:
    """As an archive. In a folder, Helm would apply .helmignore again, to dependencies too."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=0) as tar:
        for name, data in sorted(files.items(), key=lambda item: item[0].split("/")):
            member = tarfile.TarInfo(f"chart/{name}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return archive.getvalue()


def _has_outer_reference(schema: bytes) -> bool:
    outer: list[str] = []

    def note(pairs: list[tuple[str, Json]]) -> None:
        outer.extend(
            value
            for key, value in pairs
            if key in ("$ref", "$dynamicRef", "$recursiveRef", "$schema")
            and isinstance(value, str)
            and not value.startswith("#")
            and not _SCHEMA_STANDARD.match(value)
        )

    try:
        json.loads(schema, object_pairs_hook=note)
    except (ValueError, RecursionError):
        return True
    return bool(outer)


def _dependencies(document: Document) -> list[tuple[str, str, str]]:
    listed = dig(document.value, "dependencies")
    return [
        (_text(item, "name"), _text(item, "repository"), _text(item, "version"))
        for item in (listed if isinstance(listed, list) else ())
    ]


def _text(holder: Json, key: str) -> str:
    value = dig(holder, key)
    return str(getattr(value, "text", value or ""))
