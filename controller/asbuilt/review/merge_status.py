"""The status of a merge commit: what the outcomes of all its stacks add up to."""

from collections.abc import Mapping

from asbuilt.core.objects import StackId
from asbuilt.forge.model import State
from asbuilt.report.outcome import Stage
from asbuilt.review.life import Event, shows
from asbuilt.review.model import StackReview
from asbuilt.review.status import Conclusion

_MEANINGS = {  # the first that any stack has decides
    Stage.FAILED: (State.FAILURE, "failed"),
    Stage.ROLLED_BACK: (State.FAILURE, "failed and was rolled back"),
    Stage.HELD: (State.PENDING, "is held"),
    Stage.APPLYING: (State.PENDING, "is being applied"),
    Stage.DELAYED: (State.PENDING, "waits for its window"),
    Stage.WAITING: (State.PENDING, "is not live yet"),
    None: (State.PENDING, "is not applied yet"),
    Stage.UNKNOWN: (State.SUCCESS, "is not known to be live"),
    Stage.SKIPPED: (State.SUCCESS, "is not applied"),
    Stage.APPLIED: (State.SUCCESS, "is applied"),
    Stage.LIVE: (State.SUCCESS, "is live"),
}


def conclude(
    entries: Mapping[StackId, StackReview], present: Mapping[StackId, bool], url: str
) -> Conclusion:
    """`present` has the Stacks that exist, and whether each applies."""
    entries = {s: each for s, each in entries.items() if s in present or _outlasts_its_stack(each)}
    if not entries:
        return Conclusion(State.SUCCESS, "not applied: its Stacks have been deleted", url)
    stages = {s: _stage(entries[s], applies=present.get(s, False)) for s in sorted(entries)}
    stage = next(each for each in _MEANINGS if each in stages.values())
    first, *rest = (stack for stack, each in stages.items() if each is stage)
    state, words = _MEANINGS[stage]
    words = f"{first} {words}" + f", as with {len(rest):,} more" * bool(rest)
    if (outcome := entries[first].outcome) and outcome.details:
        words += f": {outcome.details[0]}"
    return Conclusion(state, words, url)


def _outlasts_its_stack(entry: StackReview) -> bool:
    """Otherwise, a Stack that has been deleted would keep the status pending for ever."""
    to_come = shows(entry.shown, Event.ADDED) and not entry.outcome
    return entry.done or to_come or _MEANINGS[_stage(entry, applies=False)][0] is State.FAILURE


def _stage(entry: StackReview, *, applies: bool) -> Stage | None:
    """A Stack that is suspended or pinned has skipped the merge only for now."""
    stage = entry.outcome.stage if entry.outcome else None
    return None if stage is Stage.SKIPPED and applies and not entry.done else stage
