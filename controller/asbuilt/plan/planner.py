"""Makes the Plan. It reads and dry-runs, and writes nothing."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from asbuilt.core.errors import InputError, Notice
from asbuilt.core.hooks import Reason
from asbuilt.core.objects import HPA, ObjectRef, StackId, dig
from asbuilt.instances.model import may_own_pods
from asbuilt.kube.cluster import Cluster
from asbuilt.plan import (
    health,
    late_writes,
    other_tools,
    outputs,
    tool_renders,
    unknowns,
)
from asbuilt.plan.assembly import assemble_plan
from asbuilt.plan.changes import Secrecy
from asbuilt.plan.components import ComponentPlanner, is_counted
from asbuilt.plan.deployer import Tool
from asbuilt.plan.forecast import Situation
from asbuilt.plan.gather import LiveObjects
from asbuilt.plan.read_ahead import ReadAhead
from asbuilt.plan.revisions import ChartRevisions
from asbuilt.plan.start import Start
from asbuilt.plan.steps import Stepper, scale_target
from asbuilt.plan.work import ComponentWork, Planned, PlanOptions, Step
from asbuilt.record import store
from asbuilt.record.model import Record
from asbuilt.render.desired import Desired, OutputKey, Outputs, Renderable, Revisions

__all__ = ["PlanOptions", "Planned", "make_plan", "plan_destroy"]


def make_plan(
    cluster: Cluster,
    stack: StackId,
    renderer: Renderable,
    options: PlanOptions | None = None,
    ahead: ReadAhead | None = None,
) -> Planned:
    """Render errors are raised. What the server rejects is in `plan.errors`."""
    options = options or PlanOptions()
    is_limited = options.access.limited
    if is_limited:
        from asbuilt.plan import limited, unseen  # what few plans need, few wait for

        start = limited.start(cluster, stack, renderer, options)
    else:
        start = _start(cluster, stack, renderer, options, ahead)
    options, renderer, record, base, live = start
    key = record.key if record.version else None
    stepper = Stepper(cluster, record, options, live)
    stepper.base = {item.ref: item for item in base.objects} if base else {}
    given: Outputs = {
        OutputKey(name, output): value
        for name, state in record.components.items()
        for output, value in state.outputs.items()
    }
    revisions = ChartRevisions(record)
    with stepper.live.reading(record.entries.values()):
        desired = renderer.render(given, key, revisions)
    veiled = record.version and any(each.undecrypted for each in desired.components)
    if veiled and (deployed := _baseline(options, given, key, revisions.deployed)):
        from asbuilt.plan import undecrypted

        renderer, options = undecrypted.as_deployed(renderer, options, deployed, record)
        revisions.veiled = {c.name: c.chart.inputs for c in deployed.components if c.chart}
        desired = renderer.render(given, key, revisions)
    baseline = cache(partial(_baseline, options, given, key, revisions.deployed))
    recorded = given
    if is_limited:
        stepper.baseline = comparable = limited.comparable(base, desired, (), given)
    elif any(item.unknown for item in desired.objects) and (deployed := baseline()):
        stepper.baseline = {item.ref: item for item in deployed.objects if item.unknown}
    components = ComponentPlanner(stepper, record, options.revision, baseline)
    # The recorded outputs are a guess. Each round settles one more level of the graph.
    while True:
        if not (options.rules and (base or options.deployer)):
            _refuse_empty(desired, record)
        steps, works = components.plan(desired, given)
        if is_limited:
            still = limited.comparable(base, desired, works.values(), recorded)
            if comparable.keys() - still.keys():
                comparable = {ref: item for ref, item in comparable.items() if ref in still}
                stepper.compare_with(comparable)
                continue
        known = dict(_known_outputs(works.values(), record))
        read = [each for component in desired.components for each in component.reads]
        upgraded = [name for name, work in works.items() if revisions.advance(work)]
        if not upgraded and _pick(known, read) == _pick(given, read):
            break
        given = given if upgraded else known
        desired = renderer.render(given, key, revisions)

    staying = {ref: dig(step.live, "metadata", "uid") or "" for ref, step in steps.items()}
    staying |= {hook.ref: "" for component in desired.components for hook in component.hooks}
    skipped = [ref for c in desired.components for ref in c.skipped if ref in record.entries]
    staying |= {ref: record.entries[ref].uid for ref in skipped}
    leaving = {name: Reason.REMOVED for name in record.components if name not in works}
    if ahead:
        options = replace(options, cluster_name=ahead.cluster_name)
    planned = assemble_plan(
        cluster, record, options, stepper.secrecy, staying, leaving,
        works, list(_situations(stepper, works, steps, record)), live if is_limited else None,
    )  # fmt: skip
    warnings = (*desired.warnings, *planned.plan.warnings, *_output_notices(stepper, works, steps))
    warnings += tuple(other_tools.notice(ref, other_tools.SKIP) for ref in skipped)
    warnings += tuple(notice for work in works.values() for notice in work.hooks.notices)
    warnings += tuple(n for work in works.values() if work.chart for n in work.chart.notices)
    decided = {each.name: each.chart.revision for each in desired.components if each.chart}
    seen = (step for step in steps.values() if not step.unread)
    verdicts = ((s.ref, health.judge(cluster, s.live)) for s in seen if s.live)
    plan = replace(planned.plan, warnings=tuple(dict.fromkeys(warnings)))
    if is_limited:
        plan = replace(plan, unread=tuple(sorted(live.unread)))
        plan = unseen.without_assumed_pods(plan, steps, stepper.base)
    if (options.rules or is_limited) and options.baseline and base is None:
        plan = unknowns.without_base(plan)
    if options.rules and works:
        plan = unknowns.with_moves(plan, options.rules, options.wanted_elsewhere)
    if not options.expanded:
        plan = unknowns.with_unexpanded(plan, steps, planned.removals)
    return replace(
        planned,
        plan=plan,
        secrets=planned.secrets | desired.decrypted,
        unready=tuple(
            f"{ref}: {verdict.message}" for ref, verdict in verdicts if not verdict.ready
        ),
        revise=partial(_revise, renderer, options, ChartRevisions(record, decided)),
    )


def _start(
    cluster: Cluster,
    stack: StackId,
    head: Renderable,
    options: PlanOptions,
    ahead: ReadAhead | None,
) -> Start:
    rules, live = options.rules, ahead.live if ahead else LiveObjects(cluster)
    stored = None
    if not rules or rules.tool is Tool.OTHER:
        stored = ahead.record if ahead else store.load(cluster, stack)
    if rules and not stored:
        base = _baseline(options, {}, None, lambda *_: 1)
        record = tool_renders.as_record(stack, base or Desired(()), rules)
        return Start(options, head, record, base, live)
    # With a record, the tool that deploys it is asbuilt.
    record = late_writes.recovered(cluster, stored or Record(stack))
    return Start(replace(options, rules=None), head, record, None, live)


def plan_destroy(
    cluster: Cluster,
    stack: StackId,
    options: PlanOptions | None = None,
    component: str | None = None,
) -> Planned:
    record = late_writes.recovered(cluster, store.load(cluster, stack) or Record(stack))
    names = list(record.components)
    if component is not None:
        if component not in names:
            raise InputError(f"{stack} has no component {component!r}; it has {', '.join(names)}")
        if needy := [name for name in names if component in record.components[name].needs]:
            raise InputError(f"{component} is needed by {', '.join(needy)}; destroy those first")
        names = [component]
    staying = {
        ref: entry.uid
        for ref, entry in record.entries.items()
        if component is not None and entry.component != component
    }
    secrecy = Secrecy(record.key, lasting=True, values=frozenset())
    leaving = dict.fromkeys(names, Reason.DESTROY)
    return assemble_plan(
        cluster, record, options or PlanOptions(), secrecy, staying, leaving, {}, []
    )


def _baseline(
    options: PlanOptions, given: Outputs, key: bytes | None, revisions: Revisions
) -> Desired | None:
    with contextlib.suppress(InputError):  # the change may be what mends the deployed revision
        return options.baseline.render(given, key, revisions) if options.baseline else None
    return None


def _revise(
    renderer: Renderable,
    options: PlanOptions,
    revisions: Revisions,
    cluster: Cluster,
    record: Record,
    name: str,
    given: Outputs,
) -> ComponentWork:
    desired = renderer.render(given, record.key, revisions)
    components = ComponentPlanner(Stepper(cluster, record, options), record, options.revision)
    _, works = components.plan(desired, given, only=name)
    work = works[name]
    if errors := [step.error for step in work.steps if step.error]:
        raise InputError(errors)
    return work


def _known_outputs(
    works: Iterable[ComponentWork], record: Record
) -> Iterator[tuple[OutputKey, object]]:
    """An output is known if its component stays as it is, and the value passes now."""
    for work in works:
        if work.desired.outputs and not work.changes:
            name, steps = work.desired.name, {step.ref: step for step in work.steps}
            recorded = record.components[name].outputs if name in record.components else {}
            for output in work.desired.outputs:
                step = steps[output.source]
                value = outputs.evaluate(output, None if step.unread else step.live)
                if step.passive:  # a Job that ran and went has said its last word
                    value = recorded.get(output.name, value)
                if not isinstance(value, outputs.Pending):
                    yield OutputKey(name, output.name), value


def _situations(
    stepper: Stepper,
    works: Mapping[str, ComponentWork],
    steps: Mapping[ObjectRef, Step],
    record: Record,
) -> Iterator[tuple[Step, Situation]]:
    changing = [step for step in steps.values() if step.change]
    rescaled = {scale_target(step.item.manifest) for step in changing if step.ref.type == HPA}
    for ref, step in steps.items():
        if may_own_pods(ref):
            group = works[step.item.component].desired.group
            autoscaler, entry = stepper.autoscalers.get(ref), record.entries.get(ref)
            yield (
                step,
                Situation(
                    autoscaler=autoscaler, rescaled=ref in rescaled, group=group, entry=entry
                ),
            )


def _output_notices(
    stepper: Stepper, works: Mapping[str, ComponentWork], steps: Mapping[ObjectRef, Step]
) -> Iterator[Notice]:
    for name, work in works.items():
        for output in work.desired.outputs:
            if (step := steps[output.source]).unread:
                continue
            schema = None if dig(step.live, "status") else stepper.schemas.of(step.item.manifest)
            repaired = bool(step.live and step.change and step.change.drift)
            key = str(OutputKey(name, output.name))
            if notice := outputs.freshness_notice(
                key, output, step.live, schema, repaired=repaired
            ):
                yield notice


def _refuse_empty(desired: Desired, record: Record) -> None:
    """A misspelt value can make a chart render nothing, which must not read as "delete it all"."""
    if not any(c.objects or c.hooks or c.skipped for c in desired.components):
        raise InputError(
            f"{record.stack} renders no objects, so nothing is planned; check the path and the "
            "inputs, or use `asbuilt destroy` to remove the stack"
        )
    hollow = {c.name for c in desired.components if not (c.objects or c.skipped)}
    wanted = {item.ref for item in desired.objects} if hollow else set()
    for ref, entry in record.entries.items():
        if entry.component in hollow and is_counted(entry) and ref not in wanted:
            raise InputError(
                f"the component {entry.component} renders no objects, so nothing is planned; "
                "check its values, or set `enabled: false` to delete what it has"
            )


def _pick(given: Outputs, keys: Iterable[OutputKey]) -> Outputs:
    return {key: given[key] for key in keys if key in given}
