"""GitLab, where a pull request is a merge request and a comment is a note."""

from datetime import datetime
from functools import cached_property
from urllib.parse import quote

from pydantic import BaseModel

from asbuilt.forge.api import Api, Query
from asbuilt.forge.base import BaseForge
from asbuilt.forge.model import (
    PLAN_LABEL,
    Comment,
    ForgeRefusedError,
    ForgeUnavailableError,
    GitCredentials,
    PullRequest,
    State,
    Status,
)

_PAGE = {"per_page": 100}
_DEVELOPER = 30  # the lowest role that may push
_STATES = {State.PENDING: "pending", State.SUCCESS: "success", State.FAILURE: "failed"}
_URL_LIMIT = 255


class _User(BaseModel):
    id: int


class _MergeRequest(BaseModel):
    iid: int
    state: str
    sha: str | None = None  # None while GitLab prepares it
    target_branch: str
    source_branch: str = ""
    source_project_id: int | None = None
    target_project_id: int
    labels: list[str] = []
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    web_url: str = ""
    updated_at: str = ""

    def value(self) -> PullRequest:
        tip = self.merge_commit_sha or self.squash_commit_sha or self.sha or ""
        return PullRequest(
            number=self.iid,
            head=self.sha or "",
            head_ref=f"refs/merge-requests/{self.iid}/head",
            base=self.target_branch,
            labels=frozenset(self.labels),
            fork=self.source_project_id != self.target_project_id,
            open=self.state in ("opened", "locked"),  # locked: it is being merged
            merge_commit=tip if self.state == "merged" else "",
            url=self.web_url,
            updated=self.updated_at,
            branch=self.source_branch,
        )


class _Note(BaseModel):
    id: int
    body: str
    author: _User | None = None
    system: bool = False


class _Status(BaseModel):
    id: int
    status: str
    description: str | None = None
    target_url: str | None = None


class _Label(BaseModel):
    name: str


class _LabelEvent(BaseModel):
    id: int
    action: str
    created_at: datetime
    user: _User | None = None
    label: _Label | None = None


class _Version(BaseModel):
    id: int
    head_commit_sha: str | None = None
    created_at: datetime


class _Member(BaseModel):
    access_level: int


class GitLab(BaseForge):
    def __init__(self, api: Api, project: str, web_url: str) -> None:
        super().__init__(api)
        self._project = f"/projects/{quote(project, safe='')}"
        self._requests = f"{self._project}/merge_requests"
        self._web_url = web_url
        self.address = (api.url + self._project).lower()

    def open_pull_requests(self) -> list[PullRequest]:
        found = self._api.pages(_MergeRequest, self._requests, {"state": "opened", **_PAGE})
        return list({each.iid: each.value() for each in found if each.sha}.values())

    def pull_request(self, number: int) -> PullRequest:
        return self._api.get(_MergeRequest, f"{self._requests}/{number}").value()

    def merged_by(self, commit: str) -> list[PullRequest]:
        path = f"{self._project}/repository/commits/{commit}/merge_requests"
        found = self._api.pages(_MergeRequest, path, _PAGE)
        if any(each.state == "locked" for each in found):
            raise ForgeUnavailableError(f"GitLab has not finished the merge of {commit[:7]}")
        return [each.value() for each in found if each.state == "merged"]

    def commit_count(self, pull: PullRequest) -> int:
        return len(self._api.pages(object, f"{self._requests}/{pull.number}/commits", _PAGE))

    def git_credentials(self) -> GitCredentials:
        return GitCredentials("oauth2", self._api.credentials.token())

    @cached_property
    def _me(self) -> _User:
        return self._api.get(_User, "/user")

    def _own_comments(self, number: int) -> list[Comment]:
        me = self._me
        # Oldest first, so that a note written meanwhile moves no page.
        query: Query = {"sort": "asc", **_PAGE}
        notes = self._api.pages(_Note, f"{self._requests}/{number}/notes", query)
        return [self._comment(number, n) for n in notes if n.author == me and not n.system]

    def _create_comment(self, number: int, body: str) -> Comment:
        path = f"{self._requests}/{number}/notes"
        return self._comment(number, self._api.write(_Note, "POST", path, {"body": body}))

    def _edit_comment(self, number: int, comment: int, body: str) -> Comment:
        path = f"{self._requests}/{number}/notes/{comment}"
        return self._comment(number, self._api.write(_Note, "PUT", path, {"body": body}))

    def _delete_comment(self, number: int, comment: int) -> None:
        self._api.write(object, "DELETE", f"{self._requests}/{number}/notes/{comment}")

    def _comment(self, number: int, note: _Note) -> Comment:
        url = f"{self._web_url}/-/merge_requests/{number}#note_{note.id}"
        return Comment(note.id, note.body, url)

    def _read_status(self, pull: PullRequest, context: str) -> Status | None:
        path = f"{self._project}/repository/commits/{pull.head}/statuses"
        found = self._api.pages(_Status, path, {"name": context, **_PAGE})
        newest = max(found, key=lambda each: each.id, default=None)
        for state, name in _STATES.items():
            if newest and newest.status == name:
                return Status(context, state, newest.description or "", newest.target_url or "")
        return None

    def _write_status(self, pull: PullRequest, status: Status) -> None:
        body = {
            "name": status.context,
            "state": _STATES[status.state],
            "description": status.description,
        }
        if 0 < len(status.url) <= _URL_LIMIT:
            body["target_url"] = status.url
        if pull.fork:
            body["ref"] = pull.head_ref  # no branch of this project holds the commit
        for pause in (0.5, 1, 2):
            try:
                self._api.write(object, "POST", f"{self._project}/statuses/{pull.head}", body)
                return
            except ForgeRefusedError as error:
                if status.state is State.PENDING and "Cannot transition" in error.reason:
                    return  # it is pending already
                if error.code != 409:
                    raise
            self._api.clock.sleep(pause)
        raise ForgeUnavailableError(f"others keep updating the statuses of {pull.head[:7]}")

    def _labelled_at_head(self, pull: PullRequest) -> bool:
        path = f"{self._requests}/{pull.number}"
        events = self._api.pages(_LabelEvent, f"{path}/resource_label_events", _PAGE)
        ours = [each for each in events if each.label and each.label.name == PLAN_LABEL]
        label = max(ours, key=lambda each: each.id, default=None)
        if not label or label.action != "add" or not label.user:
            return False
        versions = self._api.pages(_Version, f"{path}/versions", _PAGE)
        earlier = [each for each in versions if each.created_at < label.created_at]
        if not earlier or max(earlier, key=lambda each: each.id).head_commit_sha != pull.head:
            return False
        try:
            member = self._api.get(_Member, f"{self._project}/members/all/{label.user.id}")
        except ForgeRefusedError as error:
            if error.code != 404:
                raise
            return False
        return member.access_level >= _DEVELOPER
