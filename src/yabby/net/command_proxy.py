"""The HTTP proxy that is a sandboxed command's only way out, and that connects only to the approved sites."""

import asyncio
import ssl
from abc import ABC, abstractmethod
from asyncio import StreamReader, StreamWriter
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from yabby.core.links import canonical, on_site, site_of
from yabby.net import Addresses, NetError

if TYPE_CHECKING:
    from yabby.net.secret_injection import KeyPlaceholders

_MAX_REFUSALS = 10


class LoopbackServer(ABC):
    """A server on loopback, which cuts its connections when it is closed."""

    def __init__(self) -> None:
        self._connections: set[StreamWriter] = set()

    async def start(self) -> int:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        return int(self._server.sockets[0].getsockname()[1])

    def close(self) -> None:
        self._server.close()
        for each in self._connections:
            each.transport.abort()

    @abstractmethod
    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None: ...


class CommandProxy(LoopbackServer):
    def __init__(
        self,
        addresses: Addresses,
        sites: Collection[str],
        placeholders: "KeyPlaceholders | None" = None,
        trust: ssl.SSLContext | None = None,
    ) -> None:
        """A site without a port stands for ports 80 and 443. `trust` verifies the sites that a key is sent to."""
        self._placeholders, self._trust = placeholders, trust
        self.refusals: dict[str, None] = {}
        """The reasons why connections were refused, each once."""
        self._addresses, self._sites = addresses, sites
        super().__init__()

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        ends = [writer]
        self._connections.add(writer)
        try:
            is_tunnel, host, port, opening = _parse(await reader.readuntil(b"\r\n\r\n"))
            site_reader, site_writer = await self._connect(host, port)
            ends.append(site_writer)
            self._connections.add(site_writer)
            substitution = self._placeholders and self._placeholders.substitution_for(_site(host, port))
            if substitution and (is_tunnel or self._addresses.is_listed(host, port)):  # a key is not sent in the clear
                from yabby.net.secret_injection import relay

                if is_tunnel:
                    await self._start_tls(writer, site_writer, (host, port), opening)
                await relay((reader, writer), (site_reader, site_writer), substitution, b"" if is_tunnel else opening)
            else:
                (writer if is_tunnel else site_writer).write(opening)
                await asyncio.gather(pipe(reader, site_writer), pipe(site_reader, writer))
        except NetError as refusal:
            if len(self.refusals) < _MAX_REFUSALS:
                self.refusals[str(refusal)] = None
            writer.write(f"HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n{refusal}\n".encode())
        except (OSError, EOFError, asyncio.LimitOverrunError):
            pass
        finally:
            for each in ends:
                each.close()
                self._connections.discard(each)

    async def _start_tls(self, client: StreamWriter, site: StreamWriter, to: tuple[str, int], opening: bytes) -> None:
        """Verify the site, and only then open the tunnel, in which the proxy stands in for the site."""
        from yabby.net.secret_injection import server_context_for

        try:
            await site.start_tls(self._trust or ssl.create_default_context(), server_hostname=to[0])
        except ssl.SSLError as error:
            raise NetError(f"{_site(*to)} was not sent the key: {error.reason or error}.") from None
        context = server_context_for(to[0])
        client.write(opening)
        await client.start_tls(context)

    async def _connect(self, host: str, port: int) -> tuple[StreamReader, StreamWriter]:
        site, is_plain = _site(host, port), port in (80, 443)
        is_named = any(on_site(site, each) or (is_plain and each == f"{site}:{port}") for each in self._sites)
        if not is_named:  # before the name reaches any DNS server
            raise NetError(f"{site} is not among this command's hosts. If it is needed, add it to hosts.")
        return await connect(self._addresses, host, port)


async def connect(addresses: Addresses, host: str, port: int) -> tuple[StreamReader, StreamWriter]:
    for address in await addresses.resolve(host, port):
        with suppress(OSError):
            async with asyncio.timeout(15):
                return await asyncio.open_connection(address, port)
    raise NetError(f"{_site(host, port)} did not accept a connection.")


def _site(host: str, port: int) -> str:
    return (f"[{host}]" if ":" in host else host) + ("" if port in (80, 443) else f":{port}")


def _parse(head: bytes) -> tuple[bool, str, int, bytes]:
    """Return whether it is a tunnel, its host and port, and what to send first: to a tunnel's client, or the site."""
    line, *headers = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    method, target, version = [*line.split(" "), "", ""][:3]
    url = canonical(f"https://{target}" if method == "CONNECT" else target)
    if not url or (method != "CONNECT" and not url.startswith("http://")):
        raise NetError("The command did not use the proxy. Only programs that honour $https_proxy can connect.")
    parts = urlsplit(url)
    if method == "CONNECT":
        return True, parts.hostname or "", parts.port or 443, b"HTTP/1.1 200 Connection established\r\n\r\n"
    # Each connection carries one request, since the next one could be meant for another site.
    kept = [each for each in headers if not each.lower().startswith(("proxy-", "connection:", "host:"))]
    lines = [f"{method} /{url.split('/', 3)[3]} {version}", f"Host: {site_of(url)}", *kept, "Connection: close", "", ""]
    return False, parts.hostname or "", parts.port or 80, "\r\n".join(lines).encode("latin-1")


async def pipe(reader: StreamReader, writer: StreamWriter, count: Callable[[int], object] = int) -> None:
    try:
        while data := await reader.read(1 << 16):
            count(len(data))
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except OSError:
        writer.transport.abort()
