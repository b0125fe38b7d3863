"""Renders an Application's sources, each by the tool that Argo CD would choose."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.objects import Json, dig
from asbuilt.core.yaml import load_one
from asbuilt.expand.argocd import directory_source, helm_source, kustomize_source, spec
from asbuilt.expand.argocd.merging import patched
from asbuilt.expand.argocd.variables import Variables
from asbuilt.expand.scope import Repository
from asbuilt.render.combined import combined
from asbuilt.render.context import Context
from asbuilt.render.desired import Revisions
from asbuilt.render.draft import Draft, Raw, Rendering
from asbuilt.render.source import CHART, KUSTOMIZATIONS, Tree

_FIXED = ("repoURL", "path", "chart", "targetRevision")


@dataclass(frozen=True, slots=True)
class Located:
    """A source, and where its files come from."""

    written: Json
    source: spec.Source
    repository: Repository | None  # None for a chart repository
    login: Callable[[str], Mapping[str, str]] | None = None

    @property
    def renders(self) -> bool:
        return bool(self.source.path or not self.source.ref)

    def variables(self, name: str, application: spec.Application) -> Variables:
        revision = (
            self.repository.commit if self.repository else lambda: self.source.target_revision
        )
        namespace = application.destination.namespace
        return Variables(name, namespace, application.project, self.source, revision)


def draft(
    context: Context,
    empty: Draft,
    revisions: Revisions,
    application: spec.Application,
    sources: Sequence[Located],
) -> Draft:
    references = {
        each.source.ref: partial(each.repository.tree, context)
        for each in sources
        if each.source.ref and each.repository
    }
    parts = []
    for each in filter(lambda each: each.renders, sources):
        variables = each.variables(context.stack.name, application)
        if each.repository:
            inside = replace(context, tree=each.repository.tree(context))
            inside = replace(inside, options=replace(context.options, read_secret=None))
            parts.append(_from_git(inside, empty, each.written, variables, references))
        else:
            inside = replace(context, options=replace(context.options, read_secret=each.login))
            parts.append(helm_source.draft(inside, empty, None, variables, references))
    warnings: list[Notice] = []
    whole = combined(empty, parts, revisions, partial(_last_of_each, empty.namespace, warnings))
    return replace(whole, warnings=(*whole.warnings, *dict.fromkeys(warnings)))


def folder_of(tree: Tree, source: spec.Source) -> Path:
    folder = tree.find(tree.root, source.path or ".")
    if not folder.is_dir():
        raise InputError(f"the path {source.path} is a file; name a folder")
    return folder


def overridden(tree: Tree, folder: Path, written: Json, name: str) -> Json:
    """The source with the folder's own overrides, such as an image updater commits."""
    merged = written
    for file in (".argocd-source.yaml", f".argocd-source-{name}.yaml"):
        path = tree.resolve(folder, file)
        if path.is_file() and (patch := load_one(tree.read(path), tree.name(path)).value):
            if not isinstance(patch, dict):
                raise InputError(Problem("expected a map of options", Origin(tree.name(path), 1)))
            merged = patched(merged, {k: v for k, v in patch.items() if k not in _FIXED})
    return merged


def refuse_plugin(source: spec.Source) -> None:
    if source.plugin is not None:
        name = dig(source.plugin, "name") or "that Argo CD finds"
        raise InputError(f"the plugin {name} is not run, so what it deploys is not known")


def tool_of(tree: Tree, folder: Path, source: spec.Source) -> str:
    """Options that are all at their defaults choose nothing."""
    refuse_plugin(source)
    blocks = {"helm": source.helm, "kustomize": source.kustomize, "directory": source.directory}
    chosen = [
        tool
        for tool, block in blocks.items()
        if block and any(block.model_dump(exclude_defaults=True).values())
    ]
    if len(chosen) > 1:
        raise InputError(f"a source has options for both {' and '.join(chosen)}; keep one")
    if chosen:
        return chosen[0]
    if tree.first(folder, KUSTOMIZATIONS):
        return "kustomize"
    return "helm" if tree.first(folder, [CHART]) else "directory"


def _from_git(
    context: Context,
    empty: Draft,
    written: Json,
    variables: Variables,
    references: helm_source.References,
) -> Draft:
    tree = context.tree
    folder = folder_of(tree, variables.source)
    source = spec.parsed(spec.Source, overridden(tree, folder, written, variables.name), "source")
    tool = tool_of(tree, folder, source)
    if tool == "helm":
        variables = replace(variables, source=source)
        return helm_source.draft(context, empty, folder, variables, references)
    if tool == "kustomize":
        options = source.kustomize or spec.Kustomize()
        build = kustomize_source.kustomization(context, folder, options, variables.put_into)
        return build.add_to(empty, lambda *_: 1)
    warnings: list[Notice] = []
    objects = directory_source.read(tree, folder, source.directory or spec.Directory(), warnings)
    return replace(empty, main=Rendering(tuple(objects)), warnings=tuple(warnings))


def _last_of_each(
    namespace: str, warnings: list[Notice], parts: Sequence[tuple[Raw, ...]]
) -> tuple[Raw, ...]:
    chosen: dict[object, Raw] = {}
    for raw in (raw for part in parts for raw in part):
        kind, metadata = raw.manifest["kind"], raw.manifest["metadata"]
        group, name = raw.manifest["apiVersion"].rpartition("/")[0], metadata.get("name")
        key = (group, kind, str(metadata.get("namespace") or namespace), str(name or id(raw)))
        if (first := chosen.get(key)) and first.manifest != raw.manifest:
            message = f"{first.origin}: a {kind} is defined again at {raw.origin}, and that wins"
            warnings.append(Notice("duplicate-object", message))
        chosen[key] = raw
    return tuple(chosen.values())
