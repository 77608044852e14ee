"""`ServiceConnector`: makes the aiohttp sessions of the chat apps' libraries follow yabby's rules for proxies."""

from typing import Any

import aiohttp
import aiohttp_socks
from aiohttp.connector import Connection
from yarl import URL

from yabby.core.notices import Notice
from yabby.net.http_clients import proxy_for, tls
from yabby.net.proxy_tunnels import is_socks, tunnel_options

_SOCKS_ERRORS = (aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, aiohttp_socks.ProxyTimeoutError)


class ServiceConnector(aiohttp.TCPConnector):
    """Chooses the proxy for each request, since a service keeps its sockets and its files on other hosts."""

    def __init__(self, limit: int = 100) -> None:
        super().__init__(ssl=tls(), limit=limit)
        self._socks_connectors: dict[str, aiohttp_socks.ProxyConnector] = {}

    async def connect(self, req: aiohttp.ClientRequest, traces: Any, timeout: aiohttp.ClientTimeout) -> Connection:
        """A proxy that fails raises `ClientConnectorError`, which tells the caller that nothing was sent."""
        proxy = proxy_for(str(req.url))
        try:
            socks = self._socks_connector(proxy) if proxy and is_socks(proxy) else None
            req.update_proxy(URL(proxy) if proxy and not socks else None, None, None)
        except ValueError:  # its message can hold a part of the password
            raise _not_connected(req, Notice("the proxy's address cannot be read")) from None
        if not socks:
            return await super().connect(req, traces, timeout)
        try:
            return await socks.connect(req, traces, timeout)
        except TimeoutError:
            raise
        except (*_SOCKS_ERRORS, OSError, EOFError) as error:
            raise _not_connected(req, Notice("through the SOCKS proxy: {why}", why=error)) from error

    def _socks_connector(self, proxy: str) -> aiohttp_socks.ProxyConnector:
        if proxy not in self._socks_connectors:
            options = tunnel_options(proxy)
            self._socks_connectors[proxy] = aiohttp_socks.ProxyConnector(**options, ssl=tls(), limit=self.limit)
        return self._socks_connectors[proxy]

    async def close(self, **options: Any) -> None:
        for each in self._socks_connectors.values():
            await each.close(**options)
        await super().close(**options)


def _not_connected(request: aiohttp.ClientRequest, why: str) -> aiohttp.ClientProxyConnectionError:
    return aiohttp.ClientProxyConnectionError(request.connection_key, OSError(None, why))
