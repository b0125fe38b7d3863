"""Where a server is, and the connections to it: TLS and proxies, by the rules of Go's client."""

import base64
import ipaddress
import os
import re
import socket
import ssl
import tempfile
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from asbuilt.core.errors import InputError
from asbuilt.core.objects import Json

_CONNECTIONS = 32
# Keep-alive probes stop a load balancer from dropping an idle connection without a word.
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3))
        if hasattr(socket, name)
    ),
]


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    authority: bytes = field(default=b"", repr=False)  # PEM; without it, the system's
    insecure: bool = False
    tls_name: str = ""
    proxy: str = field(default="", repr=False)  # without it, the environment's

    @property
    def secure(self) -> bool:
        return self.url.startswith("https://")

    def as_cluster(self) -> dict[str, Json]:
        """As a kubeconfig spells it."""
        fields = {
            "server": self.url,
            "certificate-authority-data": base64.b64encode(self.authority).decode(),
            "insecure-skip-tls-verify": self.insecure,
            "tls-server-name": self.tls_name,
            "proxy-url": self.proxy,
        }
        return {key: value for key, value in fields.items() if value}

    def pools(self, certificate: bytes = b"", key: bytes = b"") -> urllib3.PoolManager:
        """Raises ssl.SSLError if the authority, certificate or key cannot be used."""
        options: dict[str, Any] = {"maxsize": _CONNECTIONS, "socket_options": _SOCKET_OPTIONS}
        if self.secure:
            tls = self._tls(certificate, key)
            options |= {"ssl_context": tls, "cert_reqs": tls.verify_mode}
            options["server_hostname"] = self.tls_name or None
        proxy = self.proxy or proxy_for(self.url)
        return _through(proxy, options) if proxy else urllib3.PoolManager(**options)

    def _tls(self, certificate: bytes, key: bytes) -> ssl.SSLContext:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts an intermediate as a root
        if self.insecure:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
        elif self.authority:
            tls.load_verify_locations(cadata=self.authority.decode("ascii", "ignore") or "?")
        else:
            tls.load_default_certs()
        if certificate:
            with tempfile.NamedTemporaryFile(prefix="asbuilt-") as file:  # ssl takes only files
                Path(file.name).write_bytes(certificate + b"\n" + key)
                tls.load_cert_chain(file.name, password="")
        return tls


def proxy_for(url: str) -> str:
    """The proxy that the environment sets for this address, or ""."""
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    exempt = ["127.0.0.0/8", "::1", *_variable("no_proxy").lower().split(",")]
    if host == "localhost" or any(_covers(each.strip(), host, port) for each in exempt):
        return ""
    proxy = _variable(f"{parts.scheme}_proxy")
    return proxy if "://" in proxy or not proxy else f"http://{proxy}"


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


def _through(proxy: str, options: dict[str, Any]) -> urllib3.PoolManager:
    try:
        parts = urlsplit(proxy)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https", "socks5", "socks5h"):
        raise InputError(
            "the cluster's proxy is no http://, https:// or socks5:// address; "
            "correct proxy-url in the kubeconfig, or else HTTPS_PROXY"
        )
    address = parts.netloc.rpartition("@")[2]
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    if parts.scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # With the `h`, the proxy looks the name up, as it does for Go.
        return SOCKSProxyManager(f"socks5h://{address}", user or None, password or None, **options)
    login = f"{user}:{password}" if user else None
    return urllib3.ProxyManager(
        f"{parts.scheme}://{address}",
        proxy_headers=urllib3.make_headers(proxy_basic_auth=login),
        proxy_ssl_context=options.get("ssl_context") if parts.scheme == "https" else None,
        **options,
    )
