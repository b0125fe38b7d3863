"""Which paths of a repository a render depended on."""

from collections.abc import Iterable
from dataclasses import dataclass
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
        # Git names a folder itself when it becomes a link or a submodule.
        above = {str(parent) for name in self.files for parent in PurePosixPath(name).parents}
        return any(
            changed in self.files
            or changed in above
            or any(str(parent) in self.folders for parent in PurePosixPath(changed).parents)
            for changed in changed_paths
        )
