"""The parts of one stack's section in a comment, as Markdown."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto

from asbuilt.plan.model import Action, Change, Fate, ObjectChange, Plan
from asbuilt.report import impact
from asbuilt.report.diff import Line, brief, object_diff
from asbuilt.report.escape import cell, clip, code, fence, html_code, prose

_MOST_IDS = 100
_MOST_REASONS = 5
_NEW_OBJECT_LINES = 200
_DELETED_OBJECT_LINES = 40
_DIFF_CHARACTERS = 12_000  # so that one object cannot crowd out the rest
_LINE_WIDTH = 300
_GRAPH_CHARACTERS = 5000  # older Gitea draws no more
_STROKES = {Change.ADDED: "#2da44e", Change.CHANGED: "#bf8700", Change.DELETED: "#cf222e"}


class Grain(Enum):
    """What a table of effects still names."""

    INSTANCES = auto()
    WORKLOADS = auto()
    EFFECTS = auto()


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    """One piece a row, so that a table can be cut short."""
    heads = list(heads)
    start = f"\n\n| {' | '.join(heads)} |\n|{'---|' * len(heads)}"
    for row in rows:
        yield f"{start}\n| {' | '.join(map(cell, row))} |"
        start = ""


def bullets(heading: str, items: Iterable[str]) -> Iterator[str]:
    start = f"\n\n**{heading}**\n"
    for item in items:
        yield f"{start}\n- {item}"
        start = ""


def effects(plan: Plan, grain: Grain) -> Iterator[str]:
    home = plan.stack.namespace
    rows = impact.rows(plan)
    if grain is Grain.INSTANCES:
        cells = [
            (_named(row, home), _effect(row), _because(row.because, row.tags), _instances(row))
            for row in rows
        ]
        return table(("Workload", "Effect", "Because", "Instances"), cells)
    alike: dict[tuple[str, str], list[impact.Row]] = {}
    for row in rows:
        effect = row._replace(effect=re.sub(r", \d+( → \d+| instances?)", "", row.effect))
        alike.setdefault((row.ref.kind, _effect(effect)), []).append(row)
    cells = []
    for (kind, words), group in alike.items():
        names = [code(impact.name(row.ref, home)) for row in group]
        if grain is Grain.EFFECTS and len(group) > 1:
            names = [f"({len(group):,})"]
        because = tuple(dict.fromkeys(each for row in group for each in row.because))
        count = sum(len(ids) for row in group for ids in row.instances.values())
        cells.append(
            (f"{prose(kind)} {' '.join(names)}", words, _because(because, {}), f"{count:,}")
        )
    return table(("Workloads", "Effect", "Because", "Instances"), cells)


def losses(plan: Plan) -> Iterator[str]:
    """The objects that go, by name, outside any fold."""
    for action, heading in (
        (Action.DELETE, "Deleted"),
        (Action.REPLACE, "Replaced"),
        (Action.ORPHAN, "Left in the cluster, no longer managed"),
    ):
        start = f"\n\n**{heading}:** "
        for change in plan.objects:
            if change.action is action:
                yield start + _named(change, plan.stack.namespace)
                start = ", "


def notes(plan: Plan) -> Iterator[str]:
    home = plan.stack.namespace
    warnings = (f"{prose(each.message)} ({code(each.code)})" for each in plan.warnings)
    yield from bullets("Warnings", warnings)
    hooks = (
        f"{prose(hook.ref.kind)} {code(impact.name(hook.ref, home))}: {impact.hook_moment(hook)} "
        f"of {code(hook.component)}" + (f", for {_ids(hook.instances)}" if hook.instances else "")
        for hook in plan.hooks
    )
    yield from bullets("Hooks that will run", hooks)
    start = "\n\n**Hooks that change:** "
    for change in plan.hook_changes:
        yield start + _named(change, home)
        start = ", "
    rollouts = (
        f"{_named(row, home)} {_instances(row) and 'is replacing '}{_instances(row)}".rstrip()
        for row in impact.rollouts(plan)
    )
    yield from bullets("Rollouts already under way", rollouts)
    drift = (line for change in impact.drifted(plan) for line in _drift(change, home))
    yield from bullets(impact.drift_heading(plan), drift)


def graph(plan: Plan) -> Iterator[str]:
    touched = [each for each in plan.components if each.change is not Change.UNCHANGED]
    nodes = {each.name: f"c{index}" for index, each in enumerate(touched)}
    lines = ["flowchart LR"]
    for each in touched:
        label = re.sub(r"[^A-Za-z0-9._-]", "-", each.name[:63])
        lines.append(f'  {nodes[each.name]}["{label} ({each.change})"]:::{each.change}')
    for each in touched:
        lines += (f"  {nodes[need]} --> {nodes[each.name]}" for need in each.needs if need in nodes)
    for change in sorted({each.change for each in touched}):
        lines.append(f"  classDef {change} stroke:{_STROKES[change]},stroke-width:2px")
    if len(touched) > 1 and sum(len(line) + 1 for line in lines) <= _GRAPH_CHARACTERS:
        yield "\n\n" + fence("mermaid", lines)


def diffs(plan: Plan) -> Iterator[str]:
    for verb, change in impact.diffed(plan):
        most = _DELETED_OBJECT_LINES if change.action is Action.DELETE else _NEW_OBJECT_LINES
        lines = [] if change.action is Action.ORPHAN else object_diff(change, most)
        name = html_code(f"{change.ref.kind} {impact.name(change.ref, plan.stack.namespace)}")
        body = [prose(change.note)] if change.note else []
        body += [fence("diff", _shortened(lines))] if lines else []
        inside = "".join(f"\n\n{each}" for each in body)
        yield f"\n\n<details><summary>{verb} {name}</summary>{inside}\n\n</details>"


def inventory(plan: Plan) -> str:
    """Every object by name, for when not every diff fits."""
    lines = []
    for action in Action:
        changes = [change for change in plan.objects if change.action is action]
        if names := ", ".join(_named(change, plan.stack.namespace) for change in changes):
            lines.append(f"- **{action}** {names}")
    summary = f"<summary>all {impact.plural(len(plan.objects), 'object')}, by name</summary>"
    return f"\n\n<details>{summary}\n\n" + "\n".join(lines) + "\n\n</details>"


def _shortened(lines: list[Line]) -> Iterator[str]:
    room = _DIFF_CHARACTERS
    for index, line in enumerate(lines):
        if room < 0:
            yield f"  … {len(lines) - index:,} more lines (`asbuilt diff` has them)"
            return
        text = line.text
        if len(text) > _LINE_WIDTH:  # keep the place where it differs from its counterpart
            other = lines[index + 1 : index + 2] if line.sign == "-" else lines[index - 1 : index]
            if other and {other[0].sign, line.sign} == {"+", "-"}:
                pairs = enumerate(zip(text, other[0].text, strict=False))
                shorter = min(len(text), len(other[0].text))
                same = next((at for at, (one, two) in pairs if one != two), shorter)
                if same > _LINE_WIDTH // 2:
                    text = f"{text[:60]}…{text[same - 40 :]}"
        text = f"{line.sign} {clip(text, _LINE_WIDTH)}"
        room -= len(text)
        yield text


def _drift(change: ObjectChange, home: str) -> Iterator[str]:
    fields = [field for field in change.fields if field.drift]
    if change.drift and (change.action is not Action.UPDATE or not fields):
        yield f"{_named(change, home)} {impact.drift_note(change)}"
    for field in fields:
        now, then = (
            "absent" if each is None else code(brief(each)) for each in (field.before, field.after)
        )
        by = f", changed by {code(field.manager)}" if field.manager else ""
        yield f"{_named(change, home)}: {code(field.path)} {now} → {then}{by}"


def _named(item: impact.Row | ObjectChange, home: str) -> str:
    return f"{prose(item.ref.kind)} {code(impact.name(item.ref, home))}"


def _effect(row: impact.Row) -> str:
    return f"**{row.effect}**" if row.grave else row.effect


def _because(reasons: tuple[str, ...], tags: dict[str, tuple[str, str]]) -> str:
    shown = [
        f"{_reason(each)} {' → '.join(map(code, tags.get(each, ())))}".rstrip()
        for each in reasons[:_MOST_REASONS]
    ]
    more = len(reasons) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def _reason(reason: str) -> str:
    if about := re.fullmatch(r"([A-Z][A-Za-z]+) (\S+) (changes|is .*)", reason):
        return f"{about[1]} {code(about[2])} {prose(about[3])}"
    if " " in reason:
        return prose(reason)
    return code(re.sub(r"^spec\.template\.(spec|metadata)\.", "", reason))  # a table is narrow


def _instances(row: impact.Row) -> str:
    fates = row.instances
    if len(fates) == 1 and Fate.CANDIDATE not in fates:
        return _ids(*fates.values())
    return "; ".join(f"{impact.FATE_WORDS[fate]} {_ids(ids)}" for fate, ids in fates.items())


def _ids(ids: list[str] | tuple[str, ...]) -> str:
    more = len(ids) - _MOST_IDS
    return " ".join(map(code, ids[:_MOST_IDS])) + (f" and {more:,} more" if more > 0 else "")
