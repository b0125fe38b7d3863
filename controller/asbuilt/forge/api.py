"""JSON over HTTP to one forge: paging, ETags and retries."""

import ssl
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, TypeVar

import httpx
import pydantic
from cachetools import LRUCache

from asbuilt.core.objects import Json
from asbuilt.forge.budget import Budget, Clock, WriteLimits
from asbuilt.forge.model import ForgeRefusedError, ForgeUnavailableError
from asbuilt.net.transport import ProxyAwareTransport

T = TypeVar("T")
Query = Mapping[str, str | int]

_RETRY_PAUSES = (0.2, 0.8)
_MOST_PAGES = 200
_MOST_REDIRECTS = 3
_CACHED_BYTES = 32 << 20
WITHOUT_FORGE = "to use Git alone, as with a deploy token, set `forge: {none: {}}`"
_ADVICE = {
    401: f"check the token or app key in the source's Secret; {WITHOUT_FORGE}",
    403: f"check the token's permissions; {WITHOUT_FORGE}",
    404: "check the URL, `forge` and its apiURL, that the token may see the repository, "
    f"and that it is not empty; {WITHOUT_FORGE}",
}


class Credentials(Protocol):
    def token(self) -> str: ...

    def expire(self) -> bool:
        """Drop a token that was refused; says whether another can be had."""


class FixedToken:
    def __init__(self, token: str) -> None:
        self._token = token

    def token(self) -> str:
        return self._token

    def expire(self) -> bool:
        return False


@dataclass(frozen=True, slots=True)
class _Reply:
    content: bytes
    etag: str
    next_query: bytes

    def size(self) -> int:
        return len(self.content) + 4096


