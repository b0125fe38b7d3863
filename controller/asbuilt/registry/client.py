"""Questions to a registry that speaks the OCI distribution protocol."""

import ipaddress
import re
import ssl
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import httpx
import orjson

from asbuilt.core.errors import AsbuiltError
from asbuilt.core.limits import MIB
from asbuilt.net.transport import ProxyAwareTransport

DOCKER_HUB = "docker.io"

_HUB_HOSTS = ("index.docker.io", "registry-1.docker.io", "auth.docker.io")
_REFERENCE = re.compile(
    r"(?:(?P<host>localhost|[\w-]+(?:\.[\w-]+)+|(?:[\w.-]+|\[[0-9a-f:]+\]):\d{1,5})/)?"
    r"(?P<repository>[a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>[a-z0-9]+:[0-9a-f]{32,}))?",
    re.ASCII,
)
_MANIFESTS = (
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json"
)
_MOST_REDIRECTS = 3
_MOST_PAGES, _PAGE_BYTES = 100, 4 * MIB
_READ_SECONDS = 120


class NoAnswerError(AsbuiltError):
    """The registry did not say whether it has the image."""


class Image(NamedTuple):
    host: str
    repository: str
    version: str  # a digest or a tag

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if len(text) > 1000 or not (found := _REFERENCE.fullmatch(text)):
            return None
        host, repository = canonical_host(found["host"] or DOCKER_HUB), found["repository"]
        if host == DOCKER_HUB and "/" not in repository:
            repository = f"library/{repository}"
        return cls(host, repository, found["digest"] or found["tag"] or "latest")


@dataclass(frozen=True, slots=True)
class Login:
    username: str
    password: str = field(repr=False)


def canonical_host(host: str) -> str:
    return DOCKER_HUB if host.lower() in _HUB_HOSTS else host.lower()


