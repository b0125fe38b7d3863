"""What a stack was last rendered from, which tells whether a commit concerns it."""

from dataclasses import dataclass, field

from asbuilt.git.clone import Clone
from asbuilt.render.files_read import FilesRead
from asbuilt.render.renderer import Renderer


@dataclass(frozen=True, slots=True)
class Rendering:
    revision: str  # the newest commit known to render the same
    first_revision: str  # and the oldest
    settings: str  # names the versions of the definition and its Secrets, not their content
    files: FilesRead = field(default_factory=FilesRead)
    # It remembers the result, random values included.
    renderer: Renderer | None = field(default=None, compare=False, repr=False)

    @property
    def identity(self) -> tuple[str, str]:
        """The same until a commit or an edit could change the result."""
        return self.first_revision, self.settings

    def touched(self, clone: Clone, revision: str) -> bool:
        """Whether another commit could render differently."""
        if revision == self.revision:
            return False
        paths = clone.changed(self.revision, revision)
        return paths is None or self.files.touches(paths)
