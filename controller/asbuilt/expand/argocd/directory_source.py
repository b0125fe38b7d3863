"""A source that is a folder of plain manifests."""

from collections.abc import Iterator
from pathlib import Path

from asbuilt.blueprint.hints import Problems
from asbuilt.core import limits
from asbuilt.core.errors import InputError, Notice, Origin
from asbuilt.core.objects import dig
from asbuilt.expand.argocd import spec
from asbuilt.expand.argocd.globs import Dialect, files_under, matcher
from asbuilt.render.draft import Raw
from asbuilt.render.manifests import objects_in
from asbuilt.render.source import Tree

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonnet")
_SKIP = b"+argocd:skip-file-rendering"
_KEYS = (b"apiVersion", b"kind", b"metadata")


def read(tree: Tree, folder: Path, options: spec.Directory, warnings: list[Notice]) -> list[Raw]:
    problems = Problems()
    found: list[Raw] = []
    for name in _names(tree, folder, options):
        with problems.gathering():
            path = tree.resolve(folder, name)
            if not path.is_file() or _SKIP in (data := tree.read(path)):
                continue
            if name.endswith(".jsonnet"):
                problems.add("Jsonnet is not run; commit what it makes", Origin(tree.name(path), 1))
            else:
                found += _objects(tree, path, data, warnings)
        if len(found) > limits.OBJECTS:
            raise InputError(f"{tree.name(folder)} holds more than {limits.OBJECTS:,} objects")
    problems.check()
    return found


def texts(tree: Tree, folder: Path, options: spec.Directory) -> list[bytes] | None:
    """Of the files that `read` would parse. None if there is Jsonnet among them."""
    paths = {name: tree.resolve(folder, name) for name in _names(tree, folder, options)}
    if any(name.endswith(".jsonnet") for name in paths):
        return None
    return [tree.read(path) for path in paths.values() if path.is_file()]


def _names(tree: Tree, folder: Path, options: spec.Directory) -> Iterator[str]:
    if options.recurse:
        names = [str(path.relative_to(folder)) for path in files_under(tree, folder)]
    else:
        names = [entry.name for entry in tree.entries(folder)]
    for name in sorted(names, key=lambda name: name.split("/")):
        wanted = options.disable_extension_filter or name.endswith(_SUFFIXES)
        included = not options.include or matcher(options.include, Dialect.FILTER)(name)
        if wanted and included and not matcher(options.exclude, Dialect.FILTER)(name):
            yield name


def _objects(tree: Tree, path: Path, data: bytes, warnings: list[Notice]) -> list[Raw]:
    """Argo CD passes over a file that does not name all of a manifest's keys."""
    try:
        documents = tree.parse(path, data)
    except InputError:
        if all(key in data for key in _KEYS):
            raise
        return []
    tree.charge(path, sum(document.size for document in documents))
    if all(key + b":" in data for key in _KEYS) or any(
        dig(each.value, "kind") and dig(each.value, "apiVersion") for each in documents
    ):
        return objects_in(documents, warnings)
    return []
