"""The parameters that a Git generator finds in a repository."""

import posixpath
from collections.abc import Iterator, Sequence

from asbuilt.core.errors import InputError, Problem
from asbuilt.core.objects import Json
from asbuilt.expand.argocd import set_spec
from asbuilt.expand.argocd.globs import Dialect, files_under, fixed_folder, matcher
from asbuilt.expand.argocd.templates import Parameters, flattened, normalized
from asbuilt.render.source import Tree


def parameters(tree: Tree, spec: set_spec.Git, *, go: bool) -> Iterator[Parameters]:
    prefix = spec.path_param_prefix
    if spec.directories:
        for folder in _chosen(tree, spec.directories, Dialect.FOLDERS):
            yield _path_parameters(folder, "", prefix, go)
    elif spec.files:
        for name in _chosen(tree, spec.files, Dialect.GIT):
            folder, file = posixpath.split(name)
            where = _path_parameters(folder or ".", file, prefix, go)
            yield from ((each if go else flattened(each)) | where for each in _maps(tree, name))
    else:
        raise InputError("a git generator needs directories or files")


def _chosen(tree: Tree, patterns: Sequence[set_spec.Pattern], dialect: Dialect) -> list[str]:
    found: dict[bool, set[str]] = {False: set(), True: set()}
    for each in patterns:
        pattern = posixpath.normpath(each.path) if dialect is Dialect.GIT else each.path
        start = tree.resolve(tree.root, fixed_folder(pattern))
        names: Iterator[str] = map(tree.name, files_under(tree, start))
        if dialect is Dialect.FOLDERS:
            names = _folders(names, pattern.count("/") + 1)
        found[each.exclude].update(filter(matcher(pattern, dialect), names))
    return sorted(found[False] - found[True])


def _folders(files: Iterator[str], depth: int) -> Iterator[str]:
    """Git knows a folder only by its files. Argo CD skips the hidden ones."""
    for name in files:
        steps = name.split("/")
        if len(steps) > depth and not any(step.startswith(".") for step in steps[:depth]):
            yield "/".join(steps[:depth])


def _maps(tree: Tree, name: str) -> list[Json]:
    path = tree.find(tree.root, name)
    documents = tree.parse(path, tree.read(path))
    value = documents[0].value if documents else {}
    found = value if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in found):
        message = "a generator's file holds a map, or a list of maps"
        raise InputError(Problem(message, documents[0].origin))
    return found


def _path_parameters(folder: str, file: str, prefix: str, go: bool) -> Parameters:
    base = posixpath.basename(folder)
    fields = {"basename": base, "basenameNormalized": normalized(base)}
    if file:
        fields |= {"filename": file, "filenameNormalized": normalized(file)}
    if go:
        nested = {"path": fields | {"path": folder, "segments": folder.split("/")}}
        return {prefix: nested} if prefix else nested
    key = f"{prefix}.path" if prefix else "path"
    segments = {f"{key}[{index}]": step for index, step in enumerate(folder.split("/"))}
    return {key: folder} | {f"{key}.{name}": text for name, text in fields.items()} | segments
