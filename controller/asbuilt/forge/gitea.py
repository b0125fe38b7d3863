"""Gitea, and Forgejo."""

from typing import ClassVar

from pydantic import BaseModel, ValidationError

from asbuilt.forge.api import Query
from asbuilt.forge.hub import HubForge, Label, Permission, Pull, User
from asbuilt.forge.model import ForgeRefusedError, PullRequest


class _Event(BaseModel):
    id: int = 0
    type: str
    body: str = ""  # "1" for a label that was added; JSON for a push
    user: User | None = None
    label: Label | None = None


class _Push(BaseModel):
    commit_ids: list[str] | None = None  # the new head is last


class Gitea(HubForge):
    _page: ClassVar[Query] = {"limit": 50}

    def merged_by(self, commit: str) -> list[PullRequest]:
        try:
            return [self._api.get(Pull, f"{self._repo}/commits/{commit}/pull").value()]
        except ForgeRefusedError as error:
            if error.code != 404:
                raise
        # A repository that the token can no longer see gives 404 too; that is no direct push.
        self._api.get(object, f"{self._repo}/pulls", {"limit": 1})
        return []

    def commit_count(self, pull: PullRequest) -> int:
        query = {**self._page, "verification": "false", "files": "false"}
        return len(self._api.pages(object, f"{self._repo}/pulls/{pull.number}/commits", query))

    def _who_am_i(self) -> str:
        return self._api.get(User, "/user").login

    def _labelled_at_head(self, pull: PullRequest, name: str) -> bool:
        timeline = f"{self._repo}/issues/{pull.number}/timeline"
        events = self._api.numbered_pages(_Event, timeline, self._page)  # oldest first
        labelled = [
            index
            for index, event in enumerate(events)
            if event.type == "label" and event.label and event.label.name == name
        ]
        if not labelled or (label := events[labelled[-1]]).body != "1" or not label.user:
            return False
        pushes = [index for index, event in enumerate(events) if event.type == "pull_push"]
        earlier = [index for index in pushes if index < labelled[-1]]
        # A label given on opening comes just before the opener's own commits.
        own = [index for index in pushes[:1] if events[index].user == label.user]
        seen = earlier[-1:] or own
        return bool(seen) and _head(events[seen[0]]) == pull.head and self._writes(label.user)

    def _writes(self, user: User) -> bool:
        try:
            path = f"{self._repo}/collaborators/{user.login}/permission"
            return self._api.get(Permission, path).writes
        except ForgeRefusedError as error:
            if error.code not in (403, 404):
                raise
        # Only an admin may ask about others, but anyone may list who can be assigned.
        return user in self._api.pages(User, f"{self._repo}/assignees")


def _head(push: _Event) -> str:
    try:
        return (_Push.model_validate_json(push.body).commit_ids or [""])[-1]
    except ValidationError:
        return ""
