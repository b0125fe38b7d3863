"""A report for a terminal: what happens, the risks, images and workloads, then the diffs."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from asbuilt.plan.model import Action, Plan
from asbuilt.report import impact, view
from asbuilt.report.escape import visible
from asbuilt.report.model import Cause, Diff, Note, Report, Subject, Value
from asbuilt.report.section import Section
from asbuilt.report.sharing import lines_of

if TYPE_CHECKING:
    from rich.console import Console

# A line is pieces of text, each with a style in rich's words.
_Line = list[tuple[str, str]]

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
    show_all([plan], console)


def show_all(plans: Sequence[Plan], console: "Console | None" = None) -> None:
    """Print to standard output, or to a console's file. Plain in a pipe, and with NO_COLOR."""
    file = console.file if console else sys.stdout
    terminal = console.is_terminal if console else file.isatty()
    colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    width = min(shutil.get_terminal_size().columns, 120) if terminal else None
    encoding = getattr(file, "encoding", None) or "utf-8"
    shown = _text(plans, colour=colour, width=width)
    file.write(shown.encode(encoding, "backslashreplace").decode(encoding))
    file.flush()


def text(plan: Plan, *, colour: bool = False, width: int | None = None) -> str:
    """With no `width`, messages stay on one line each, for grep."""
    return _text([plan], colour=colour, width=width)


def _text(plans: Sequence[Plan], *, colour: bool, width: int | None) -> str:
    report = view.report([Section(plan.stack, plan) for plan in plans])
    out = []
    for line in _lines(report, width, empty=all(plan.empty for plan in plans)):
        pieces = ((visible(piece), style) for piece, style in line)
        out.append("".join(_paint(*each) if colour else each[0] for each in pieces))
    return "\n".join(out) + "\n"


def _lines(report: Report, width: int | None, *, empty: bool) -> Iterator[_Line]:
    title = [(report.subject[0], "bold"), ("".join(report.subject[1:]) + ": ", "")]
    title.append((report.verdict, "bold red" if report.failed else "bold"))
    yield title
    if not empty:
        yield [("".join(report.basis) + ": ", "dim"), (report.counts, "")]
    for note in report.caveats:
        yield from ([(each, "yellow")] for each in _wrapped(_said(note), width))
    advice = ([(f"  {each}", "dim")] for each in _wrapped(report.advice, width and width - 2))
    parts = {
        "Errors": _notes(report.errors, "✗", "red", width),
        "Risks": _notes(report.risks, "!", "red", width),
        "Images": _images(report),
        "Workloads": (*_workloads(report, width), *advice),
        **{heading: _notes(found, "", "yellow", width) for heading, found in report.notes.items()},
        "Stacks": _stacks(report) if report.several else (),
    }
    for heading, part in parts.items():
        if lines := list(part):
            yield from ([], [(heading, "bold")], *lines)
    length = 0
    for diff in report.diffs:
        lines = [[], *_diff(diff, report, width)]
        length += len(lines)
        yield from lines
    if length > 20:  # the top has scrolled away by now
        above = {"error": len(report.errors), "risk": len(report.risks)}
        missed = " and ".join(impact.plural(count, noun) for noun, count in above.items() if count)
        yield []
        yield [*title, (f" ({missed} above)" if missed else "", "red"), (f"; {report.counts}", "")]


def _said(note: Note) -> str:
    stacks = ", ".join("".join(each.words) for each in note.stacks)
    code = f" [{note.code}]" if note.code else ""
    return f"{stacks}: " * bool(stacks) + "".join(note.words) + code


def _notes(notes: Iterable[Note], sign: str, style: str, width: int | None) -> Iterator[_Line]:
    for note in notes:
        lines = _said(note).split("\n")
        pieces = [each for line in lines for each in _wrapped(line, width and width - 4)]
        mark = f"{sign or '!'} " if sign or note.code else ""
        for index, piece in enumerate(pieces):
            yield [("    " if index else f"  {mark}", f"bold {style}"), (piece, "")]


def _named(subject: Subject, report: Report) -> str:
    return "".join((*subject.words, *((" in ", *subject.stack.words) if report.several else ())))


def _images(report: Report) -> Iterator[_Line]:
    for each in report.images:
        name = [(f"  {each.repository}{'  ' * bool(each.repository)}", "")]
        old = [(each.old, "red"), (" → ", "")] if each.old else []
        users = _named(each.users[0], report)
        users += f" and {len(each.users) - 1:,} more" if len(each.users) > 1 else ""
        new = [(each.new, "green"), ("" if each.old else " (new)", "")]
        yield [*name, *old, *new, (f"  {users}", "dim")]


def _workloads(report: Report, width: int | None) -> Iterator[_Line]:
    names = [_named(row.subject, report) for row in report.workloads]
    column = min(max(map(len, names), default=0), 48)
    for row, name in zip(report.workloads, names, strict=True):
        style = "bold red" if row.grave else "yellow" if row.pods else "green"
        yield [("  ", ""), (name.ljust(column), "bold"), ("  ", ""), (row.effect, style)]
        details = {"because": [_cause(each) for each in row.causes]}
        for fate, pods in row.pods.items():
            details[impact.FATE_WORDS[fate]] = [" ".join(pods)]
        for label, values in details.items():
            label = label.ljust(8) + " "
            room = width and width - 4 - len(label)
            for index, piece in enumerate(p for value in values for p in _wrapped(value, room)):
                yield [("    " + (" " * len(label) if index else label), "dim"), (piece, "")]


def _cause(cause: Cause) -> str:
    return f"{''.join(cause.words)}  {', '.join(filter(None, map(_value, cause.values)))}".rstrip()


def _value(value: Value) -> str:
    if value.old is None and value.new is None:
        return value.key
    old, new = ("(absent)" if each is None else each for each in (value.old, value.new))
    return f"{value.key} {old} → {new}".lstrip()


def _stacks(report: Report) -> Iterator[_Line]:
    names = ["".join(each.stack.words) for each in report.stacks]
    column = min(max(map(len, names)), 48)
    for each, name in zip(report.stacks, names, strict=True):
        verdict = (each.verdict, "red" if each.failed else "")
        yield [(f"  {name.ljust(column)}  ", ""), verdict, (f"; {each.counts}", "dim")]


def _diff(diff: Diff, report: Report, width: int | None) -> Iterator[_Line]:
    sign, colour = _ACTIONS[diff.change.action]
    source = f"  ({diff.source})" if diff.source else ""
    for subject in diff.subjects:
        name = f" {_named(subject, report)}"
        yield [(f"{sign} {diff.verb}", f"bold {colour}"), (name, "bold"), (source, "dim")]
    for piece in _wrapped(diff.change.note, width and width - 2):
        yield [(f"  {piece}", colour)]
    if diff.change.action is not Action.DELETE:
        for line in lines_of(diff, _NEW_OBJECT_LINES):
            yield [(f"  {line.sign} {line.text}", _SIGNS[line.sign])]


def _wrapped(words: str, width: int | None) -> list[str]:
    if not width or len(words) <= width:
        return [words] if words else []
    return textwrap.wrap(
        visible(words), max(width, 20), break_long_words=False, break_on_hyphens=False
    )


def _paint(piece: str, style: str) -> str:
    return _template(style).replace("{}", piece) if piece and style else piece


@cache
def _template(style: str) -> str:
    """rich's own printing measures and wraps every line, which takes seconds on a large plan."""
    from rich.color import ColorSystem
    from rich.style import Style

    return Style.parse(style).render("{}", color_system=ColorSystem.STANDARD)
