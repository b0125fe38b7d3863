"""How a plan starts without the record: from the base, and from the objects that can be read."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import replace

from asbuilt.core import marks
from asbuilt.core.errors import InputError
from asbuilt.core.objects import STACK, WORKLOADS, ObjectRef, StackId, annotations, version_of
from asbuilt.core.templates import template_digest
from asbuilt.kube.cluster import Cluster
from asbuilt.plan import (
    charts,
    fates,
    hook_changes,
    hook_state,
    hooks,
    outputs,
    stand_ins,
    tool_renders,
)
from asbuilt.plan.any_revision import AnyRevision
from asbuilt.plan.changes import Secrecy
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.plan.gather import LiveObjects
from asbuilt.plan.shapes import WellTyped
from asbuilt.plan.start import Start
from asbuilt.plan.stored_forms import as_stored
from asbuilt.plan.work import ComponentWork, PlanOptions
from asbuilt.record.model import ALL_CONTENT, Entry, Provenance, Record
from asbuilt.render.desired import Desired, DesiredObject, OutputKey, Outputs, Renderable

_NAME = ("metadata", "name")


def start(cluster: Cluster, stack: StackId, head: Renderable, options: PlanOptions) -> Start:
    rules, head = options.rules or Rules(), WellTyped(head)
    options = replace(options, baseline=options.baseline and WellTyped(options.baseline))
    if options.merged and not options.deployer:
        options = replace(options, baseline=options.baseline or head)
    if rules.tool is Tool.OTHER:
        head = AnyRevision(head)
        options = replace(options, baseline=options.baseline and AnyRevision(options.baseline))
    seen = LiveObjects(cluster)
    base, given = _deployed(options.baseline, seen)
    # Once a change is merged, what cannot be read would otherwise seem to wait for ever.
    assumed = _rendered(head, given) if options.merged else base
    ours = False
    if rules.tool is Tool.OTHER and base:
        found = [seen[i.ref] for i in base.objects if i.ref not in seen.forbidden and seen[i.ref]]
        owners = {annotations(each).get(marks.STACK) for each in found} - {None}
        # A Stack that is renamed finds the marks of its old name.
        is_stack = options.deployer is not None and options.deployer.type == STACK
        ours = str(stack) in owners or (is_stack and bool(owners))
        if not found:
            ours, rules = _needs_asbuilt(base), replace(rules, force=True)
    items = _lasting(assumed) if assumed else []
    seen.fall_back_on(
        {item.ref: stand_ins.of(item, stack if ours else None) for item in items},
        unfindable=[item.ref for item in items if _NAME in item.unknown],
    )
    record = _record(stack, base or Desired(()), rules, given)
    for item in (
        (item for each in base.components for item in each.hook_objects) if ours and base else ()
    ):
        left_by_a_run = Entry(item.ref, item.component, hidden=ALL_CONTENT, hook=True)
        record.entries.setdefault(item.ref, left_by_a_run)
    return Start(replace(options, rules=None if ours else rules), head, record, base, seen)


def comparable(
    base: Desired | None, head: Desired, works: Iterable[ComponentWork], given: Outputs
) -> dict[ObjectRef, DesiredObject]:
    """The base's objects in which a placeholder stands for the same value as in the head's."""
    if base is None or not base.secrets >= head.secrets:
        return {}
    changing = {work.desired.name for work in works if work.changes}
    return {
        item.ref: item
        for component in base.components
        if not any(read.component in changing and read not in given for read in component.reads)
        for item in component.objects
        if item.unknown
    }


def _deployed(source: Renderable | None, seen: LiveObjects) -> tuple[Desired | None, Outputs]:
    """The base, with the outputs that its live objects give. Each round settles one level."""
    given: dict[OutputKey, object] = {}
    while base := _rendered(source, given):
        seen.read((item.ref, version_of(item.manifest)) for item in base.objects)
        values = {
            OutputKey(component.name, each.name): outputs.evaluate(each, seen[each.source])
            for component in base.components
            for each in component.outputs
            if each.source not in seen.forbidden
        }
        known = {k: v for k, v in values.items() if not isinstance(v, outputs.Pending)}
        if known.keys() <= given.keys():
            break
        given = known | given
    return base, given


def _rendered(source: Renderable | None, given: Outputs) -> Desired | None:
    with contextlib.suppress(InputError):  # the change may be what mends it
        return source.render(given, None, lambda *_: 1) if source else None
    return None


def _needs_asbuilt(base: Desired) -> bool:
    return any(
        each.group or each.outputs or each.needs or each.restart_on_config_change
        for each in base.components
    )


def _lasting(desired: Desired) -> list[DesiredObject]:
    hook_objects = (item for each in desired.components for item in each.hook_objects)
    return [*(i for i in hook_objects if i.hook and hook_state.lasts(i.hook)), *desired.objects]


def _record(stack: StackId, base: Desired, rules: Rules, given: Outputs) -> Record:
    """With all that asbuilt's own apply of the base would have noted."""
    record = tool_renders.as_record(stack, base, rules)
    secrecy = Secrecy(record.key, lasting=False, values=base.secrets)
    for component in base.components:
        name, state = component.name, record.components[component.name]
        known = {key.name: value for key, value in given.items() if key.component == name}
        forms = tuple(hook_changes.recorded(item, secrecy) for item in component.hook_objects)
        state = replace(state, outputs=known, hooks=forms)
        if state.chart:
            recipes = charts.recipes_of(component, record.key)
            state = replace(state, chart=replace(state.chart, recipes=recipes))
        if group := component.group:
            refs = [item.ref for item in component.objects]
            state = replace(state, substance=hooks.group_substance(group, refs, record.key))
            for item in (each for each in component.objects if each.ref.type in WORKLOADS):
                record.entries[item.ref] = replace(
                    record.entries[item.ref], templates=(_provenance(item, group.terms),)
                )
        record.components[name] = state
    return record


def _provenance(item: DesiredObject, terms: Mapping[str, str]) -> Provenance:
    template = fates.template(as_stored(item.manifest))
    return Provenance(template_digest(template), "", terms=dict(terms))
