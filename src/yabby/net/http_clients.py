"""Makes every HTTP client of yabby's own, and decides which requests go through the environment's proxy.

- An address that the agent or a page chose is checked and pinned, and never goes through a proxy.
- A service that the owner configured is reached through the proxy, unless it is on this computer or network.

A library that brings its own client gets its proxy from `proxy_for`. httpx2 is imported only when a client is made.
"""

import ssl
from collections.abc import AsyncIterable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import cache
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from yabby.net.proxy_variables import is_exempt, usual_form

if TYPE_CHECKING:
    import httpx2


@cache
def tls() -> ssl.SSLContext:
    """Return the shared TLS context. The first call blocks while it reads the certificates."""
    import httpx2

    return httpx2.create_ssl_context()


def is_local(host: str) -> bool:
    """Whether the host is this computer or one on its network, judged without looking the name up."""
    with suppress(ValueError):
        return not ip_address(host).is_global
    return "." not in host or host.endswith((".localhost", ".local", ".lan", ".home.arpa"))


def proxy_for(url: str) -> str | None:
    """Return the proxy for a service at `url`, if any. It is an HTTP or a SOCKS5 proxy."""
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    host, is_secure = parts.hostname or "", parts.scheme in ("https", "wss")
    if is_local(host) or is_exempt(host, parts.port or (443 if is_secure else 80), proxies.get("no", "")):
        return None
    if proxy_bypass(host):  # on macOS, the exceptions in the system's settings
        return None
    named = filter(None, (proxies.get(each) for each in ("https" if is_secure else "http", "all")))
    schemes = ("http://", "https://", "socks5://", "socks5h://")
    return next((each for each in map(usual_form, named) if each.lower().startswith(schemes)), None)


@contextmanager
def _socks_errors() -> Iterator[None]:
    """httpx2 lets this error through when a SOCKS proxy hangs up during the handshake."""
    import httpx2

    try:
        yield
    except Exception as error:
        if type(error).__module__.startswith("socksio"):  # by name, so that nobody without a proxy has to import it
            raise httpx2.ProxyError(f"the SOCKS proxy failed: {error}") from error
        raise


@cache
def _client_class() -> "type[httpx2.AsyncClient]":
    import httpx2

    class Client(httpx2.AsyncClient):
        async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
            with _socks_errors():
                return await super().send(request, **options)

    return Client


def direct_client(**options: Any) -> "httpx2.AsyncClient":
    """Return a client that ignores the environment's proxy, for pinned addresses."""
    return _client_class()(verify=tls(), trust_env=False, **options)


def service_client(url: str, **options: Any) -> "httpx2.AsyncClient":
    """Return a client for the service at `url`, which the owner configured."""
    return direct_client(proxy=proxy_for(url), **options)


def download_client(**options: Any) -> "httpx2.AsyncClient":
    """Return a client that follows a service's redirects, and chooses the proxy anew for each of them."""
    import httpx2

    class Transport(AsyncExitStack, httpx2.AsyncBaseTransport):  # type: ignore[misc]
        async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
            transport = httpx2.AsyncHTTPTransport(verify=tls(), proxy=proxy_for(str(request.url)))
            return await (await self.enter_async_context(transport)).handle_async_request(request)

    return _client_class()(transport=Transport(), trust_env=False, follow_redirects=True, **options)


def blocking_download_client(**options: Any) -> "httpx2.Client":
    """Return a client like `download_client`'s, for a library that is not asynchronous."""
    import httpx2

    @cache
    def through(proxy: str | None) -> httpx2.HTTPTransport:
        return httpx2.HTTPTransport(verify=tls(), proxy=proxy)

    class Transport(httpx2.BaseTransport):
        def handle_request(self, request: httpx2.Request) -> httpx2.Response:
            with _socks_errors():
                return through(proxy_for(str(request.url))).handle_request(request)

    return httpx2.Client(transport=Transport(), trust_env=False, follow_redirects=True, **options)


async def read_limited(chunks: AsyncIterable[bytes], max_bytes: int, too_large: Exception, stated: int = 0) -> bytes:
    """Return a whole body, or raise `too_large` once its `stated` length or what has arrived is over `max_bytes`."""
    if stated > max_bytes:
        raise too_large
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) > max_bytes:
            raise too_large
    return bytes(data)
