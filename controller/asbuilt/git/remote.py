"""Where a repository is, and how git proves who we are and checks who answers."""

import base64
import contextlib
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Self

from asbuilt.core.errors import InputError
from asbuilt.core.urls import Url, split_url
from asbuilt.net.proxies import is_exempt

_SSH_OPTIONS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "GlobalKnownHostsFile=/dev/null",
    "UpdateHostKeys=no",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "ServerAliveInterval=30",
)


class Scheme(StrEnum):
    HTTP = "http"
    HTTPS = "https"
    SSH = "ssh"
    FILE = "file"


class Address(NamedTuple):
    url: str
    scheme: Scheme
    host: str
    path: str  # without slashes at its ends, or `.git`

    @classmethod
    def parse(cls, url: str) -> Self:
        """Refuses what git would read as an option or a helper. Errors never quote the URL."""
        parts = split_url(url)
        if parts is None or not _is_plain(url, parts):
            raise InputError(
                "the repository's URL must look like https://host/path, "
                "ssh://user@host/path or user@host:path"
            )
        if parts.has_password or (parts.user and parts.scheme != Scheme.SSH):
            raise InputError(
                "the repository's URL holds a credential; put it in the source Secret, "
                "as `username` and `password`"
            )
        return cls(url, Scheme(parts.scheme), parts.host, parts.repository)


@dataclass(frozen=True, repr=False)
class Credentials:
    # The user name and password, asked for before each fetch since some tokens expire.
    login: Callable[[], tuple[str, str] | None] = lambda: None
    ca: bytes = b""
    identity: bytes = b""
    known_hosts: bytes = b""


@dataclass(frozen=True)
class Remote:
    address: Address
    credentials: Credentials = field(default_factory=Credentials)
    silence_seconds: float = 20.0  # how long the other side may say nothing

    def __post_init__(self) -> None:
        given = self.credentials
        if self.address.scheme is Scheme.SSH and not (given.identity and given.known_hosts):
            raise InputError(
                "Git over SSH needs `identity` (a private key) and `known_hosts` (from "
                f"`ssh-keyscan {self.address.host}`) in the source Secret"
            )

    def authorization(self) -> str:
        """The value of the HTTP header; empty if there is no login."""
        if self.address.scheme in (Scheme.HTTP, Scheme.HTTPS) and (
            login := self.credentials.login()
        ):
            return f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"
        return ""

    @contextlib.contextmanager
    def environment(self) -> Iterator[dict[str, str]]:
        """Variables for one git command. No credential is in its arguments, or outlives it."""
        scheme, given = self.address.scheme, self.credentials
        variables = {"GIT_ALLOW_PROTOCOL": "http:https" if scheme is Scheme.HTTP else str(scheme)}
        if scheme in (Scheme.HTTP, Scheme.HTTPS) and is_exempt(self.address.url):
            # Not every curl reads ranges and ports there.
            variables |= dict.fromkeys(("NO_PROXY", "no_proxy"), self.address.host)
        # Ends a hung fetch even if this process is killed before it can.
        settings = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
        if authorization := self.authorization():
            settings["http.extraHeader"] = f"Authorization: {authorization}"
            settings["http.followRedirects"] = "false"  # git would take the header along
        with contextlib.ExitStack() as files:

            def write(content: bytes) -> str:
                file = files.enter_context(tempfile.NamedTemporaryFile(prefix="asbuilt-"))
                # ssh refuses a key with carriage returns, or without a final newline.
                Path(file.name).write_bytes(content.replace(b"\r", b"").strip() + b"\n")
                return file.name

            if scheme is Scheme.SSH:
                options = (*_SSH_OPTIONS, f'UserKnownHostsFile="{write(given.known_hosts)}"')
                command = ["ssh", "-F", "/dev/null", "-i", write(given.identity)]
                variables["GIT_SSH_COMMAND"] = shlex.join([*command, *(f"-o{o}" for o in options)])
            elif given.ca:
                variables["GIT_SSL_CAINFO"] = write(given.ca)
            variables["GIT_CONFIG_COUNT"] = str(len(settings))
            for index, (key, value) in enumerate(settings.items()):
                variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
            yield variables


def _is_plain(url: str, parts: Url) -> bool:
    if parts.scheme == Scheme.FILE:
        return not parts.host and url.isprintable()
    if not re.match(r"[^:]*://", url):
        return parts.scheme == Scheme.SSH  # user@host:path
    written = re.fullmatch(r"(https?|ssh)://[\w\[][^\s?#]*", url)
    return bool(written and re.match(r"[\w:]", parts.host))
