"""Why the controller applies a plan, and who is behind it, for the record."""

from collections.abc import Iterable

from asbuilt.api.freeze import PINNED_BY
from asbuilt.git.mirror import Mirror
from asbuilt.record.model import Attribution, Cause
from asbuilt.server.reconcile.tasks import ApplyTask

FROM_GIT = (Cause.MERGE, Cause.PUSH, Cause.COMMIT)
_MOST_COMMITS = 20
_MOST_AUTHORS = 5


def attribution(task: ApplyTask, mirror: Mirror | None) -> Attribution:
    cause = cause_of(task)
    named = _authors(task, mirror) if mirror and cause in FROM_GIT else ()
    if cause is Cause.ROLLBACK and not task.rollback:
        # It names its commit, since a later pin may have been set without the command.
        pin, _, user = task.stack.annotations.get(PINNED_BY, "").partition(" ")
        named = [user[:100]] if pin == task.stack.spec.pin else []
    authors = tuple(dict.fromkeys(filter(None, named)))[-_MOST_AUTHORS:]
    return Attribution(cause, authors, task.approver)


def cause_of(task: ApplyTask) -> Cause:
    if task.stack.deleting:
        return Cause.DESTROY
    if task.rollback:
        return Cause.ROLLBACK
    rendering, (revision, settings) = task.planned.rendering, task.since
    if task.planned.plan.only_drift:
        return Cause.REPAIR
    if rendering.revision == revision:
        # A commit that never got ready has left the Stack's applied revision as it was.
        last = task.planned.record.history[-1:]
        if any(each.outcome != "applied" and each.revision != revision for each in last):
            return Cause.ROLLBACK
        return Cause.FOLLOW_UP if rendering.settings == settings else Cause.SETTINGS
    if task.stack.spec.pin and revision:
        return Cause.ROLLBACK
    if any(not each.removed for each in task.reviews.pulls):
        return Cause.MERGE
    asked = revision and not (task.reviews.unknown or task.stack.spec.preview)
    return Cause.PUSH if asked else Cause.COMMIT


def _authors(task: ApplyTask, mirror: Mirror) -> Iterable[str]:
    """Of the pull requests, and of the commits that came without one. Oldest first."""
    pulls = [each for each in task.reviews.pulls if not each.removed]
    pushed = task.reviews.pushed[:_MOST_COMMITS] or (() if pulls else _touching(task, mirror))
    return [*map(mirror.author, reversed(pushed)), *(each.author for each in pulls)]


def _touching(task: ApplyTask, mirror: Mirror) -> list[str]:
    rendering = task.planned.rendering
    commits = mirror.first_parents(task.since[0], rendering.revision, _MOST_COMMITS)
    return [
        commit
        for commit in commits
        if not (parent := mirror.parent(commit))
        or rendering.files.touches(mirror.changed(parent, commit))
    ]
