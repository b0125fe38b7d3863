"""One repository under one credential: its clone, its forge, and what the last polls found."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from asbuilt.api.forge import forge_of
from asbuilt.api.stack import StackSpec
from asbuilt.core.errors import AsbuiltError, InputError
from asbuilt.core.secret_data import text_of
from asbuilt.core.signers import Signers
from asbuilt.forge.model import Forge, PullRequest
from asbuilt.git.checkouts import Checkouts
from asbuilt.git.clone import Clone
from asbuilt.git.identity import RepositoryId
from asbuilt.git.mirror import Mirror, Refs
from asbuilt.git.remote import Address, Credentials, Remote, Scheme
from asbuilt.git.signatures import Signatures
from asbuilt.review.merges import MergeHistory
from asbuilt.server.runtime.queue import Clock
from asbuilt.server.runtime.settings import Settings

WEBHOOK_SECRET = "webhookSecret"
_MOST_TAGS = 20
SecretData = Mapping[str, bytes]


@dataclass(frozen=True, slots=True)
class Fetched:
    refs: Refs | None = None  # of the last fetch that worked
    error: AsbuiltError | None = None
    tried_at: float | None = None  # when the last fetch began
    worked_at: float | None = None  # when the last that worked began
    moved_at: float = 0.0  # when the last that found something new ended


@dataclass(frozen=True, slots=True)
class Listed:
    pulls: Mapping[int, PullRequest] | None = None  # the open ones; None until a listing works
    error: AsbuiltError | None = None
    worked_at: float = 0.0


@dataclass(eq=False)
class Repository:
    url: str
    clone: Clone
    forge: Forge | None
    clock: Clock
    folder: Path | None = None
    # Each is replaced whole, and only by its poll job.
    fetched: Fetched = field(default_factory=Fetched)
    listed: Listed = field(default_factory=Listed)

    def __post_init__(self) -> None:
        self.id = RepositoryId.of(self.url)
        self._signatures = Signatures(self.clone.mirror)
        self.project = self.forge.address if self.forge else ""
        self.merges = MergeHistory(self.clone, self.forge, self.clock) if self.forge else None

    def __str__(self) -> str:
        return self.url

    @property
    def default_branch(self) -> str:
        return refs.default_branch if (refs := self.fetched.refs) else ""

    def branch_of(self, spec: StackSpec) -> str:
        """Empty for a Stack that follows a tag or a commit."""
        return (spec.source.ref.branch or "") if spec.source.ref else self.default_branch

    def head_of(self, spec: StackSpec) -> str:
        """The commit that the Stack's ref points to."""
        ref, fetched = spec.source.ref, self.fetched
        if ref and ref.commit:
            return self._commit(ref.commit)
        if fetched.refs is None:
            raise fetched.error or AsbuiltError(f"{self} has not been fetched yet")
        if ref and ref.tag:
            found, wanted = fetched.refs.tags.get(ref.tag), f"tag {ref.tag}"
        else:
            branch = self.branch_of(spec)
            found = fetched.refs.branches.get(branch)
            wanted = f"branch {branch}" if branch else "default branch"
        if found is None:
            raise InputError(f"{self} has no {wanted}; push it, or set spec.source.ref")
        return found

    def revision_of(self, spec: StackSpec) -> str:
        """The commit that the Stack is to be at."""
        return self._commit(spec.pin) if spec.pin else self.head_of(spec)

    def refusal(self, spec: StackSpec, commit: str, signers: Signers) -> str:
        """Why `source.verify` does not let this commit through, or ""."""
        if not spec.source.verify:
            return ""
        followed, refs = spec.source.ref and spec.source.ref.tag, self.fetched.refs
        tags = [name for name, to in refs.tags.items() if to == commit] if refs and followed else []
        # Other tags speak only for an earlier release, which a pin or a repair may need.
        tags = [followed] if followed in tags and followed else tags[:_MOST_TAGS]
        return self._signatures.refusal(commit, signers, tags)

    def close(self, *, erase: bool) -> None:
        self.clone.mirror.close()
        if erase and self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
        if self.forge:
            self.forge.close()

    def _commit(self, name: str) -> str:
        """From the mirror alone, so that a rollback needs no remote."""
        if found := self.clone.find(name):
            return found
        raise self.fetched.error or InputError(f"no branch or tag of {self} has a commit {name}")


def repository_key(spec: StackSpec, secret: SecretData) -> str:
    """The same only for Stacks that can prove the same right to the same repository."""
    credential = sorted(item for item in secret.items() if item[0] != WEBHOOK_SECRET)
    forge = spec.forge and (spec.forge.chosen, spec.forge.site.api_url)
    return hashlib.sha256(repr((spec.source.url, forge, credential)).encode()).hexdigest()


def open_repository(
    spec: StackSpec, secret: SecretData, folder: Path, settings: Settings, clock: Clock
) -> Repository:
    """Makes no request."""
    address = Address.parse(spec.source.url)
    if address.scheme is Scheme.FILE and not settings.allow_local_repos:
        raise InputError(
            f"{spec.source.url} is on the controller's own disk; use an HTTP(S) or SSH URL, "
            "or run the controller with --allow-local-repos"
        )
    username, password = (
        text_of(secret.get(name, b"").strip(), name, "the source Secret")
        for name in ("username", "password")
    )

    def login() -> tuple[str, str] | None:
        if forge and not (username and password):
            given = forge.git_credentials()
            return given.username, given.password
        return (username or "git", password) if password else None

    files = (secret.get(name, b"") for name in ("ca.crt", "identity", "known_hosts"))
    remote = Remote(address, Credentials(login, *files), settings.git_timeout)
    forge = forge_of(spec, secret)
    mirror = Mirror(folder / "mirror", remote)
    clone = Clone(mirror, Checkouts(folder / "trees", mirror))
    return Repository(spec.source.url, clone, forge, clock, folder)
