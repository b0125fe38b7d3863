"""A chart whose revision cannot be read. The deployed one is rendered as the first."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from asbuilt.core import fieldpath
from asbuilt.core.errors import InputError
from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.objects import ObjectRef
from asbuilt.render.desired import (
    Desired,
    DesiredComponent,
    DesiredObject,
    Outputs,
    Renderable,
    Revisions,
)

_NAME: FieldPath = ("metadata", "name")
_LATER = 3


@dataclass(frozen=True, slots=True)
class AnyRevision:
    """What follows the revision keeps its live value, and is unknown once the chart is upgraded."""

    source: Renderable
    _later: dict[str, dict[ObjectRef, DesiredObject] | None] = field(default_factory=dict)

    def render(
        self,
        outputs: Outputs | None = None,
        key: bytes | None = None,
        revisions: Revisions = lambda *_: 1,
    ) -> Desired:
        desired = self.source.render(outputs, key, revisions)
        if not any(each.chart and each.chart.tells_upgrades for each in desired.components):
            return desired
        if (given := repr(outputs or {})) not in self._later:
            try:
                later = self.source.render(outputs, key, lambda *_: _LATER)
                self._later[given] = {item.ref: item for item in later.objects}
            except InputError:  # then no upgrade has ever been deployed
                self._later[given] = None
        if (twins := self._later[given]) is None:
            return desired
        return replace(desired, components=tuple(_marked(c, twins) for c in desired.components))


def _marked(component: DesiredComponent, later: dict[ObjectRef, DesiredObject]) -> DesiredComponent:
    chart = component.chart
    if not (chart and chart.tells_upgrades):
        return component

    def marked(item: DesiredObject) -> DesiredObject:
        if item.ref not in later:
            return replace(item, unknown=(*item.unknown, _NAME))
        paths = tuple(_following(item, later[item.ref]))
        if paths and chart.revision == 1:
            return replace(item, ignored=(*item.ignored, *paths))
        return replace(item, unknown=(*item.unknown, *paths)) if paths else item

    return replace(component, objects=tuple(map(marked, component.objects)))


def _following(item: DesiredObject, twin: DesiredObject) -> Iterator[FieldPath]:
    varying = (*item.unstable, *item.unknown, *(each.path for each in item.unordered))
    for path in fieldpath.differences(item.manifest, twin.manifest):
        if not any(fieldpath.overlaps(path, other) for other in varying):
            yield path
