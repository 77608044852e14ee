"""The HTTP proxy that is a sandboxed command's only way out, and that connects only to the approved sites."""

import asyncio
import socket
import ssl
from abc import ABC, abstractmethod
from asyncio import StreamReader, StreamWriter
from base64 import b64encode
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from secrets import token_hex
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from yabby.core.links import canonical, is_loopback, on_site, site_of
from yabby.net import Addresses, NetError, OwnServers, Stream

if TYPE_CHECKING:
    from yabby.net.secret_injection import KeyPlaceholders

_MAX_REFUSALS = 10
_ASKS_FOR_THE_PASSWORD = (
    b"HTTP/1.1 407 Proxy Authentication Required\r\n"
    b'Proxy-Authenticate: Basic realm="yabby"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n'
)


class _Opening(NamedTuple):
    """How a command has opened its connection to the proxy."""

    is_tunnel: bool
    host: str
    port: int
    first_bytes: bytes
    """What to send first: to the command if it is a tunnel, and otherwise to the site."""


class LoopbackServer(ABC):
    """A server on loopback, which cuts its connections when it is closed."""

    def __init__(self) -> None:
        self._connections: set[StreamWriter] = set()

    async def start(self, given: socket.socket | None = None) -> int:
        """Listen on a free port, with the `given` socket if it is to be in another network. Returns the port."""
        listener = given or socket.socket()
        listener.bind(("127.0.0.1", 0))
        self.port = int(listener.getsockname()[1])
        self._server = await asyncio.start_server(self._accept, sock=listener)
        return self.port

    def close(self) -> None:
        self._server.close()
        for each in self._connections:
            each.transport.abort()

    async def _accept(self, reader: StreamReader, writer: StreamWriter) -> None:
        """Serve one connection. A peer that goes away or sends an endless head is no fault of the server's."""
        with self._open_until_done(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            await self._serve(reader, writer)

    @contextmanager
    def _open_until_done(self, writer: StreamWriter) -> Iterator[None]:
        """Close a connection after the block, or earlier if the server is closed."""
        self._connections.add(writer)
        try:
            yield
        finally:
            writer.close()
            self._connections.discard(writer)

    @abstractmethod
    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None: ...


class CommandProxy(LoopbackServer):
    def __init__(
        self,
        addresses: Addresses,
        sites: Collection[str],
        placeholders: "KeyPlaceholders | None" = None,
        trust: ssl.SSLContext | None = None,
        only_downloads: Collection[str] = (),
    ) -> None:
        """A site without a port stands for ports 80 and 443.

        The proxy reads the requests to a site that a key is for, and to the package indexes in `only_downloads`.
        `trust` verifies these sites.
        """
        self.only_downloads = only_downloads
        self._placeholders, self._trust = placeholders, trust
        self.refusals: dict[str, None] = {}
        """The reasons why connections were refused, each once."""
        self.own_servers: OwnServers | None = None
        """For the programs that send even a request for localhost to the proxy."""
        self._addresses, self._sites, self._credentials = addresses, sites, b""
        super().__init__()

    def url(self, needs_password: bool) -> str:
        """Return the address for $https_proxy. A password keeps out the other commands that can reach this port."""
        login = f"yabby:{token_hex(16)}" if needs_password else ""
        self._credentials = b64encode(login.encode())
        return f"http://{login}{'@' if login else ''}127.0.0.1:{self.port}"

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        try:
            if self._credentials not in (head := await reader.readuntil(b"\r\n\r\n")):
                writer.write(_ASKS_FOR_THE_PASSWORD)
                return
            opening = _parse(head)
            site_reader, site_writer = await self._connect(opening.host, opening.port)
            with self._open_until_done(site_writer):
                await self._relay((reader, writer), (site_reader, site_writer), opening)
        except NetError as refusal:
            self._report(str(refusal))
            writer.write(f"HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n{refusal}\n".encode())

    def _report(self, refusal: str) -> None:
        if len(self.refusals) < _MAX_REFUSALS:
            self.refusals[refusal] = None

    async def _relay(self, client: Stream, upstream: Stream, opening: _Opening) -> None:
        site = _site(opening.host, opening.port)
        substitution = self._placeholders and self._placeholders.substitution_for(site)
        may_carry_key = opening.is_tunnel or self._addresses.is_listed(opening.host, opening.port)  # not in the clear
        if site in self.only_downloads:
            from yabby.net import download_relay

            received = await self._intercept(client[1], upstream[1], opening, "could not be verified")
            await download_relay.relay(client, upstream, site, received, self._report)
        elif substitution and may_carry_key:
            from yabby.net import secret_injection

            received = await self._intercept(client[1], upstream[1], opening, "was not sent the key")
            await secret_injection.relay(client, upstream, substitution, received)
        else:
            (client if opening.is_tunnel else upstream)[1].write(opening.first_bytes)
            await asyncio.gather(pipe(client[0], upstream[1]), pipe(upstream[0], client[1]))

    async def _intercept(self, client: StreamWriter, site: StreamWriter, opening: _Opening, failure: str) -> bytes:
        """Make the command's requests readable, and return what has been read of the first one.

        A tunnel is opened only once the site is verified, and in it the proxy stands in for the site.
        """
        from yabby.net.proxy_certificates import server_context_for

        if not opening.is_tunnel:
            return opening.first_bytes
        try:
            await site.start_tls(self._trust or ssl.create_default_context(), server_hostname=opening.host)
        except ssl.SSLError as error:
            raise NetError(f"{_site(opening.host, opening.port)} {failure}: {error.reason or error}.") from None
        context = server_context_for(opening.host)
        client.write(opening.first_bytes)
        await client.start_tls(context)
        return b""

    async def _connect(self, host: str, port: int) -> tuple[StreamReader, StreamWriter]:
        site, is_plain = _site(host, port), port in (80, 443)
        is_named = any(on_site(site, each) or (is_plain and each == f"{site}:{port}") for each in self._sites)
        if not is_named and is_loopback(host):
            if self.own_servers and (own := await self.own_servers.connect(port)):
                return own
            await self._addresses.resolve(host, port)  # its error is the better one: adding the host would not help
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


def _parse(head: bytes) -> _Opening:
    line, *headers = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    method, target, version = [*line.split(" "), "", ""][:3]
    url = canonical(f"https://{target}" if method == "CONNECT" else target)
    if not url or (method != "CONNECT" and not url.startswith("http://")):
        raise NetError("The command did not use the proxy. Only programs that honour $https_proxy can connect.")
    parts = urlsplit(url)
    if method == "CONNECT":
        return _Opening(True, parts.hostname or "", parts.port or 443, b"HTTP/1.1 200 Connection established\r\n\r\n")
    # Each connection carries one request, since the next one could be meant for another site.
    kept = [each for each in headers if not each.lower().startswith(("proxy-", "connection:", "host:"))]
    lines = [f"{method} /{url.split('/', 3)[3]} {version}", f"Host: {site_of(url)}", *kept, "Connection: close", "", ""]
    return _Opening(False, parts.hostname or "", parts.port or 80, "\r\n".join(lines).encode("latin-1"))


async def pipe(reader: StreamReader, writer: StreamWriter, count: Callable[[int], object] = int) -> None:
    try:
        while data := await reader.read(1 << 16):
            count(len(data))
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except OSError:
        writer.transport.abort()
