"""A pull request's render has stand-ins for what is encrypted, and so has the deployed revision's.
What is the same in both is what the record has: a name made of content, or a chart's revision."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from asbuilt.core.objects import ObjectRef
from asbuilt.plan.configuration import CONFIG_KINDS
from asbuilt.plan.work import PlanOptions
from asbuilt.record.model import Record
from asbuilt.render.desired import Desired, DesiredObject, Outputs, Renderable, Revisions
from asbuilt.render.sops.names import renamed
from asbuilt.render.varying import NAME

_HASH_LENGTH = 10


def as_deployed(
    head: Renderable, options: PlanOptions, deployed: Desired, record: Record
) -> tuple[Renderable, PlanOptions]:
    """The head and the baseline, both with the names that the deployed objects really have."""
    names = dict(_recorded_names(deployed, record))
    baseline = options.baseline and _Renamed(options.baseline, names)
    return _Renamed(head, names), replace(options, baseline=baseline)


def _recorded_names(deployed: Desired, record: Record) -> Iterator[tuple[str, str]]:
    def stem(ref: ObjectRef) -> ObjectRef:
        return ref._replace(name=ref.name[:-_HASH_LENGTH])

    known = {item.ref for item in deployed.objects}
    recorded = [r for r, entry in record.entries.items() if not (entry.dropped or r in known)]
    for component in (each for each in deployed.components if each.undecrypted):
        for item in component.objects:
            if NAME in item.unknown and item.ref.type in CONFIG_KINDS:
                alike = [ref for ref in recorded if stem(ref) == stem(item.ref)]
                if len(alike) == 1:  # after an apply that failed halfway, nobody knows
                    yield item.ref.name, alike[0].name


@dataclass(frozen=True, slots=True)
class _Renamed:
    source: Renderable
    names: Mapping[str, str]

    def render(
        self,
        outputs: Outputs | None = None,
        key: bytes | None = None,
        revisions: Revisions = lambda *_: 1,
    ) -> Desired:
        desired = self.source.render(outputs, key, revisions)
        if not self.names:
            return desired
        components = []
        for each in desired.components:
            runs = tuple(map(self._item, each.hook_objects))
            hooks = tuple(item.hook for item in runs if item.hook)
            objects = tuple(map(self._item, each.objects))
            components.append(replace(each, objects=objects, hook_objects=runs, hooks=hooks))
        return replace(desired, components=tuple(components))

    def _item(self, item: DesiredObject) -> DesiredObject:
        manifest = renamed(item.manifest, self.names)
        ref = ObjectRef.of(manifest)
        unknown = tuple(path for path in item.unknown if path != NAME or ref == item.ref)
        hook = item.hook and replace(item.hook, manifest=renamed(item.hook.manifest, self.names))
        return replace(item, ref=ref, manifest=manifest, unknown=unknown, hook=hook)
