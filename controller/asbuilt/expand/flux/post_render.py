"""A HelmRelease's post-renderers: each is a Kustomize build of what the one before it gave."""

from collections.abc import Sequence
from dataclasses import replace

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.core.yaml import dump
from asbuilt.expand.flux import specs
from asbuilt.expand.flux.build import Objects, with_edits
from asbuilt.render.context import Context
from asbuilt.render.draft import Raw
from asbuilt.render.kustomize import Kustomization
from asbuilt.render.programs import cleaned, folder_in_memory
from asbuilt.render.source import KUSTOMIZATIONS, Source, Tree


def post_rendered(
    objects: Objects,
    renderers: Sequence[specs.PostRenderer],
    context: Context,
    origin: Origin,
    secrets: frozenset[str],
) -> Objects:
    origins = {_key(raw): raw.origin for raw in objects}
    for index, renderer in enumerate(renderers if objects else ()):
        try:
            objects = _built(objects, renderer.kustomize, context)
        except InputError as error:
            raise InputError(
                Problem(
                    f"spec.postRenderers[{index}]: {cleaned(each.message, secrets, quoting=False)}",
                    origin,
                )
                for each in error.problems
            ) from None
    return tuple(replace(raw, origin=origins.get(_key(raw), origin)) for raw in objects)


def _built(objects: Objects, edits: specs.Edits, context: Context) -> Objects:
    with folder_in_memory() as folder:
        tree = Tree(Source(folder, "."))
        files = {
            KUSTOMIZATIONS[0]: dump(with_edits({"resources": ["chart.yaml"]}, edits)),
            "chart.yaml": "---\n".join(dump(raw.manifest) for raw in objects),
        }
        for name, text in files.items():
            (tree.root / name).write_bytes(text.encode())
        return Kustomization(replace(context, tree=tree), tree.root, None).objects([])


def _key(raw: Raw) -> tuple[Json, ...]:
    return raw.manifest["kind"], str(raw.manifest["metadata"].get("name"))
