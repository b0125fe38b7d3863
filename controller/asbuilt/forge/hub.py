"""The part of GitHub's API that Gitea has too."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

from pydantic import AliasChoices, AliasPath, AwareDatetime, BaseModel, Field

from asbuilt.forge.api import Api, Query
from asbuilt.forge.base import BaseForge, StatusPlace
from asbuilt.forge.model import Comment, GitCredentials, PullRequest, State, Status, UserComment


class User(BaseModel):
    login: str


class Label(BaseModel):
    name: str


class Permission(BaseModel):
    permission: str

    @property
    def writes(self) -> bool:
        return self.permission in ("write", "admin", "owner")


class _Repository(BaseModel):
    id: int
    pushed_at: str | None = None


class _Branch(BaseModel):
    ref: str
    sha: str
    repo: _Repository | None = None  # None once a fork is deleted


class Pull(BaseModel):
    number: int
    state: str
    head: _Branch
    base: _Branch
    # GitHub's stacked pull requests each name the layer below as `base`, but all merge into this.
    trunk: str = Field("", validation_alias=AliasPath("stack", "base", "ref"))
    labels: list[Label] | None = None
    merged_at: str | None = None
    merge_commit_sha: str | None = None  # on GitHub, a trial merge until `merged_at`
    html_url: str = ""
    updated_at: str | None = None
    author: str = Field("", validation_alias=AliasPath("user", "login"))

    def value(self) -> PullRequest:
        source, target = self.head.repo, self.base.repo
        return PullRequest(
            number=self.number,
            head=self.head.sha,
            head_ref=f"refs/pull/{self.number}/head",
            base=self.trunk or self.base.ref,
            labels=frozenset(label.name for label in self.labels or ()),
            # Gitea's AGit flow lets any reader propose a head with no fork and no branch.
            fork=not (source and target and source.id == target.id)
            or (self.state == "open" and self.head.ref.startswith("refs/pull/")),
            open=self.state == "open",
            merge_commit=(self.merged_at and self.merge_commit_sha) or "",
            url=self.html_url,
            updated=self.updated_at or "",
            branch=self.head.ref,
            author=self.author,
        )


class _Comment(BaseModel):
    id: int
    body: str = ""
    user: User | None = None
    html_url: str = ""

    def value(self) -> Comment:
        return Comment(self.id, self.body, self.html_url)


class _DatedComment(_Comment):
    created_at: AwareDatetime
    updated_at: AwareDatetime

    def by(self, user: User) -> UserComment:
        edited = self.updated_at != self.created_at
        return UserComment(self.id, self.body, user.login, self.created_at.timestamp(), edited)


class _Status(BaseModel):
    context: str
    state: str = Field(validation_alias=AliasChoices("state", "status"))
    description: str | None = None
    target_url: str | None = None


class _Statuses(BaseModel):
    statuses: list[_Status] | None = None  # the newest of each context


class HubForge(BaseForge):
    _page: ClassVar[Query]

    def __init__(self, api: Api, repository: str) -> None:
        super().__init__(api)
        self._repo = f"/repos/{repository}"
        self.address = (api.url + self._repo).lower()

    def open_pull_requests(self) -> list[PullRequest]:
        pulls = self._api.pages(Pull, f"{self._repo}/pulls", {"state": "open", **self._page})
        return list({pull.number: pull.value() for pull in pulls}.values())

    def pull_request(self, number: int) -> PullRequest:
        return self._api.get(Pull, f"{self._repo}/pulls/{number}").value()

    def comments(self, number: int) -> list[UserComment]:
        found = self._api.pages(_DatedComment, f"{self._repo}/issues/{number}/comments", self._page)
        return [each.by(each.user) for each in found if each.user]

    def may_write(self, comment: UserComment) -> bool:
        return self._writes(User(login=comment.author))

    def git_credentials(self) -> GitCredentials:
        return GitCredentials("x-access-token", self._api.credentials.token())

    @abstractmethod
    def _who_am_i(self) -> str: ...

    @abstractmethod
    def _writes(self, user: User) -> bool: ...

    @cached_property
    def _login(self) -> str:
        return self._who_am_i().casefold()

    def _own_comments(self, number: int) -> list[Comment]:
        login = self._login
        found = self._api.pages(_Comment, f"{self._repo}/issues/{number}/comments", self._page)
        return [each.value() for each in found if each.user and each.user.login.casefold() == login]

    def _create_comment(self, number: int, body: str) -> Comment:
        path = f"{self._repo}/issues/{number}/comments"
        return self._api.write(_Comment, "POST", path, {"body": body}).value()

    def _edit_comment(self, number: int, comment: int, body: str) -> Comment:
        path = f"{self._repo}/issues/comments/{comment}"
        return self._api.write(_Comment, "PATCH", path, {"body": body}).value()

    def _delete_comment(self, number: int, comment: int) -> None:
        self._api.write(object, "DELETE", f"{self._repo}/issues/comments/{comment}")

    def _read_status(self, place: StatusPlace, context: str) -> Status | None:
        path = f"{self._repo}/commits/{place.commit}/status"
        combined = self._api.get(_Statuses, path, self._page)
        for each in combined.statuses or ():
            if each.context.casefold() == context.casefold() and each.state in tuple(State):
                state = State(each.state)
                return Status(context, state, each.description or "", each.target_url or "")
        return None

    def _write_status(self, pull: PullRequest | None, place: StatusPlace, status: Status) -> None:
        body = {"context": status.context, "state": status.state, "description": status.description}
        if status.url:
            body["target_url"] = status.url
        self._api.write(object, "POST", f"{self._repo}/statuses/{place.commit}", body)
