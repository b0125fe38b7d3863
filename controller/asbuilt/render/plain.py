"""A folder or file with no blueprint is one component, named `main`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from asbuilt.blueprint.hints import Problems
from asbuilt.core.errors import InputError, Notice, Origin
from asbuilt.render import kustomize, manifests
from asbuilt.render.context import Context
from asbuilt.render.desired import Outputs
from asbuilt.render.draft import Draft, Rendering
from asbuilt.render.options import Inputs
from asbuilt.render.source import BLUEPRINTS, CHART

# Fills an empty draft with the objects at a path, and adds to the warnings.
Read = Callable[[Context, Path, Draft, list[Notice]], Draft]


class PlainDrafter:
    def __init__(self, read: Read, context: Context, path: Path, inputs: Inputs) -> None:
        tree = context.tree
        if given := [*inputs.files, *inputs.secrets, *inputs.values, *inputs.texts]:
            raise InputError(
                f"inputs were given ({', '.join(map(str, given))}), but {tree.name(path)} has no "
                f"{BLUEPRINTS[0]} that declares any; add one, or leave them out"
            )
        warnings: list[Notice] = []
        draft = Draft("main", Origin(tree.name(path)), context.stack.namespace, Rendering(()))
        self._draft = replace(read(context, path, draft, warnings), warnings=tuple(warnings))

    def drafts(self, outputs: Outputs, key: bytes | None, problems: Problems) -> list[Draft]:
        return [self._draft]


def manifest_files(context: Context, path: Path, draft: Draft, warnings: list[Notice]) -> Draft:
    return replace(draft, main=Rendering(manifests.read_paths(context.tree, [path], warnings)))


def kustomization(context: Context, path: Path, draft: Draft, warnings: list[Notice]) -> Draft:
    objects = kustomize.build(context.tree, path, context.options, None, warnings)
    return replace(draft, main=Rendering(objects))


def chart(context: Context, path: Path, draft: Draft, warnings: list[Notice]) -> Draft:
    from asbuilt.render.helm.charts import Gatherer
    from asbuilt.render.helm.template import Release, Run

    label, stack = context.tree.name(path), context.stack
    origin = Origin(context.tree.name(path / CHART))
    gatherer = Gatherer(context, None, warnings)
    files = gatherer.local(path, origin)
    release = Release.of(context, gatherer, files, label, origin, stack.name, stack.namespace)
    first, second = release.render([Run({}), Run({}, repeat=True)])
    for result in (first, second):
        if result.complaint:
            raise release.failure(result)
    warnings += first.warnings
    return replace(draft, main=Rendering(first.objects), repeated=Rendering(second.objects))
