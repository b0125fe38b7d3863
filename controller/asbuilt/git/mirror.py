"""A bare copy of one remote's branches and tags. It is a cache: if it breaks, it is made again."""

import functools
import os
import re
import shutil
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from asbuilt.core.errors import InputError
from asbuilt.git import redirects
from asbuilt.git.command import Commands, Result, SilentError
from asbuilt.git.errors import MISSING_REF, DamagedError, MissingRefError, RemoteError, remote_fault
from asbuilt.git.remote import Remote

ATTRIBUTES = ".gitattributes"
_REMOTE_HEAD = "refs/remote/HEAD"
# As a pattern, HEAD may be missing, which it is in an empty repository.
_EVERYTHING = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", f"+HEAD*:{_REMOTE_HEAD}*")
# A detached collection would outlive the command, and nobody would reap it.
_SETTINGS = ("-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false")
_REMEMBERED = 256
_OTHER_HASH = re.compile(r"mismatched algorithms: client \w+; server (\w+)")
_REDIRECTED = re.compile(r"returned error: 30[12378]")


class MergeConflictError(InputError):
    """Two commits cannot be merged without a person."""


@dataclass(frozen=True, slots=True)
class Refs:
    """The commits that the remote's names pointed to at one fetch."""

    branches: Mapping[str, str]
    tags: Mapping[str, str]
    default_branch: str  # empty if the remote's HEAD names none


