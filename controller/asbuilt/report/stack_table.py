"""The table of stacks in a comment.

After the merge there is no plan at hand, so the table is read back from the comment to add
each outcome to it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from asbuilt.report import impact
from asbuilt.report.escape import cell, code, prose
from asbuilt.report.layout import Block, Run, fold, table, written
from asbuilt.report.model import Report, StackSummary
from asbuilt.report.phrases import words

_HEADS = ("Stack", "Instances", "Objects", "Outcome")
_START, _END = "\n\n<!-- asbuilt:stacks -->", "\n<!-- asbuilt:end -->"
_REGION = re.compile(f"{_START}(.*?){_END}", re.DOTALL)
_MOST_OPEN_ROWS = 12


class Row(NamedTuple):
    """Its cells, as Markdown."""

    stack: str
    instances: str = ""
    objects: str = ""
    outcome: str = ""


def before_the_merge(report: Report) -> Block:
    """One stack needs no table until it has an outcome."""
    if not report.several:
        return Block([])
    whole = table(_HEADS, map(_row, report.stacks))
    summary = f"all {impact.plural(len(report.stacks), 'stack')}"
    roomy = Run(_START + whole.start[1:], whole.pieces, _END)
    return Block([roomy], [fold(summary, roomy)])


def after_the_merge(rows: Sequence[Row]) -> str:
    """The first rows stay in sight."""
    rest = rows[_MOST_OPEN_ROWS:]
    stages = Counter(
        f[1].lower() for row in rest if (f := re.search(r"\*\*([\w ,]+)", row.outcome))
    )
    tally = ", ".join(f"{count:,} {stage}" for stage, count in stages.items())
    summary = impact.plural(len(rest), "more stack") + (f": {tally}" if tally else "")
    runs = (table(_HEADS, rows[:_MOST_OPEN_ROWS]), fold(summary, table(_HEADS, rest)))
    return _START + written(runs)[1:] + "\n" * bool(rest) + _END


def taken_from(body: str) -> tuple[list[Row], str]:
    """The rows, and the comment without them."""
    if not (region := _REGION.search(body)):
        return [], body
    rows, heads = [], list(_HEADS)
    for line in region[1].split("\n"):
        if not (line.startswith("| ") and line.endswith(" |")):
            continue
        cells = line[2:-2].split(" | ")  # a bar within a cell is escaped
        if cells[0] == _HEADS[0]:
            heads = cells
        else:
            found = dict(zip(heads, cells, strict=False))
            rows.append(Row(*(found.get(head, "") for head in _HEADS)))
    before, after = body[: region.start()], body[region.end() :]
    if around := re.search(r"\n\n<details><summary>.*</summary>\Z", before):
        before, after = before[: around.start()], after.removeprefix("\n\n</details>")
    return rows, before + after


def with_outcome(rows: Sequence[Row], stack: str, outcome: str, cluster: str = "") -> list[Row]:
    """A stack gets a row if it has none, as when the comment showed only its deployers."""
    name = code(stack)
    new = Row(f"{name} on {code(cluster)}" if cluster else name)
    own = next((row for row in rows if f"{row.stack} ".startswith(f"{name} ")), new)
    return [*(row for row in rows if row is not own), own._replace(outcome=outcome)]


def _row(each: StackSummary) -> Row:
    name = words(each.stack.words) + (f" ({prose(each.remark)})" if each.remark else "")
    verdict = cell(prose(each.verdict))
    return Row(cell(name), f"**{verdict}**" if each.failed else verdict, each.counts)
