"""Puts planned components together with deletes, fates, hooks and risks, into one plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from asbuilt.core import parallel
from asbuilt.core.errors import Notice, Problem
from asbuilt.core.hooks import Reason
from asbuilt.core.objects import ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.facts import cluster_name
from asbuilt.plan import (
    collisions,
    effects,
    hook_state,
    hooks,
    masking,
    quoting,
    removals,
    together,
    tool_removals,
)
from asbuilt.plan.changes import Secrecy
from asbuilt.plan.components import is_counted
from asbuilt.plan.forecast import Situation
from asbuilt.plan.gather import LiveObjects
from asbuilt.plan.listings import Listings
from asbuilt.plan.model import Change, ComponentChange, Plan
from asbuilt.plan.risks.check import find_risks
from asbuilt.plan.work import ComponentWork, Planned, PlanOptions, Removal, Step
from asbuilt.record.model import Record


def assemble_plan(
    cluster: Cluster,
    record: Record,
    options: PlanOptions,
    secrecy: Secrecy,
    staying: Mapping[ObjectRef, str],
    leaving: Mapping[str, Reason],
    works: Mapping[str, ComponentWork],
    owners: Sequence[tuple[Step, Situation]],
    read_only: LiveObjects | None = None,
) -> Planned:
    """With `read_only`, the objects come from there, and the server checks nothing."""
    steps = {step.ref: step for work in works.values() for step in work.steps}
    listings = Listings(cluster)
    checked = [] if read_only else list(steps.values())
    quotas = parallel.begin(lambda: together.read_quotas(checked, listings))  # beside the pods
    unwanted = [entry for ref, entry in record.entries.items() if ref not in staying]
    if rules := options.rules:
        going = tool_removals.plan_removals(
            cluster, rules, options.deployer, unwanted, set(staying.values()), secrecy,
            deployer_goes=not works, live=read_only,
        )  # fmt: skip
    else:
        going = removals.plan_removals(
            cluster, record, unwanted, staying, secrecy,
            options.wanted_elsewhere, options.deferred_because, read_only,
        )  # fmt: skip
    going = [hook_state.spared(removal, leaving, secrecy) for removal in going]
    groups = {name: work.desired.group for name, work in works.items()}
    impact = effects.assess(
        cluster, record, steps, owners, going, groups, foreign=bool(rules), limited=bool(read_only)
    )
    going = impact.removals
    farewells = hooks.farewells(record, impact.workloads, steps, going, leaving)
    runs = list(hooks.runs(record, works.values(), farewells))
    secrets = secrecy.values.union(
        *(masking.hidden_values(s.item, s.live, record.entries.get(s.ref)) for s in steps.values()),
        *(masking.hidden_values(None, each.live, each.entry) for each in going),
        *(quoting.values_at(hook.manifest, hook.sensitive) for _, hook in runs),
    )
    check = partial(hooks.check, cluster, record.stack, secrets=secrets, ours=not rules)
    unchecked = {h.ref: h for _, h in runs if not (h.ref in steps and steps[h.ref].error)}
    hook_errors = [] if read_only else parallel.each(check, list(unchecked.values()))
    hook_changes = tuple(change for work in works.values() for change in work.hooks.changes)

    items = (item for work in works.values() for item in work.desired.hook_objects)
    running = [item for item in items if item.ref in unchecked]
    findings: Sequence[Problem | Notice]
    if read_only:
        findings = list(collisions.among([step for step in steps.values() if step.change]))
    else:
        quotas.result()
        findings = together.check(
            cluster, steps, impact.workloads, running, secrecy.values, listings
        )
    errors = [*hook_errors, *impact.errors, *(f for f in findings if isinstance(f, Problem))]
    warnings = [*impact.notices, *(f for f in findings if isinstance(f, Notice))]

    parts: list[Step | Removal] = [*steps.values(), *going]
    changes = tuple(part.change for part in parts if part.change)
    touched = {c.component for c in (*changes, *hook_changes)} | {run.component for run, _ in runs}
    touched |= {step.item.component for step in steps.values() if step.error}
    plan = Plan(
        cluster=options.cluster_name or cluster_name(cluster),
        stack=record.stack,
        revision=options.revision,
        components=tuple(_components(record, works, leaving, touched)),
        objects=changes,
        workloads=(*impact.workloads, *impact.bystanders),
        rollouts=tuple(impact.rollouts),
        hooks=tuple(run for run, _ in runs),
        hook_changes=hook_changes,
        warnings=(*warnings, *(notice for part in parts for notice in part.notices)),
        errors=tuple(filter(None, [*(part.error for part in parts), *errors])),
        recorded=sum(map(is_counted, record.entries.values())),
        first=not any(entry.uid for entry in record.entries.values()),
        foreign=bool(rules),
        deployer=options.deployer,
        access=options.access,
    )
    risks = find_risks(cluster, plan, steps, going, listings)
    plan = replace(plan, warnings=(*plan.warnings, *risks))
    return Planned(
        plan, record, works, tuple(going), tuple(farewells),
        secrets=secrets, leaving=frozenset(leaving),
    )  # fmt: skip


def _components(
    record: Record,
    works: Mapping[str, ComponentWork],
    leaving: Mapping[str, Reason],
    touched: set[str],
) -> Iterator[ComponentChange]:
    for name, work in works.items():
        if name not in record.components:
            change = Change.ADDED
        else:
            change = Change.CHANGED if name in touched else Change.UNCHANGED
        yield ComponentChange(name, change, work.desired.needs)
    for name, state in record.components.items():
        if name not in works:
            change = Change.DELETED if name in leaving else Change.UNCHANGED
            yield ComponentChange(name, change, state.needs)
