"""A folder or file with no blueprint is one component, named `main`."""

from pathlib import Path

from asbuilt.blueprint.hints import Problems
from asbuilt.core.errors import InputError, Notice, Origin
from asbuilt.render import kustomize, manifests
from asbuilt.render.context import Context
from asbuilt.render.desired import Outputs
from asbuilt.render.draft import Draft, Raw, Rendering
from asbuilt.render.options import Inputs
from asbuilt.render.source import BLUEPRINTS, CHART, KUSTOMIZATIONS


class PlainDrafter:
    def __init__(self, context: Context, path: Path, inputs: Inputs) -> None:
        tree = context.tree
        if given := [*inputs.files, *inputs.secrets, *inputs.values, *inputs.texts]:
            raise InputError(
                f"inputs were given ({', '.join(map(str, given))}), but {tree.name(path)} has no "
                f"{BLUEPRINTS[0]} that declares any; add one, or leave them out"
            )
        origin = Origin(tree.name(path))
        warnings: list[Notice] = []
        repeated = None
        if path.is_dir() and tree.first(path, [CHART]):
            objects, again = _render_chart(context, path, warnings)
            repeated = Rendering(again)
        elif path.is_dir() and tree.first(path, KUSTOMIZATIONS):
            objects = kustomize.build(tree, path, context.options, None, warnings)
        else:
            objects = manifests.read_paths(tree, [path], warnings)
        self._draft = Draft(
            "main",
            origin,
            context.stack.namespace,
            Rendering(objects),
            repeated,
            warnings=tuple(warnings),
        )

    def drafts(self, outputs: Outputs, key: bytes | None, problems: Problems) -> list[Draft]:
        return [self._draft]


def _render_chart(
    context: Context, path: Path, warnings: list[Notice]
) -> tuple[tuple[Raw, ...], tuple[Raw, ...]]:
    from asbuilt.render.helm.charts import Gatherer
    from asbuilt.render.helm.template import Release, Run

    label, stack = context.tree.name(path), context.stack
    origin = Origin(context.tree.name(path / CHART))
    gatherer = Gatherer(context, None, warnings)
    chart = gatherer.local(path, origin)
    release = Release.of(context, gatherer, chart, label, origin, stack.name, stack.namespace)
    first, second = release.render([Run({}), Run({}, repeat=True)])
    for result in (first, second):
        if result.complaint:
            raise release.failure(result)
    warnings += first.warnings
    return first.objects, second.objects
