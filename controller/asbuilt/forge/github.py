"""GitHub and GitHub Enterprise, with a token or as an app."""

import threading
from typing import ClassVar

from pydantic import AliasPath, BaseModel, Field

from asbuilt.core.errors import InputError
from asbuilt.forge.api import Api, Query
from asbuilt.forge.base import StatusPlace
from asbuilt.forge.budget import Clock, WriteLimits
from asbuilt.forge.hub import HubForge, Label, Permission, Pull, User
from asbuilt.forge.model import ForgeRefusedError, PullRequest, Status

# Later versions leave `merge_commit_sha` out of pull requests.
HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
WRITE_LIMITS = WriteLimits(gap_seconds=1, hourly=500)  # its secondary rate limit

_TOKEN_SECONDS = 50 * 60  # it lasts an hour, and a fetch may be slow


class _Event(BaseModel):
    event: str
    created_at: str
    actor: User | None = None
    label: Label | None = None


class _Viewer(BaseModel):
    login: str = Field(validation_alias=AliasPath("data", "viewer", "login"))


class _App(BaseModel):
    slug: str


class _Installation(BaseModel):
    id: int


class _Grant(BaseModel):
    token: str = Field(repr=False)


class _Size(BaseModel):
    commits: int


class AppKey:
    """The app's own credentials, which serve only to get an installation's."""

    def __init__(self, app_id: str, private_key: bytes, clock: Clock) -> None:
        self._app_id = app_id
        self._private_key = private_key
        self._clock = clock
        self.token()

    def token(self) -> str:
        import jwt  # slow to import, and only apps need it

        now = int(self._clock.now())
        claims = {"iss": self._app_id, "iat": now - 60, "exp": now + 480}
        try:
            return jwt.encode(claims, self._private_key, "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise InputError(
                "githubAppPrivateKey is not an RSA private key; "
                "use the .pem file from the app's settings"
            ) from None

    def expire(self) -> bool:
        return False


class AppInstallation:
    """An installation's tokens, renewed before they run out."""

    def __init__(self, api: Api, installation: str, repository: str) -> None:
        self.api = api  # signed with the AppKey
        self._installation = installation
        self._repository = repository
        self._lock = threading.Lock()
        self._token = ""
        self._renew_at = 0.0

    def token(self) -> str:
        with self._lock:
            if self.api.clock.now() >= self._renew_at:
                if not self._installation:
                    path = f"/repos/{self._repository}/installation"
                    self._installation = str(self.api.get(_Installation, path).id)
                path = f"/app/installations/{self._installation}/access_tokens"
                self._token = self.api.write(_Grant, "POST", path).token
                self._renew_at = self.api.clock.now() + _TOKEN_SECONDS
            return self._token

    def expire(self) -> bool:
        self._renew_at = 0.0
        return True


class GitHub(HubForge):
    comment_limit = 65_000
    _page: ClassVar[Query] = {"per_page": 100}

    def merged_by(self, commit: str) -> list[PullRequest]:
        pulls = self._api.pages(Pull, f"{self._repo}/commits/{commit}/pulls", self._page)
        return [pull.value() for pull in pulls if pull.merged_at]

    def commit_count(self, pull: PullRequest) -> int:
        return self._api.get(_Size, f"{self._repo}/pulls/{pull.number}").commits

    def close(self) -> None:
        super().close()
        if isinstance(self._api.credentials, AppInstallation):
            self._api.credentials.api.close()

    def _who_am_i(self) -> str:
        if isinstance(self._api.credentials, AppInstallation):
            return self._api.credentials.api.get(_App, "/app").slug + "[bot]"
        try:
            return self._api.get(User, "/user").login
        except ForgeRefusedError as error:
            if error.code != 403:
                raise
        # An installation's token, or one from Actions: only GraphQL will say whose it is.
        url = self._api.url.removesuffix("/v3") + "/graphql"
        return self._api.ask(_Viewer, url, {"query": "{ viewer { login } }"}).login

    def _write_status(self, pull: PullRequest | None, place: StatusPlace, status: Status) -> None:
        try:
            super()._write_status(pull, place, status)
        except ForgeRefusedError as error:
            if "maximum number of statuses" not in error.reason:
                raise
            raise ForgeRefusedError(
                f"{error}; push a new commit", error.code, error.reason
            ) from None

    def _labelled_at_head(self, pull: PullRequest, name: str) -> bool:
        events = self._api.pages(_Event, f"{self._repo}/issues/{pull.number}/events", self._page)
        ours = [each for each in events if each.label and each.label.name == name]
        if not ours or (label := ours[-1]).event != "labeled" or not label.actor:
            return False
        # A commit's own dates are its author's to choose. The fork's last push is GitHub's word.
        head = self._api.get(Pull, f"{self._repo}/pulls/{pull.number}").head
        pushed = head.repo and head.repo.pushed_at
        if head.sha != pull.head or not pushed or pushed >= label.created_at:
            return False
        return self._writes(label.actor)

    def _writes(self, user: User) -> bool:
        try:
            path = f"{self._repo}/collaborators/{user.login}/permission"
            return self._api.get(Permission, path).writes
        except ForgeRefusedError as error:
            if error.code != 404:
                raise
            return False
