"""The path that an expansion starts from. It counts as deployed, with pruning."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace

from asbuilt.core.objects import ObjectRef
from asbuilt.expand import renders
from asbuilt.expand.renders import Rendered
from asbuilt.expand.settings import Checkout, Settings
from asbuilt.expand.stacks import Failing
from asbuilt.render.context import Context
from asbuilt.render.desired import Desired, Outputs, Renderable, Revisions
from asbuilt.render.loaders import Drafter, open_drafter
from asbuilt.render.renderer import Renderer


def rendered(checkout: Checkout, settings: Settings, *, may_lack: bool = False) -> Rendered:
    source = checkout.source
    if may_lack and not os.path.lexists(source.root / source.path):
        return Rendered(Renderer(source, settings.stack))

    def drafter(context: Context) -> Drafter:
        return open_drafter(context, source.path, settings.inputs)

    return renders.render(source, settings.stack, None, drafter, settings)


def rest(root: Rendered, taken: Collection[ObjectRef]) -> Renderable | None:
    """What no deployer renders. Flux's `flux-system` deploys the very folder that holds it."""
    if root.problems:
        return Failing(root.problems)
    if all(each.found.ref in taken for each in root.objects):
        return None
    return _Without(root.renderer, taken)


@dataclass(frozen=True, slots=True)
class _Without:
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
