"""`RedirectListener`: receives the browser at the end of an OAuth sign-in, on a loopback port (RFC 8252)."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import parse_qsl

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice

SIGN_IN_MINUTES = 10
LAST_PAGE = Notice("You can close this page, and go back to yabby.")

_PAGE_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n"


def fields_of(address: str) -> dict[str, str]:
    return dict(parse_qsl(address.partition("?")[2].partition("#")[0]))


class RedirectListener:
    def __init__(self, page: str) -> None:
        self.origin = ""
        """Such as http://127.0.0.1:1455."""
        self.state = ""
        """The `state` of the sign-in that is awaited. Any other request is ignored."""
        self._page = page
        self._address: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    @property
    def has_address(self) -> bool:
        return self._address.done()

    def take(self, address: str) -> bool:
        """Take the address that the browser was sent to, and return whether it is this sign-in's.

        A browser on another computer cannot reach the port, so its owner pastes the address.
        """
        is_awaited = bool(self.state) and fields_of(address).get("state") == self.state
        if is_awaited and not self._address.done():
            self._address.set_result(address if "://" in address else f"http://{address}")
        return is_awaited

    async def address(self) -> str:
        """Raises `TimeoutError` if nobody signs in."""
        async with asyncio.timeout(SIGN_IN_MINUTES * 60):
            return await self._address

    async def fields(self) -> dict[str, str]:
        """Return the query of the address that the browser was sent to. Raises `YabbyError` if nobody signs in."""
        try:
            return fields_of(await self.address())
        except TimeoutError:
            problem = Notice("Nothing was saved: nobody signed in within {n} minutes.", n=SIGN_IN_MINUTES)
            raise YabbyError(problem) from None

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError):
            target = (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace").split()[1]
            writer.write(_PAGE_HEAD + self._page.encode())
            await writer.drain()
            self.take(self.origin + target)


ShowLink = Callable[[str, RedirectListener], None]
"""Shows the owner the link to a sign-in. It may later give the listener an address that they have pasted."""


@asynccontextmanager
async def listening(page: str, port: int = 0) -> AsyncIterator[RedirectListener]:
    """Listen on `port`, or on any if that is taken. `page` is the text that the browser is left showing."""
    listener = RedirectListener(page)
    try:
        server = await asyncio.start_server(listener.answer, "127.0.0.1", port)
    except OSError:
        server = await asyncio.start_server(listener.answer, "127.0.0.1", 0)
    with closing(server):
        listener.origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield listener
