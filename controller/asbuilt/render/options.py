"""What a render takes beside its files."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.core.urls import is_allowed, split_url


@dataclass(frozen=True, slots=True)
class Inputs:
    """Later fields win over earlier ones."""

    # A string is relative to the blueprint's folder and must stay inside the repository.
    # A Path is the user's own choice on the command line, and may be anywhere.
    files: Sequence[str | Path] = ()
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # always sensitive
    values: Mapping[str, Json] = field(default_factory=dict, repr=False)
    texts: Mapping[str, str] = field(default_factory=dict, repr=False)  # read by declared type


@dataclass(frozen=True, slots=True)
class RenderOptions:
    # Where remote bases and charts may come from, as `host` or `host:port`. None allows any host,
    # and lets Helm and Kustomize use the caller's own logins.
    allowed_hosts: Collection[str] | None = None
    # For a pull request: placeholders stand in for sensitive values, and `lookup` is off.
    veiled: bool = False
    # Turns on Helm's `lookup`: gives the kubeconfig to read with (see render.access).
    lookup: Callable[[], Json] | None = None
    # The decoded data of a Secret in the stack's namespace, for a chart's `secretRef`.
    read_secret: Callable[[str], Mapping[str, str]] | None = None
    # Pairs of the start of an address, and what replaces it.
    mirrors: Sequence[tuple[str, str]] = ()
    # Where objects without a namespace go, if not to the stack's own.
    target_namespace: str = ""

    def mirrored(self, url: str) -> str:
        """Where to fetch `url` from. The longest start that fits wins."""
        fitting = [(start, to) for start, to in self.mirrors if url.startswith(start)]
        start, to = max(fitting, key=lambda pair: len(pair[0]), default=("", ""))
        return to + url.removeprefix(start)

    def check_host(self, url: str, origin: Origin | None) -> None:
        if self.allowed_hosts is None:
            return
        parts = split_url(url)
        if parts is None or not (host := parts.host):
            raise InputError(Problem("cannot tell which host this address names", origin))
        if not is_allowed(parts.authority, self.allowed_hosts):
            message = f"asbuilt may not fetch from {host}; run it with --allow-host {host}"
            raise InputError(Problem(message, origin))
