"""Credentials that a kubeconfig holds, or that are in files which something else renews."""

import base64
import time
from pathlib import Path

from asbuilt.core import limits
from asbuilt.kube.kubeconfig import Entry
from asbuilt.kube.logins.login import Credentials, checked_token

_REREAD_SECONDS = 1.0


class Stored:
    def __init__(self, user: Entry) -> None:
        self._user = user
        self._last: dict[str, bytes] = {}

    def obtain(self) -> Credentials:
        user = self._user
        token = self._read("tokenFile").decode(errors="replace").strip() or user.get("token") or ""
        if user.get("tokenFile") and not token:
            raise user.error("has an empty tokenFile; log in again")
        basic = user.get("username") or "", user.get("password") or ""
        if token and basic[0]:
            raise user.error("has both a token and a username; remove one")
        certificate = self._read("client-certificate")
        key = self._read("client-key") if certificate else b""
        if certificate and not key:
            raise user.error("has a client-certificate and no client-key; add it")
        return Credentials(
            checked_token(token, f"the user {user.name!r} in {user.file}"),
            basic if basic[0] else None,
            certificate,
            key,
            time.time() + _REREAD_SECONDS,
        )

    def _read(self, name: str) -> bytes:
        """A file is missing or empty for a moment while it is renewed; its last content serves."""
        last = self._last.get(name, b"")
        spare = last or (name == "tokenFile" and self._user.get("token"))
        self._last[name] = content(self._user, name, needed=not spare) or last
        return self._last[name]


def content(entry: Entry, name: str, *, needed: bool = True) -> bytes:
    """What the field `NAME-data` holds in base64, or else the file that `NAME` names."""
    file, data = entry.get(name), entry.get(f"{name}-data")
    if file and data:
        raise entry.error(f"has both {name} and {name}-data; remove one")
    try:
        return _read(entry.path(file)) if file else _decoded(data or "")
    except OSError as error:
        if not needed:
            return b""
        # The path is left out: people paste the key or token itself into these fields.
        raise entry.error(f"has a {name} that cannot be read: {error.strerror}") from None
    except ValueError:
        wrong = f"{name} that is no path" if file else f"{name}-data that is not base64"
        raise entry.error(f"has a {wrong}; correct it") from None


def _read(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(limits.FILE_BYTES)


def _decoded(text: str) -> bytes:
    return base64.b64decode("".join(text.splitlines()), validate=True)
