"""The commit status that a pull request's plans add up to."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from asbuilt.forge.model import PLAN_LABEL, State
from asbuilt.report import markdown
from asbuilt.review.proposal import Preview

_BEST_FIRST = (State.SUCCESS, State.PENDING, State.FAILURE)


class Conclusion(NamedTuple):
    state: State
    words: str
    url: str = ""


PLANNING = Conclusion(State.PENDING, "planning")
LANDED = Conclusion(State.SUCCESS, "its changes are on the branch already")
UNLABELLED = Conclusion(
    State.PENDING, f"from a fork: planned once a maintainer labels this head {PLAN_LABEL}"
)


def conclude(previews: Sequence[Preview], url: str, *, touched: bool) -> Conclusion:
    """`touched` says that the pull request changes a file of some stack."""
    known = [each.section for each in previews if each.section and not each.unknown]
    if any(each.problems for each in known):
        return Conclusion(State.FAILURE, markdown.summary(known), url)
    unknown = {p.section.stack: p.only_maybe for p in previews if p.section and p.unknown}
    if awaited := [stack for stack, only_maybe in unknown.items() if not only_maybe]:
        return Conclusion(State.PENDING, f"{awaited[0]} could not be planned yet", url)
    words = "no changes" if touched and not known else markdown.summary(known)
    if unknown:  # a cluster that is away must not keep every pull request from being merged
        words = f"not known for {min(unknown)}, whose cluster is away; otherwise, {words}"
    return Conclusion(State.SUCCESS, words, url)


def worst(conclusions: Iterable[Conclusion]) -> Conclusion:
    """A status belongs to a commit, so pull requests with one head share it."""
    return max(conclusions, key=lambda each: _BEST_FIRST.index(each.state))
