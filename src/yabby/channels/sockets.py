"""Opens an adapter's WebSocket by yabby's rules for proxies, sends its heartbeats, and notices when it is lost."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.http11 import Response

from yabby.channels import ChannelError, Reconnect
from yabby.channels.common import Json
from yabby.channels.faults import Faults
from yabby.core.notices import Notice
from yabby.net.http_clients import proxy_for, tls
from yabby.net.proxy_tunnels import open_tunnel

MAX_FRAME_BYTES = 16_000_000
FIRST_FRAME_SECONDS = 30
MISSED_HEARTBEATS = 2


class SocketClosed(Reconnect):
    def __init__(self, cause: str, code: int | None = None) -> None:
        super().__init__(cause)
        self.code = code
        """The close code, if the service has sent one."""


class ServiceSocket:
    """A connection to a chat app. Its methods raise `SocketClosed`."""

    def __init__(self, connection: ClientConnection, faults: Faults) -> None:
        self.connection, self._faults = connection, faults
        self._heartbeat: Callable[[], Awaitable[object]] | None = None
        self._interval: float = FIRST_FRAME_SECONDS
        self._next_heartbeat, self._unanswered = time.monotonic() + self._interval, 0

    def keep_alive(self, seconds: float, heartbeat: Callable[[], Awaitable[object]]) -> None:
        """Call `heartbeat` at intervals while `receive` waits. The service must answer it, with any frame."""
        self._heartbeat, self._interval, self._next_heartbeat = heartbeat, seconds, time.monotonic() + seconds

    async def ping(self) -> None:
        """Send WebSocket's own ping, as the heartbeat of a service that has none."""

        def note(pong: asyncio.Future[float]) -> None:
            if not pong.cancelled() and not pong.exception():
                self._unanswered = 0

        asyncio.ensure_future(await self.connection.ping()).add_done_callback(note)

    async def send(self, frame: Json | bytes) -> None:
        try:
            await self.connection.send(frame if isinstance(frame, bytes) else json.dumps(frame))
        except ConnectionClosed as closed:
            raise self._closed(closed) from None

    async def receive(self) -> bytes:
        try:
            while True:
                if (seconds := self._next_heartbeat - time.monotonic()) <= 0:
                    await self._send_heartbeat()
                    continue
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        frame = await self.connection.recv(decode=False)
                    self._unanswered = 0
                    return frame
        except ConnectionClosed as closed:
            raise self._closed(closed) from None

    async def receive_json(self) -> Json:
        """Return the next frame that is a JSON object."""
        while True:
            data = await self.receive()
            with suppress(ValueError):
                if isinstance(frame := json.loads(data), dict):
                    return frame

    async def _send_heartbeat(self) -> None:
        if not self._heartbeat or self._unanswered >= MISSED_HEARTBEATS:
            raise SocketClosed(self._faults.connection_lost())
        self._next_heartbeat, self._unanswered = time.monotonic() + self._interval, self._unanswered + 1
        await self._heartbeat()

    def _closed(self, closed: ConnectionClosed) -> SocketClosed:
        return SocketClosed(self._faults.connection_lost(), closed.rcvd.code if closed.rcvd else None)


@asynccontextmanager
async def open_socket(
    url: str, faults: Faults, refusal: Callable[[Response], ChannelError | None] = lambda _: None, **options: Any
) -> AsyncIterator[ServiceSocket]:
    """Connect, or raise `RetryLater`. `refusal` can explain a refused handshake. `options` are websockets'."""
    try:
        connection = await _connect(url, options)
    except InvalidStatus as fault:
        raise refusal(fault.response) or faults.unreachable(f"HTTP {fault.response.status_code}") from None
    except (OSError, ValueError, WebSocketException):  # their messages can hold the URL, with its ticket
        raise faults.unreachable(Notice("no socket to {host} can be opened", host=urlsplit(url).hostname)) from None
    async with connection:
        yield ServiceSocket(connection, faults)


async def _connect(url: str, options: dict[str, Any]) -> ClientConnection:
    proxy, context = proxy_for(url), await asyncio.to_thread(tls) if url.startswith("wss:") else None
    options = {"ssl": context, "close_timeout": 1, "ping_interval": None, "max_size": MAX_FRAME_BYTES, **options}
    # The library would resolve the name itself for socks5://, and leave a proxy's password percent-encoded.
    if proxy and urlsplit(proxy).scheme != "https":
        return await connect(url, sock=await open_tunnel(proxy, url), **options)
    return await connect(url, proxy=proxy, **options)
