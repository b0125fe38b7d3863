"""Makes the report of some stacks' plans."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from asbuilt.core.access import AccessLevel
from asbuilt.core.objects import ObjectRef
from asbuilt.plan.model import MAY_MOVE, TAKEN_OVER, Action, Change, Fate, Plan, WorkloadChange
from asbuilt.plan.risks.codes import RANKS, Risk, risks
from asbuilt.report import access, causes, images, impact, notes, sharing
from asbuilt.report.model import (
    Diff,
    Level,
    Message,
    Name,
    Note,
    Report,
    Stack,
    StackSummary,
    Subject,
    Words,
    Workload,
)
from asbuilt.report.section import Section, by_deployer

_LOSSES = {
    Action.DELETE: "Deleted",
    Action.REPLACE: "Replaced",
    Action.ORPHAN: "Left in the cluster, no longer managed",
}
_MOVING = "Handed over to another stack"

_Planned = Sequence[tuple[Stack, Plan]]


def report(sections: Sequence[Section], cluster: str = "") -> Report:
    """Of one section or more. `cluster` stands in where none of them names its own."""
    sections = sorted(by_deployer(sections), key=lambda each: (not each.problems, each.stack))
    clusters = {each.cluster_name for each in sections if each.plan or each.cluster} or {cluster}
    named = [(Stack(e.title, e.cluster_name if len(clusters) > 1 else ""), e) for e in sections]
    planned = [(stack, each.plan) for stack, each in named if each.plan]
    plans, several = [plan for _, plan in planned], len(sections) > 1

    def gathered(found: Iterable[tuple[Stack, Note]]) -> tuple[Note, ...]:
        stacks: dict[Note, dict[Stack, None]] = {}
        for stack, note in found:
            stacks.setdefault(note, {})[stack] = None
        return tuple(replace(n, stacks=tuple(of) if several else ()) for n, of in stacks.items())

    lesser: dict[str, list[tuple[Stack, Note]]] = {}
    for stack, plan in planned:
        for heading, found in notes.by_heading(plan).items():
            lesser.setdefault(heading, []).extend((stack, note) for note in found)
    dangers = gathered(
        (stack, Note((Message(each.message),), each.code))
        for stack, plan in planned
        for each in risks(plan.warnings)
    )
    diffs = tuple(diff for stack, plan in planned for diff in _diffs(stack, plan))
    workloads = (row for stack, plan in planned for row in _workloads(stack, plan))
    touched = {
        stack: tuple(each for each in plan.components if each.change is not Change.UNCHANGED)
        for stack, plan in planned
    }
    summaries = tuple(_summary(stack, each) for stack, each in named)
    return Report(
        subject=_subject(sections, clusters),
        verdict=_overall(sections, plans) if several else _verdict(sections[0]),
        level=min((each.level for each in summaries), key=lambda each: each.rank),
        basis=_basis(sections[0], plans),
        counts=impact.counts(*plans) if plans else "",
        caveats=(
            *([Note((Message(limits),))] if (limits := access.limits(*plans)) else []),
            *gathered((stack, note) for stack, each in named for note in _obstacles(each)),
        ),
        errors=gathered((s, Note((Message(p),))) for s, each in named for p in each.problems),
        risks=tuple(sorted(dangers, key=lambda each: RANKS[each.code])),
        images=images.changes((diff.subjects[0], diff.change) for diff in diffs),
        workloads=tuple(sorted(workloads, key=lambda each: not each.grave)),
        advice=max(map(impact.stale_advice, plans), default=""),
        losses=_losses(planned, diffs),
        notes={heading: gathered(found) for heading, found in lesser.items() if found},
        stacks=summaries,
        graphs={stack: nodes for stack, nodes in touched.items() if len(nodes) > 1},
        diffs=sharing.shared(diffs) if several else diffs,
    )


def _subject(sections: Sequence[Section], clusters: set[str]) -> Words:
    words: Words = (f"{len(sections):,} stacks",)
    if len(sections) == 1:
        remark = sections[0].remark
        words = (Name(sections[0].title), *((" (", Message(remark), ")") if remark else ()))
    if len(clusters) > 1:
        return (*words, f" on {len(clusters):,} clusters")
    offline = all(not each.plan or each.plan.access is AccessLevel.OFFLINE for each in sections)
    name = "" if offline and clusters == {AccessLevel.OFFLINE} else min(clusters)
    return (*words, " on cluster ", Name(name)) if name else words


def _verdict(section: Section) -> str:
    if not section.plan:
        return "cannot be planned"
    if section.problems:
        return "cannot be applied"
    states = " and ".join(each.state for each in section.obstacles)
    return impact.headline(section.plan) + (f", but the Stack is {states}" if states else "")


def _overall(sections: Sequence[Section], plans: Sequence[Plan]) -> str:
    verdicts = [impact.headline(*plans)] if plans else []
    if broken := sum(bool(each.problems) for each in sections):
        verdicts.insert(0, f"{broken:,} cannot be applied")
    states = Counter(obstacle.state for each in sections for obstacle in each.obstacles)
    for state, count in states.items():
        verdicts.append(f"{impact.plural(count, 'stack')} {'is' if count == 1 else 'are'} {state}")
    return "; ".join(verdicts)


def _basis(first: Section, plans: Sequence[Plan]) -> Words:
    head = impact.short(first.head or (first.plan.revision if first.plan else ""))
    words: Words = (Name(head),) if head else ()
    if head and first.base:
        words = ("Plan for merging ", *words, " into ", Name(first.base), *[","] * bool(plans))
    if not plans:
        return words
    other = "the base" if plans[0].access is AccessLevel.OFFLINE else "the live cluster"
    return (*words, f"{' against' if words else 'Against'} {other}")


def _obstacles(section: Section) -> Iterator[Note]:
    for each in section.obstacles:
        yield Note((Message(f"{each.state[:1].upper()}{each.state[1:]}: {each.detail}"),))


def _summary(stack: Stack, section: Section) -> StackSummary:
    counts = impact.counts(section.plan) if section.plan else ""
    return StackSummary(
        stack, section.remark, _verdict(section), counts, bool(section.problems),
        section.stack, _level(section),
    )  # fmt: skip


def _level(section: Section) -> Level:
    if section.problems or not (plan := section.plan):
        return Level.FAILED
    if any(map(_is_unknown, plan.workloads)):
        return Level.UNKNOWN
    if risks(plan.warnings):
        return Level.RISKY
    if impact.rows(plan):
        return Level.INSTANCES
    return Level.NOTHING if plan.empty else Level.OBJECTS


def _is_unknown(workload: WorkloadChange) -> bool:
    return Fate.UNKNOWN in (workload.effect, *(each.fate for each in workload.instances))


def _in(stack: Stack, plan: Plan, ref: ObjectRef) -> Subject:
    return Subject(stack, ref.kind, impact.name(ref, plan.stack.namespace))


def _workloads(stack: Stack, plan: Plan) -> Iterator[Workload]:
    changes = {change.ref: change for change in plan.objects}
    for row in impact.rows(plan):
        why = tuple(causes.explain(each, row.workload, changes) for each in row.workload.because)
        yield Workload(
            _in(stack, plan, row.workload.ref), row.effect, row.grave, why, row.pods,
            _is_unknown(row.workload), row.workload.pods_seen and not row.workload.unfollowed,
        )  # fmt: skip


def _diffs(stack: Stack, plan: Plan) -> Iterator[Diff]:
    for verb, change in impact.diffed(plan):
        source = [change.component] if len(plan.components) > 1 else []
        source += [str(change.origin._replace(column=0))] if change.origin else []
        yield Diff(verb, change, (_in(stack, plan, change.ref),), ", ".join(source))


def _losses(planned: _Planned, diffs: Sequence[Diff]) -> dict[str, tuple[Subject, ...]]:
    """The objects that go, and the hooks that change: none of them may hide in a fold."""
    found: dict[str, list[Subject]] = {heading: [] for heading in (*_LOSSES.values(), _MOVING)}
    for stack, plan in planned:
        among_risks = any(each.code == Risk.REPLACED for each in plan.warnings)
        for change in plan.objects:
            if change.action in _LOSSES and not (change.action is Action.REPLACE and among_risks):
                moves = change.note in (TAKEN_OVER, MAY_MOVE)
                found[_MOVING if moves else _LOSSES[change.action]].append(
                    _in(stack, plan, change.ref)
                )
    found["Hooks that change"] = [d.subjects[0] for d in diffs if d.verb.endswith(" hook")]
    return {heading: tuple(subjects) for heading, subjects in found.items() if subjects}
