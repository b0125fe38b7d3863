"""What became of a merge, written into the table of stacks in its comment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import quote

from asbuilt.core.objects import StackId
from asbuilt.report import impact, stack_table
from asbuilt.report.escape import cell, code, fence, html_code, prose
from asbuilt.report.layout import Run, fold, size, written
from asbuilt.report.markdown import DEFAULT_LIMIT, SHORTENED, marker

_MOST_DETAILS = 10
_MOST_PLAN_LINES = 80
# Text from a blueprint never begins a line, so it cannot pass for any of these.
_FOLD = re.compile(r"\n\n<details>.*?\n</details>", re.DOTALL)
_TITLE = re.compile(r"\n\n### .*(?:\n.+)?")
_RELEASED_OUTCOME = r"\n*^<!-- asbuilt:outcome {} -->(?:\n>.*)+"  # as the first release wrote it


class Stage(StrEnum):
    APPLYING = "applying"
    HELD = "held"
    DELAYED = "delayed"
    APPLIED = "applied"
    FAILED = "failed"
    ROLLED_BACK = "rolled-back"
    SKIPPED = "skipped"
    # Where another tool deploys
    WAITING = "waiting"
    LIVE = "live"
    UNKNOWN = "unknown"


_TITLES = {  # in the order of their rows
    Stage.FAILED: "❌ **Failed**",
    Stage.ROLLED_BACK: "↩️ **Failed and rolled back**",
    Stage.HELD: "✋ **Held**",
    Stage.UNKNOWN: "❔ **Not known whether all is live**",
    Stage.SKIPPED: "**Not applied**",
    Stage.WAITING: "⏳ **Merged, not live yet**",
    Stage.DELAYED: "🕑 **Waiting for its window**",
    Stage.APPLYING: "⏳ **Applying**",
    Stage.APPLIED: "✅ **Applied**",
    Stage.LIVE: "✅ **Live**",
}


class Coverage(StrEnum):
    """What was said of a pull request before it merged."""

    MERGED_HEAD = "merged-head"
    ANOTHER_HEAD = "another-head"  # or of this head, for another base
    NOTHING = "nothing"


_GAPS = {
    Coverage.MERGED_HEAD: "",
    Coverage.ANOTHER_HEAD: " The review was of another head or base.",
    Coverage.NOTHING: " It merged before there was a plan to read, so nobody reviewed it.",
}


@dataclass(frozen=True, slots=True)
class Outcome:
    """Its field names are part of a stored review."""

    stack: StackId
    stage: Stage
    revision: str
    details: tuple[str, ...] = ()  # why it is held or skipped, or what failed
    digest: str = ""  # of the held plan
    head: str = ""  # the pull request's
    coverage: Coverage = Coverage.MERGED_HEAD
    held: tuple[str, ...] = ()  # why it was held earlier
    approver: str = ""
    plan: tuple[str, ...] = ()  # the lines of what is applied, where no comment showed it
    approvers: tuple[str, ...] = ()  # who may approve the held plan in a comment
    since: float = 0.0  # with `approvers`: when it was first held, in seconds since the epoch
    undone: tuple[str, ...] = ()  # why it was rolled back earlier

    @property
    def waits(self) -> bool:
        """Whether an approval of `digest` would let it through."""
        return bool(self.digest) and self.stage in (Stage.HELD, Stage.DELAYED)


def rollback_details(problems: Sequence[str], hooks: Sequence[str]) -> tuple[str, ...]:
    """What failed, and what a rollback cannot take back."""
    ran = f"these hooks have run, and are not undone: {', '.join(hooks)}"
    return (*problems, *[ran] * bool(hooks))


def plan_lines(plan: str) -> tuple[str, ...]:
    """The start of a plan's text, for `Outcome.plan`."""
    lines = [line[:200] for line in plan.splitlines()]
    more = len(lines) - _MOST_PLAN_LINES
    return (*lines[:_MOST_PLAN_LINES], *[f"… and {more:,} more lines"] * (more > 0))


