"""A clone for one CI job. The job's own checkout can be shallow, a trial merge, another branch or
missing, so the commits come from the forge. The checkout only saves downloads, and is not changed.
"""

from pathlib import Path

from asbuilt.core.errors import InputError
from asbuilt.git.checkouts import Checkouts
from asbuilt.git.clone import Clone
from asbuilt.git.command import Commands, check_installed
from asbuilt.git.errors import RemoteError
from asbuilt.git.mirror import Mirror
from asbuilt.git.remote import Remote
from asbuilt.git.worktree import Worktree

_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


class JobClone(Clone):
    def __init__(self, folder: Path, remote: Remote, checkout: Worktree | None) -> None:
        check_installed()
        mirror = Mirror(folder / "mirror", remote)
        super().__init__(mirror, Checkouts(folder / "checkouts", mirror))
        self._url, self._checkout = remote.address.url, checkout
        Commands().run(["init", "--bare", "--template=", str(mirror.folder)])
        if objects := checkout and checkout.whole_objects():
            (mirror.folder / "objects" / "info" / "alternates").write_bytes(bytes(objects) + b"\n")

    def update(self, head: str, head_ref: str, base: str, given: str | None = None) -> str:
        """Fetches a pull request's head and its base branch, and gives the commit to merge into.

        That is the branch's tip, unless the user has `given` another.
        """
        failure = self._fetch(head, head_ref)
        self.find.cache_clear()
        if given is None:
            # What the checkout has of the branch may be old, so that never stands in.
            commit = "" if failure else self._commit(f"refs/heads/{base}")
        else:
            commit = self._given(given)
        if commit and self.find(head):
            return commit
        if failure:
            raise RemoteError(
                f"cannot fetch the pull request and its base {base} from {self._url}: {failure}; "
                "let the token read the repository, or check out the whole history and add --base"
            )
        if not commit and given is not None:
            raise InputError(f"--base {given!r} is no commit of this repository; check the name")
        if not commit:
            raise InputError(f"{self._url} has no branch {base}; name the base with --base")
        raise RemoteError(f"{self._url} does not have {head[:12]} yet; run the job again")

    def has(self, commit: str, path: str) -> bool:
        """Whether something is at this path. One that leads through a link may be."""
        parts = [] if path == "." else path.split("/")
        for depth in range(1, len(parts) + 1):
            arguments = ("--format=%(objectmode)", commit, "--", "/".join(parts[:depth]))
            mode = self.mirror.read("--literal-pathspecs", "ls-tree", *arguments).text
            if mode != "040000":
                return bool(mode)
        return True

    def _fetch(self, head: str, head_ref: str) -> str:
        """Why that failed, or nothing."""
        try:
            self.fetch()
            self.ensure(head, head_ref)
        except RemoteError as error:
            # A forge may serve Git only over SSH, which the checkout then knows how to use.
            refs = (*_BRANCHES_AND_TAGS, f"+{head_ref}*:{head_ref}*")
            if not (self._checkout and self._checkout.copy_origin(self.mirror.folder, refs)):
                # The advice after the cause is about a Stack's Secret.
                return str(error).removeprefix(f"cannot fetch {self._url}: ").partition("; ")[0]
        return ""

    def _given(self, name: str) -> str:
        in_checkout = self._checkout.commit(name) if self._checkout else ""
        names = (in_checkout, name, f"refs/heads/{name.removeprefix('origin/')}")
        return next(filter(None, map(self._commit, filter(None, names))), "")

    def _commit(self, name: str) -> str:
        revision = f"{name}^{{commit}}"
        return self.mirror.attempt("rev-parse", "--verify", "-q", "--end-of-options", revision).text
