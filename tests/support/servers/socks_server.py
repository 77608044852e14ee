"""A SOCKS5 proxy that knows one name, which nothing else can resolve, and connects only to this computer."""

import asyncio
from contextlib import suppress
from ipaddress import ip_address

HOST = "chat.yabby.test"


class SocksServer:
    def __init__(self):
        self.login = None
        """The user name and the password that it asks for, if any."""
        self.fault = None
        """How it fails: "refuses" the destination, "hangs up" or "is silent"."""
        self.asked = []
        """The host of each connection that it was asked for."""
        self.carried = bytearray()
        self._tasks = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    def stop_listening(self):
        self._server.close()

    async def __aexit__(self, *_):
        self._server.close()
        for each in self._tasks:
            each.cancel()
        await asyncio.gather(*self._tasks)

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        with suppress(OSError, EOFError, asyncio.CancelledError):
            if await self._log_in(reader, writer):
                await self._connect(reader, writer)
        writer.close()

    async def _log_in(self, reader, writer):
        assert await reader.readexactly(1) == b"\5"
        if (method := 2 if self.login else 0) not in await _counted(reader):
            writer.write(b"\5\xff")
            return False
        writer.write(bytes([5, method]))
        if not self.login:
            return True
        await reader.readexactly(1)
        is_right = ((await _counted(reader)).decode(), (await _counted(reader)).decode()) == self.login
        writer.write(b"\1\0" if is_right else b"\1\1")
        return is_right

    async def _connect(self, reader, writer):
        kind = (await reader.readexactly(4))[3]
        if kind == 3:
            host = (await _counted(reader)).decode()
        else:
            host = str(ip_address(await reader.readexactly(4 if kind == 1 else 16)))
        port = int.from_bytes(await reader.readexactly(2))
        self.asked.append(host)
        if self.fault == "is silent":
            await reader.read()
        elif self.fault == "refuses" or host != HOST:
            writer.write(b"\5\4\0\1" + bytes(6))
        elif not self.fault:
            from_host, to_host = await asyncio.open_connection("127.0.0.1", port)
            writer.write(b"\5\0\0\1" + bytes(6))
            await asyncio.gather(self._copy(reader, to_host), self._copy(from_host, writer))

    async def _copy(self, reader, writer):
        try:
            while data := await reader.read(65_536):
                self.carried += data
                writer.write(data)
                await writer.drain()
        finally:
            writer.close()


async def _counted(reader):
    return await reader.readexactly((await reader.readexactly(1))[0])
