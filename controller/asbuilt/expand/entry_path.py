"""The path that an expansion starts from. It counts as deployed, with pruning."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from asbuilt.core.errors import Notice, Origin
from asbuilt.core.objects import ObjectRef
from asbuilt.expand import renders
from asbuilt.expand.flux import encrypted, specs
from asbuilt.expand.flux.artifacts import Contents, Filter
from asbuilt.expand.flux.build import built
from asbuilt.expand.renders import Rendered
from asbuilt.expand.settings import Checkout, Settings
from asbuilt.expand.stacks import Failing
from asbuilt.render.context import Context
from asbuilt.render.desired import Desired, Outputs, Renderable, Revisions
from asbuilt.render.draft import Draft, Rendering
from asbuilt.render.loaders import Drafter, open_drafter
from asbuilt.render.renderer import Renderer
from asbuilt.render.sops.files import Encrypted
from asbuilt.render.source import BLUEPRINTS, CHART, KUSTOMIZATIONS, Source, Tree
from asbuilt.render.walk import walk


def rendered(checkout: Checkout, settings: Settings, *, may_lack: bool = False) -> Rendered:
    source = checkout.source
    if may_lack and not os.path.lexists(source.root / source.path):
        return Rendered(Renderer(source, settings.stack))

    def drafter(context: Context) -> Drafter:
        path = context.tree.find(context.tree.root, source.path.strip("/"))
        if _only_flux_reads(context.tree, path):
            return renders.Fixed(encrypted.decrypting(context, partial(_as_flux_builds, path=path)))
        return open_drafter(context, source.path, settings.inputs, observed=True)

    return renders.render(source, settings.stack, None, drafter, settings)


def rest(root: Rendered, taken: Collection[ObjectRef]) -> Renderable | None:
    """What no deployer renders. Flux's `flux-system` deploys the very folder that holds it."""
    if root.problems:
        return Failing(root.problems)
    if all(each.found.ref in taken for each in root.objects):
        return None
    return Without(root.renderer, taken)


def _only_flux_reads(tree: Tree, path: Path) -> bool:
    """Whether it has encrypted files, or mixes manifests with folders that have kustomizations."""
    if not path.is_dir() or tree.first(path, (*BLUEPRINTS, CHART)):
        return False
    scratch, own = Tree(Source(tree.root, ".")), tree.first(path, KUSTOMIZATIONS)

    def skip(name: str, is_folder: bool) -> bool:
        return not (is_folder or name.endswith((".yaml", ".yml", ".env", *KUSTOMIZATIONS)))

    return any(
        (file.name in KUSTOMIZATIONS and not own)
        or Encrypted.of(scratch.read(file, pointers=True), file.name)
        for _, file in walk(scratch, path, skip)
    )


def _as_flux_builds(context: Context, path: Path) -> Draft:
    name = context.tree.name(path)
    source = {"kind": "GitRepository", "name": "flux-system"}
    spec = specs.Kustomization.model_validate(
        {"sourceRef": source, "path": name, "decryption": {"provider": "sops"}}
    )
    warnings: list[Notice] = []
    contents = Contents(context.tree, Filter(context.tree).holds)
    main = built(context, contents, spec, Origin(name), warnings)
    return Draft(
        "main",
        Origin(name),
        context.namespace,
        Rendering(main),
        warnings=tuple(dict.fromkeys(warnings)),
    )


@dataclass(frozen=True, slots=True)
class Without:
    whole: Renderable
    taken: Collection[ObjectRef]

    def render(
        self,
        outputs: Outputs | None = None,
        key: bytes | None = None,
        revisions: Revisions = lambda *_: 1,
    ) -> Desired:
        desired = self.whole.render(outputs, key, revisions)
        components = (
            replace(each, objects=tuple(o for o in each.objects if o.ref not in self.taken))
            for each in desired.components
        )
        return replace(desired, components=tuple(components))
