"""Where a server is, and the connections to it: TLS and proxies, by the rules of Go's client."""

import base64
import ssl
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.utils.keepalive import tcp_keepalive_socket_options

from asbuilt.core.errors import InputError
from asbuilt.core.objects import Json
from asbuilt.net.proxies import environment_proxy

_CONNECTIONS = 32


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    authority: bytes = field(default=b"", repr=False)  # PEM; without it, the system's
    insecure: bool = False
    tls_name: str = ""
    proxy: str = field(default="", repr=False)  # without it, the environment's
    compressed: bool = True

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
        tls = self._tls(certificate, key) if self.secure else None
        settings = Configuration(
            self.url,
            verify_ssl=not self.insecure,
            tls_server_name=self.tls_name,
            connection_pool_maxsize=_CONNECTIONS,
            proxy="",
            no_proxy="",
            # Probes stop a load balancer from dropping an idle connection without a word.
            socket_options=tcp_keepalive_socket_options(interval=10, count=3),
        )
        if proxy := self.proxy or proxy_for(self.url):
            _use_proxy(settings, proxy)
            settings.proxy_ssl_context = tls if proxy.startswith("https:") else None
        pools: urllib3.PoolManager = RESTClientObject(settings).pool_manager
        pools.connection_pool_kw["ssl_context"] = tls  # the package takes a key only as a file
        return pools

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
    if urlsplit(url).hostname == "localhost":
        return ""
    return environment_proxy(url, exempt=("127.0.0.0/8", "::1"))


def _use_proxy(settings: Configuration, proxy: str) -> None:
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
    if parts.scheme.startswith("socks"):
        # With the `h`, the proxy looks the name up, as it does for Go.
        settings.proxy = f"socks5h://{parts.netloc}"
        return
    settings.proxy = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    login = unquote(f"{parts.username}:{parts.password or ''}") if parts.username else None
    settings.proxy_headers = urllib3.make_headers(proxy_basic_auth=login)
