"""Which proxy the environment sets for an address, by the rules of Go's client."""

import ipaddress
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit


def environment_proxy(url: str, *, exempt: Iterable[str] = (), fallback: str = "") -> str:
    """Empty if there is none. `exempt` adds to NO_PROXY, and `fallback` names another variable."""
    if is_exempt(url, exempt):
        return ""
    proxy = _variable(f"{urlsplit(url).scheme}_proxy") or _variable(fallback)
    return proxy if "://" in proxy or not proxy else f"http://{proxy}"


def is_exempt(url: str, more: Iterable[str] = ()) -> bool:
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    rules = (*more, *_variable("no_proxy").lower().split(","))
    return any(_covers(each.strip(), host, port) for each in rules)


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _covers(rule: str, host: str, port: int) -> bool:
    """Whether one item of NO_PROXY does: `*`, a range, an address or a domain, perhaps a port."""
    if found := re.fullmatch(r"(?:\[(.*)\]|([^:]*)):([0-9]+)", rule):
        return int(found[3]) == port and _covers(found[1] or found[2] or "", host, port)
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(rule, strict=False)
    if rule.startswith((".", "*.")):
        return host.endswith(rule.removeprefix("*"))
    return rule in ("*", host) or bool(rule and host.endswith(f".{rule}"))
