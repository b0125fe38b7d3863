"""HTTP to one API server: credentials, impersonation, and which requests are sent again."""

import base64
import re
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from typing import Self
from urllib.parse import quote, urlsplit

import orjson
import urllib3

from asbuilt.core.objects import Json
from asbuilt.kube.connection import Connection, Identity, choose
from asbuilt.kube.errors import ApiError, LoginError, UnreachableError, root_cause
from asbuilt.kube.logins.login import Credentials

__all__ = ["LONGEST_PAUSE_SECONDS", "Identity", "Transport", "encode"]

LONGEST_PAUSE_SECONDS = 120.0  # that a server may ask for with Retry-After
_MOST_PAUSES = 10
_CHECK_SECONDS = 0.5
_CONNECT_SECONDS = 5
# The server reads an apply body as YAML, which drops or refuses these unless they are escaped.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def encode(value: Json) -> bytes:
    text = orjson.dumps(value).decode()
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()


class Transport:
    def __init__(self, connection: Connection) -> None:
        self.host = connection.server.url
        self.namespace = connection.namespace
        self.identity = connection.identity
        self._server, self._login = connection.server, connection.login
        # Going to the one pool directly saves a tenth of a request's cost. Plain HTTP needs the
        # manager, which speaks to proxies.
        self._prefix = urlsplit(self.host).path if self._server.secure else self.host
        self._pool: urllib3.PoolManager | urllib3.HTTPConnectionPool | None = None
        self._pool_certificate = (b"", b"")
        self._pool_lock = threading.Lock()

    @classmethod
    def configured(cls, kubeconfig: str | None, context: str | None) -> Self:
        return cls(choose(kubeconfig, context))

    def send(
        self,
        method: str,
        path: str,
        identity: Identity,
        *,
        body: bytes | None = None,
        headers: Mapping[str, str],
        timeout: float,
        stream: bool = False,
        longest_pause: float = LONGEST_PAUSE_SECONDS,
        check: Callable[[], None] = lambda: None,
    ) -> urllib3.BaseHTTPResponse:
        """`check` may raise to give up, after anything that took time and before the next try."""
        if self._server.compressed and not stream:  # a list shrinks to a twentieth
            headers = {"Accept-Encoding": "gzip", **headers}
        # Only a read is safe to send again after a dropped connection.
        may_repeat, may_log_in, pauses = method == "GET", True, 0
        while True:
            credentials = self._login.current()
            check()
            try:
                response = self._pool_for(credentials).urlopen(
                    method,
                    self._prefix + path,
                    body=body,
                    headers=_headers(credentials, identity, headers),
                    timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=timeout),
                    retries=False,
                    redirect=False,
                    preload_content=not stream,
                )
                if response.status < 300:
                    return response
                refusal = ApiError(response.status, response.data, response.headers)
            except (urllib3.exceptions.HTTPError, OSError) as error:
                self.reconnect()
                if may_repeat and not isinstance(error, urllib3.exceptions.ReadTimeoutError):
                    may_repeat = False
                    continue
                raise UnreachableError(
                    f"cannot reach the cluster at {self.host}: {root_cause(error)}; "
                    "check that it is up, and that the kubeconfig and context are the right ones"
                ) from error
            pause = refusal.retry_after
            if (
                refusal.code == 401
                and may_log_in
                and self._login.current(credentials) != credentials
            ):
                may_log_in = False
            elif pause is not None and pause <= longest_pause and pauses < _MOST_PAUSES:
                pauses += 1
                _wait(pause, check)
            else:
                raise refusal

    def log_in(self) -> None:
        self._login.current()

    def reconnect(self) -> None:
        """When one connection has died, the idle ones beside it probably have too."""
        with self._pool_lock:
            self._pool = None

    def kubeconfig(self, identity: Identity) -> Json:
        credentials = self._login.current()
        username, password = credentials.basic or ("", "")
        extra: dict[str, list[str]] = {}
        for key, value in identity.extra:
            extra.setdefault(key, []).append(value)
        user = {
            "token": credentials.token,
            "username": username,
            "password": password,
            "client-certificate-data": base64.b64encode(credentials.certificate).decode(),
            "client-key-data": base64.b64encode(credentials.key).decode(),
            "as": identity.user,
            "as-uid": identity.uid,
            "as-groups": list(identity.groups),
            "as-user-extra": extra,
        }
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": self._server.as_cluster()}],
            "users": [{"name": "it", "user": {k: v for k, v in user.items() if v}}],
        }

    def _pool_for(
        self, credentials: Credentials
    ) -> urllib3.PoolManager | urllib3.HTTPConnectionPool:
        """A connection keeps the certificate that opened it, so a new one needs a new pool."""
        certificate = credentials.certificate, credentials.key
        with self._pool_lock:
            if self._pool is None or certificate != self._pool_certificate:
                try:
                    pools = self._server.pools(*certificate)
                    self._pool = (
                        pools.connection_from_url(self.host) if self._server.secure else pools
                    )
                except ssl.SSLError:
                    if self._pool is None:  # or else the two files are half renewed
                        raise LoginError(
                            f"the certificate authority, client certificate or key for {self.host} "
                            "is not PEM, or the last two do not match; check the kubeconfig"
                        ) from None
                self._pool_certificate = certificate
            return self._pool


def _wait(seconds: float, check: Callable[[], None]) -> None:
    for _ in range(round(seconds / _CHECK_SECONDS)):
        time.sleep(_CHECK_SECONDS)
        check()


def _headers(
    credentials: Credentials, identity: Identity, given: Mapping[str, str]
) -> urllib3.HTTPHeaderDict:
    headers = urllib3.HTTPHeaderDict({"User-Agent": "asbuilt", **given})
    if credentials.token:
        headers["Authorization"] = f"Bearer {credentials.token}"
    elif credentials.basic:
        login = base64.b64encode(":".join(credentials.basic).encode()).decode()
        headers["Authorization"] = f"Basic {login}"
    if identity.user:
        wanted = [("User", identity.user), *[("Uid", identity.uid)] * bool(identity.uid)]
        wanted += [("Group", group) for group in identity.groups]
        wanted += [(f"Extra-{quote(key, safe='')}", value) for key, value in identity.extra]
        for name, value in wanted:  # the server reads UTF-8, and http.client writes Latin-1
            headers.add(f"Impersonate-{name}", value.encode().decode("latin-1"))
    return headers
