"""The comment on a pull request: impact first, then as much detail as fits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from asbuilt.core.objects import StackId
from asbuilt.plan.model import Plan
from asbuilt.report import blocks, impact
from asbuilt.report.blocks import Grain
from asbuilt.report.escape import code, prose

DEFAULT_LIMIT = 65_000  # fits every forge
SHORTENED = (
    "\n\n*This plan is too large for a comment, so some detail is left out. "
    "The counts are complete, and `asbuilt diff` shows everything.*"
)

_MOST_ERRORS = 20

_Place = tuple[int, int]  # in the comment: the section, and the part within it
_Part = tuple[_Place, Iterable[str]]


@dataclass(frozen=True, slots=True)
class Section:
    stack: StackId
    plan: Plan | None = None
    errors: tuple[str, ...] = ()  # why there is no plan
    head: str = ""  # the pull request's commit
    base: str = ""  # the branch that it was merged into for the plan
    parts: tuple[Plan, ...] = ()  # its deployers' plans, each shown as a section in its place

    @property
    def title(self) -> str:
        return impact.title(self.stack, self.plan)

    @property
    def problems(self) -> tuple[str, ...]:
        return (*self.errors, *map(str, self.plan.errors if self.plan else ()))


def marker(cluster: str) -> str:
    """The first line of a cluster's comment."""
    return f"<!-- asbuilt:plan {quote(cluster)} -->"


def summary(sections: Sequence[Section]) -> str:
    """One plain line, for a commit status."""
    if not sections:
        return "affects no stack"
    sections = _by_deployer(sections)
    if broken := [each for each in sections if each.problems]:
        others = f" and {len(broken) - 1} more" if len(broken) > 1 else ""
        first = broken[0].problems[0].partition("\n")[0]
        return f"{broken[0].title}{others} cannot be applied: {first}"
    plans = _plans(sections)
    if all(plan.empty for plan in plans):
        return "no changes"
    return f"{impact.headline(*plans)}; {impact.counts(*plans)}"


def comment(sections: Sequence[Section], cluster: str, limit: int = DEFAULT_LIMIT) -> str:
    """At most `limit` bytes, of which some are left for the outcomes after the merge."""
    if not sections:
        return f"{marker(cluster)}\n\nThis no longer affects any stack on {code(cluster)}.\n"
    sections = sorted(_by_deployer(sections), key=lambda each: (not each.problems, each.stack))
    top = marker(cluster) + _title(sections, cluster)
    room = limit - size(top + SHORTENED) - 1 - min(limit // 5, 1500 + 200 * len(sections))
    for grain in Grain:
        kept, left = _fill(_impact(sections, grain), room)
        if left >= 0:
            break
    if left >= 0:
        more, left = _fill(_notes(sections), left)
        kept += more
    if left >= 0:
        more, left = _diffs(sections, left)
        kept += more
    kept.sort(key=lambda each: each[0])
    shortened = left < 0 or grain is not Grain.INSTANCES
    return top + "".join(text for _, text in kept) + (SHORTENED if shortened else "") + "\n"


def size(text: str) -> int:
    return len(text.encode())


def _by_deployer(sections: Sequence[Section]) -> list[Section]:
    return [
        part
        for each in sections
        for part in [Section(p.stack, p, (), each.head, each.base) for p in each.parts] or [each]
    ]


def _fill(parts: Iterable[_Part], room: int) -> tuple[list[tuple[_Place, str]], int]:
    """Takes pieces until one does not fit; the room that is left is then negative."""
    kept: list[tuple[_Place, str]] = []
    for place, pieces in parts:
        for piece in pieces:
            room -= size(piece)
            if room < 0:
                return kept, room
            kept.append((place, piece))
    return kept, room


def _impact(sections: Sequence[Section], grain: Grain) -> Iterator[_Part]:
    """What goes last, most needed first."""
    several = len(sections) > 1
    if several:
        rows = (
            (
                code(each.title),
                _verdict(each, "**"),
                impact.counts(each.plan) if each.plan else "",
            )
            for each in sections
        )
        yield (-1, 0), blocks.table(("Stack", "Instances", "Objects"), rows)
        for index, each in enumerate(sections):
            yield (index, 0), [f"\n\n#### {code(each.title)}: {_verdict(each)}"]
    errors = [list(blocks.bullets("Errors", _errors(each))) for each in sections]
    for index, each in enumerate(sections):
        if each.plan:
            yield (index, 2), blocks.effects(each.plan, grain)
        yield (index, 1), errors[index][:1]


def _notes(sections: Sequence[Section]) -> Iterator[_Part]:
    plans = [(index, each.plan) for index, each in enumerate(sections) if each.plan]
    for index, plan in plans:
        if advice := impact.stale_advice(plan):
            yield (index, 2), [f"\n\n{advice}"]
        yield (index, 3), blocks.losses(plan)
    for index, each in enumerate(sections):
        yield (index, 1), list(blocks.bullets("Errors", _errors(each)))[1:]
    for order, part in enumerate((blocks.notes, blocks.graph), start=4):
        for index, plan in plans:
            yield (index, order), part(plan)


def _diffs(sections: Sequence[Section], room: int) -> tuple[list[tuple[_Place, str]], int]:
    """If some must go, up to half of the room first goes to naming every object."""
    plans = [(index, each.plan) for index, each in enumerate(sections) if each.plan]

    def diffs() -> Iterator[_Part]:
        return (((index, 6), blocks.diffs(plan)) for index, plan in plans)

    kept, left = _fill(diffs(), room)
    if left < 0:
        lists = (((index, 7), [blocks.inventory(plan)]) for index, plan in plans if plan.objects)
        names, _ = _fill(lists, room // 2)
        kept = names + _fill(diffs(), room - sum(size(text) for _, text in names))[0]
    return kept, left


def _title(sections: Sequence[Section], cluster: str) -> str:
    plans, first = _plans(sections), sections[0]
    where = f" on {code(cluster)}" if cluster else ""
    if len(sections) == 1:
        title = f"{code(first.title)}{where}: {_verdict(first)}"
    else:
        verdicts = [impact.headline(*plans)] if plans else []
        if broken := sum(bool(each.problems) for each in sections):
            verdicts.insert(0, f"{broken} cannot be applied")
        title = f"{len(sections)} stacks{where}: {'; '.join(verdicts)}"
    head = first.head or (first.plan.revision if first.plan else "")
    source = code(impact.short(head)) if head else ""
    if source and first.base:
        source += f" merged into {code(first.base)}"
    if plans:
        source += ", against" if source else "Against"
        source += f" the live cluster: {impact.counts(*plans)}"
    return f"\n\n### {title}\n{source}".rstrip()


def _verdict(section: Section, stress: str = "") -> str:
    if not section.plan:
        return f"{stress}cannot be planned{stress}"
    if section.problems:
        return f"{stress}cannot be applied{stress}"
    return impact.headline(section.plan)


def _errors(section: Section) -> Iterator[str]:
    lines = [line for each in section.problems for line in each.split("\n") if line.strip()]
    yield from map(prose, lines[:_MOST_ERRORS])
    if len(lines) > _MOST_ERRORS:
        yield f"and {len(lines) - _MOST_ERRORS:,} more, which `asbuilt diff` shows"


def _plans(sections: Sequence[Section]) -> list[Plan]:
    return [each.plan for each in sections if each.plan]