def with_outcome(
    body: str | None,
    outcome: Outcome,
    cluster: str,
    limit: int = DEFAULT_LIMIT,
    elsewhere: str = "",
) -> str:
    """The comment with one stack's outcome set. Other stacks' outcomes and the plan stay.

    `elsewhere` names the stack's cluster, if that is not the controller's `cluster`.
    """
    body = "\n\n" + (body or "").replace("\r", "").replace(marker(cluster), "").strip()
    # Someone may have edited it, and GitLab would run a command of theirs as us.
    body = re.sub(r"(?m)^/", r"\\/", body)
    body = re.sub(
        _RELEASED_OUTCOME.format(re.escape(quote(str(outcome.stack)))), "", body, flags=re.M
    )
    rows, body = stack_table.taken_from(body)
    said = cell("<br>".join(_lines(outcome)))
    rows = stack_table.with_outcome(rows, str(outcome.stack), said, elsewhere)
    rows.sort(key=_urgency)
    title = found[0] if (found := _TITLE.match(body)) else ""
    rest = _with_applied_plan(body.removeprefix(title).rstrip(), outcome)
    where = "" if elsewhere else f", on cluster {code(cluster)}"
    title = title or f"\n\n### After the merge{where}"

    def top() -> str:
        return marker(cluster) + title + stack_table.after_the_merge(rows)

    if size(top() + rest) + 1 <= limit:
        return f"{top()}{rest}\n"
    rest = rest.replace(SHORTENED, "")
    rest = _without_folds(rest, limit - size(top() + SHORTENED) - 1)
    if size(top() + rest + SHORTENED) + 1 > limit:
        rows = [row._replace(outcome=row.outcome.partition("<br>")[0]) for row in rows]
    whole = f"{top()}{rest}\n".encode()[: limit - size(SHORTENED)]
    return whole.rpartition(b"\n")[0].decode() + SHORTENED + "\n"


def _urgency(row: stack_table.Row) -> tuple[int, str]:
    ranks = (at for at, title in enumerate(_TITLES.values()) if row.outcome.startswith(title))
    return next(ranks, len(_TITLES)), row.stack


def _with_applied_plan(rest: str, outcome: Outcome) -> str:
    summary = f"what is applied to {html_code(str(outcome.stack))}"
    start = f"\n\n<details><summary>{summary}</summary>"
    rest = _FOLD.sub(lambda found: "" if found[0].startswith(start) else found[0], rest)
    lines = [" " * line.startswith("<") + line for line in outcome.plan]
    return written([fold(summary, Run("\n\n", [fence("text", lines)] * bool(lines)))]) + rest


def _without_folds(plan: str, room: int) -> str:
    excess = size(plan) - room
    for found in reversed(list(_FOLD.finditer(plan))):
        if excess <= 0:
            break
        plan = plan[: found.start()] + plan[found.end() :]
        excess -= size(found[0])
    return plan


def _lines(outcome: Outcome) -> list[str]:
    """The first has all that must outlast a lack of room."""
    first = _TITLES[outcome.stage]
    first += f" at {code(impact.short(outcome.revision))}" if outcome.revision else ""
    if outcome.head:
        first += f"; the merged head is {code(impact.short(outcome.head))}."
        first += _GAPS[outcome.coverage]
    elif outcome.held or outcome.approver:
        first += "."
    approved = f"approved by {code(outcome.approver)}" if outcome.approver else ""
    if outcome.held:
        first += f" It was held, and then {approved}." if approved else " It was held for a time."
    elif approved:
        first += f" It was {approved}."
    lines = [first, *_reasons(outcome.details)]
    if outcome.undone:
        lines += ["It was rolled back at first, because:", *_reasons(outcome.undone)]
    if held := [each for each in outcome.held if each not in outcome.details + outcome.undone]:
        lines += ["Why it was held:", *_reasons(held)]
    if outcome.stage is Stage.ROLLED_BACK:
        lines.append("The next commit that touches the stack is tried by itself.")
    if outcome.stage is Stage.HELD:
        stack = outcome.stack
        command = code(f"asbuilt approve --stack {stack.name} -n {stack.namespace}")
        digest = f" Its digest is {code(outcome.digest)}." if outcome.digest else ""
        lines.append(f"{command} shows the plan as it is now, and lets it through.{digest}")
    if outcome.approvers:
        lines.append(_invitation(outcome.approvers, outcome.digest))
    return lines


def _invitation(approvers: Sequence[str], digest: str) -> str:
    who = ", ".join(map(code, approvers[:_MOST_DETAILS]))
    who += ", …" * (len(approvers) > _MOST_DETAILS)
    command = code(f"asbuilt approve {digest}")
    return f"An approver ({who}) can let it through with the comment {command}."


def _reasons(reasons: Sequence[str]) -> list[str]:
    lines = [f"• {prose(each, 400)}" for each in reasons[:_MOST_DETAILS]]
    more = len(reasons) - _MOST_DETAILS
    return lines + [f"• and {more:,} more"] * (more > 0)
