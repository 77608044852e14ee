"""The browser's only way out: a SOCKS5 proxy that resolves each name itself, and connects to what it has checked.

Redirects, frames, workers and WebSockets all pass here. Unlike an HTTP proxy's, a connection is for one site alone.
"""

import asyncio
from collections.abc import Awaitable, Callable

from yabby.core.links import canonical, site_of
from yabby.net import NetError, Stream
from yabby.net.command_proxy import LoopbackServer, pipe

_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
_GRANTED, _REFUSED = (b"\x05%c\x00\x01\x00\x00\x00\x00\x00\x00" % code for code in (0, 2))
_MAX_REFUSALS = 200


class SocksProxy(LoopbackServer):
    def __init__(self, connect: Callable[[str, str, int], Awaitable[Stream]]) -> None:
        """`connect` takes a site, its host and its port. It raises `NetError` if they may not be reached."""
        self._connect = connect
        self.refusals: dict[str, str] = {}
        """Why each of the latest refused sites was refused."""
        self.sent = 0
        """Bytes that have gone out."""
        super().__init__()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\x05\x00")
        remote = await self._open(reader) if await reader.readexactly(4) == _CONNECT_BY_NAME else None
        writer.write(_GRANTED if remote else _REFUSED)
        if remote:
            with self._open_until_done(remote[1]):
                await asyncio.gather(pipe(reader, remote[1], self._count), pipe(remote[0], writer))

    def _count(self, size: int) -> None:
        self.sent += size

    async def _open(self, reader: asyncio.StreamReader) -> Stream | None:
        host = (await reader.readexactly((await reader.readexactly(1))[0])).decode("latin-1").strip("[]")
        port = int.from_bytes(await reader.readexactly(2))
        if not (url := canonical(f"http{'s' if port == 443 else ''}://{f'[{host}]' if ':' in host else host}:{port}")):
            return None
        site = site_of(url)
        try:
            remote = await self._connect(site, host, port)
        except NetError as error:
            self.refusals = dict([*self.refusals.items(), (site, str(error))][-_MAX_REFUSALS:])
            return None
        self.refusals.pop(site, None)  # only now, since a tab may be about to read why an earlier attempt failed
        return remote
