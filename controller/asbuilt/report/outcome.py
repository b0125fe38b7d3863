"""What became of a merge, written above the plan that its comment showed."""

import re
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import quote

from asbuilt.core.objects import StackId
from asbuilt.report import impact
from asbuilt.report.escape import code, fence, prose
from asbuilt.report.markdown import DEFAULT_LIMIT, SHORTENED, marker, size

_MOST_DETAILS = 10
_MOST_PLAN_LINES = 80
# Text from a blueprint never begins a line, so it cannot pass for either of these.
_OUTCOME = re.compile(r"^<!-- asbuilt:outcome (\S+) -->\n((?:>.*\n?)+)", re.MULTILINE)
_FOLD = re.compile(r"\n\n<details>.*?\n</details>", re.DOTALL)


class Stage(StrEnum):
    APPLYING = "applying"
    HELD = "held"
    APPLIED = "applied"
    FAILED = "failed"
    SKIPPED = "skipped"
    # Where another tool deploys
    WAITING = "waiting"
    LIVE = "live"
    UNKNOWN = "unknown"


_TITLES = {
    Stage.APPLYING: "⏳ **Applying**",
    Stage.HELD: "✋ **Held**",
    Stage.APPLIED: "✅ **Applied**",
    Stage.FAILED: "❌ **Failed**",
    Stage.SKIPPED: "**Not applied**",
    Stage.WAITING: "⏳ **Merged, not live yet**",
    Stage.LIVE: "✅ **Live**",
    Stage.UNKNOWN: "❔ **Not known whether all is live**",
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


def plan_lines(plan: str) -> tuple[str, ...]:
    """The start of a plan's text, for `Outcome.plan`."""
    lines = [line[:200] for line in plan.splitlines()]
    more = len(lines) - _MOST_PLAN_LINES
    return (*lines[:_MOST_PLAN_LINES], *[f"… and {more:,} more lines"] * (more > 0))


def with_outcome(
    body: str | None, outcome: Outcome, cluster: str, limit: int = DEFAULT_LIMIT
) -> str:
    """The comment with one stack's outcome set. Other stacks' outcomes and the plan stay."""
    body = (body or "").replace("\r", "")
    outcomes = {stack: text.rstrip() for stack, text in _OUTCOME.findall(body)}
    outcomes[quote(str(outcome.stack))] = _describe(outcome, cluster)
    plan = _OUTCOME.sub("", body).replace(marker(cluster), "").strip()
    # Someone may have edited it, and GitLab would run a command of theirs as us.
    plan = re.sub(r"(?m)^/", r"\\/", plan)

    def top() -> str:
        quotes = (f"\n\n<!-- asbuilt:outcome {k} -->\n{v}" for k, v in sorted(outcomes.items()))
        return marker(cluster) + "".join(quotes)

    if size(top() + plan) + 3 > limit:
        plan = plan.replace(SHORTENED, "")
        plan = _without_folds(plan, limit - size(top() + SHORTENED) - 3)
        if size(top() + plan + SHORTENED) + 3 > limit:
            outcomes = {stack: text.partition("\n")[0] for stack, text in outcomes.items()}
        whole = f"{top()}\n\n{plan}\n".encode()[: limit - size(SHORTENED) - 1]
        return whole.rpartition(b"\n")[0].decode() + SHORTENED + "\n"
    return f"{top()}\n\n{plan}".rstrip() + "\n"


def _without_folds(plan: str, room: int) -> str:
    excess = size(plan) - room
    for fold in reversed(list(_FOLD.finditer(plan))):
        if excess <= 0:
            break
        plan = plan[: fold.start()] + plan[fold.end() :]
        excess -= size(fold[0])
    return plan


def _describe(outcome: Outcome, cluster: str) -> str:
    stack = outcome.stack
    at = f" at {code(impact.short(outcome.revision))}" if outcome.revision else ""
    lines = [f"{_TITLES[outcome.stage]}: {code(str(stack))} on {code(cluster)}{at}"]
    lines += (f"- {prose(each, 400)}" for each in outcome.details[:_MOST_DETAILS])
    if len(outcome.details) > _MOST_DETAILS:
        lines.append(f"- and {len(outcome.details) - _MOST_DETAILS:,} more")
    if outcome.head:
        head = f"The pull request's head is {code(impact.short(outcome.head))}."
        lines += ["", head + _GAPS[outcome.coverage]]
    if outcome.held or outcome.approver:
        lines += ["", *_hold(outcome)]
    if outcome.plan:
        lines += ["", *fence("text", outcome.plan).split("\n")]
    if outcome.stage is Stage.HELD:
        command = code(f"asbuilt approve --stack {stack.name} -n {stack.namespace}")
        digest = f" Its digest is {code(outcome.digest)}." if outcome.digest else ""
        lines += ["", f"{command} shows the plan as it is now, and lets it through.{digest}"]
    return "\n".join(f"> {line}".rstrip() for line in lines)


def _hold(outcome: Outcome) -> list[str]:
    approved = f"approved by {code(outcome.approver)}" if outcome.approver else ""
    if not outcome.held:
        return [f"It was {approved}."]
    first = f"It was held, and then {approved}." if approved else "It was held for a time."
    return [f"{first} The reasons:", *(f"- {prose(e, 400)}" for e in outcome.held[:_MOST_DETAILS])]
