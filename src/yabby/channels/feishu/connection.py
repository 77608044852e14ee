"""Receives Feishu's events over its persistent WebSocket connection, in the SDK's frame format.

The SDK's own client needs an event loop to itself, blocks it to connect, and cannot be stopped.
"""

import json
from base64 import b64encode
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import parse_qs, urlsplit

from lark_oapi.ws import const
from lark_oapi.ws.enum import FrameType, MessageType
from lark_oapi.ws.pb.pbbp2_pb2 import Frame
from websockets.http11 import Response

from yabby.channels import RetryLater
from yabby.channels.common import Json
from yabby.channels.faults import Faults
from yabby.channels.sockets import ServiceSocket, open_socket
from yabby.core.notices import Notice

Handler = Callable[[bytes], Awaitable[Json]]


async def receive(endpoint: Json, faults: Faults, handle: Handler, connected: Callable[[], None]) -> None:
    """Receive events until the connection ends. Each is acknowledged once `handle` has returned its answer."""
    url = endpoint.get("URL", "")
    service = int(parse_qs(urlsplit(url).query).get(const.SERVICE_ID, ["0"])[0])
    seconds = (endpoint.get("ClientConfig") or {}).get("PingInterval") or 120
    ping = Frame(SeqID=0, LogID=0, service=service, method=FrameType.CONTROL.value)
    ping.headers.add(key=const.HEADER_TYPE, value=MessageType.PING.value)
    # Feishu's pings are minutes apart, so WebSocket's own are sent too, to notice a dead connection sooner.
    async with open_socket(url, faults, partial(_refusal, faults), ping_interval=20) as socket:
        connected()
        send_ping = partial(socket.send, ping.SerializeToString())
        await send_ping()
        socket.keep_alive(seconds, send_ping)
        await _read(socket, handle)


def _refusal(faults: Faults, response: Response) -> RetryLater:
    if response.headers.get(const.HEADER_HANDSHAKE_AUTH_ERRCODE) == str(const.EXCEED_CONN_LIMIT):
        return RetryLater(Notice("This app has too many connections. Stop the other programs that use it."))
    why = response.headers.get(const.HEADER_HANDSHAKE_MSG) or response.status_code
    return RetryLater(Notice("The persistent connection was refused: {why}", why=faults.detail(why)))


async def _read(socket: ServiceSocket, handle: Handler) -> None:
    unfinished: dict[str, dict[int, bytes]] = {}
    while True:
        frame = Frame.FromString(await socket.receive())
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
