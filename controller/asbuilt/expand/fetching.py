"""Fetches one commit of a Git repository, and keeps its files in a cache."""

import contextlib
import re
import shutil
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from asbuilt.core import limits
from asbuilt.core.errors import InputError
from asbuilt.core.hashing import digest
from asbuilt.core.objects import StackId
from asbuilt.expand import settings
from asbuilt.expand.scope import GitRef
from asbuilt.git.remote import Address, Credentials, Remote
from asbuilt.render import programs
from asbuilt.render.options import RenderOptions

_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_KEPT_SECONDS = 7 * 24 * 3600
_MOST_FILES = 250_000
_BLOCK_BYTES = 512  # the unit of `ulimit -f`


class Fetched(NamedTuple):
    root: Path
    commit: str


class Fetcher:
    """Asks for each ref once, so that both commits of an expansion see the same files."""

    def __init__(self, cache: Path, options: RenderOptions, stack: StackId) -> None:
        self._cache, self._options, self._stack = cache, options, stack
        self._lock = threading.Lock()
        self._turns: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._results: dict[tuple[str, str, bool], Fetched | str] = {}

    def remote(self, url: str, ref: GitRef, login: Mapping[str, str]) -> Fetched:
        mirrored = self._options.mirrored(url)
        address = Address.parse(mirrored)
        self._options.check_host(mirrored, None)
        if not login or mirrored != url:  # a mirror gets no other server's login
            return self._once(mirrored, ref, own=False)
        return self._once(url, ref, Remote(address, _credentials(login)), own=False)

    def local(self, folder: Path, ref: GitRef) -> Fetched:
        """From the repository that is being expanded."""
        return self._once(f"file://{folder}", ref, own=True)

    def _once(self, url: str, ref: GitRef, login: Remote | None = None, *, own: bool) -> Fetched:
        key = url, ref.name, bool(login)
        with self._lock:
            turn = self._turns[url]
        with turn:
            if key not in self._results:
                if len(self._results) >= settings.REPOSITORIES:
                    limit = f"the limit of {settings.REPOSITORIES} Git repositories and refs"
                    raise InputError(f"{url} is past {limit}; expand a smaller path")
                try:
                    self._results[key] = self._fetch(url, ref, login, own=own)
                except programs.ProgramError as error:
                    self._results[key] = _explained(error.complaint)
                except (InputError, OSError) as error:
                    self._results[key] = str(error)
        if isinstance(result := self._results[key], str):
            raise InputError(f"cannot fetch {ref.name or 'HEAD'} of {url}: {result}")
        return result

    def _fetch(self, url: str, ref: GitRef, login: Remote | None, *, own: bool) -> Fetched:
        def place_of(commit: str) -> Path:
            # The cache asks for no login, so what needed one is kept for this stack alone.
            return self._cache / digest([url, commit, *(self._stack if login else ())])

        self._cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        with contextlib.ExitStack() as held:
            work = held.enter_context(tempfile.TemporaryDirectory(prefix="new-", dir=self._cache))
            variables = held.enter_context(login.environment()) if login else {}
            git = _Git(Path(work).resolve(), self._options, variables, own=own)
            name, commit = "", ref.name
            listing = commit
            if not (_COMMIT.fullmatch(commit) and len(commit) >= 40):
                listing = git.run("ls-remote", "--end-of-options", url)
                name, commit = _resolved(listing, ref)
            algorithm = "sha256" if re.match("[0-9a-f]{64}", listing) else "sha1"
            git.run("init", "--bare", "--template=", f"--object-format={algorithm}")
            if not (name or len(commit) >= 40):  # only the whole history tells the rest of an id
                git.fetch(url, "+refs/*:refs/all/*")
                commit = git.run("rev-parse", "--verify", f"{commit}^{{commit}}").strip()
            elif not place_of(commit).is_dir():
                git.fetch("--depth=1", url, name or commit)
                commit = git.run("rev-parse", "FETCH_HEAD^{commit}").strip()
            if not (place := place_of(commit)).is_dir():
                keep(git.check_out(commit), place)
        place.touch()
        return Fetched(place, commit)