class Mirror:
    """Thread-safe. Fetches take turns; reading never waits for one."""

    def __init__(self, folder: Path, remote: Remote) -> None:
        self._folder = folder
        self._remote = remote
        self._commands = Commands()
        self._fetching = threading.Lock()
        self.damaged = False  # until the next fetch
        self._default_branch = ""
        self._seed = folder.with_name(f"{folder.name}.seed")
        # Many stacks ask the same questions of one commit, and the answers never change.
        self.tree = functools.lru_cache(_REMEMBERED)(self._tree)
        self.changed = functools.lru_cache(_REMEMBERED)(self._changed)
        self.merge = functools.lru_cache(_REMEMBERED)(self._merge)
        self.is_ancestor = functools.lru_cache(_REMEMBERED)(self._is_ancestor)
        self.commit_time = functools.lru_cache(_REMEMBERED)(self._commit_time)
        self.parent = functools.lru_cache(_REMEMBERED)(self._parent)
        self.author = functools.lru_cache(_REMEMBERED)(self._author)
        self.first_parents = functools.lru_cache(16)(self._first_parents)

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def default_branch(self) -> str:
        """As of the last fetch."""
        return self._default_branch

    def fetch(self) -> Refs:
        with self._fetching:
            if self._seed.exists():
                self._use_seed()
            elif self.damaged or self._fetch_into(self._folder).status != 0:
                self._rebuild()
            return self._refs()

    def seed_from(self, other: "Mirror") -> None:
        """Spares the first fetch what another has of this remote, as under an earlier token.

        None of it can be read until a fetch with our own credentials has worked.
        """
        source = other.folder if other.folder.exists() else other._seed
        try:
            ignore = shutil.ignore_patterns("*.lock", "tmp_*", "FETCH_HEAD")
            shutil.copytree(source, self._seed, ignore=ignore, copy_function=os.link)
        except OSError:  # it was in the middle of a fetch, or has had none
            shutil.rmtree(self._seed, ignore_errors=True)

    def ensure(self, commit: str, ref: str = "") -> None:
        """Get a commit that no branch has, by the ref that leads to it or else by its id."""
        if self.find(commit):
            return
        with self._fetching:
            if self.find(commit):  # the fetch that we waited for has brought it
                return
            fetch = functools.partial(
                self._ask_remote, self._folder, "fetch", "--progress", "--no-tags"
            )
            try:
                fetch(names=[ref or commit])
            except MissingRefError:
                if not ref:
                    raise
                fetch(
                    names=[commit]
                )  # GitLab drops the ref of an old merge request, not its commit
        if not self.find(commit):
            raise RemoteError(f"{self._remote.address.url} does not have {commit[:12]} yet")

    def find(self, name: str) -> str | None:
        """The full id of a commit that is here, from its id or the start of it."""
        found = self.attempt(
            "rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}"
        )
        return found.text if found.status == 0 and found.text.startswith(name) else None

    def read(self, *arguments: str, environment: Mapping[str, str] | None = None) -> Result:
        """Run a command that cannot fail on a sound mirror."""
        return self.sound(self.attempt(*arguments, environment=environment))

    def attempt(self, *arguments: str, environment: Mapping[str, str] | None = None) -> Result:
        return self._commands.run([f"--git-dir={self._folder}", *arguments], environment)

    def sound(self, result: Result) -> Result:
        if result.status != 0:
            self.damaged = True
            raise DamagedError(
                f"the mirror of {self._remote.address.url} is damaged, and will be fetched again: "
                f"{result.complaint}"
            )
        return result

    def close(self) -> None:
        """Stop whatever git is doing."""
        self._commands.close()

    def _tree(self, commit: str) -> str:
        return self.read("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}").text

    def _changed(self, old: str, new: str) -> tuple[str, ...]:
        """The files whose checkouts may differ between two commits or trees.

        A rename is both of its paths.
        """
        paths = self._names("diff-tree", old, new)
        # Attributes such as `eol` change how the files beside and below them are written.
        folders = tuple(
            path.removesuffix(ATTRIBUTES) for path in paths if path.split("/")[-1] == ATTRIBUTES
        )
        if folders:
            paths += [path for path in self._names("ls-tree", new) if path.startswith(folders)]
        return tuple(dict.fromkeys(paths))

    def _names(self, command: str, *trees: str) -> list[str]:
        listing = self.read(command, "-r", "-z", "--name-only", "--end-of-options", *trees)
        return os.fsdecode(listing.output).split("\0")[:-1]

    def _merge(self, base: str, head: str) -> str:
        """The tree that merging `head` into `base` would give."""
        options = ("--write-tree", "-z", "--name-only", "--no-messages", "--end-of-options")
        result = self.attempt("merge-tree", *options, base, head)
        tree, *conflicts = os.fsdecode(result.output).rstrip("\0").split("\0")
        if result.status == 1 and tree:
            more = f" and {len(conflicts) - 5} more" if len(conflicts) > 5 else ""
            raise MergeConflictError(
                f"the branch has a merge conflict with its base in {', '.join(conflicts[:5])}"
                f"{more}; merge the base into it, or rebase it"
            )
        if "unrelated histories" in result.complaint:
            raise MergeConflictError("the branch shares no history with its base; rebase it")
        self.sound(result)
        return tree

    def _parent(self, commit: str) -> str | None:
        """Its first, which for a merge is the branch that was merged into."""
        found = self.attempt("rev-parse", "--verify", "-q", "--end-of-options", f"{commit}^")
        return found.text if found.status == 0 else None

    def merge_base(self, base: str, head: str) -> str | None:
        result = self.attempt("merge-base", "--end-of-options", base, head)
        return None if result.status == 1 else self.sound(result).text

    def is_copied_from(self, commit: str, head: str, count: int) -> bool:
        """Whether it is one of the last `count` commits of `head`, as a rebase would copy them."""
        return self._authorship(commit, 1)[0] in self._authorship(head, count)

    def _authorship(self, commit: str, count: int) -> list[str]:
        options = (f"--max-count={count}", "--format=%ae %at %s", "--end-of-options")
        return self.read("log", *options, commit).text.split("\n")

    def _is_ancestor(self, old: str, new: str) -> bool:
        self.read("cat-file", "-e", "--end-of-options", new)  # or a lost mirror would read as no
        return bool(self.find(old)) and self.merge_base(old, new) == old

    def _author(self, commit: str) -> str:
        """The name that the commit gives, which nobody has checked."""
        return self.read("log", "-1", "--format=%an", "--end-of-options", commit).text[:100]

    def _commit_time(self, commit: str) -> float:
        return float(self.read("log", "-1", "--format=%ct", "--end-of-options", commit).text)

    def _first_parents(self, old: str, new: str, most: int) -> tuple[str, ...]:
        """The branch's own commits after `old`, newest first; only `new` if `old` is unknown."""
        if not old or not self.find(old):
            return (new,)
        span = ("--first-parent", f"--max-count={most}", "--end-of-options", f"{old}..{new}")
        return tuple(self.read("rev-list", *span).text.split())

    def _use_seed(self) -> None:
        if self._fetch_into(self._seed).status == 0:
            self._replace_with(self._seed)
        else:
            shutil.rmtree(self._seed, ignore_errors=True)
            self._rebuild()

    def _rebuild(self) -> None:
        """The old copy goes only once the new one is whole, so an outage costs us nothing."""
        fresh = self._folder.with_name(f"{self._folder.name}.new")
        shutil.rmtree(fresh, ignore_errors=True)
        result = self._fetch_into(fresh)
        if other := _OTHER_HASH.search(result.complaint):
            shutil.rmtree(fresh, ignore_errors=True)
            result = self._fetch_into(fresh, other[1])
        if result.status != 0:
            raise RemoteError(f"cannot fetch {self._remote.address.url}: {result.complaint}")
        self._replace_with(fresh)

    def _replace_with(self, fresh: Path) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        fresh.rename(self._folder)
        self.merge.cache_clear()  # those trees were only in the old copy
        self.parent.cache_clear()  # a damaged one may have found none
        self.damaged = False

    def _fetch_into(self, folder: Path, algorithm: str = "sha1") -> Result:
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            options = ("--bare", "--template=", f"--object-format={algorithm}")
            self._commands.run(["init", *options, str(folder)])
            self.merge.cache_clear()
        return self._ask_remote(folder, "fetch", "--progress", "--prune", names=list(_EVERYTHING))

    def _refs(self) -> Refs:
        listing = self.read("for-each-ref", "--format=%(refname) %(*objectname) %(objectname)")
        # An annotated tag has its commit first, then itself.
        commits = {line.split()[0]: line.split()[1] for line in listing.text.splitlines()}
        branches, tags = (
            {ref.removeprefix(kind): to for ref, to in commits.items() if ref.startswith(kind)}
            for kind in ("refs/heads/", "refs/tags/")
        )
        if branches.get(self._default_branch) != commits.get(_REMOTE_HEAD):
            answer = self._ask_remote(self._folder, "ls-remote", "--symref", names=["HEAD"]).text
            named = answer.removeprefix("ref: refs/heads/").partition("\t")[0]
            self._default_branch = named if named in branches else ""
        return Refs(branches, tags, self._default_branch)

    def _ask_remote(self, folder: Path, *command: str, names: list[str]) -> Result:
        """Raises for the other side's faults. What is left is this copy's."""
        arguments = [f"--git-dir={folder}", *_SETTINGS, *command, "--end-of-options"]
        remote = self._remote
        result = self._run_against(remote, arguments, names)
        if result.status != 0 and _REDIRECTED.search(result.complaint):
            remote = redirects.follow(remote)
            result = self._run_against(remote, arguments, names)
        if _OTHER_HASH.search(result.complaint):
            return result
        if result.status != 0 and (fault := remote_fault(result.complaint)):
            if remote.credentials is not self._remote.credentials:
                fault = (
                    f"it redirects to {remote.address.url}, which cannot be fetched without the "
                    "credentials; if that server should have them, make it the source's URL"
                )
            kind = MissingRefError if MISSING_REF.search(result.complaint) else RemoteError
            raise kind(f"cannot fetch {self._remote.address.url}: {fault}")
        return result

    def _run_against(self, remote: Remote, arguments: list[str], names: list[str]) -> Result:
        url = remote.address.url
        try:
            with remote.environment() as environment:
                command = [*arguments, url, *names]
                return self._commands.run(command, environment, remote.silence_seconds)
        except SilentError as error:
            raise RemoteError(
                f"cannot fetch {url}: {error}; check that the server is up"
            ) from error
