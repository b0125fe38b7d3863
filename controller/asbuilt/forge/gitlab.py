"""GitLab, where a pull request is a merge request and a comment is a note."""

from datetime import datetime
from functools import cached_property

from pydantic import AliasPath, BaseModel, Field

from asbuilt.forge.api import Api
from asbuilt.forge.base import BaseForge, StatusPlace
from asbuilt.forge.gitlab_pipelines import Pipelines
from asbuilt.forge.gitlab_project import Identified, Project
from asbuilt.forge.model import (
    Comment,
    ForgeRefusedError,
    ForgeUnavailableError,
    GitCredentials,
    PullRequest,
    State,
    Status,
    UserComment,
)

_DEVELOPER = 30  # the lowest role that may push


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
    username: str = Field("", validation_alias=AliasPath("author", "username"))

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
            author=self.username,
        )


class _Note(BaseModel):
    id: int
    body: str
    author: Identified | None = None
    system: bool = False


class _Author(Identified):
    username: str


class _DatedNote(_Note):
    author: _Author | None = None
    created_at: datetime
    updated_at: datetime

    def by(self, user: _Author) -> UserComment:
        created, edited = self.created_at.timestamp(), self.updated_at != self.created_at
        return UserComment(self.id, self.body, user.username, created, edited, user.id)


class _Label(BaseModel):
    name: str


class _LabelEvent(BaseModel):
    id: int
    action: str
    created_at: datetime
    user: Identified | None = None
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
        self._project = Project(api, project)
        self._pipelines = Pipelines(self._project, api.clock.sleep)
        self._web_url = web_url
        self.address = self._project.address

    def open_pull_requests(self) -> list[PullRequest]:
        found = self._project.pages(_MergeRequest, "/merge_requests", {"state": "opened"})
        pulls = {each.iid: self._value(each) for each in found if each.sha}
        return self._pipelines.with_activity(list(pulls.values()))

    def pull_request(self, number: int) -> PullRequest:
        return self._value(self._project.get(_MergeRequest, f"/merge_requests/{number}"))

    def merged_by(self, commit: str) -> list[PullRequest]:
        path = f"/repository/commits/{commit}/merge_requests"
        found = self._project.pages(_MergeRequest, path)
        if any(each.state == "locked" for each in found):
            raise ForgeUnavailableError(f"GitLab has not finished the merge of {commit[:7]}")
        return [each.value() for each in found if each.state == "merged"]

    def commit_count(self, pull: PullRequest) -> int:
        return len(self._project.pages(object, f"/merge_requests/{pull.number}/commits"))

    def comments(self, number: int) -> list[UserComment]:
        notes = self._project.pages(_DatedNote, f"/merge_requests/{number}/notes", {"sort": "asc"})
        return [each.by(each.author) for each in notes if each.author and not each.system]

    def may_write(self, comment: UserComment) -> bool:
        return self._writes(comment.author_id)

    def git_credentials(self) -> GitCredentials:
        return GitCredentials("oauth2", self._api.credentials.token())

    def _value(self, request: _MergeRequest) -> PullRequest:
        # GitLab knows best what its links begin with: its subfolder, and the project's new name.
        self._web_url = request.web_url.rpartition("/-/")[0] or self._web_url
        return request.value()

    @cached_property
    def _me(self) -> Identified:
        return self._api.get(Identified, "/user")

    def _own_comments(self, number: int) -> list[Comment]:
        me = self._me
        # Oldest first, so that a note written meanwhile moves no page.
        notes = self._project.pages(_Note, f"/merge_requests/{number}/notes", {"sort": "asc"})
        return [self._comment(number, n) for n in notes if n.author == me and not n.system]

    def _create_comment(self, number: int, body: str) -> Comment:
        path = f"/merge_requests/{number}/notes"
        return self._comment(number, self._project.write(_Note, "POST", path, {"body": body}))

    def _edit_comment(self, number: int, comment: int, body: str) -> Comment:
        path = f"/merge_requests/{number}/notes/{comment}"
        return self._comment(number, self._project.write(_Note, "PUT", path, {"body": body}))

    def _delete_comment(self, number: int, comment: int) -> None:
        self._project.write(object, "DELETE", f"/merge_requests/{number}/notes/{comment}")

    def _comment(self, number: int, note: _Note) -> Comment:
        url = f"{self._web_url}/-/merge_requests/{number}#note_{note.id}"
        return Comment(note.id, note.body, url)

    def _status_place(self, pull: PullRequest) -> StatusPlace:
        return self._pipelines.place(pull)

    def _read_status(self, place: StatusPlace, context: str) -> Status | None:
        return self._pipelines.read(place, context)

    def _write_status(self, pull: PullRequest | None, place: StatusPlace, status: Status) -> None:
        if pull and pull.fork:
            self._tell_fork(pull, status)
        self._pipelines.write(pull, place, status)

    def _tell_fork(self, pull: PullRequest, status: Status) -> None:
        """It may show none of our statuses, and has no comment until it has been labelled."""
        marker = f"<!-- status {status.context} -->"
        if status.state is State.PENDING and not (status.url or self.vouched(pull)):
            words = f"`{status.context}` is pending at {pull.head[:8]}: {status.description}"
            self.put_comment(pull.number, marker, f"{marker}\n\n{words}")
        elif note := self.find_comment(pull.number, marker):
            self._delete_comment(pull.number, note.id)

    def _labelled_at_head(self, pull: PullRequest, name: str) -> bool:
        path = f"/merge_requests/{pull.number}"
        events = self._project.pages(_LabelEvent, f"{path}/resource_label_events")
        ours = [each for each in events if each.label and each.label.name == name]
        label = max(ours, key=lambda each: each.id, default=None)
        if not label or label.action != "add" or not label.user:
            return False
        versions = self._project.pages(_Version, f"{path}/versions")
        earlier = [each for each in versions if each.created_at < label.created_at]
        if not earlier or max(earlier, key=lambda each: each.id).head_commit_sha != pull.head:
            return False
        return self._writes(label.user.id)

    def _writes(self, user: int) -> bool:
        try:
            member = self._project.get(_Member, f"/members/all/{user}")
        except ForgeRefusedError as error:
            if error.code != 404:
                raise
            return False
        return member.access_level >= _DEVELOPER
