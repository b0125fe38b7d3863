"""A folder or file with no blueprint is one component, named `main`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from asbuilt.blueprint.hints import Problems
from asbuilt.core.errors import InputError, Notice, Origin
from asbuilt.render import kustomize, manifests
from asbuilt.render.context import Context
from asbuilt.render.desired import Outputs, Revisions
from asbuilt.render.draft import Draft, Rendering
from asbuilt.render.options import Inputs
from asbuilt.render.source import BLUEPRINTS

# Fills an empty draft with the objects at a path, and adds to the warnings.
Read = Callable[[Context, Path, Draft, list[Notice]], Draft]


class PlainDrafter:
    def __init__(self, read: Read, context: Context, path: Path, inputs: Inputs) -> None:
        warnings: list[Notice] = []
        draft = _empty_draft(context, path, inputs)
        self._draft = replace(read(context, path, draft, warnings), warnings=tuple(warnings))

    def drafts(
        self, outputs: Outputs, key: bytes | None, revisions: Revisions, problems: Problems
    ) -> list[Draft]:
        return [self._draft]


class ChartDrafter:
    def __init__(self, context: Context, path: Path, inputs: Inputs) -> None:
        from asbuilt.render.helm.component import HelmComponent

        self._empty = _empty_draft(context, path, inputs)
        self._chart = HelmComponent.of_folder(context, path)
        self._draft: Draft | None = None

    def drafts(
        self, outputs: Outputs, key: bytes | None, revisions: Revisions, problems: Problems
    ) -> list[Draft]:
        if not (self._draft and self._draft.is_at(revisions)):
            self._draft = self._chart.add_to(self._empty, revisions)
        return [self._draft]


def manifest_files(context: Context, path: Path, draft: Draft, warnings: list[Notice]) -> Draft:
    return replace(draft, main=Rendering(manifests.read_paths(context.tree, [path], warnings)))


def kustomization(context: Context, path: Path, draft: Draft, warnings: list[Notice]) -> Draft:
    objects = kustomize.build(context.tree, path, context.options, None, warnings)
    return replace(draft, main=Rendering(objects))


def _empty_draft(context: Context, path: Path, inputs: Inputs) -> Draft:
    name = context.tree.name(path)
    if given := [*inputs.files, *inputs.secrets, *inputs.values, *inputs.texts]:
        raise InputError(
            f"inputs were given ({', '.join(map(str, given))}), but {name} has no "
            f"{BLUEPRINTS[0]} that declares any; add one, or leave them out"
        )
    return Draft("main", Origin(name), context.stack.namespace, Rendering(()))
