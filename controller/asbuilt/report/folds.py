"""A comment's diffs, in folds."""

from collections.abc import Iterator, Sequence

from asbuilt.plan.model import Action
from asbuilt.report import impact, phrases
from asbuilt.report.diff import Line
from asbuilt.report.escape import clip, fence, html_code, prose
from asbuilt.report.layout import Block, Run, fold
from asbuilt.report.model import Diff, Report
from asbuilt.report.sharing import lines_of

_NEW_OBJECT_LINES = 200
_DELETED_OBJECT_LINES = 40
_DIFF_CHARACTERS = 12_000  # so that one object cannot crowd out the rest
_LINE_WIDTH = 300
_MOST_SHARERS = 100


def diffs(report: Report) -> Block:
    """A fold for each, or one for all. A diff is written only if there is room left for it."""
    each = [fold(_summary(diff, report), Run("", map(_body, [diff]))) for diff in report.diffs]
    headed = (f"\n\n**{diff.verb}** {_names(diff, report)}{_body(diff)}" for diff in report.diffs)
    return Block(each, [fold(f"all {impact.plural(len(each), 'diff')}", Run("", headed))])


def inventory(report: Report) -> Run:
    """Every object by name, for when not every diff fits."""
    count = sum(len(diff.subjects) for diff in report.diffs)
    names = (
        f"\n- {diff.verb} {phrases.subject(each, several=report.several)}"
        for diff in report.diffs
        for each in diff.subjects
    )
    return fold(f"the {impact.plural(count, 'object')}, by name", Run("\n", names))


def _names(diff: Diff, report: Report) -> str:
    return phrases.subjects(diff.subjects, several=report.several)


def _summary(diff: Diff, report: Report) -> str:
    first, stacks = diff.subjects[0], {each.stack for each in diff.subjects}
    what = html_code(f"{first.kind} {first.name}")
    if any(each.name != first.name for each in diff.subjects):
        what = phrases.counted(diff.subjects)
    if not report.several:
        return f"{diff.verb} {what}"
    if len(stacks) > 1:
        return f"{diff.verb} {what}, the same in {len(stacks):,} stacks"
    cluster = f" on {html_code(first.stack.cluster)}" if first.stack.cluster else ""
    return f"{diff.verb} {what} in {html_code(first.stack.title)}{cluster}"


def _body(diff: Diff) -> str:
    change, parts = diff.change, []
    if len(diff.subjects) > 1:
        same_name = len({each.name for each in diff.subjects}) == 1
        names = [
            phrases.words(each.stack.words) if same_name else phrases.subject(each, several=True)
            for each in diff.subjects
        ]
        parts.append("In " * same_name + phrases.some(names, _MOST_SHARERS))
    parts += [prose(change.note)] if change.note else []
    most = _DELETED_OBJECT_LINES if change.action is Action.DELETE else _NEW_OBJECT_LINES
    if lines := lines_of(diff, most):
        parts.append(fence("diff", _shortened(lines)))
    return "".join(f"\n\n{each}" for each in parts or ["Its content stays as it is."])


def _shortened(lines: Sequence[Line]) -> Iterator[str]:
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
