"""Which hosts a notification may reach."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import unquote

from asbuilt.core.urls import Url, is_allowed

_FIXED_HOST = re.compile(r"https://((?:[a-z0-9-]+\.)+[a-z]+)(?:/|$)")
_ONLY_FOR_READERS = ("service_url", "setup_url", "xsd_default_url")
_ADDRESS = re.compile(r"localhost|[0-9]+(\.[0-9]+){3}|.*:.*")


def fixed_hosts(service: type) -> frozenset[str]:
    """Those in the constants of one of Apprise's services, such as hooks.slack.com."""
    own = [each for each in service.__mro__ if each.__name__.startswith("Notify")]
    scopes = [vars(place) for each in own for place in (each, sys.modules[each.__module__])]
    constants = (
        value
        for scope in scopes
        for name, value in scope.items()
        if not name.startswith("__") and name not in _ONLY_FOR_READERS
    )
    texts = (text for each in constants for text in _texts(each))
    return frozenset(found[1] for text in texts if (found := _FIXED_HOST.match(text)))


def refusal(
    host: str, port: int, url: str, fixed: Collection[str], allowed_hosts: Collection[str]
) -> str:
    """Why a message for `url` may not go to this host, or ""."""
    authority = Url("", host := host.lower(), port, "").authority
    if (port == 443 and host in fixed) or is_allowed(authority, allowed_hosts):
        return ""
    # In a mistyped URL, what is read as the host can be the token.
    if host in unquote(url).lower() and not _ADDRESS.fullmatch(host):
        return "names a host that the controller's --allow-host does not list"
    return f"leads to {authority}; run the controller with --allow-host {authority}"


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        for each in value.values():
            yield from _texts(each)
