"""Gathers what `events.py` needs to know of a decision."""

from urllib.parse import quote

from asbuilt.core.urls import split_url
from asbuilt.server.reconcile import events
from asbuilt.server.reconcile.decision import Decision
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.reconcile.tasks import ApplyTask, PlanMade, RenderFailed, Result, Task
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.runtime.queue import Clock


class Occasions:
    def __init__(self, repositories: Repositories, cluster_name: str, time_of_day: Clock) -> None:
        self._repositories, self._cluster_name = repositories, cluster_name
        self._time_of_day = time_of_day

    def note(self, before: StackState, task: Task, result: Result, decision: Decision) -> Decision:
        stack, repository = task.stack, self._repositories.of(task.stack.id)
        if not (stack.receivers or before.notifications):
            return decision
        made = result.planned if isinstance(result, PlanMade) else None
        if isinstance(task, ApplyTask):
            made, revision, pulls = task.planned, task.planned.plan.revision, task.reviews.pulls
        else:
            revision = task.revision
            pulls = result.reviews.pulls if isinstance(result, PlanMade | RenderFailed) else ()

        def renders_same(other: str) -> bool:
            if other == revision or not (made and repository and other) or stack.deleting:
                return other == revision
            paths = repository.clone.changed(other, revision)  # None if a force-push took it away
            return paths is not None and not made.rendering.files.touches(paths)

        link = pulls[-1].url if pulls else ""
        link = link or (commit_page(repository, revision) if repository and revision else "")
        elsewhere = not isinstance(stack.parsed, str) and stack.parsed.cluster
        cluster = elsewhere.secret_ref.name if elsewhere else self._cluster_name
        plan = made.plan if made else None
        occasion = events.Occasion(plan, revision, link, renders_same, cluster, self._time_of_day())
        return events.noting(before, decision, occasion)


def commit_page(repository: Repository, commit: str) -> str:
    """Where a forge shows it. A repository on the disk has no such page."""
    url = split_url(repository.url)
    if url is None or not url.host:
        return ""
    web = url if url.scheme in ("http", "https") else url._replace(scheme="https", port=None)
    route = "-/commit" if "/api/v4/projects/" in repository.project else "commit"  # GitLab's
    return f"{web.scheme}://{web.authority}/{quote(url.repository, safe='/%')}/{route}/{commit}"
