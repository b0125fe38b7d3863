"""The comment on a pull request: a screenful that says what happens, and the detail in folds."""

from collections.abc import Sequence
from urllib.parse import quote

from asbuilt.core.access import AccessLevel
from asbuilt.report import blocks, folds, impact, layout, stack_table, view
from asbuilt.report.escape import code, prose
from asbuilt.report.layout import Run, size
from asbuilt.report.model import Report
from asbuilt.report.phrases import words
from asbuilt.report.section import Section, by_deployer

__all__ = ["DEFAULT_LIMIT", "SHORTENED", "Section", "comment", "marker", "summary"]

DEFAULT_LIMIT = 65_000  # fits every forge
SHORTENED = (
    "\n\n*This plan is too large for a comment, so some detail is left out. "
    "The counts are complete, and `asbuilt diff` shows everything.*"
)


def marker(cluster: str) -> str:
    """The first line of a cluster's comment."""
    return f"<!-- asbuilt:plan {quote(cluster)} -->"


def summary(sections: Sequence[Section]) -> str:
    """One plain line, for a commit status."""
    if not sections:
        return "affects no stack"
    sections = by_deployer(sections)
    if broken := [each for each in sections if each.problems]:
        others = f" and {len(broken) - 1} more" if len(broken) > 1 else ""
        first = broken[0].problems[0].partition("\n")[0]
        return f"{broken[0].title}{others} cannot be applied: {first}"
    plans = [each.plan for each in sections if each.plan]
    if all(plan.empty for plan in plans):
        return "no changes"
    return f"{impact.headline(*plans)}; {impact.counts(*plans)}"


def comment(sections: Sequence[Section], cluster: str, limit: int = DEFAULT_LIMIT) -> str:
    """At most `limit` bytes, of which some are left for the outcomes after the merge."""
    if not sections:
        where = "" if cluster == AccessLevel.OFFLINE else f" on cluster {code(cluster)}"
        return f"{marker(cluster)}\n\nThis no longer affects any stack{where}.\n"
    report = view.report(sections, cluster)
    basis = ": ".join(filter(None, (words(report.basis), report.counts)))
    title = f"{words(report.subject)}: {prose(report.verdict)}"
    top = f"{marker(cluster)}\n\n### {title}\n{basis}".rstrip()
    room = limit - size(top + SHORTENED) - 1 - min(limit // 5, 1500 + 200 * len(report.stacks))
    body, whole = _body(report, room)
    return top + body + ("" if whole else SHORTENED) + "\n"


def _body(report: Report, room: int) -> tuple[str, bool]:
    parts = {
        "caveats": blocks.caveats(report),
        "errors": blocks.errors(report),
        "risks": blocks.risks(report),
        "images": blocks.images(report),
        "workloads": blocks.workloads(report),
        "losses": blocks.losses(report),
        **{heading: blocks.lesser(heading, found) for heading, found in report.notes.items()},
        "stacks": stack_table.before_the_merge(report),
        "graphs": blocks.graphs(report),
        "diffs": folds.diffs(report),
    }
    first_to_fold = (
        "graphs", "diffs", "stacks", *reversed(list(report.notes)),
        "images", "workloads", "caveats", "errors", "risks",
    )  # fmt: skip
    *above, diffs = layout.arranged(list(parts.values()), map(list(parts).index, first_to_fold))
    runs = [run for block in above for run in block]
    texts, whole = layout.fitted(runs, room, spare=room // 10)  # so that a few diffs are shown
    room -= size(texts)
    shown, fits = _diffs(diffs, room)
    if not fits:  # then up to half of the room goes to naming the objects
        names, _ = layout.cut(folds.inventory(report), room // 2)
        shown = _diffs(folds.diffs(report).tight or (), room - size(names))[0] + names
    return texts + shown, whole and fits


def _diffs(runs: Sequence[Run], room: int) -> tuple[str, bool]:
    texts = []
    for run in runs:
        text, fits = layout.cut(run, room)
        texts.append(text)
        if not fits:
            return "".join(texts), False
        room -= size(text)
    return "".join(texts), True