class Registries:
    """Remembers for its life which hosts do not answer. Thread-safe."""

    def __init__(self, allowed: Callable[[str], bool]) -> None:
        self._allowed = allowed
        self._http = httpx.Client(
            transport=ProxyAwareTransport(ssl.create_default_context()),
            timeout=5,
            headers={"User-Agent": "asbuilt"},
        )
        self._down: dict[str, str] = {}

    def has(self, image: Image, login: Login | None) -> bool:
        if image.host in self._down:
            raise NoAnswerError(self._down[image.host])
        try:
            response = self._ask("HEAD", image, f"manifests/{image.version}", login)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            self._down[image.host] = f"cannot reach {image.host}: {error or 'it timed out'}"
            raise NoAnswerError(self._down[image.host]) from error
        if response.status_code in (200, 404):
            return response.status_code == 200
        if response.status_code in (401, 403):
            who = "its pull secret" if login else "a request with no pull secret"
            raise NoAnswerError(f"{image.host} refuses {who}, or has no such repository")
        raise NoAnswerError(f"{image.host} answers {response.status_code}")

    def read(self, image: Image, path: str, login: Login | None, most: int) -> bytes:
        """`path` is within the image's repository, and `most` is in bytes."""
        return self._read(image, path, login, most)[0]

    def tags(self, image: Image, login: Login | None) -> list[str]:
        found: list[str] = []
        query = "n=1000"
        for _ in range(_MOST_PAGES):
            body, response = self._read(image, f"tags/list?{query}", login, _PAGE_BYTES)
            try:
                found += map(str, orjson.loads(body)["tags"] or ())
            except (ValueError, KeyError, TypeError):
                raise NoAnswerError(f"{image.host} gives no list of tags") from None
            if not (query := response.links.get("next", {}).get("url", "").partition("?")[2]):
                return found
        raise NoAnswerError(f"it has more than {_MOST_PAGES} pages of tags; name one tag")

    def _read(
        self, image: Image, path: str, login: Login | None, most: int
    ) -> tuple[bytes, httpx.Response]:
        body, deadline = bytearray(), time.monotonic() + _READ_SECONDS
        try:
            with closing(self._ask("GET", image, path, login)) as response:
                if response.status_code != 200:
                    what = path.partition("?")[0]
                    raise NoAnswerError(
                        f"{image.host} answers {response.status_code} for {what}; check the "
                        "address, the ref and the login"
                    )
                for chunk in response.iter_raw():
                    body += chunk
                    if len(body) > most or time.monotonic() > deadline:
                        limit = f"{most / MIB:g} MiB, or of {_READ_SECONDS} s"
                        raise NoAnswerError(f"the download is past the limit of {limit}")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise NoAnswerError(f"cannot reach {image.host}: {error or 'it timed out'}") from error
        return bytes(body), response

    def close(self) -> None:
        self._http.close()

    def _ask(self, method: str, image: Image, path: str, login: Login | None) -> httpx.Response:
        send = partial(self._send, method)
        host = "registry-1.docker.io" if image.host == DOCKER_HUB else image.host
        url = httpx.URL(f"https://{host}/v2/{image.repository}/{path}")
        try:
            response = send(url)
        except httpx.ConnectError:
            if not _is_loopback(url):  # container runtimes make the same exception
                raise
            url = url.copy_with(scheme="http")
            response = send(url)
        if response.status_code != 401:
            return response
        if response.url.netloc != url.netloc:
            login = None  # it is for the host that the image names
        scheme, _, rest = response.headers.get("WWW-Authenticate", "").partition(" ")
        basic = httpx.BasicAuth(login.username, login.password) if login else None
        if scheme.lower() != "bearer":
            return send(response.url, auth=basic) if basic else response
        challenge = dict(re.findall(r'(\w+)="([^"]*)"', rest.partition(",Basic ")[0]))
        query = {
            "service": challenge.get("service", ""),
            "scope": challenge.get("scope", "*").replace(
                "*", f"repository:{image.repository}:pull"
            ),
        }
        realm = self._checked(httpx.URL(challenge.get("realm", "")).copy_merge_params(query))
        granted = self._http.get(realm, auth=basic)
        if not granted.is_success:
            return response
        try:
            grant = granted.json()
            token = grant.get("token") or grant["access_token"]
            if not re.fullmatch(r"[!-~]+", token):
                raise ValueError
        except (ValueError, KeyError, AttributeError, TypeError):
            raise NoAnswerError(f"{image.host} gives no token") from None
        return send(response.url, {"Authorization": f"Bearer {token}"})

    def _send(
        self,
        method: str,
        url: httpx.URL,
        headers: dict[str, str] | None = None,
        auth: httpx.Auth | None = None,
    ) -> httpx.Response:
        """The body is left unread, and only if it is the one that was asked for."""
        for _ in range(_MOST_REDIRECTS + 1):
            sent = {"Accept": _MANIFESTS, "Accept-Encoding": "identity", **(headers or {})}
            request = self._http.build_request(method, self._checked(url), headers=sent)
            response = self._http.send(request, auth=auth, stream=True)
            if method == "HEAD":
                response.read()
            elif response.status_code != 200:
                response.close()
            if not response.next_request:
                break
            if response.next_request.url.netloc != url.netloc:
                headers, auth = None, None
            url = response.next_request.url
        return response

    def _checked(self, url: httpx.URL) -> httpx.URL:
        """An image's name, and so where it leads, is a pull request's to choose."""
        host = canonical_host(url.netloc.decode())
        if url.scheme != "https" and not (url.scheme == "http" and _is_loopback(url)):
            raise NoAnswerError(f"the registry sends us to {host or 'an address'} without TLS")
        if not self._allowed(host):
            raise NoAnswerError(f"the controller needs `--allow-host {host}` to ask")
        return url


def _is_loopback(url: httpx.URL) -> bool:
    try:
        return url.host == "localhost" or ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return False
