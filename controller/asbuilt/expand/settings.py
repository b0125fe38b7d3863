"""What an expansion starts from, and how far it goes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from asbuilt.core import limits
from asbuilt.core.access import AccessLevel
from asbuilt.core.facts import ClusterFacts
from asbuilt.core.objects import StackId
from asbuilt.kube.cluster import Cluster
from asbuilt.render.options import Inputs, RenderOptions
from asbuilt.render.source import Source

DEPTH = 16  # deployers within deployers
DEPLOYERS = 5_000
REPOSITORIES = 200  # other Git repositories, with each ref counted
DOWNLOAD_BYTES = 512 * limits.MIB  # one commit of one of them, packed or checked out


@dataclass(frozen=True, slots=True)
class Checkout:
    source: Source  # its path is the one that is expanded
    commit: str = ""


@dataclass(frozen=True, slots=True)
class Commits:
    head: Checkout
    base: Checkout | None = None
    changed: Collection[str] = ()  # the paths that differ between the two


@dataclass(frozen=True, slots=True)
class Settings:
    stack: StackId  # of the path itself
    cache: Path  # for other Git repositories
    inputs: Inputs = field(default_factory=Inputs)
    options: RenderOptions = field(default_factory=RenderOptions)
    cluster: Cluster | None = None
    facts: Callable[[], ClusterFacts] | None = None
    urls: Collection[str] = ()  # the addresses that mean this checkout
    branches: Collection[str] = ()  # and the branches, beside HEAD
    git_folder: Path | None = None  # where its other branches and tags are looked for first
    destination: str = ""
    access: AccessLevel = AccessLevel.FULL
