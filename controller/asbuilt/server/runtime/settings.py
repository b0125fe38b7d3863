"""How one controller is set up: the flags of `asbuilt run`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Settings:
    cluster_name: str  # in comments and commit statuses; it ends with the shard's name
    namespace: str  # the controller's own
    cache: Path
    shard: str = ""
    workers: int = 4
    allowed_hosts: tuple[str, ...] = ()
    allow_local_repos: bool = False
    git_timeout: float = 20.0
    mirrors: tuple[tuple[str, str], ...] = ()  # the start of an address, and what replaces it
    # The login plugins that kubeconfigs may run: a Stack's namespace, and a whole command line.
    allowed_execs: tuple[tuple[str, tuple[str, ...]], ...] = ()
