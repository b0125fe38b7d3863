"""A mirror with its checkouts, asked about commits that it may have lost."""

import functools

from asbuilt.git.checkouts import Checkouts
from asbuilt.git.mirror import MergeConflictError, Mirror, Refs

_REMEMBERED = 1024


class Clone:
    """After a force-push and a lost cache, a commit that the cluster still names can be gone.

    The mirror takes a missing commit for damage, so these questions first look for it.
    """

    def __init__(self, mirror: Mirror, checkouts: Checkouts) -> None:
        self.mirror, self.checkouts = mirror, checkouts
        self.find = functools.lru_cache(_REMEMBERED)(mirror.find)

    def fetch(self) -> Refs:
        try:
            return self.mirror.fetch()
        finally:
            self.find.cache_clear()

    def ensure(self, commit: str, ref: str) -> None:
        """Get a commit that no branch has."""
        if not self.find(commit):
            self.mirror.ensure(commit, ref)
            self.find.cache_clear()

    def changed(self, old: str, new: str) -> tuple[str, ...] | None:
        """The paths that differ. None if that cannot be told, because `old` is not here."""
        return self.mirror.changed(old, new) if old and self.find(old) else None

    def has_ancestor(self, commit: str, ancestor: str) -> bool:
        """A commit is its own ancestor."""
        known = bool(commit and ancestor and self.find(commit))
        return known and self.mirror.is_ancestor(ancestor, commit)

    def has_changes_of(self, commit: str, head: str) -> bool:
        """Whether merging `head` would add nothing, as after a squash, a rebase or a rewording."""
        if not (commit and head and self.find(commit) and self.find(head)):
            return False
        try:
            return self.mirror.merge(commit, head) == self.mirror.tree(commit)
        except MergeConflictError:
            return False
