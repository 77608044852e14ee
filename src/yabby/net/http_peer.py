"""`HttpPeer`: one side of an HTTP exchange that the command proxy reads and rewrites."""

import asyncio
from dataclasses import dataclass
from typing import Self

import h11

from yabby.net import Stream


@dataclass
class HttpPeer:
    """The proxy's connection to the command, or to the site."""

    http: h11.Connection
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    def to_command(cls, stream: Stream, received: bytes) -> Self:
        """`received` is the part of the command's request that has already been read from the stream."""
        peer = cls(h11.Connection(h11.SERVER), *stream)
        if received:
            peer.http.receive_data(received)
        return peer

    @classmethod
    def to_site(cls, stream: Stream) -> Self:
        return cls(h11.Connection(h11.CLIENT), *stream)

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.reader.read(1 << 16))
        return event

    async def receive_reply(self) -> h11.Response | None:
        """Return the head of the final reply, or None if the site has closed the connection."""
        while isinstance(reply := await self.receive(), h11.InformationalResponse):
            pass
        return reply if isinstance(reply, h11.Response) else None

    async def send(self, event: h11.Event) -> None:
        if not isinstance(event, h11.Data) or event.data:
            self.writer.write(self.http.send(event) or b"")
            await self.writer.drain()
