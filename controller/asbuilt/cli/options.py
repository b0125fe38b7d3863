"""Options that several commands share, and the lookups that go with them."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.core.errors import InputError, RefusedError
from asbuilt.core.objects import StackId

if TYPE_CHECKING:
    from asbuilt.kube.cluster import Cluster

BlueprintPath = Annotated[
    Path,
    typer.Argument(metavar="PATH", help="A blueprint, chart, kustomization, folder or file."),
]
StackName = Annotated[
    str | None,
    typer.Option("--stack", metavar="NAME", help="The stack. Default: the folder's name."),
]
TargetNamespace = Annotated[
    str,
    typer.Option(
        "--target-namespace",
        metavar="NAME",
        help="Where objects without a namespace go. Default: the stack's namespace.",
        show_default=False,
    ),
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", metavar="NAME", help="The stack's namespace. Default: the context's."
    ),
]
Kubeconfig = Annotated[
    str | None,
    typer.Option("--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG or ~/.kube/config."),
]
Context = Annotated[
    str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig context to use.")
]
InputFiles = Annotated[
    list[Path] | None,
    typer.Option("--input-file", "-i", metavar="FILE", help="Inputs as YAML; later files win."),
]
InputValues = Annotated[
    list[str] | None, typer.Option("--input", metavar="KEY=VALUE", help="One input.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Expand = Annotated[
    bool, typer.Option("--expand", help="Follow Flux's and Argo CD's objects, Stacks and sets.")
]
Base = Annotated[
    str | None,
    typer.Option("--base", metavar="REF", help="What Git had before, such as origin/main."),
]
Mirrors = Annotated[
    list[str] | None,
    typer.Option(
        "--mirror", metavar="FROM=TO", help="Rewrite the start of chart and Git URLs. Repeatable."
    ),
]
AllowedHosts = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-host",
        metavar="HOST",
        help="For bases, charts, images, clusters, chats. Repeatable.",
    ),
]
Repositories = Annotated[
    list[str] | None,
    typer.Option(
        "--repository", metavar="URL", help="A URL that means this checkout. Default: its remotes."
    ),
]
Destination = Annotated[
    str,
    typer.Option(
        "--destination",
        metavar="NAME",
        show_default=False,
        help="The Argo CD destination that this cluster is. Default: the in-cluster one.",
    ),
]


def mirror_pairs(given: list[str] | None) -> tuple[tuple[str, str], ...]:
    pairs = []
    for number, text in enumerate(given or (), start=1):
        start, _, to = text.partition("=")
        if not (start and to):  # it is not repeated, since an address may hold a password
            raise InputError(
                f"--mirror takes FROM=TO, such as oci://ghcr.io=oci://mirror.example/ghcr, and "
                f"number {number} is not of that form"
            )
        pairs.append((start, to))
    return tuple(pairs)


def host_list(given: list[str] | None) -> tuple[str, ...]:
    for host in given or ():
        if not re.fullmatch(r"[\w.:-]+", host):
            raise InputError(f"--allow-host takes HOST or HOST:PORT, not {host!r}")
    return tuple(given or ())


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "asbuilt"


def find_stack(
    cluster: "Cluster", name: str | None, namespace: str | None, *, guess: bool = True
) -> StackId:
    """The applied stack of this name; else the one named like this folder, or the only one."""
    from asbuilt.record import store

    namespace = namespace or cluster.default_namespace
    names = [stack.name for stack in store.stacks(cluster, namespace)]
    if name is None and Path.cwd().name in names:
        name = Path.cwd().name
    elif name is None and guess and len(names) == 1:
        name = names[0]
    if name is not None and name in names:
        return StackId(namespace, name)
    if not names:
        raise InputError(f"no stack has been applied in namespace {namespace}; pick one with -n")
    problem = f"there is no stack {name!r} in" if name else "say which stack of"
    raise InputError(f"{problem} namespace {namespace}; --stack takes {', '.join(names)}")


def confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    try:
        agreed = typer.confirm(question, err=True)
    except typer.Abort:
        raise RefusedError("no answer came, so nothing was changed; --yes does not ask") from None
    if not agreed:
        raise RefusedError("nothing was changed")
