"""The parts of an address of Git, of a chart repository or of a registry."""

import re
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import urlsplit

_SCP_LIKE = re.compile(r"(?:(?P<user>\w[\w.-]*)@)?(?P<host>\w[\w.-]*):(?![:-]|//)(?P<path>\S+)")


class Url(NamedTuple):
    scheme: str  # `ssh` for user@host:path, and `file` for an absolute path
    host: str  # in lower case, and without brackets
    port: int | None
    path: str
    user: str = ""
    has_password: bool = False

    @property
    def authority(self) -> str:
        """HOST or HOST:PORT."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"

    @property
    def repository(self) -> str:
        """The path without slashes at its ends, or `.git`."""
        return self.path.strip("/").removesuffix(".git")


def split_url(text: str) -> Url | None:
    """Reads an address as Git does. None for a relative path, and for what has no clear host."""
    if found := _SCP_LIKE.fullmatch(text):
        return Url("ssh", found["host"].lower(), None, found["path"], found["user"] or "")
    if text.startswith(("/", "file:///")):
        return Url("file", "", None, text.removeprefix("file://"))
    try:
        parts = urlsplit(text)
        host, port = parts.hostname, parts.port
    except ValueError:
        return None
    # Programs disagree on whether a backslash ends the host.
    if not host or "\\" in text:
        return None
    return Url(
        parts.scheme, host, port, parts.path, parts.username or "", parts.password is not None
    )


def is_allowed(authority: str, allowed_hosts: Collection[str]) -> bool:
    """Whether `--allow-host` covers this HOST or HOST:PORT. An entry with no port covers all."""
    url = split_url(f"any://{authority}")
    if url is None:
        return False
    names = {url.host} if url.port is None else {url.host, f"{url.host}:{url.port}"}
    return any(entry.lower() in names for entry in allowed_hosts)
