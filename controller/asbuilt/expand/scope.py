"""What a follower may ask while it resolves a deployer."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from asbuilt.core.errors import Origin
from asbuilt.core.objects import Json, Kind, ObjectRef
from asbuilt.expand.model import Deployer, Found, Recipe
from asbuilt.expand.secret_values import SecretValues
from asbuilt.render.context import Context
from asbuilt.render.source import Tree

# Gives a Secret's values by Flux's names for them, or nothing if it may not be used.
ReadLogin = Callable[[str], Mapping[str, str]]
FindLogin = Callable[[], ReadLogin | None]


class GitRef(NamedTuple):
    """With no field set, the default branch."""

    name: str = ""  # a branch, a tag, a full ref or a commit
    # Picks among the repository's tags, for a range of versions. `name` then holds the range.
    pick: Callable[[list[str]], str | None] | None = None


class OciRef(NamedTuple):
    name: str  # a tag, a digest, or the range and filter that `pick` stands for
    pick: Callable[[list[str]], str | None] | None = None
    media_type: str = ""  # of the layer with the files. Empty for the first one

    @property
    def identity(self) -> Json:
        return [self.name, self.media_type]

    @property
    def moves(self) -> bool:
        """Whether it is a tag such as `latest` or `main`, and no version."""
        return not (self.pick or re.match(r"sha256:|v?[0-9]+\.[0-9]|.*[0-9a-f]{7}", self.name))


class Repository(Protocol):
    """A Git repository or an OCI artifact, at one ref. Only `tree` and `commit` fetch."""

    @property
    def here(self) -> bool:
        """Whether it is this checkout, at the commit that is followed."""

    @property
    def identity(self) -> Json:
        """For `Recipe.inputs`. For this checkout it is the same at both commits."""

    def tree(self, context: Context | None = None) -> Tree:
        """Its files. Within `Recipe.draft`, pass the context, so that what is read counts."""

    def commit(self) -> str: ...


class Scope(Protocol):
    """One commit's objects, then the cluster's. If an answer changes as more is rendered, the
    deployer is followed again."""

    @property
    def destination(self) -> str:
        """The Argo CD destination that this cluster is. Empty for the in-cluster one."""

    def find(self, ref: ObjectRef) -> Found | None:
        """As this commit renders it, or else as it is live. Never a Secret."""

    def find_all(self, kind: Kind, namespace: str) -> list[Found]:
        """Rendered and live ones, by name. Secrets come without their data."""

    def live(self, ref: ObjectRef) -> Found | None:
        """For a status. None without a cluster, the kind or the right. Never a Secret."""

    def secret(self, namespace: str, name: str) -> SecretValues | None: ...

    def login(self, namespace: str, name: str, url: str) -> ReadLogin:
        """A `RenderOptions.read_secret` that gives this Secret as the login for `url`. It gives
        nothing if the Secret cannot be read, or may not be sent there."""

    def repository(
        self, url: str, ref: GitRef, origin: Origin, login: FindLogin = lambda: None
    ) -> Repository:
        """This checkout if `url` and `ref` mean it, and otherwise one to be fetched. `login` is
        asked only where the user's own logins do not serve."""

    def artifact(
        self, url: str, ref: OciRef, origin: Origin, login: ReadLogin | None
    ) -> Repository:
        """This checkout if `url` is said to mean it and `ref` moves, else one to be fetched."""

    def checkout(self) -> Repository:
        """This checkout, whatever its address."""


# Raises `InputError`, with the place, for a deployer that cannot be followed.
Follower = Callable[[Deployer, Scope], Recipe]
