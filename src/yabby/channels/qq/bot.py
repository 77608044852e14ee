"""`QQ`: the adapter. It holds a session on QQ's WebSocket gateway, and resumes it after a restart.

The SDK's `QQWebSocket` is not used: it moves the sequence number on before a message is stored, reconnects by itself,
and picks its own proxy.
"""

import time
from contextlib import nullcontext, suppress

from qqbot_agent_sdk import constants, dto
from qqbot_agent_sdk.dto import CloseAction, EventType, OPCode, QQMessageType

from yabby.channels import ChannelError, Credentials, Host, Outbound, Reconnect, RetryLater, Rich
from yabby.channels.adapter import Adapter
from yabby.channels.common import Json, skipping_unreadable
from yabby.channels.qq.api import QQApi
from yabby.channels.qq.events import MESSAGE_EVENTS, inbound_from
from yabby.channels.qq.markup import plain_text, suits_markdown, to_markdown
from yabby.channels.qq.replies import PassiveReplies
from yabby.channels.saved_state import SavedState
from yabby.channels.sockets import ServiceSocket, SocketClosed, open_socket
from yabby.core.messages import Attachment
from yabby.core.notices import Notice

_FIRST_OWN_CLOSE_CODE, _TOKEN_REFUSED = 4000, 4004
_LOOKUP_SECONDS = 300  # QQ tells the socket's address only about twice in a row, and then makes the bot wait


class QQ(Adapter):
    """It has no buttons: QQ puts them only under markdown, which cannot be trusted to show an approval card exactly."""

    max_chars = constants.MAX_MESSAGE_LENGTH
    max_file_bytes = 100_000_000

    def __init__(self, credentials: Credentials) -> None:
        self._api = QQApi(credentials)
        self._replies = PassiveReplies(self._api, credentials.folder)
        self._saved = SavedState(credentials.folder, "session.json")
        self._host: Host | None = None
        self._is_ready = self._is_url_in_doubt = False
        self._next_lookup = 0.0
        self.resources.push_async_callback(self._api.http.close)

    def fits(self, text: Rich) -> bool:
        return max(len(plain_text(text)), len(to_markdown(text)) if text.spans else 0) <= self.max_chars

    async def check(self) -> str:
        return str((await self._api.get("/users/@me")).get("username") or "QQ")

    async def download(self, attachment: Attachment) -> bytes:
        return (await self._api.http.download(attachment.handle)).content

    async def send(self, message: Outbound) -> str:
        chat = message.to.chat
        is_group = self._replies.is_group(chat) or bool(self._host and chat in self._host.groups)
        path = f"/v2/{'groups' if is_group else 'users'}/{chat}"
        if message.file:
            media = await self._api.upload(path, message.file)
            body = dto.MessageToCreate(plain_text(message.text), QQMessageType.RICH_MEDIA, media=media)
        elif suits_markdown(message.text) and not message.verbatim:
            markdown = dto.MarkdownContent(to_markdown(message.text))
            body = dto.MessageToCreate(msg_type=QQMessageType.MARKDOWN, markdown=markdown)
        else:
            body = dto.MessageToCreate(plain_text(message.text), QQMessageType.TEXT)
        response = await self._replies.post(chat, f"{path}/messages", body, message.key)
        has_markup = bool(body.markdown or (message.file and message.file.kind != "file"))
        return str(self._api.result(response, has_markup).get("id", "")) if response else ""

    async def listen(self, host: Host) -> None:
        self._host, self._is_ready = host, False
        url = await self._socket_url()
        self._is_url_in_doubt = True  # until QQ says hello there
        async with open_socket(url, self._api.faults) as socket:
            try:
                while True:
                    await self._handle(dto.parse_ws_payload(await socket.receive_json()), socket, host)
            except SocketClosed as closed:
                raise self._after_close(closed) from None

    async def _socket_url(self) -> str:
        """Return the saved address. It is looked up again, seldom, if the last connection did not reach QQ."""
        key = f"socket of {self._api.base}"
        url = self._saved.get(key, "")
        if not url or (self._is_url_in_doubt and time.monotonic() >= self._next_lookup):
            self._next_lookup = time.monotonic() + _LOOKUP_SECONDS
            with suppress(ChannelError) if url else nullcontext():  # the old address may still work
                url = (await self._api.get(constants.GATEWAY_URL_PATH)).get("url") or url
                self._saved.set(key, url)
        return str(url)

    @property
    def _session(self) -> Json:
        """The session's id and the number of its last stored event, or nothing if there is no session to resume."""
        return dict(self._saved.get("session") or {})

    async def _handle(self, frame: dto.WSPayload, socket: ServiceSocket, host: Host) -> None:
        if frame.op == OPCode.HELLO:
            self._is_url_in_doubt = False
            seconds = dto.parse_hello(frame.d).heartbeat_interval / 1000
            socket.keep_alive(seconds, lambda: socket.send({"op": OPCode.HEARTBEAT, "d": self._session.get("seq")}))
            login = self._session or {"intents": dto.Intent.GROUP_MESSAGES, "shard": [0, 1]}
            op, token = OPCode.RESUME if self._session else OPCode.IDENTIFY, await self._api.token.get()
            await socket.send({"op": op, "d": {"token": f"QQBot {token}", **login}})
        elif frame.op == OPCode.DISPATCH:
            self._dispatch(frame, host)
        elif frame.op == OPCode.HEARTBEAT_ACK and self._is_ready:
            host.connected()
        elif frame.op == OPCode.INVALID_SESSION and not frame.d:
            self._api.token.forget()
            if not self._session:
                raise self._refused(Notice("the session is not valid"))
            self._saved.set("session", None)
        if frame.op in (OPCode.RECONNECT, OPCode.INVALID_SESSION):
            raise Reconnect(self._api.faults.connection_lost())

    def _dispatch(self, frame: dto.WSPayload, host: Host) -> None:
        session, messages = self._session, []
        if frame.t == EventType.READY:
            session = {"session_id": dto.parse_ready(frame.d).session_id, "seq": 0}
            host.may_have_missed()  # a new session has no backlog
        elif frame.t in MESSAGE_EVENTS:
            with skipping_unreadable("QQ"):
                messages.append(inbound_from(frame.t, frame.d or {}))
        for each in messages:
            self._replies.note(each)
        host.accept(messages)
        if session:
            self._saved.set("session", {**session, "seq": max(frame.s or 0, session["seq"])})
        if frame.t in (EventType.READY, EventType.RESUMED):
            self._is_ready = True
            host.connected()

    def _after_close(self, closed: SocketClosed) -> ChannelError:
        """Drop what the close code says is no longer valid, and return the error to raise."""
        action = dto.classify_close_code(closed.code)
        is_login_refused = not self._is_ready and (closed.code or 0) >= _FIRST_OWN_CLOSE_CODE
        if action == CloseAction.STOP:
            return self._refused(Notice("it closed the connection with code {code}", code=closed.code))
        if action == CloseAction.RATE_LIMIT:
            return self._api.faults.wait(constants.RATE_LIMIT_DELAY)
        if closed.code == _TOKEN_REFUSED:
            self._api.token.forget()
        elif action == CloseAction.IDENTIFY_ONLY or is_login_refused:
            self._saved.set("session", None)
        return closed

    def _refused(self, why: Notice) -> RetryLater:
        return RetryLater(self._api.faults.refusal(why, Notice("Check the bot's status at https://q.qq.com.")))
