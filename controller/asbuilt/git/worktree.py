"""The user's own checkout, asked with the user's own settings. Nothing in it is changed."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from asbuilt.core.errors import InputError

_FOR_FETCHING = r"^(remote\.origin\.url|core\.sshcommand|(http|url|credential)\..*)$"
_NAMES_AT_ONCE = 500  # a command line has a limit


class Worktree:
    def __init__(self, root: Path) -> None:
        self._root = root

    def commit(self, name: str) -> str:
        """Empty if there is none of this name."""
        return self._ask("rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}")

    def has(self, commit: str, path: str) -> bool:
        return bool(self._ask("rev-parse", "--verify", "-q", f"{commit}:./{path}"))

    def is_dirty(self) -> bool:
        return bool(self._ask("status", "--porcelain"))

    def remotes(self) -> list[str]:
        listed = self._ask("config", "--get-regexp", r"^remote\..*\.url$")
        return [line.partition(" ")[2] for line in listed.splitlines()]

    def branch(self, name: str) -> str:
        """The branch that `name` is, here or on a remote. Empty if it is none."""
        full = self._ask("rev-parse", "--verify", "-q", "--symbolic-full-name", name)
        if full.startswith("refs/remotes/"):
            return full.split("/", 3)[3]
        return full.removeprefix("refs/heads/") if full.startswith("refs/heads/") else ""

    def changed(self, commit: str) -> list[str]:
        """The paths that differ between a commit and the files as they would be committed."""
        tracked = self._run("diff", "-z", "--name-only", "--no-renames", commit, "--")
        others = self.listed("--others", "--exclude-standard")
        return [name.rstrip("/") for name in (*tracked.split("\0"), *others) if name]

    def listed(self, *options: str) -> list[str]:
        return [each for each in self._run("ls-files", "-z", *options).split("\0") if each]

    def write_staged(self, names: Sequence[str], folder: Path) -> None:
        """Writes these files of the index under `folder`, also if a sparse checkout lacks them."""
        command = ("checkout-index", "--ignore-skip-worktree-bits", f"--prefix={folder}/", "--")
        for start in range(0, len(names), _NAMES_AT_ONCE):
            self._run(*command, *names[start : start + _NAMES_AT_ONCE])

    def write(self, commit: str, folder: Path) -> Path:
        """Writes the commit's files under `folder`, and gives their root."""
        index = {"GIT_INDEX_FILE": str(folder / "index")}
        whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
        (files := folder / "files").mkdir()
        self._run(*whole, "read-tree", commit, environment=index)
        self._run(*whole, "checkout-index", "--all", f"--prefix={files}/", environment=index)
        return files

    def whole_objects(self) -> Path | None:
        """The folder of its objects, unless it lacks some, as a shallow or partial clone does."""
        partial = self._ask("config", "--get-regexp", r"^remote\..*\.promisor$|partialclone$")
        if partial or self._ask("rev-parse", "--is-shallow-repository") != "false":
            return None
        return Path(self._run("rev-parse", "--path-format=absolute", "--git-path", "objects")[:-1])

    def copy_origin(self, bare: Path, refspecs: Sequence[str]) -> bool:
        """Fetches from its `origin` into another repository, and says whether that worked."""
        own = self._ask("config", "--includes", "--local", "-z", "--get-regexp", _FOR_FETCHING)
        settings = [each.partition("\n") for each in own.split("\0") if each]
        # As variables, since a login may be among them, and any process can read arguments.
        environment = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(settings))}
        for index, (key, _, value) in enumerate(settings):
            environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        try:
            self._run(f"--git-dir={bare}", "fetch", "origin", *refspecs, environment=environment)
        except InputError:
            return False
        return True

    def _ask(self, *arguments: str) -> str:
        try:
            return self._run(*arguments).strip()
        except InputError:
            return ""

    def _run(self, *arguments: str, environment: dict[str, str] | None = None) -> str:
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", *arguments],
                cwd=self._root,
                env=os.environ | (environment or {}),
                capture_output=True,
            )
        except OSError as error:
            raise InputError(f"cannot run git: {error.strerror}; install it") from None
        if done.returncode:
            raise InputError(
                f"git failed: {' '.join(done.stderr.decode(errors='replace').split())}"
            )
        return os.fsdecode(done.stdout)
