"""`run`: the controller."""

import re
import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from asbuilt.cli.options import (
    AllowedHosts,
    Context,
    Kubeconfig,
    Mirrors,
    cache_folder,
    host_list,
    mirror_pairs,
)
from asbuilt.core.errors import InputError


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


def run(
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="For /metrics, /healthz, /readyz and /webhook.")
    ] = "127.0.0.1:8080",
    cluster_name: Annotated[
        str, typer.Option(metavar="NAME", help="In comments. Default: from kube-system's UID.")
    ] = "",
    shard: Annotated[
        str, typer.Option(metavar="NAME", help="Take the Stacks with this asbuilt.dev/shard label.")
    ] = "",
    allow_host: AllowedHosts = None,
    allow_local_repos: Annotated[
        bool, typer.Option("--allow-local-repos", help="Let Stacks read repositories on this disk.")
    ] = False,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Stacks to plan at once.")] = 4,
    git_timeout: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="How long a Git server may be silent.")
    ] = 20,
    cache_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For mirrors. Default: ~/.cache/asbuilt.")
    ] = None,
    log_level: Annotated[LogLevel, typer.Option(help="The least that is logged.")] = LogLevel.INFO,
    log_format: Annotated[
        LogFormat | None, typer.Option(help="Default: text on a terminal, else json.")
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME",
            help="For its own Lease and Secrets. Default: the pod's, or the context's.",
        ),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    mirror: Mirrors = None,
    allow_exec: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMESPACE=COMMAND",
            help="A login plugin, with all its arguments, for kubeconfigs there. Repeatable.",
        ),
    ] = None,
) -> None:
    """Run the controller: comment on pull requests, apply what is merged, export metrics."""
    from asbuilt.core.hashing import digest
    from asbuilt.kube import facts
    from asbuilt.kube.cluster import Cluster
    from asbuilt.render.identity import DNS_LABEL
    from asbuilt.server.runtime import logs
    from asbuilt.server.runtime.settings import Settings
    from asbuilt.server.serve import serve

    if shard and not DNS_LABEL.fullmatch(shard):
        raise InputError(f"--shard takes lower-case letters, digits and dashes, not {shard!r}")
    if not re.fullmatch(r"[\w.:/-]{0,63}", cluster_name):
        raise InputError("--cluster-name takes up to 63 letters, digits and signs out of . _ - : /")
    hosts = host_list(allow_host)
    mirrors = mirror_pairs(mirror)
    execs = tuple(map(_allowed_exec, allow_exec or ()))
    text = log_format is LogFormat.TEXT or (log_format is None and sys.stderr.isatty())
    logs.configure(log_level, as_json=not text)
    cluster = Cluster.connect(kubeconfig, context)
    home = namespace or cluster.default_namespace
    # Replicas may share a folder, since only the leader uses it. Other controllers may not.
    own = f"controller-{digest([cluster.address, home, shard])[:12]}"
    settings = Settings(
        cluster_name="-".join(filter(None, (cluster_name or facts.cluster_name(cluster), shard))),
        namespace=home,
        cache=(cache_dir or cache_folder()).resolve() / own,
        shard=shard,
        workers=workers,
        allowed_hosts=hosts,
        allow_local_repos=allow_local_repos,
        git_timeout=git_timeout,
        mirrors=mirrors,
        allowed_execs=execs,
    )
    serve(cluster, settings, listen)


def _allowed_exec(text: str) -> tuple[str, tuple[str, ...]]:
    namespace, _, line = text.partition("=")
    try:
        words = tuple(shlex.split(line))
    except ValueError:
        words = ()
    if not (re.fullmatch("[a-z0-9-]+", namespace) and words):
        raise InputError(
            "--allow-exec takes a namespace and a whole command line, such as "
            "'shop=aws eks get-token --cluster-name edge'"
        )
    if "/" in words[0] and not words[0].startswith("/"):
        raise InputError("--allow-exec takes a program on PATH, or an absolute path")
    return namespace, words
