"""Which paths of a repository a render depended on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath


@dataclass(frozen=True, slots=True)
class FilesRead:
    """Paths are relative to the repository, whose root is `.`."""

    # Read, or looked for in vain: creating one of those changes the result too.
    files: frozenset[str] = frozenset()
    # Listed, so anything under them counts.
    folders: frozenset[str] = frozenset()

    def touches(self, changed_paths: Iterable[str]) -> bool:
        """Whether a change to these paths could change the render."""
        if not (self.files or self.folders):
            return False
        # Git names a folder itself when it becomes a link or a submodule.
        named = self.files.union(*map(_parents, self.files))
        return any(
            changed in named or not self.folders.isdisjoint(_parents(changed))
            for changed in changed_paths
        )


@lru_cache(maxsize=1 << 16)  # each deployer of an expansion asks about the same changes
def _parents(path: str) -> tuple[str, ...]:
    return tuple(map(str, PurePosixPath(path).parents))
