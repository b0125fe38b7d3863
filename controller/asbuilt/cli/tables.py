"""How the commands that only read print what they found."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from asbuilt.cli.instances import Format
from asbuilt.core.objects import Json
from asbuilt.report.escape import visible

Output = Annotated[Format, typer.Option("--output", "-o", help="The format.")]


def print_json(value: Json) -> None:
    print(json.dumps(value, indent=2))


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(visible(line))


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    lines = [[visible(cell) for cell in row] for row in (head, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
