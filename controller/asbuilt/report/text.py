"""The plan for a terminal: impact first, then the diffs."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from asbuilt.plan.model import Action, FieldChange, ObjectChange, Plan
from asbuilt.report import impact
from asbuilt.report.diff import brief, object_diff
from asbuilt.report.escape import visible

if TYPE_CHECKING:
    from rich.console import Console

# A line is pieces of text, each with a style in rich's words.
_Line = list[tuple[str, str]]

_WIDTH = 100
_NEW_OBJECT_LINES = 80
_SIGNS = {"+": "green", "-": "red", " ": "dim"}
_ACTIONS = {
    Action.CREATE: ("+", "green"),
    Action.UPDATE: ("~", "yellow"),
    Action.ADOPT: ("=", "cyan"),
    Action.REPLACE: ("±", "magenta"),
    Action.DELETE: ("-", "red"),
    Action.ORPHAN: ("<", "cyan"),
}


def show(plan: Plan, console: "Console | None" = None) -> None:
    """Print to standard output, or to a console's file. Plain in a pipe, and with NO_COLOR."""
    file = console.file if console else sys.stdout
    terminal = console.is_terminal if console else file.isatty()
    colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    width = min(shutil.get_terminal_size().columns, 120) if terminal else None
    encoding = getattr(file, "encoding", None) or "utf-8"
    shown = text(plan, colour=colour, width=width)
    file.write(shown.encode(encoding, "backslashreplace").decode(encoding))
    file.flush()


def text(plan: Plan, *, colour: bool = False, width: int | None = None) -> str:
    """With no `width`, messages stay on one line each, for grep."""
    out = []
    for line in _lines(plan, width):
        pieces = ((visible(piece), style) for piece, style in line)
        out.append("".join(_paint(*each) if colour else each[0] for each in pieces))
    return "\n".join(out) + "\n"


def _lines(plan: Plan, width: int | None) -> Iterator[_Line]:
    title = [
        (impact.title(plan.stack, plan), "bold"),
        (f" on {plan.cluster}: " if plan.cluster else ": ", ""),
    ]
    verdict = [(impact.headline(plan), "bold")]
    if plan.errors:
        verdict = [("cannot be applied", "bold red")]
    yield title + verdict
    if not plan.empty:
        revision = f"{impact.short(plan.revision)} against" if plan.revision else "Against"
        yield [(f"{revision} the live cluster: ", "dim"), (impact.counts(plan), "")]
    home = plan.stack.namespace
    advice = ([(f"  {each}", "dim")] for each in _wrapped(impact.stale_advice(plan), width))
    sections = {
        "": (*_effects(impact.rows(plan), home, width), *advice),
        "Errors": (line for each in plan.errors for line in _message("✗", "red", str(each), width)),
        "Warnings": (
            line
            for each in plan.warnings
            for line in _message("!", "yellow", f"{each.message} [{each.code}]", width)
        ),
        "Hooks that will run": _hooks(plan),
        "Rollouts already under way": _effects(impact.rollouts(plan), home, width),
        impact.drift_heading(plan): _drift(plan),
    }
    for heading, section in sections.items():
        if lines := list(section):
            yield []
            if heading:
                yield [(heading, "bold")]
            yield from lines
    length = 0
    for verb, change in impact.diffed(plan):
        lines = [[], *_object(verb, change, plan, width)]
        length += len(lines)
        yield from lines
    if length > 20:  # the top has scrolled away by now
        yield []
        errors = [(f" ({impact.plural(len(plan.errors), 'error')} above)", "red")]
        yield [*title, *verdict, *(errors if plan.errors else []), (f"; {impact.counts(plan)}", "")]


