"""Following a Git server's redirects. git itself would carry the credentials to the new host."""

import contextlib
import ssl
from dataclasses import replace

import httpx

from asbuilt.core.errors import InputError
from asbuilt.git.errors import RemoteError
from asbuilt.git.remote import Address, Credentials, Remote, Scheme
from asbuilt.net.transport import ProxyAwareTransport

_FIRST_REQUEST = "/info/refs?service=git-upload-pack"
_MOST_REDIRECTS = 10


def follow(remote: Remote) -> Remote:
    """Where the repository is now, with its login only if that is on the same server."""
    url = remote.address.url
    try:
        request = _last_request(remote)
        address = Address.parse(str(request.url).removesuffix(_FIRST_REQUEST))
    except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError) as error:
        raise RemoteError(f"cannot fetch {url}: its redirect cannot be followed: {error}") from None
    except InputError:  # as a page to sign in would
        address = None
    if address is None or not str(request.url).endswith(_FIRST_REQUEST):
        raise RemoteError(
            f"cannot fetch {url}: it redirects to a page that is no repository; "
            "check the URL, and `password` in the source Secret"
        )
    if "Authorization" in request.headers:
        return replace(remote, address=address)
    return replace(remote, address=address, credentials=Credentials(ca=remote.credentials.ca))


def _last_request(remote: Remote) -> httpx.Request:
    """httpx keeps the header within one origin, and from HTTP to HTTPS on the same host."""
    url = remote.address.url
    tls = ssl.create_default_context(cadata=remote.credentials.ca.decode("ascii", "ignore") or None)
    # Some servers speak Git only to a client of that name.
    headers = {"User-Agent": "git/asbuilt", "Authorization": remote.authorization()}
    with httpx.Client(transport=ProxyAwareTransport(tls), timeout=remote.silence_seconds) as client:
        request = client.build_request("GET", url.rstrip("/") + _FIRST_REQUEST, headers=headers)
        for _ in range(_MOST_REDIRECTS):
            with contextlib.closing(client.send(request, stream=True)) as response:
                following = response.next_request
            if following is None:
                return request
            if request.url.scheme == Scheme.HTTPS != following.url.scheme:
                raise RemoteError(f"cannot fetch {url}: it redirects to an address without TLS")
            request = following
    raise RemoteError(f"cannot fetch {url}: it redirects without end; check the URL")
