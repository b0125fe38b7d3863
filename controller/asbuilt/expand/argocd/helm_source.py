"""A source that is a chart, with its values and parameters."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from asbuilt.blueprint.model import EXACT_VERSION, RELEASE_NAME
from asbuilt.core.errors import InputError, Notice
from asbuilt.core.objects import Json
from asbuilt.core.yaml import decode
from asbuilt.expand.argocd import spec
from asbuilt.expand.argocd.globs import Dialect, files_under, fixed_folder, matcher
from asbuilt.expand.argocd.variables import Variables
from asbuilt.render.combined import combined
from asbuilt.render.context import Context
from asbuilt.render.draft import Draft
from asbuilt.render.helm.charts import Files, Gatherer
from asbuilt.render.helm.component import HelmComponent, values_in
from asbuilt.render.helm.template import Flags, Template, in_crds
from asbuilt.render.source import Tree

References = Mapping[str, Callable[[], Tree]]  # the repositories of the sources with a `ref`


class _File(NamedTuple):
    name: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Places:
    """Where the paths in a source's options lead."""

    references: References
    variables: Variables
    tree: Tree | None  # of a chart in Git
    folder: Path | None
    archive: Files  # of one from a chart repository

    def files(self, written: str, *, optional: bool) -> list[_File]:
        first, _, rest = written.partition("/")
        tree, folder = self.tree, self.folder
        if first.startswith("$") and first[1:] in self.references:
            tree = self.references[first[1:]]()
            folder, path = tree.root, self.variables.put_into(rest)
        elif first.startswith("$") and not first.startswith(("$ARGOCD_", "${")):
            raise InputError(f"{written}: no source has `ref: {first[1:]}`; add one")
        else:
            path = self.variables.put_into(written)
        if "://" in path:
            raise InputError("values are not read from a URL; commit the file")
        in_git = tree and folder and _in_tree(tree, folder, path)
        found = list(in_git or _in_archive(self.archive, path))
        if not found and not optional:
            raise InputError(f"the file {written} does not exist; add it, or take it off the list")
        return found


def draft(
    context: Context,
    empty: Draft,
    folder: Path | None,
    variables: Variables,
    references: References,
) -> Draft:
    """Without a `folder`, the source names a chart in a chart repository."""
    source, origin = variables.source, empty.origin
    options = source.helm or spec.Helm()
    warnings: list[Notice] = []
    context = replace(context, options=replace(context.options, lookup=None))
    gatherer = Gatherer(context, "login" if context.options.read_secret else None, warnings)
    if folder:
        chart, label = gatherer.local(folder, origin), context.tree.name(folder)
    else:
        repo, label = chart_address(source)
        if not re.fullmatch(EXACT_VERSION, source.target_revision):
            message = f"{origin}: {label} has no exact version, so it can change with no commit"
            warnings.append(Notice("unpinned-chart", message))
        chart = gatherer.remote(repo, label, source.target_revision or "*", origin)
    places = Places(references, variables, context.tree, folder, chart)
    name = options.release_name or variables.name
    if not re.fullmatch(RELEASE_NAME, name):
        raise InputError(f"Helm takes no release named {name!r}; set helm.releaseName")
    namespace = options.namespace or empty.namespace
    template = Template(context, label, origin, name, namespace, _flags(context, options, places))
    component = HelmComponent(
        template, gatherer, chart, _values(options, places, warnings), warnings
    )
    made = component.add_to(empty, lambda *_: 1)
    if not options.skip_crds:
        return made
    return combined(
        empty, [made], lambda *_: 1, lambda parts: tuple(r for r in parts[0] if not in_crds(r))
    )


def kube_version(context: Context, written: str) -> str:
    """Argo CD drops a vendor's suffix."""
    version = written or (context.facts().version if context.facts else "")
    return re.split("[-+]", version)[0]


def is_remote_chart(source: spec.Source) -> bool:
    return bool(source.chart) or source.repo_url.startswith("oci://")


def chart_address(source: spec.Source) -> tuple[str, str]:
    """The chart's repository and name. Argo CD writes a registry with no scheme."""
    url = source.repo_url.rstrip("/")
    url = url if "://" in url else f"oci://{url}"
    if url.startswith("oci://") and (not source.chart or url == source.repo_url.rstrip("/")):
        repo, _, name = url.rpartition("/")  # with the scheme, the address is the chart's own
        if not source.chart or name == source.chart:
            return repo, name
    return url, source.chart


def _values(options: spec.Helm, places: Places, warnings: list[Notice]) -> list[Json]:
    optional = options.ignore_missing_value_files
    listed = [
        (_is_pattern(each), places.files(each, optional=optional)) for each in options.value_files
    ]
    # A file counts once, and where it is named rather than where a pattern finds it.
    named = {file for pattern, files in listed if not pattern for file in files}
    chosen = (
        file for pattern, files in listed for file in files if not (pattern and file in named)
    )
    values = [
        each
        for file in dict.fromkeys(chosen)
        if file.data.strip()
        for each in values_in(file.data, file.name, warnings)
    ]
    if options.values_object is not None:
        return [*values, options.values_object]
    if options.values.strip():
        values += values_in(options.values.encode(), "helm.values", warnings)
    return values


def _flags(context: Context, options: spec.Helm, places: Places) -> Flags:
    given = {
        ("--set-string" if each.force_string else "--set", each.name): each.value
        for each in options.parameters
    }
    parameters = (
        f"{flag}={name}={_escaped(places.variables.put_into(value))}"
        for (flag, name), value in given.items()
    )
    files = (
        (each.name, decode(places.files(each.path, optional=False)[0].data)[0])
        for each in options.file_parameters
    )
    return Flags(
        kube_version(context, options.kube_version),
        tuple(options.api_versions),
        tuple(parameters),
        tuple(files),
        check_schema=not options.skip_schema_validation,
    )


def _escaped(value: str) -> str:
    is_list = value.startswith("{") and value.endswith("}")
    return value if is_list else re.sub(r"(?<!\\),", r"\\,", value)


def _is_pattern(path: str) -> bool:
    return any(mark in path for mark in "*?[")


def _in_tree(tree: Tree, folder: Path, written: str) -> Iterator[_File]:
    folder, written = tree.root if written.startswith("/") else folder, written.lstrip("/")
    names = [written]
    if _is_pattern(written):
        fixed = fixed_folder(written)
        folder = tree.resolve(folder, fixed)
        matches = matcher(written.removeprefix(f"{fixed}/"), Dialect.VALUES)
        inside = (str(path.relative_to(folder)) for path in files_under(tree, folder))
        names = sorted(filter(matches, inside), key=_files_first)
    for path in (tree.resolve(folder, name) for name in names):
        if path.exists():
            yield _File(tree.name(path), tree.read(path))
        else:
            tree.refuse_submodule(path)


def _in_archive(chart: Files, written: str) -> Iterator[_File]:
    matches = matcher(posixpath.normpath(written.lstrip("/")), Dialect.VALUES)
    return (_File(name, chart[name]) for name in sorted(filter(matches, chart), key=_files_first))


def _files_first(name: str) -> tuple[list[str], str]:
    """A folder's own files come before those of its subfolders."""
    *folders, file = name.split("/")
    return folders, file
