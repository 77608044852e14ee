"""Opens a connection through a proxy, for the libraries that cannot, or that would look the host's name up first."""

import socket
from typing import Any
from urllib.parse import unquote, urlsplit

from python_socks import ProxyError, ProxyType
from python_socks.async_.asyncio import Proxy

_CONNECT_SECONDS = 10


def is_socks(proxy: str) -> bool:
    return proxy.lower().startswith("socks")


def tunnel_options(proxy: str) -> dict[str, Any]:
    """Return python-socks' arguments for a SOCKS5 or http:// proxy. Raises `ValueError` if it is no such address.

    The proxy always resolves the names, since a network that needs one often gives false answers.
    """
    parts = urlsplit(proxy)
    if not parts.hostname:
        raise ValueError("The proxy's address has no host.")
    kind, usual_port = (ProxyType.SOCKS5, 1080) if is_socks(proxy) else (ProxyType.HTTP, 80)
    return {
        "proxy_type": kind,
        "host": parts.hostname,
        "port": parts.port or usual_port,
        "username": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
        "rdns": True,
    }


async def open_tunnel(proxy: str, url: str) -> socket.socket:
    """Return a socket that leads through the proxy to the host of `url`. Raises `OSError`."""
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
    try:
        return await Proxy(**tunnel_options(proxy)).connect(parts.hostname or "", port, _CONNECT_SECONDS)
    except (ProxyError, ValueError) as error:
        raise ConnectionError("The proxy has opened no connection.") from error