class Api:
    def __init__(
        self,
        url: str,
        credentials: Credentials,
        tls: ssl.SSLContext,
        clock: Clock,
        *,
        headers: Mapping[str, str] | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.url = url
        self.credentials = credentials
        self.clock = clock
        self.budget = budget or Budget(url, clock, WriteLimits())
        self._client = httpx.Client(
            transport=ProxyAwareTransport(tls),
            timeout=httpx.Timeout(30, connect=5),
            headers={"User-Agent": "asbuilt", "Accept": "application/json", **(headers or {})},
        )
        self._cache: LRUCache[str, _Reply] = LRUCache(_CACHED_BYTES, _Reply.size)
        self._cache_lock = threading.Lock()

    def get(self, shape: type[T], path: str, query: Query | None = None) -> T:
        url = httpx.URL(self.url + path, params=query)
        return self._parse(shape, url, self._read(url).content)

    def pages(self, shape: type[T], path: str, query: Query | None = None) -> list[T]:
        url = httpx.URL(self.url + path, params=query)
        items: list[T] = []
        for _ in range(_MOST_PAGES):
            reply = self._read(url)
            page = self._parse(list[shape], url, reply.content)  # type: ignore[valid-type]
            items += page
            if not reply.next_query:
                if query and len(page) == query.get("per_page"):
                    self._remember(url, None)  # a new page could follow with no change to the ETag
                return items
            # Only the query: behind a proxy, a forge can be wrong about its own address.
            url = url.copy_with(query=reply.next_query)
        raise ForgeRefusedError(f"{self.url}{path} has more than {_MOST_PAGES} pages", 200)

    def numbered_pages(self, shape: type[T], path: str, query: Query) -> list[T]:
        """Where no `Link` names the next page, and a short page need not be the last."""
        items: list[T] = []
        last = None
        for number in range(1, _MOST_PAGES + 1):
            listing: Any = list[shape] | None  # type: ignore[valid-type]
            page = self.get(listing, path, {**query, "page": number})
            if not page or page == last:  # a server that does not page repeats itself
                return items
            items += (last := page)
        raise ForgeRefusedError(f"{self.url}{path} has more than {_MOST_PAGES} pages", 200)

    def write(self, shape: type[T], method: str, path: str, body: Json = None) -> T:
        """A POST is sent once: it may have worked though it failed."""
        url = httpx.URL(self.url + path)
        with self.budget.writing():
            response = self._send(method, url, {}, body, writes=True)
        return self._parse(shape, url, response.content or b"null")

    def ask(self, shape: type[T], url: str, body: Json) -> T:
        """A POST that only reads, as GraphQL's do."""
        target = httpx.URL(url)
        return self._parse(shape, target, self._send("POST", target, {}, body).content)

    def close(self) -> None:
        self._client.close()

    def _read(self, url: httpx.URL) -> _Reply:
        with self._cache_lock:
            known = self._cache.get(str(url))
        response = self._send("GET", url, {"If-None-Match": known.etag} if known else {}, None)
        if known and response.status_code == 304:
            reply = known
        else:
            following = response.links.get("next", {}).get("url", "")
            query = following.partition("?")[2].encode()
            reply = _Reply(response.content, response.headers.get("ETag", ""), query)
        self._remember(url, reply if reply.etag else None)
        return reply

    def _remember(self, url: httpx.URL, reply: _Reply | None) -> None:
        with self._cache_lock:
            self._cache.pop(str(url), None)
            if reply and reply.size() <= _CACHED_BYTES:
                self._cache[str(url)] = reply

    def _send(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        body: Json,
        *,
        writes: bool = False,
    ) -> httpx.Response:
        self.budget.check(writes=writes)
        pauses = [] if method == "POST" else list(_RETRY_PAUSES)
        renewed = False
        while True:
            try:
                response = self._follow(method, url, headers, body)
            except httpx.HTTPError as error:
                trouble = _describe(error)
                if isinstance(error, httpx.TimeoutException):
                    pauses.clear()  # it has waited long enough
            else:
                self.budget.obey(response, writes=writes)
                if response.is_success or response.status_code == 304:
                    return response
                if response.status_code == 401 and not renewed and self.credentials.expire():
                    renewed = True
                    continue
                if response.status_code < 500:
                    raise self._refusal(method, url, response)
                trouble = f"it answers {response.status_code} {response.reason_phrase}"
            if not pauses:
                raise ForgeUnavailableError(f"cannot reach the forge at {self.url}: {trouble}")
            self.clock.sleep(pauses.pop(0))

    def _follow(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: Json
    ) -> httpx.Response:
        """Follows a renamed repository. httpx would turn a redirected POST into a GET."""
        headers = {"Authorization": f"Bearer {self.credentials.token()}", **headers}
        for _ in range(_MOST_REDIRECTS + 1):
            try:
                response = self._client.request(method, url, headers=headers, json=body)
            except RuntimeError as error:
                if not self._client.is_closed:
                    raise
                raise ForgeUnavailableError("this credential is no longer in use") from error
            target = response.next_request.url if response.next_request else None
            if target is None or (target.scheme, target.netloc) != (url.scheme, url.netloc):
                break  # the token is for this host alone
            url = target
        return response

    def _refusal(self, method: str, url: httpx.URL, response: httpx.Response) -> ForgeRefusedError:
        try:
            said = response.json()
            reason = str(said.get("message") or said.get("error") or response.reason_phrase)
            details = (each for each in said.get("errors") or () if isinstance(each, dict))
            reason += "".join(f": {each['message']}" for each in details if "message" in each)
        except (ValueError, AttributeError, TypeError):
            reason = response.reason_phrase
        # Some versions of Gitea quote a token that they do not know.
        sent = response.request.headers["Authorization"].removeprefix("Bearer ")
        reason = " ".join(reason.replace(sent, "(token)").split())[:200]
        code = response.status_code
        advice = "set apiURL to where it leads" if response.is_redirect else _ADVICE.get(code)
        return ForgeRefusedError(
            f"the forge refused {method} {url.copy_with(query=None)} with {code}: {reason}"
            + (f"; {advice}" if advice else ""),
            code,
            reason,
        )

    def _parse(self, shape: type[T], url: httpx.URL, content: bytes) -> T:
        try:
            parsed: T = _adapter(shape).validate_json(content)  # type: ignore[arg-type]
        except pydantic.ValidationError:
            # Not chained: pydantic quotes the reply, which can hold a token.
            raise ForgeRefusedError(
                f"{url.copy_with(query=None)} does not answer as this kind of forge does; "
                "check `forge` and its apiURL",
                200,
            ) from None
        return parsed


@cache
def _adapter(shape: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(shape)


def _describe(error: httpx.HTTPError) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "its certificate is not trusted; put its CA in the Secret's ca.crt"
    return "it timed out" if isinstance(error, httpx.TimeoutException) else str(error)
