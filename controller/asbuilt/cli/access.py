"""`--read-only` and `--offline`: how much of a cluster a plan may use."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.core.access import AccessLevel
from asbuilt.core.errors import InputError

if TYPE_CHECKING:
    from asbuilt.kube.cluster import Cluster

ReadOnly = Annotated[
    bool, typer.Option("--read-only", help="Use only the rights of the `view` role. Needs --base.")
]
Offline = Annotated[bool, typer.Option("--offline", help="Use no cluster. Needs --base.")]
NEEDS_RIGHTS = (
    "A full plan reads the stack's record and is made of dry runs, so it needs `get` on Secrets, "
    "and `get`, `list`, `create`, `update`, `patch` and `delete` on the stack's objects. With only "
    "the `view` role, use --read-only and --base"
)
_NEEDS_VIEW = "--read-only needs the `view` role in the stack's namespaces; --offline needs none"


def access_level(*, read_only: bool, offline: bool, helm_lookup: bool = False) -> AccessLevel:
    if read_only and offline:
        raise InputError("--read-only reads a cluster and --offline reads none; choose one")
    if not (read_only or offline):
        return AccessLevel.FULL
    level = AccessLevel.OFFLINE if offline else AccessLevel.READ_ONLY
    if helm_lookup:
        raise InputError(f"--helm-lookup lets charts read Secrets, which --{level} does not")
    return level


def connect(level: AccessLevel, kubeconfig: str | None, context: str | None) -> "Cluster":
    from asbuilt.kube.absent import NoCluster
    from asbuilt.kube.cluster import Cluster

    return NoCluster() if level is AccessLevel.OFFLINE else Cluster.connect(kubeconfig, context)


@contextmanager
def naming_rights(level: AccessLevel) -> Iterator[None]:
    """For a plan that the server refuses outright, as it does to the `view` role."""
    from asbuilt.kube.errors import ApiError

    try:
        yield
    except ApiError as error:
        if error.code != 403:
            raise
        raise InputError(f"{error}. {_NEEDS_VIEW if level.limited else NEEDS_RIGHTS}") from error
