"""What merging a pull request would give, and which stacks that concerns."""

from dataclasses import dataclass
from typing import Self

from asbuilt.api.resource import StackResource
from asbuilt.forge.model import PullRequest
from asbuilt.git.clone import Clone
from asbuilt.git.mirror import MergeConflictError
from asbuilt.review.life import Life
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.rendering import Rendering


@dataclass(frozen=True, slots=True)
class Merge:
    """A pull request merged into its base, in one clone."""

    base: str
    tree: str  # empty after a conflict
    paths: tuple[str, ...]
    conflict: str = ""
    landed: bool = False  # the base has its changes already

    @classmethod
    def of(cls, clone: Clone, base: str, pull: PullRequest) -> Self:
        mirror = clone.mirror
        clone.ensure(pull.head, pull.head_ref)
        try:
            tree = mirror.merge(base, pull.head)
        except MergeConflictError as conflict:
            paths = mirror.changed(mirror.merge_base(base, pull.head) or base, pull.head)
            return cls(base, "", paths, str(conflict))
        if paths := mirror.changed(base, tree):
            return cls(base, tree, paths)
        fork_point = mirror.merge_base(base, pull.head) or base
        landed = fork_point == pull.head or bool(mirror.changed(fork_point, pull.head))
        return cls(base, tree, (), landed=landed)

    def changed_since(self, earlier: "Merge", clone: Clone, head: str) -> tuple[str, ...] | None:
        """The paths that differ in the base or the result. None if that cannot be told."""
        in_base = clone.changed(earlier.base, self.base)
        if in_base is None or not (self.tree and earlier.tree) or self.paths != earlier.paths:
            return None
        # Merged again, since a mirror that was fetched anew lacks the tree.
        return (*in_base, *clone.mirror.changed(clone.mirror.merge(earlier.base, head), self.tree))


@dataclass(frozen=True, slots=True)
class Candidate:
    """A stack that follows a pull request's base."""

    definition: StackDefinition
    clone: Clone
    merge: Merge
    applied: str = ""  # the commit that it is at
    rendering: Rendering | None = None  # its last
    error: str = ""  # why it has no plan of its own just now
    obstacle: str = ""  # why none can be tried for the pull request either
    stack: StackResource | None = None  # what the definition came from, in the controller
    life: Life | None = None  # what the pull request does to that Stack itself
    was: StackDefinition | None = None  # where it edits the Stack
    kept_until: str = ""  # where it removes the Stack, and its set cannot do so yet

    @property
    def is_surely_touched(self) -> bool:
        if self.life:
            return True
        if self.rendering:
            touched = self.rendering.files.touches(self.merge.paths)
            return touched or (bool(self.error) and self.definition.is_under(self.merge.paths))
        return self.definition.is_under(self.merge.paths)

    @property
    def may_be_affected(self) -> bool:
        """Nobody knows which files a broken stack reads, so it is tried."""
        unknown = not self.obstacle and (bool(self.error) or not self.rendering)
        return bool(self.merge.paths) and (unknown or self.is_surely_touched)
