"""What all components of one render share."""

from collections.abc import Callable
from dataclasses import dataclass

from asbuilt.core.facts import ClusterFacts
from asbuilt.core.objects import StackId
from asbuilt.render.options import RenderOptions
from asbuilt.render.sops.opener import Opener
from asbuilt.render.source import Tree


@dataclass(frozen=True, slots=True)
class Context:
    tree: Tree
    stack: StackId
    facts: Callable[[], ClusterFacts] | None  # None without a cluster
    options: RenderOptions
    opener: Opener | None = None  # None for a tool that decrypts nothing

    @property
    def namespace(self) -> str:
        """Where objects without one go."""
        return self.options.target_namespace or self.stack.namespace

    @property
    def has_plaintext(self) -> bool:
        return bool(self.opener and self.opener.values)

    def opened(self, data: bytes, name: str) -> bytes:
        """The content of a file that may be encrypted."""
        return self.opener.open(data, name) if self.opener else data
