"""One repository under one credential: its mirror, its forge, and what the last poll found."""

import functools
import hashlib
import shutil
import threading
from collections.abc import Mapping
from pathlib import Path

from asbuilt.api.stack import StackSpec
from asbuilt.core.errors import AsbuiltError, InputError
from asbuilt.core.objects import StackId
from asbuilt.forge.connect import connect
from asbuilt.forge.model import ForgeKind, PullRequest
from asbuilt.git.checkouts import Checkouts
from asbuilt.git.mirror import Mirror, Refs
from asbuilt.git.remote import Address, Credentials, Remote, Scheme
from asbuilt.server.runtime.settings import Settings

WEBHOOK_SECRET = "webhookSecret"


def source_key(spec: StackSpec, secret: Mapping[str, bytes]) -> str:
    """The same only for Stacks that can prove the same right to the same repository."""
    credential = sorted(item for item in secret.items() if item[0] != WEBHOOK_SECRET)
    forge = spec.forge and (spec.forge.chosen, spec.forge.site.api_url)
    return hashlib.sha256(repr((spec.source.url, forge, credential)).encode()).hexdigest()


class Source:
    def __init__(
        self, key: str, spec: StackSpec, secret: Mapping[str, bytes], settings: Settings, home: Path
    ) -> None:
        self.key = key
        self.address = Address.parse(spec.source.url)
        if self.address.scheme is Scheme.FILE and not settings.allow_local_repos:
            raise InputError(
                f"{spec.source.url} is on the controller's own disk; use an HTTP(S) or SSH URL, "
                "or run the controller with --allow-local-repos"
            )
        self._secret = secret
        credentials = Credentials(
            self._login, *(secret.get(name, b"") for name in ("ca.crt", "identity", "known_hosts"))
        )
        remote = Remote(self.address, credentials, settings.git_timeout)
        kind = ForgeKind(spec.forge.chosen) if spec.forge else None
        api_url = spec.forge.site.api_url if spec.forge else None
        self.forge = connect(spec.source.url, kind, api_url, secret)
        self.project = self.forge.address if self.forge else ""
        self._folder = home
        self.mirror = Mirror(home / "mirror", remote)
        self.checkouts = Checkouts(home / "trees", self.mirror)
        self.changed = functools.lru_cache(16)(self._changed)
        # The stacks that one commit touches all ask the same.
        self.merged_by = functools.lru_cache(512)(self._merged_by)

        self.stacks: dict[StackId, float] = {}  # with the interval that each asks for
        self.refs: Refs | None = None
        self.fetched_at = 0.0  # when the last fetch began, whether or not it worked
        self.git_error: AsbuiltError | None = None
        self.pulls: Mapping[int, PullRequest] | None = None  # the open ones
        self.listed_at = 0.0
        self.forge_error: AsbuiltError | None = None
        self.refusal = ""  # of a comment or a status
        self.noticed: Mapping[int, object] | None = None  # the pull requests as last acted on
        self.noticing = threading.Lock()
        self._found: dict[str, str] = {}
        self._finding = threading.Lock()

    def __str__(self) -> str:
        return self.address.url

    def branch_of(self, spec: StackSpec) -> str:
        """Empty for a Stack that follows a tag or a commit."""
        if spec.source.ref:
            return spec.source.ref.branch or ""
        return self.refs.default_branch if self.refs else ""

    def head_of(self, spec: StackSpec) -> str:
        """The commit that the Stack's ref points to."""
        ref = spec.source.ref
        if ref and ref.commit:
            return self.commit(ref.commit)
        if self.refs is None:
            raise self.git_error or AsbuiltError(f"{self} has not been fetched yet")
        if ref and ref.tag:
            found, wanted = self.refs.tags.get(ref.tag), f"tag {ref.tag}"
        else:
            branch = self.branch_of(spec)
            found = self.refs.branches.get(branch)
            wanted = f"branch {branch}" if branch else "default branch"
        if found is None:
            raise InputError(f"{self} has no {wanted}; push it, or set spec.source.ref")
        return found

    def target_of(self, spec: StackSpec) -> str:
        return self.commit(spec.pin) if spec.pin else self.head_of(spec)

    def commit(self, name: str) -> str:
        """From the mirror alone, so that a rollback needs no remote."""
        with self._finding:
            if found := self._found.get(name) or self.mirror.find(name):
                self._found[name] = found
                return found
        raise self.git_error or InputError(f"no branch or tag of {self} has a commit {name}")

    def close(self, *, erase: bool) -> None:
        self.mirror.close()
        if erase:
            shutil.rmtree(self._folder, ignore_errors=True)
        if self.forge:
            self.forge.close()

    def _changed(self, old: str, new: str) -> tuple[str, ...] | None:
        """None if the old commit is no longer known, as after a force-push and a lost mirror."""
        return self.mirror.changed(old, new) if old and self.mirror.find(old) else None

    def _merged_by(self, commit: str) -> list[PullRequest]:
        return self.forge.merged_by(commit) if self.forge else []

    def _login(self) -> tuple[str, str] | None:
        username, password = (
            self._secret.get(name, b"").strip().decode(errors="replace")
            for name in ("username", "password")
        )
        if self.forge and not (username and password):
            given = self.forge.git_credentials()
            return given.username, given.password
        return (username or "git", password) if password else None
