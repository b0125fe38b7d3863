"""httpx behind the environment's proxies. Its own reading of NO_PROXY knows no ranges."""

import ssl
import threading

import httpx
from socksio import SOCKSError

from asbuilt.net.proxies import environment_proxy


class ProxyAwareTransport(httpx.BaseTransport):
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._lock = threading.Lock()
        self._by_proxy: dict[str, httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        transport = self._through(environment_proxy(str(request.url), fallback="all_proxy"))
        try:
            return transport.handle_request(request)
        except SOCKSError as error:
            raise httpx.ProxyError("the proxy does not answer as a SOCKS5 proxy does") from error

    def close(self) -> None:
        with self._lock:
            for transport in self._by_proxy.values():
                transport.close()

    def _through(self, proxy: str) -> httpx.HTTPTransport:
        with self._lock:
            if proxy not in self._by_proxy:
                try:
                    self._by_proxy[proxy] = httpx.HTTPTransport(self._tls, proxy=proxy or None)
                except (ValueError, httpx.InvalidURL):
                    raise httpx.ProxyError(  # without the address, which can hold a password
                        "the proxy is no http://, https:// or socks5:// address; "
                        "correct HTTPS_PROXY, HTTP_PROXY or ALL_PROXY"
                    ) from None
            return self._by_proxy[proxy]
