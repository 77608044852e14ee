"""Receives Feishu's events over its persistent WebSocket connection, in the SDK's frame format.

The SDK's own client needs an event loop to itself, blocks it to connect, and cannot be stopped.
"""

import asyncio
import json
from base64 import b64encode
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qs, urlsplit

from lark_oapi.ws import const
from lark_oapi.ws.enum import FrameType, MessageType
from lark_oapi.ws.pb.pbbp2_pb2 import Frame
from websockets.asyncio.client import connect
from websockets.asyncio.connection import Connection
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from yabby.channels import RetryLater
from yabby.channels.common import Json
from yabby.core.notices import Notice
from yabby.net.http_clients import proxy_for, tls
from yabby.net.proxy_tunnels import open_tunnel

Handler = Callable[[bytes], Awaitable[Json]]


async def receive(endpoint: Json, handle: Handler, connected: Callable[[], None]) -> None:
    """Receive events until the connection ends. Each is acknowledged once `handle` has returned its answer."""
    url = endpoint.get("URL", "")
    service = int(parse_qs(urlsplit(url).query).get(const.SERVICE_ID, ["0"])[0])
    seconds = (endpoint.get("ClientConfig") or {}).get("PingInterval") or 120
    try:
        async with await _open(url) as socket, asyncio.TaskGroup() as tasks:
            connected()
            tasks.create_task(_ping(socket, service, seconds))
            await _read(socket, handle)
    except* ConnectionClosed:
        raise RetryLater(Notice("The persistent connection was lost.")) from None


async def _open(url: str) -> Connection:
    proxy, context = proxy_for(url), tls() if url.startswith("wss:") else None
    try:
        # The library would resolve the name itself for socks5://, and leave a proxy's password percent-encoded.
        if proxy and urlsplit(proxy).scheme != "https":
            return await connect(url, ssl=context, sock=await open_tunnel(proxy, url), close_timeout=1)
        return await connect(url, ssl=context, proxy=proxy, close_timeout=1)
    except InvalidStatus as fault:
        headers = fault.response.headers
        if headers.get(const.HEADER_HANDSHAKE_AUTH_ERRCODE) == str(const.EXCEED_CONN_LIMIT):
            raise RetryLater(
                Notice("This app has too many connections. Stop the other programs that use it.")
            ) from None
        cause = headers.get(const.HEADER_HANDSHAKE_MSG) or fault.response.status_code
        raise RetryLater(Notice("The persistent connection was refused: {why}", why=cause)) from None
    except (OSError, ValueError, WebSocketException):  # their messages can hold the URL, with its ticket
        raise RetryLater(
            Notice("The persistent connection to {hostname} cannot be opened.", hostname=urlsplit(url).hostname)
        ) from None


async def _ping(socket: Connection, service: int, seconds: float) -> None:
    frame = Frame(SeqID=0, LogID=0, service=service, method=FrameType.CONTROL.value)
    frame.headers.add(key=const.HEADER_TYPE, value=MessageType.PING.value)
    while True:
        await socket.send(frame.SerializeToString())
        await asyncio.sleep(seconds)


async def _read(socket: Connection, handle: Handler) -> None:
    unfinished: dict[str, dict[int, bytes]] = {}
    while True:
        frame = Frame.FromString(await socket.recv(decode=False))
        headers = {each.key: each.value for each in frame.headers}
        if frame.method != FrameType.DATA.value or headers.get(const.HEADER_TYPE) != MessageType.EVENT.value:
            continue
        pieces = unfinished.setdefault(key := headers.get(const.HEADER_MESSAGE_ID, ""), {})
        pieces[int(headers.get(const.HEADER_SEQ, 0))] = frame.payload
        if len(pieces) < int(headers.get(const.HEADER_SUM, 1)):
            continue
        del unfinished[key]
        answer = await handle(b"".join(piece for _, piece in sorted(pieces.items())))
        data = {"data": b64encode(json.dumps(answer).encode()).decode()} if answer else {}
        frame.payload = json.dumps({"code": 200, **data}).encode()
        await socket.send(frame.SerializeToString())
