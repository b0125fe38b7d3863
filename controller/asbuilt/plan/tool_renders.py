"""Renders as another tool takes them, and the base's render in the place of a record. Pure."""

from dataclasses import dataclass, replace

from asbuilt.core import fieldpath
from asbuilt.core.hashing import keyed_digest
from asbuilt.core.hooks import HELM_HOOK, ON_CREATE, ON_UPDATE, Hook, Moment
from asbuilt.core.objects import StackId, annotations
from asbuilt.plan import changes
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.plan.intent import Intent
from asbuilt.record.model import ChartState, ComponentState, Entry, Record
from asbuilt.render.desired import (
    Desired,
    DesiredComponent,
    DesiredObject,
    Outputs,
    Renderable,
    Revisions,
)

_BASE = "base"  # stands for the UID and the digest that a record would have


@dataclass(frozen=True, slots=True)
class ToolRender:
    """`source` is None for a deployer that is gone."""

    source: Renderable | None
    rules: Rules
    revision: int = 1  # of its Helm release
    redraws: bool = False  # the tool renders its charts again, with new random values

    def render(
        self,
        outputs: Outputs | None = None,
        key: bytes | None = None,
        revisions: Revisions = lambda *_: 1,
    ) -> Desired:
        if self.source is None:
            return Desired(())
        if self.rules.tool is Tool.OTHER:
            return self.source.render(outputs, key, revisions)
        desired = self.source.render(outputs, key, lambda *_: self.revision)
        return replace(desired, components=tuple(map(self._component, desired.components)))

    def _component(self, component: DesiredComponent) -> DesiredComponent:
        items = [self._object(item) for item in (*component.objects, *component.hook_objects)]
        hooks = tuple(item for item in items if item.hook and self.rules.hooks)
        return replace(
            component,
            objects=tuple(item for item in items if not item.hook),
            hook_objects=hooks,
            hooks=tuple(item.hook for item in hooks if item.hook),
            chart=None,  # which would have its random values kept, as asbuilt does
        )

    def _object(self, item: DesiredObject) -> DesiredObject:
        # What runs has the secret values for which the render has placeholders.
        sensitive = tuple(dict.fromkeys((*item.sensitive, *item.unknown)))
        item = replace(item, sensitive=sensitive, hook=item.hook and self._hook(item.hook))
        unordered = tuple(each.path for each in item.unordered)
        if not self.redraws:
            return replace(item, unstable=(*item.unstable, *unordered))
        looks_up = self.rules.tool is Tool.FLUX_HELM
        kept = {each.path for each in item.generated if each.looked_up and looks_up}
        rewritten = tuple(
            path
            for path in item.unstable
            if path not in kept and not any(fieldpath.overlaps(path, p) for p in item.ignored)
        )
        return replace(item, rewritten=rewritten, unknown=(*item.unknown, *unordered))

    def _hook(self, hook: Hook) -> Hook | None:
        """None where its annotations mean nothing to the tool."""
        if self.rules.tool is not Tool.ARGO_CD:
            is_helms = self.rules.tool is Tool.FLUX_HELM and HELM_HOOK in annotations(hook.manifest)
            return hook if is_helms else None
        pairs = zip(ON_CREATE, ON_UPDATE, strict=True)  # Argo CD cannot tell an install
        moments = {*hook.moments, *(m for pair in pairs if hook.runs_at(pair) for m in pair)}
        return replace(hook, moments=tuple(each for each in Moment if each in moments))


def as_record(stack: StackId, base: Desired, rules: Rules) -> Record:
    """What a record would hold, had asbuilt applied the base."""
    record = Record(stack)
    for component in base.components:
        chart = component.chart
        record.components[component.name] = ComponentState(
            component.name,
            component.needs,
            substance=_BASE,
            delete_hooks=component.delete_hooks,
            chart=ChartState(1, keyed_digest(record.key, chart.inputs)) if chart else None,
        )
        for item in component.objects:
            if not _is_never_deleted(item, rules):
                hidden = (*item.sensitive, *item.unstable, *item.unknown)
                record.entries[item.ref] = Entry(
                    item.ref,
                    component.name,
                    uid=_BASE,
                    desired=asked(item, record.key),
                    manifest=changes.recorded_form(Intent(item, stack, _no_schema), record.key),
                    hidden=tuple(map(fieldpath.show, hidden)),
                )
    return record


def asked(item: DesiredObject, key: bytes) -> str:
    """A digest that is the same at two commits where Git asks the same of the object."""
    manifest = item.manifest
    for path in (*item.unstable, *(each.path for each in item.unordered)):
        manifest = fieldpath.drop(manifest, path)
    return keyed_digest(key, manifest)


def _is_never_deleted(item: DesiredObject, rules: Rules) -> bool:
    """Helm does not count a chart's `crds/` among a release's objects."""
    return item.implied or (item.shared and rules.tool is not Tool.ARGO_CD)


def _no_schema(_: object) -> None:
    return None
