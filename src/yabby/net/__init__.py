"""`Addresses`: decides which addresses the agent may connect to."""

import asyncio
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Protocol
from urllib.parse import urlsplit

from yabby.core.errors import YabbyError
from yabby.core.links import is_loopback

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # older Pythons count most of it as global


class NetError(YabbyError):
    """A request was refused, or failed."""


class OwnServers(Protocol):
    """The servers that an agent's background commands run."""

    async def connect(self, port: int) -> Stream | None:
        """Return a connection to the server on that port of the commands' localhost, or None if there is none."""


def private_address_refusal(site: str) -> str:
    return f"{site} is a private address. Only the owner can allow it, under [web] allow_private."


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS
    inner = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
    return is_public(inner) if inner else address in _GLOBAL_UNICAST and address.is_global


class Addresses:
    """The address check. A name is resolved once, and the connection must go to the address that was checked."""

    def __init__(self, allow_private: Iterable[str]) -> None:
        """Each entry is `host:port`, a host, or a network such as `10.0.0.0/8`."""
        self._allowed = {each.lower().split("://")[-1].removesuffix("/") for each in allow_private}

    def is_listed(self, host: str, port: int) -> bool:
        bracketed = f"[{host}]" if ":" in host else host
        if self._allowed & {host, bracketed, f"{bracketed}:{port}"}:
            return True
        for each in self._allowed:
            with suppress(ValueError):
                if "/" in each and ip_address(host) in ip_network(each, strict=False):
                    return True
        return False

    def is_agents_localhost(self, site: str) -> bool:
        """Whether a site means the agent's own servers. The owner's on this computer count once they are listed."""
        parts = urlsplit(f"//{site}")
        host, ports = parts.hostname or "", [parts.port] if parts.port else [80, 443]
        names = (host, "127.0.0.1", "::1") if host == "localhost" else (host,)
        return is_loopback(host) and not any(self.is_listed(name, port) for name in names for port in ports)

    async def resolve(self, host: str, port: int) -> list[str]:
        """Return the addresses to connect to. Raises `NetError` if any of them is private and not allowed."""
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise NetError(f"The name {host} could not be resolved.") from None
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        for each in addresses:
            if not (is_public(ip_address(each)) or self.is_listed(host, port) or self.is_listed(each, port)):
                raise NetError(private_address_refusal(f"{host}:{port}"))
        return addresses
