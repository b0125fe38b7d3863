"""Where to draw a stack's components: each to the right of those that it needs. Pure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

WIDTH, HEIGHT = 184, 52
_ACROSS, _DOWN = WIDTH + 56, HEIGHT + 14
_MARGIN = 4  # room for the ring around a focused component

Point = tuple[int, int]


class Graph(NamedTuple):
    places: dict[str, Point]  # the top left corner of each component
    arrows: list[str]  # SVG paths, from what is needed to what needs it
    width: int
    height: int


def layout(needs: Mapping[str, Sequence[str]]) -> Graph:
    """`needs` is in dependency order, as a record has it."""
    columns: dict[str, int] = {}
    above: dict[str, set[str]] = {}  # all that it needs, also through others
    places: dict[str, Point] = {}
    rows, arrows = Counter[int](), list[str]()

    def take(column: int) -> Point:
        rows[column] += 1
        return _MARGIN + column * _ACROSS, _MARGIN + (rows[column] - 1) * _DOWN

    for name, wanted in needs.items():
        known = [each for each in dict.fromkeys(wanted) if each in columns]
        implied = {one for each in known for one in above[each]}
        above[name] = implied | set(known)
        column = columns[name] = max((columns[each] + 1 for each in known), default=0)
        places[name] = take(column)
        for each in known:
            if each not in implied:  # an arrow gets a row of its own in each column that it passes
                lanes = [take(at) for at in range(columns[each] + 1, column)]
                arrows.append(_path([places[each], *lanes, places[name]]))
    width = max((x + WIDTH for x, _ in places.values()), default=0) + _MARGIN
    return Graph(
        places, arrows, width, (max(rows.values(), default=1) - 1) * _DOWN + HEIGHT + 2 * _MARGIN
    )


def _path(corners: Sequence[Point]) -> str:
    points = [(x, y + HEIGHT // 2) for x, y in corners]
    steps = [f"M{points[0][0] + WIDTH} {points[0][1]}"]
    for (x, y), (next_x, next_y) in pairwise(points):
        middle = (x + WIDTH + next_x) // 2
        steps.append(f"H{x + WIDTH}C{middle} {y} {middle} {next_y} {next_x - 8} {next_y}h7")
    return "".join(steps)