class _Git:
    """With the user's own logins on the command line, and only `login` in the controller."""

    def __init__(
        self, home: Path, options: RenderOptions, login: Mapping[str, str], *, own: bool
    ) -> None:
        restricted = options.allowed_hosts is not None
        self._home = home
        self._env = programs.environment(home, options.allowed_hosts) | {
            "GIT_ALLOW_PROTOCOL": "file" if own else "http:https" + ":ssh:file" * (not restricted),
            "GIT_DIR": str(home / "git"),
            "GIT_INDEX_FILE": str(home / "index"),
            "GIT_LFS_SKIP_SMUDGE": "1",
        }
        self._env |= login
        self._env.pop("GIT_WORK_TREE", None)
        # With one pack for all that comes, a limit on a file is a limit on the download.
        self._settings = ["-c", "fetch.unpackLimit=1", "-c", "core.autocrlf=false"]
        self._settings += ["-c", "http.followRedirects=false"] * restricted

    def run(self, *arguments: str) -> str:
        limit = f'ulimit -f {settings.DOWNLOAD_BYTES // _BLOCK_BYTES} && exec git "$@"'
        command = ["sh", "-c", limit, "git", *self._settings, *arguments]
        return programs.run(command, self._env, self._home).decode(errors="replace")

    def fetch(self, *arguments: str) -> None:
        try:
            self.run("fetch", "--quiet", "--no-tags", "--no-auto-gc", *arguments)
        except programs.ProgramError:
            packs = (self._home / "git" / "objects" / "pack").iterdir()
            if any(each.stat().st_size >= settings.DOWNLOAD_BYTES for each in packs):
                raise InputError(f"the download is past {_limit()}") from None
            raise

    def check_out(self, commit: str) -> Path:
        listing = self.run("ls-tree", "-r", "--format=%(objectsize)", commit).split()
        size = sum(int(each) for each in listing if each.isdigit())
        if size > settings.DOWNLOAD_BYTES or len(listing) > _MOST_FILES:
            raise InputError(f"its files are past {_limit()}, or of {_MOST_FILES:,} files")
        (files := self._home / "files").mkdir()
        self.run(f"--work-tree={files}", "read-tree", "--reset", "-u", commit)
        return files


def _credentials(login: Mapping[str, str]) -> Credentials:
    username, password = (login.get(key, "").strip() for key in ("username", "password"))
    return Credentials(
        lambda: (username or "git", password) if password else None,
        (login.get("ca.crt") or login.get("caFile", "")).encode(),
        login.get("identity", "").encode(),
        login.get("known_hosts", "").encode(),
    )


def keep(files: Path, place: Path) -> None:
    """Moves them into the cache, and drops what has long gone unused there."""
    try:
        files.rename(place)
    except OSError:
        if not place.is_dir():  # or else another process was quicker
            raise
    for entry in place.parent.iterdir():
        with contextlib.suppress(OSError):  # another process may be at it too
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                # Renamed first, so that half of a tree is never taken for all of it.
                shutil.rmtree(entry.rename(entry.with_suffix(".old")))


def _resolved(listing: str, ref: GitRef) -> tuple[str, str]:
    """The ref's full name and its commit; no name for a commit's id."""
    pairs = (line.split("\t") for line in listing.splitlines())
    # An annotated tag is listed again after itself, with its commit.
    commits = {name.removesuffix("^{}"): commit for commit, name in pairs}
    wanted = ref.name or "HEAD"
    if ref.pick:
        tags = [name[len("refs/tags/") :] for name in commits if name.startswith("refs/tags/")]
        wanted = f"refs/tags/{ref.pick(tags) or ''}"
    for place in ("", "refs/heads/", "refs/tags/", "refs/remotes/origin/"):
        if place + wanted in commits:
            return place + wanted, commits[place + wanted]
    if _COMMIT.fullmatch(wanted):
        return "", wanted
    raise InputError("no tag is in that range" if ref.pick else "there is no such branch or tag")


def _limit() -> str:
    return f"the limit of {settings.DOWNLOAD_BYTES / limits.MIB:g} MiB"


def _explained(complaint: str) -> str:
    said = [line for line in complaint.splitlines() if not line.startswith(("remote:", "hint:"))]
    words = re.sub("fatal: |error: ", "", " ".join(" ".join(said).split()))[:400]
    return f"{words}; check the address and the access, or give a --mirror"
