"""How `status -A` and `status -l` show many stacks."""

from collections.abc import Iterator

from asbuilt.cli.tables import table
from asbuilt.client.overview import Line, Overview, Urgency, notes
from asbuilt.core.objects import Manifest
from asbuilt.core.wording import short
from asbuilt.report.escape import clip

_HEAD = ["NAMESPACE", "STACK", "READY", "STATE", "REVISION", "NOTES"]
_READY = {True: "yes", False: "no", None: "unknown"}
_WIDTH = 200


def document(overview: Overview) -> Manifest:
    stacks = [
        {
            "stack": each.stack.name,
            "namespace": each.stack.namespace,
            "revision": each.revision,
            "ready": each.ready,
            "reason": each.reason,
            "message": each.message,
            "tracked": each.tracked,
            "suspended": bool(each.suspended),
            "pin": each.pin or None,
            "rolledBackFrom": each.rolled_back_from or None,
            "cluster": each.cluster or None,
        }
        for each in overview.lines
    ]
    return {"ready": overview.ready, "stacks": stacks, "missing": overview.missing}


def lines(overview: Overview) -> Iterator[str]:
    """Only a stack that needs a look has its message, on a line of its own."""
    if found := overview.lines:
        head, *rows = table(_HEAD, map(_row, found))
        yield head
        for row, each in zip(rows, found, strict=True):
            yield row
            if each.message and (each.trouble or each.urgency < Urgency.NOTABLE):
                yield f"  {clip(' '.join(each.message.split()), _WIDTH)}"
        ready = sum(bool(each.ready) for each in found)
        yield f"{len(found)} stack{'s' * (len(found) > 1)}, {ready} ready"
    elif not overview.missing:
        yield "No stack was found."
    yield from (f"This list is incomplete: {each}." for each in overview.missing)


def _row(line: Line) -> list[str]:
    state = [_READY[line.ready], line.reason, short(line.revision) or "-"]
    return [*line.stack, *state, "; ".join(notes(line))]