def _effects(rows: list[impact.Row], home: str, width: int | None) -> Iterator[_Line]:
    names = [f"{row.ref.kind} {impact.name(row.ref, home)}" for row in rows]
    column = min(max(map(len, names), default=0), 48)
    for row, name in zip(rows, names, strict=True):
        style = "bold red" if row.grave else "yellow" if row.instances else "green"
        yield [("  ", ""), (name.ljust(column), "bold"), ("  ", ""), (row.effect, style)]
        details = {"because": [_reason(each, row) for each in row.because]}
        for fate, ids in row.instances.items():
            details[impact.FATE_WORDS[fate]] = [" ".join(ids)]
        for label, values in details.items():
            label = label.ljust(8) + " "
            room = width and width - 4 - len(label)
            for index, piece in enumerate(p for value in values for p in _wrapped(value, room)):
                yield [("    " + (" " * len(label) if index else label), "dim"), (piece, "")]


def _reason(reason: str, row: impact.Row) -> str:
    return f"{reason}  {' → '.join(row.tags[reason])}" if reason in row.tags else reason


def _message(sign: str, style: str, message: str, width: int | None) -> Iterator[_Line]:
    pieces = [each for line in message.split("\n") for each in _wrapped(line, width and width - 4)]
    for index, piece in enumerate(pieces):
        yield [("    " if index else f"  {sign} ", f"bold {style}"), (piece, "")]


def _wrapped(words: str, width: int | None) -> list[str]:
    if not width or len(words) <= width:
        return [words] if words else []
    return textwrap.wrap(
        visible(words), max(width, 20), break_long_words=False, break_on_hyphens=False
    )


def _hooks(plan: Plan) -> Iterator[_Line]:
    for hook in plan.hooks:
        who = f", for {' '.join(hook.instances)}" if hook.instances else ""
        name = f"{hook.ref.kind} {impact.name(hook.ref, plan.stack.namespace)}"
        yield [(f"  {name}", ""), (f"  {impact.hook_moment(hook)} of {hook.component}{who}", "dim")]


def _drift(plan: Plan) -> Iterator[_Line]:
    for change in impact.drifted(plan):
        fields = [field for field in change.fields if field.drift]
        whole = change.drift and (change.action is not Action.UPDATE or not fields)
        name = f"  {change.ref.kind} {impact.name(change.ref, plan.stack.namespace)}"
        yield [(name, ""), (f" {impact.drift_note(change)}" if whole else "", "yellow")]
        yield from map(_drifted_field, fields)


def _drifted_field(field: FieldChange) -> _Line:
    now, then = (
        "(absent)" if each is None else brief(each, _WIDTH) for each in (field.before, field.after)
    )
    by = f"  changed by {field.manager}" if field.manager else ""
    return [(f"    {field.path}: ", ""), (now, "red"), (" → ", ""), (then, "green"), (by, "dim")]


def _object(verb: str, change: ObjectChange, plan: Plan, width: int | None) -> Iterator[_Line]:
    sign, colour = _ACTIONS[change.action]
    name = f" {change.ref.kind} {impact.name(change.ref, plan.stack.namespace)}"
    where = [change.component] if len(plan.components) > 1 else []
    where += [str(change.origin._replace(column=0))] if change.origin else []
    source = f"  ({', '.join(where)})" if where else ""
    yield [(f"{sign} {verb}", f"bold {colour}"), (name, "bold"), (source, "dim")]
    for piece in _wrapped(change.note, width and width - 2):
        yield [(f"  {piece}", colour)]
    if change.action not in (Action.DELETE, Action.ORPHAN):
        for line in object_diff(change, _NEW_OBJECT_LINES):
            yield [(f"  {line.sign} {line.text}", _SIGNS[line.sign])]


def _paint(piece: str, style: str) -> str:
    return _template(style).replace("{}", piece) if piece and style else piece


@cache
def _template(style: str) -> str:
    """rich's own printing measures and wraps every line, which takes seconds on a large plan."""
    from rich.color import ColorSystem
    from rich.style import Style

    return Style.parse(style).render("{}", color_system=ColorSystem.STANDARD)
