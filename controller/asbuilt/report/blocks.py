"""The parts of a comment above its diffs, as Markdown. Each has a roomy and a tight form."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from asbuilt.plan.model import Change, ComponentChange, Fate
from asbuilt.report import impact, notes, phrases
from asbuilt.report.escape import cell, code, fence
from asbuilt.report.layout import Block, Run, bullets, fold, paragraph, table
from asbuilt.report.model import Cause, Message, Note, Report, Value, Workload
from asbuilt.report.phrases import words

_FEW = 3  # items of a tight list
_FEW_ROWS = 5
_MOST_CAUSES = 5
_MOST_ERROR_LINES = 20
_MOST_LOSSES = 50
_GRAPH_CHARACTERS = 5000  # older Gitea draws no more
_STROKES = {Change.ADDED: "#2da44e", Change.CHANGED: "#bf8700", Change.DELETED: "#cf222e"}
_SIZES = re.compile(r", \d+( → \d+| instances?)")


def caveats(report: Report) -> Block:
    items = [phrases.note(each) for each in report.caveats]
    quoted = [f"\n> {'- ' * (len(items) > 1)}{each}" for each in items]
    more = fold(f"{len(items) - _FEW:,} more", bullets("", items[_FEW:]))
    return Block([Run("\n", quoted)], [Run("\n", quoted[:_FEW]), more])


def errors(report: Report) -> Block:
    items = [phrases.note(line) for each in report.errors for line in _by_line(each)]
    return _listed("❌ Errors", items[:_FEW], items[_FEW:])


def risks(report: Report) -> Block:
    """However tight it gets, one risk of each code stays in sight."""
    items = [phrases.note(each) for each in report.risks]
    firsts = {each.code: at for at, each in reversed(list(enumerate(report.risks)))}
    shown = {*firsts.values(), *range(_FEW - len(firsts) + 1)}
    rest = [each for at, each in enumerate(items) if at not in shown]
    tight = _listed("⚠️ Risks", [each for at, each in enumerate(items) if at in shown], rest).tight
    return Block([bullets("⚠️ Risks", items)], tight)


def images(report: Report) -> Block:
    rows = [
        (
            code(each.repository) if each.repository else "",
            f"{code(each.old)} → {code(each.new)}" if each.old else f"{code(each.new)} (new)",
            phrases.subjects(each.users, several=report.several),
        )
        for each in report.images
    ]
    heads = ("Image", "Change" if any(row[0] for row in rows) else "Image", "Used by")
    more = fold(impact.plural(len(rows) - _FEW, "more image"), _table(heads, rows[_FEW:]))
    return Block([_table(heads, rows)], [_table(heads, rows[:_FEW]), more])


def workloads(report: Report) -> Block:
    """Where they are many, those with the same effect and causes share a row."""
    rows = [
        (
            words(each.subject.stack.words) if report.several else "",
            words(each.subject.words),
            _effect(each),
            _because(each.causes),
            _pods(each),
        )
        for each in report.workloads
    ]
    whole = _table(("Stack", "Workload", "Effect", "Because", "Pods"), rows)
    alike: dict[object, list[Workload]] = {}
    for each in report.workloads:
        paths = tuple(cause.brief for cause in each.causes)
        alike.setdefault((_SIZES.sub("", each.effect), paths), []).append(each)
    groups = list(alike.values())
    shared = [_shared_row(each, report) for each in groups[:_FEW_ROWS]]
    if rest := sum(map(len, groups[_FEW_ROWS:])):
        shared.append((f"{rest:,} more", "", "", ""))
    tight = _table(("Workloads", "Effect", "Because", "Pods"), shared)
    summary = f"all {impact.plural(len(rows), 'workload')}, with their pods"
    advice = paragraph(report.advice)
    return Block([whole, advice], [tight, fold(summary, whole), advice])


def losses(report: Report) -> Block:
    runs = []
    for heading, subjects in report.losses.items():
        alike: dict[tuple[str, str], list[int]] = {}
        for at, each in enumerate(subjects):
            alike.setdefault((each.kind, each.name), []).append(at)
        groups = ([subjects[at] for at in places] for places in alike.values())
        names = [phrases.subjects(group, several=report.several) for group in groups]
        runs.append(Run(f"\n\n**{heading}:** ", [phrases.some(names, _MOST_LOSSES)]))
    return Block(runs)


def lesser(heading: str, found: Sequence[Note]) -> Block:
    items = [phrases.note(each) for each in found]
    folded = fold(f"{heading} ({len(items):,})", bullets("", items))
    return Block([bullets(heading, items)], [folded])


def graphs(report: Report) -> Block:
    drawn = [(stack, text) for stack, nodes in report.graphs.items() if (text := _graph(nodes))]
    pieces = [f"\n\n{words(stack.words)}" * report.several + f"\n\n{text}" for stack, text in drawn]
    folded = [fold("the components that change", Run("", pieces))]
    return Block(folded if report.several else [Run("", pieces)], folded)


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> Run:
    return table(heads, [[cell(each) for each in row] for row in rows])


def _listed(heading: str, first: list[str], rest: list[str]) -> Block:
    more = fold(f"{len(rest):,} more", bullets("", rest))
    return Block([bullets(heading, first + rest)], [bullets(heading, first), more])


def _by_line(error: Note) -> Iterator[Note]:
    lines = [line for line in "".join(error.words).split("\n") if line.strip()]
    for line in lines[:_MOST_ERROR_LINES]:
        yield replace(error, words=(Message(line),))
    if (more := len(lines) - _MOST_ERROR_LINES) > 0:
        yield replace(error, words=(f"and {more:,} more lines, which `asbuilt diff` shows",))


def _shared_row(group: Sequence[Workload], report: Report) -> tuple[str, str, str, str]:
    first = group[0]
    names = phrases.subjects([each.subject for each in group], several=report.several)
    if len(group) == 1:
        return names, _effect(first), _because(first.causes), _pods(first)
    if any(each.effect != first.effect for each in group):
        first = replace(first, effect=_SIZES.sub("", first.effect))
    causes = [
        cause if all(each.causes[at] == cause for each in group) else replace(cause, values=())
        for at, cause in enumerate(first.causes)
    ]
    count = sum(len(pods) for each in group for pods in each.pods.values())
    return names, _effect(first), _because(causes), f"{count:,}, named below" if count else ""


def _effect(row: Workload) -> str:
    return f"**{row.effect}**" if row.grave else row.effect


def _because(causes: Sequence[Cause]) -> str:
    shown = []
    for cause in causes[:_MOST_CAUSES]:
        values = [text for each in cause.values if (text := _value(each))]
        if any(each.key for each in cause.values):  # a line each, to keep the column narrow
            more = len(values) - _FEW
            shown += [f"{words(cause.brief)}:", *values[:_FEW]]
            shown += [f"and {impact.plural(more, 'more value')}"] * (more > 0)
        else:
            shown.append(" ".join([words(cause.brief), *values]))
    more = len(causes) - _MOST_CAUSES
    return "<br>".join([*shown, *[f"and {more:,} more"] * (more > 0)])


def _value(value: Value) -> str:
    key = code(value.key) if value.key else ""
    if value.old is None and value.new is None:
        return key
    old, new = ("absent" if each is None else code(each) for each in (value.old, value.new))
    return f"{key} {old} → {new}".lstrip()


def _pods(row: Workload) -> str:
    if len(row.pods) == 1 and Fate.CANDIDATE not in row.pods:
        return _names(*row.pods.values())
    return "<br>".join(
        f"{impact.FATE_WORDS[fate]} {_names(pods)}" for fate, pods in row.pods.items()
    )


def _names(pods: list[str]) -> str:
    """A few get a line each, since a browser would break their names at the hyphens."""
    return " <br>".join(map(code, pods)) if len(pods) <= _FEW_ROWS else words(notes.names(pods))


def _graph(touched: Sequence[ComponentChange]) -> str:
    nodes = {each.name: f"c{index}" for index, each in enumerate(touched)}
    lines = ["flowchart LR"]
    for each in touched:
        label = re.sub(r"[^A-Za-z0-9._-]", "-", each.name[:63])
        lines.append(f'  {nodes[each.name]}["{label} ({each.change})"]:::{each.change}')
    for each in touched:
        lines += (f"  {nodes[need]} --> {nodes[each.name]}" for need in each.needs if need in nodes)
    for change in sorted({each.change for each in touched}):
        lines.append(f"  classDef {change} stroke:{_STROKES[change]},stroke-width:2px")
    fits = sum(len(line) + 1 for line in lines) <= _GRAPH_CHARACTERS
    return fence("mermaid", lines) if fits else ""
