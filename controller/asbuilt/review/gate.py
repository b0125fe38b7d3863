"""The gate: asbuilt never contradicts what it told a pull request."""

from dataclasses import dataclass, field

from asbuilt.plan.model import Plan
from asbuilt.plan.review import Mode, Steps, hold_reasons
from asbuilt.report.outcome import Coverage
from asbuilt.review.life import Life
from asbuilt.review.model import PullKey


@dataclass(frozen=True, slots=True)
class MergedPull:
    key: PullKey
    head: str
    coverage: Coverage = Coverage.MERGED_HEAD
    # What the comment showed of this stack; empty if it left the stack out. None where it says
    # nothing about the plan at hand: there was no review, or the stack is past this merge.
    shown: Steps | None = None
    removed: bool = False  # a force-push has taken it off the branch
    life: Life | None = None  # what it was shown to do to the Stack itself
    url: str = field(default="", compare=False)
    author: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Reviews:
    """All that is known of the changes since a stack's last apply."""

    pulls: tuple[MergedPull, ...] = ()  # oldest first
    unreviewed: bool = False  # one of them had no review, as a direct push has none
    unknown: str = ""  # why this could not be found out
    awaits: str = ""  # one of them edits or removes the Stack, and that has yet to happen
    pushed: tuple[str, ...] = field(default=(), compare=False)  # with no pull request; newest first


def reasons(plan: Plan, reviews: Reviews, mode: Mode) -> tuple[str, ...]:
    """Why the plan must wait for an approval. Nothing if it may be applied."""
    counted = [each for each in reviews.pulls if each.shown is not None]
    shown = [each.shown or {} for each in counted]
    found = hold_reasons(plan, shown, reviews.unreviewed, mode)
    outdated = [each for each in counted if each.coverage is Coverage.ANOTHER_HEAD]
    if mode is Mode.NONE or not outdated:
        return found
    # Nobody has seen the head that merged, so nothing may differ from what they did see. As after
    # a push, that holds even for a field that two pull requests have changed.
    if not (found := (*found, *hold_reasons(plan, shown, uncommented=True, mode=Mode.STRICT))):
        return ()
    number = outdated[0].key.number
    return (f"pull request {number} was reviewed at another head or base", *dict.fromkeys(found))
