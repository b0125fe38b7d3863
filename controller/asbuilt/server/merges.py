"""Which pull requests were merged since a stack's last apply, and what their comments showed."""

from dataclasses import dataclass

from asbuilt.core.objects import StackId
from asbuilt.forge.model import Forge, PullRequest
from asbuilt.git.mirror import MergeConflictError
from asbuilt.plan.review import Steps
from asbuilt.report.outcome import Outcome, Stage
from asbuilt.review.store import PullKey, Review
from asbuilt.server.comments import resolve_doubt
from asbuilt.server.outcomes import note_outcome
from asbuilt.server.repositories.repository import Source
from asbuilt.server.shared import Shared
from asbuilt.server.tracked import Tracked

_MOST_COMMITS = 100


@dataclass(frozen=True, slots=True)
class Merges:
    pulls: tuple[PullKey, ...] = ()  # oldest first
    reviewed: tuple[Steps, ...] = ()
    uncommented: bool = True  # some commit that touches the stack had no comment


def merges_since(shared: Shared, tracked: Tracked, source: Source, revision: str) -> Merges:
    """Raises while the forge cannot tell, so that a reviewed merge never passes as a push."""
    stack = tracked.declared
    if source.forge is None or stack.spec.pin:
        return Merges(uncommented=revision != tracked.applied_revision)
    touching = _touching_commits(tracked, source, source.forge, revision)
    numbers = [number for number in reversed(touching) if number]
    shown = {}
    for review in shared.shown.of_project(source.project):
        entry, number = review.entries.get(stack.id), review.key.number
        if not entry or entry.done:
            continue
        if number in numbers or _is_in(review, source, revision):
            numbers.append(number)
            if (steps := _shown_steps(shared, review.key, stack.id)) is not None:
                shown[number] = steps
        elif entry.outcome and entry.outcome.stage is not Stage.SKIPPED:
            why = ("it is no longer on the branch",)
            gone = Outcome(stack.id, Stage.SKIPPED, entry.outcome.revision, why)
            note_outcome(shared, [review.key], gone, done=True)
    return Merges(
        tuple(PullKey(source.project, number) for number in dict.fromkeys(numbers)),
        tuple(shown.values()),
        uncommented=any(number not in shown for number in touching),
    )


def _touching_commits(tracked: Tracked, source: Source, forge: Forge, revision: str) -> list[int]:
    """For each new commit that touches the stack, newest first: its pull request, or else 0."""
    applied, branch = tracked.applied_revision, source.branch_of(tracked.declared.spec)
    if applied == revision:
        return []
    if not (applied and source.mirror.is_ancestor(applied, revision)):
        return [0]
    commits = source.mirror.first_parents(applied, revision, _MOST_COMMITS)
    numbers = [0] if len(commits) == _MOST_COMMITS else []
    last: tuple[PullRequest, int] | None = None
    for index, (commit, parent) in enumerate(zip(commits, (*commits[1:], applied), strict=True)):
        merged = [each for each in source.merged_by(commit) if each.base == branch or not branch]
        last = (merged[0], index) if merged else last
        paths = source.mirror.changed(parent, commit)
        if tracked.look and not tracked.render_error and not tracked.look.renderer.touches(paths):
            continue
        # Of a rebase, the forge may know only the newest commit.
        own = last and (merged or _was_rebased(source, forge, last[0], commit))
        numbers.append(last[0].number if last and own else 0)
    return numbers


def _was_rebased(source: Source, forge: Forge, pull: PullRequest, commit: str) -> bool:
    source.mirror.ensure(pull.head, pull.head_ref)
    return source.mirror.is_copied_from(commit, pull.head, forge.commit_count(pull))


def _is_in(review: Review, source: Source, revision: str) -> bool:
    """For what the commits cannot tell: a first apply, a rewritten branch, a forge that lags."""
    assert source.forge
    mirror, listed = source.mirror, (source.pulls or {}).get(review.key.number)
    if listed is None:
        pull = source.forge.pull_request(review.key.number)
        if pull.merge_commit or not pull.open:
            return bool(pull.merge_commit) and mirror.is_ancestor(pull.merge_commit, revision)
        listed = pull
    # A forge moves the branch first, and calls the pull request merged a moment later.
    for head in {review.head, listed.head}:
        try:
            if head and mirror.find(head) and mirror.merge(revision, head) == mirror.tree(revision):
                return True
        except MergeConflictError:
            continue
    return False


def _shown_steps(shared: Shared, key: PullKey, stack: StackId) -> Steps | None:
    with shared.shown.lock(key):
        entry = resolve_doubt(shared, key).entries.get(stack)
    return entry.shown if entry else None
