"""What a path holds decides how it is read. `LOADERS` is the one list of the ways."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Protocol

from asbuilt.blueprint.hints import Problems
from asbuilt.core.errors import InputError
from asbuilt.render import plain
from asbuilt.render.context import Context
from asbuilt.render.desired import Outputs, Revisions
from asbuilt.render.draft import Draft
from asbuilt.render.options import Inputs
from asbuilt.render.sops.stage import Decrypting
from asbuilt.render.source import BLUEPRINTS, CHART, KUSTOMIZATIONS


class Drafter(Protocol):
    def drafts(
        self, outputs: Outputs, key: bytes | None, revisions: Revisions, problems: Problems
    ) -> list[Draft]:
        """The enabled components in order. An unchanged one is the same object as last time."""


class Loader(NamedTuple):
    markers: tuple[str, ...]  # a folder with one of these files is read this way
    open: Callable[[Context, Path, Inputs], Drafter]


def _blueprint(context: Context, folder: Path, inputs: Inputs) -> Drafter:
    # Imported here: pydantic takes longer to load than a folder of manifests to read.
    from asbuilt.render.components import BlueprintDrafter

    return BlueprintDrafter(context, folder, inputs)


# The first that fits wins. The last fits any file or folder.
LOADERS = (
    Loader(BLUEPRINTS, _blueprint),
    Loader((CHART,), partial(plain.ProgramDrafter, plain.chart)),
    Loader(KUSTOMIZATIONS, partial(plain.ProgramDrafter, plain.kustomization)),
    Loader((), plain.ManifestsDrafter),
)
# Naming one of these files means its folder.
MARKERS = frozenset(name for loader in LOADERS for name in loader.markers)


def open_drafter(
    context: Context, written: str, inputs: Inputs, *, observed: bool = False
) -> Drafter:
    """For the file or folder at `written` in the repository. `observed` is as in Decrypting."""
    tree, named = context.tree, PurePosixPath(written.strip("/"))
    path = tree.find(tree.root, str(named))
    if named.name in MARKERS:
        path = tree.find(tree.root, str(named.parent))
    loader = next(
        each
        for each in LOADERS
        if not each.markers or (path.is_dir() and tree.first(path, each.markers))
    )
    if inputs.helm and CHART not in loader.markers:
        way_out = "set them in the blueprint" if loader.markers == BLUEPRINTS else "leave them out"
        raise InputError(
            f"Helm's values or a release name were given, but {tree.name(path)} is not read as a "
            f"chart; {way_out}"
        )
    return Decrypting(context, lambda each: loader.open(each, path, inputs), observed=observed)
