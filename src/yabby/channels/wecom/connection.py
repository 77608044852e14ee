"""One long connection to WeCom. It carries everything: the login, incoming messages, sends and uploads.

The SDK gives the commands and the request ids. Its `WSClient` is not used: it reconnects by itself, even against
another program, reports a refused login only as an event, logs messages, and takes neither a proxy nor certificates.
"""

import asyncio
from asyncio import sleep
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from hashlib import md5

from aibot import WsCmd, generate_req_id

from yabby.channels import ChannelError, Credentials, Rejected, RetryLater
from yabby.channels.common import Json, nothing_sent, skipping_unreadable
from yabby.channels.faults import Faults
from yabby.channels.sockets import ServiceSocket, SocketClosed, open_socket
from yabby.channels.specs import WRITE_FIRST
from yabby.core.notices import Notice

HEARTBEAT_SECONDS = 30
ANSWER_SECONDS = 20
REPLACED_SECONDS = 300
"""The wait after another program has taken the connection. Taking it back ends that program's in turn."""

_CHUNK_BYTES = 512 * 1024
_THROTTLED_SECONDS = 30  # the limit is by the minute, and WeCom names no time
_UPLOAD_WAITS = 3
_SYSTEM_BUSY, _NOT_SUBSCRIBED, _BAD_CREDENTIALS, _UNKNOWN_CHAT = -1, 846609, 853000, 93006
_TOO_FREQUENT = (45009, 45033, 846607)
_STALE_REQUEST = (846604, 846605, 846608)
_REPLIES_ONLY = 600039
_REPLACED = Notice("Another program has connected as this bot, and WeCom allows only one. Stop it, or make a new bot.")


class WeComThrottled(RetryLater):
    """A rate limit. WeCom gives the same code for a chat in which nobody has written to the bot."""


class WeComRepliesOnly(Rejected):
    """The chat takes only replies to its own messages, as some groups do."""


class WeComStaleRequest(Rejected):
    """The message that a reply is for is too old, or takes no more replies."""


class WeComConnection:
    def __init__(self, socket: ServiceSocket, faults: Faults) -> None:
        self._socket, self._faults, self._has_ended = socket, faults, False
        self._answers: dict[str, asyncio.Future[Json | None]] = {}
        self._incoming: asyncio.Queue[Json | Exception] = asyncio.Queue()

    async def next_frame(self) -> Json:
        """Return the next message, event or answer to a heartbeat. After the last, raise what ended the connection."""
        if isinstance(frame := await self._incoming.get(), Exception):
            raise frame
        return frame

    async def request(self, command: str, body: Json, request_id: str = "") -> Json:
        """Send a command, and return the body of its answer. Raises as `Channel.send` does."""
        if self._has_ended:
            raise self._faults.not_connected()
        request_id = request_id or generate_req_id(command)
        self._answers[request_id] = coming = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._socket.send({"cmd": command, "headers": {"req_id": request_id}, "body": body})
                answer = await coming
        except (SocketClosed, TimeoutError):
            answer = None
        finally:
            del self._answers[request_id]
        if not answer:
            raise self._faults.no_clear_answer()
        if answer["errcode"]:
            raise self._error(answer)
        return answer.get("body") or {}

    async def upload(self, kind: str, name: str, data: bytes) -> str:
        """Upload a file, and return its media id. The commands are the Node SDK's, since the Python one lacks them."""
        starts, digest = range(0, len(data), _CHUNK_BYTES), md5(data, usedforsecurity=False).hexdigest()
        about = {"type": kind, "filename": name, "total_size": len(data), "total_chunks": len(starts), "md5": digest}
        with nothing_sent():
            upload = {"upload_id": (await self._upload_step("init", about))["upload_id"]}
            for index, start in enumerate(starts):
                chunk = b64encode(data[start : start + _CHUNK_BYTES]).decode()
                await self._upload_step("chunk", upload | {"chunk_index": index, "base64_data": chunk})
            return str((await self._upload_step("finish", upload))["media_id"])

    async def _upload_step(self, step: str, body: Json) -> Json:
        """Wait out a rate limit here. A large file that started again would meet the limit every time."""
        command = f"aibot_upload_media_{step}"
        for _ in range(_UPLOAD_WAITS):
            with suppress(WeComThrottled):
                return await self.request(command, body)
            await sleep(_THROTTLED_SECONDS)
        return await self.request(command, body)

    async def _heartbeat(self) -> None:
        await self._socket.send({"cmd": WsCmd.HEARTBEAT, "headers": {"req_id": generate_req_id(WsCmd.HEARTBEAT)}})

    async def read(self) -> None:
        """Pass each frame to whoever waits for it, until the connection ends."""
        self._socket.keep_alive(HEARTBEAT_SECONDS, self._heartbeat)
        try:
            while True:
                frame = await self._socket.receive_json()
                with skipping_unreadable(self._faults.title):
                    self._route(frame)
        except Exception as error:  # `next_frame` raises it
            self._incoming.put_nowait(error)
        finally:
            self._has_ended = True
            for each in self._answers.values():
                if not each.done():
                    each.set_result(None)

    def _route(self, frame: Json) -> None:
        coming = self._answers.get(frame.get("headers", {}).get("req_id")) if "errcode" in frame else None
        if coming and not coming.done():
            coming.set_result(frame)
        # In both cases the socket can stay open for minutes, with nothing arriving on it.
        if frame.get("errcode") == _NOT_SUBSCRIBED:
            raise SocketClosed(self._faults.connection_lost())
        if frame.get("cmd") == WsCmd.EVENT_CALLBACK and frame["body"]["event"]["eventtype"] == "disconnected_event":
            raise RetryLater(_REPLACED, REPLACED_SECONDS)
        if not coming:
            self._incoming.put_nowait(frame)

    def _error(self, answer: Json) -> ChannelError:
        code, faults = answer["errcode"], self._faults
        why = f"{str(answer.get('errmsg', '')).partition(', hint:')[0]} ({code})"  # the rest has this computer's IP
        if code == _BAD_CREDENTIALS:
            return faults.bad_credentials(why, Notice("Copy the Bot ID and the Secret from the bot's page again."))
        if code in _TOO_FREQUENT:
            return WeComThrottled(Notice.of(faults.wait(_THROTTLED_SECONDS)), _THROTTLED_SECONDS)
        if code == _NOT_SUBSCRIBED:
            return faults.not_connected()
        if code == _SYSTEM_BUSY:
            return faults.no_clear_answer(why)
        if code == _REPLIES_ONLY:
            return WeComRepliesOnly(faults.refusal(why))
        if code in _STALE_REQUEST:
            return WeComStaleRequest(faults.refusal(why))
        return Rejected(faults.refusal(why, WRITE_FIRST if code == _UNKNOWN_CHAT else None))


@asynccontextmanager
async def subscribed(url: str, credentials: Credentials, faults: Faults) -> AsyncIterator[WeComConnection]:
    """Connect and log in. That ends any other connection of the same bot."""
    async with open_socket(url, faults) as socket:
        connection = WeComConnection(socket, faults)
        reading = asyncio.create_task(connection.read())
        try:
            with nothing_sent():
                await connection.request(WsCmd.SUBSCRIBE, {"bot_id": credentials.app_id, "secret": credentials.secret})
            yield connection
        finally:
            reading.cancel()
            await asyncio.wait([reading])
