"""What a render takes beside its files."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.core.urls import is_allowed, split_url
from asbuilt.render.sops.keys import Keys

# A string stays inside the repository. It starts at the stack's folder, or with a slash at the
# root. A Path is the user's own choice on the command line, and may be anywhere.
GivenFile = str | Path


@dataclass(frozen=True, slots=True)
class HelmValues:
    """For a chart with no blueprint. Later fields win over earlier ones."""

    files: Sequence[GivenFile] = ()
    values: Mapping[str, Json] = field(default_factory=dict, repr=False)
    parameters: tuple[str, ...] = field(default=(), repr=False)  # `--set=a=b`, `--set-string=a=b`
    release_name: str = ""

    def __bool__(self) -> bool:
        return bool(self.files or self.values or self.parameters or self.release_name)


@dataclass(frozen=True, slots=True)
class Inputs:
    """Later fields win over earlier ones."""

    files: Sequence[GivenFile] = ()
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # always sensitive
    values: Mapping[str, Json] = field(default_factory=dict, repr=False)
    texts: Mapping[str, str] = field(default_factory=dict, repr=False)  # read by declared type
    helm: HelmValues = field(default_factory=HelmValues)

    def with_files(self, change: Callable[[Sequence[GivenFile]], Sequence[GivenFile]]) -> Self:
        helm = replace(self.helm, files=change(self.helm.files))
        return replace(self, files=change(self.files), helm=helm)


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
    # For a preview: an object anywhere else is an error.
    confined: bool = False
    # For files that SOPS has encrypted. The caller's own serve only where any host is allowed.
    keys: Keys = field(default_factory=Keys, repr=False, compare=False)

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
