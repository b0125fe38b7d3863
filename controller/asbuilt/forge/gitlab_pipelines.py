"""On GitLab a status is a job of a pipeline, and a merge request goes by only one pipeline."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import quote

from pydantic import BaseModel

from asbuilt.core.objects import Json
from asbuilt.forge.base import StatusPlace
from asbuilt.forge.gitlab_project import PAGE, Project
from asbuilt.forge.model import ForgeRefusedError, ForgeUnavailableError, PullRequest, State, Status

_STATES = {State.PENDING: "pending", State.SUCCESS: "success", State.FAILURE: "failed"}
_URL_LIMIT = 255


class _Pipeline(BaseModel):
    id: int
    project_id: int | None = None
    sha: str
    ref: str
    status: str = ""


class _MergeRequest(BaseModel):
    target_project_id: int
    head_pipeline: _Pipeline | None = None


class _Commit(BaseModel):
    parent_ids: list[str] = []


class _Branch(BaseModel):
    protected: bool


class _Status(BaseModel):
    id: int
    status: str
    pipeline_id: int | None = None
    description: str | None = None
    target_url: str | None = None


class Pipelines:
    def __init__(self, project: Project, sleep: Callable[[float], None]) -> None:
        self._project, self._sleep = project, sleep
        self._has_statuses = False

    def with_activity(self, pulls: list[PullRequest]) -> list[PullRequest]:
        """A new pipeline needs the status again, but does not move a merge request's `updated`."""
        recent: list[_Pipeline] = []
        if pulls and self._has_statuses:
            with contextlib.suppress(ForgeRefusedError):  # the project has CI turned off
                recent = self._project.get(list[_Pipeline], "/pipelines", PAGE)

        def stamped(pull: PullRequest) -> PullRequest:
            own = pull.head_ref.removesuffix("head")
            found = (e for e in recent if e.sha == pull.head or e.ref.startswith(own))
            # With its state, since it becomes the head pipeline only a moment after it is made.
            stamp = "".join(f" {each.id} {each.status}" for each in found)
            return replace(pull, updated=pull.updated + stamp)

        return [stamped(pull) for pull in pulls]

    def place(self, pull: PullRequest) -> StatusPlace:
        self._has_statuses = True
        request = self._project.get(_MergeRequest, f"/merge_requests/{pull.number}")
        found = request.head_pipeline
        # A fork runs its pipelines in its own project, where the token has no rights.
        ours = found and found.project_id in (None, request.target_project_id)
        if found and ours and self._is_of(found, pull):
            return StatusPlace(found.sha, found.ref, found.id)
        # No branch of this project holds a fork's commit.
        return StatusPlace(pull.head, pull.head_ref if pull.fork else pull.branch)

    def read(self, place: StatusPlace, context: str) -> Status | None:
        path = f"/repository/commits/{place.commit}/statuses"
        found = self._project.pages(_Status, path, {"name": context})
        here = (e for e in found if not place.pipeline or e.pipeline_id in (None, place.pipeline))
        newest = max(here, key=lambda each: each.id, default=None)
        for state, name in _STATES.items():
            if newest and newest.status == name:
                return Status(context, state, newest.description or "", newest.target_url or "")
        return None

    def write(self, pull: PullRequest | None, place: StatusPlace, status: Status) -> None:
        optional: dict[str, Json] = {
            "target_url": status.url if len(status.url) <= _URL_LIMIT else "",
            "ref": place.ref,
            "pipeline_id": place.pipeline,
        }
        body = {
            "name": status.context,
            "state": _STATES[status.state],
            "description": status.description,
            **{key: value for key, value in optional.items() if value},
        }
        for pause in (0.5, 1, 2):
            try:
                self._project.write(object, "POST", f"/statuses/{place.commit}", body)
                return
            except ForgeRefusedError as error:
                if status.state is State.PENDING and "Cannot transition" in error.reason:
                    return  # it is pending already
                if error.code == 403 and pull and self._has_protected_source(pull):
                    raise ForgeRefusedError(
                        f"GitLab refuses a status on merge request {pull.number}, because its "
                        f"source branch {pull.branch} is protected; allow the token's account to "
                        "merge into that branch",
                        error.code,
                        error.reason,
                    ) from error
                if error.code != 409:
                    raise
            self._sleep(pause)
        raise ForgeUnavailableError(f"others keep updating the statuses of {place.commit[:7]}")

    def _is_of(self, pipeline: _Pipeline, pull: PullRequest) -> bool:
        """Right after a push, the pipeline or our own idea of the head can be the older one."""
        if pipeline.sha == pull.head:
            return True
        if not pipeline.ref.startswith("refs/merge-requests/") or pipeline.ref == pull.head_ref:
            return False
        # Merged results, or a train: it runs on a merge of the head into the target.
        merge = self._project.get(_Commit, f"/repository/commits/{pipeline.sha}")
        return pull.head in merge.parent_ids[1:]

    def _has_protected_source(self, pull: PullRequest) -> bool:
        path = f"/repository/branches/{quote(pull.branch, safe='')}"
        with contextlib.suppress(ForgeRefusedError):
            return not pull.fork and self._project.get(_Branch, path).protected
        return False
