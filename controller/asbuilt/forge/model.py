"""What asbuilt needs of a forge. Every method may raise the errors below, and is thread-safe."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from asbuilt.core.errors import AsbuiltError, TemporaryError

PLAN_LABEL = "asbuilt/plan"


class ForgeKind(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"
    GITEA = "gitea"


class ForgeUnavailableError(TemporaryError):
    """The forge is down or has asked for a pause. Calls fail at once until the pause is over."""


class ForgeRefusedError(AsbuiltError):
    """The forge understood and said no, as for a wrong token or a missing repository."""

    def __init__(self, message: str, code: int, reason: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason  # the forge's own words


@dataclass(frozen=True, slots=True)
class PullRequest:
    number: int
    head: str  # the commit
    head_ref: str  # where the base repository keeps it, such as refs/pull/7/head
    base: str  # the branch's name
    labels: frozenset[str] = frozenset()
    fork: bool = False
    open: bool = True
    merge_commit: str = ""  # the base's tip right after the merge; empty unless merged
    url: str = ""
    updated: str = field(default="", compare=False)  # moves with any activity, ours included
    branch: str = field(default="", compare=False)  # the head's name, which its author chose
    author: str = field(default="", compare=False)  # a login; empty if the account is gone


@dataclass(frozen=True, slots=True)
class Comment:
    id: int
    body: str
    url: str = ""


@dataclass(frozen=True, slots=True)
class UserComment:
    """Anyone's comment, with what decides whether to act on it."""

    id: int
    body: str
    author: str  # the login
    created: float  # in seconds since the epoch
    edited: bool = False  # whoever may push can edit it, and its author stays the same
    author_id: int = 0  # only on GitLab


class State(StrEnum):
    PENDING = "pending"
    SUCCESS = "success"
    FAILURE = "failure"


@dataclass(frozen=True, slots=True)
class Status:
    context: str  # asbuilt/<cluster>
    state: State
    description: str  # cut to what the forge takes
    url: str = ""


@dataclass(frozen=True, slots=True)
class GitCredentials:
    username: str
    password: str = field(repr=False)


class Forge(Protocol):
    """One repository, as one account. Keep it between polls: it remembers ETags and pauses."""

    @property
    def address(self) -> str:
        """The repository in the API: the same over SSH and HTTP, and for any token."""

    @property
    def comment_limit(self) -> int:
        """The most bytes of UTF-8 in a comment."""

    @property
    def remaining(self) -> int | None:
        """Requests left in the rate limit, if the forge tells."""

    def open_pull_requests(self) -> list[PullRequest]:
        """All of them, whatever their base, for one request a page."""

    def pull_request(self, number: int) -> PullRequest:
        """Open or not."""

    def merged_by(self, commit: str) -> list[PullRequest]:
        """The merged pull requests that brought a commit of the base branch.

        Only a merge's resulting tip is sure to match, not the earlier commits of a rebase.
        """

    def commit_count(self, pull: PullRequest) -> int:
        """How many commits it has of its own, and so the most that a rebase adds to the base."""

    def find_comment(self, number: int, marker: str) -> Comment | None:
        """The comment by this account that has `marker` as one of its lines."""

    def comments(self, number: int) -> list[UserComment]:
        """All in its conversation, oldest first, but those of deleted accounts."""

    def may_write(self, comment: UserComment) -> bool:
        """Whether its author has write access now."""

    def put_comment(self, number: int, marker: str, body: str) -> Comment:
        """Create or edit that comment, unless it says so already. Safe to repeat after an error."""

    def set_status(self, pull: PullRequest, status: Status) -> None:
        """Put a status on the head, unless it is there already."""

    def set_branch_status(self, commit: str, branch: str, status: Status) -> None:
        """The same for a commit of a branch, such as a merge."""

    def vouched(self, pull: PullRequest, label: str = PLAN_LABEL) -> bool:
        """Whether someone with write access set the label after this head was pushed.

        Asking again about an unchanged pull request costs no request.
        """

    def git_credentials(self) -> GitCredentials:
        """For Git over HTTP. Ask before each fetch: an app's token lasts an hour."""

    def close(self) -> None: ...
