"""A folder or file with no blueprint is one component, named `main`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from asbuilt.blueprint.hints import Problems
from asbuilt.core.errors import InputError, Notice, Origin
from asbuilt.render import manifests
from asbuilt.render.context import Context
from asbuilt.render.desired import Outputs, Revisions
from asbuilt.render.draft import Draft, Rendering
from asbuilt.render.options import HelmValues, Inputs
from asbuilt.render.source import BLUEPRINTS, CHART


class Part(Protocol):
    def add_to(self, draft: Draft, revisions: Revisions) -> Draft: ...


Open = Callable[[Context, Path, HelmValues], Part]


class ManifestsDrafter:
    def __init__(self, context: Context, path: Path, inputs: Inputs) -> None:
        warnings: list[Notice] = []
        draft = _empty_draft(context, path, inputs)
        objects = manifests.read_paths(context.tree, [path], warnings, opener=context.opener)
        self._draft = replace(draft, main=Rendering(objects), warnings=tuple(warnings))

    def drafts(
        self, outputs: Outputs, key: bytes | None, revisions: Revisions, problems: Problems
    ) -> list[Draft]:
        return [self._draft]


class ProgramDrafter:
    """For a chart or a kustomization."""

    def __init__(self, open_part: Open, context: Context, path: Path, inputs: Inputs) -> None:
        self._empty = _empty_draft(context, path, inputs)
        self._part = open_part(context, path, inputs.helm)
        self._draft: Draft | None = None

    def drafts(
        self, outputs: Outputs, key: bytes | None, revisions: Revisions, problems: Problems
    ) -> list[Draft]:
        if not (self._draft and self._draft.is_at(revisions)):
            self._draft = self._part.add_to(self._empty, revisions)
        return [self._draft]


def chart(context: Context, path: Path, values: HelmValues) -> Part:
    from asbuilt.render.helm.component import HelmComponent

    return HelmComponent.of_folder(context, path, values)


def kustomization(context: Context, path: Path, _: HelmValues) -> Part:
    from asbuilt.render.kustomize import Kustomization

    return Kustomization(context, path, None)


def _empty_draft(context: Context, path: Path, inputs: Inputs) -> Draft:
    name = context.tree.name(path)
    if given := [*inputs.files, *inputs.secrets, *inputs.values, *inputs.texts]:
        is_chart = path.is_dir() and context.tree.first(path, (CHART,))
        way_out = "a chart takes -f and --set, or `helm` in a Stack" if is_chart else "add one"
        raise InputError(
            f"inputs were given ({', '.join(map(str, given))}), but {name} has no "
            f"{BLUEPRINTS[0]} that declares any; {way_out}, or leave them out"
        )
    return Draft("main", Origin(name), context.namespace, Rendering(()))
