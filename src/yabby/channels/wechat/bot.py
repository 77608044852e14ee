"""`WeChat`: the adapter, which links by QR code, polls for messages, and replies within WeChat's limits."""

import asyncio
import time
from contextlib import suppress
from uuid import uuid4

from yabby.channels import (
    Credentials,
    Host,
    Inbound,
    Outbound,
    OutcomeUnknown,
    Rejected,
    ReplyWindowClosed,
    RetryLater,
    Rich,
)
from yabby.channels.adapter import Adapter
from yabby.channels.common import Json, Recent, nothing_sent, skipping_unreadable
from yabby.channels.splitting import utf16_length
from yabby.channels.wechat import events, login, media
from yabby.channels.wechat.api import LOGIN_ENDED, LoginExpired, Restricted, WeChatApi
from yabby.channels.wechat.markdown import to_markdown
from yabby.channels.wechat.reply_windows import ReplyWindows
from yabby.channels.wechat.typing_indicator import TypingIndicator
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.values import Address

RETRY_LOGIN_SECONDS = 3_600
"""How long a refused token rests before it is tried again, as in Tencent's package."""
PAUSE_AFTER_REFUSAL = 15
MAX_AGE_IN_FIRST_POLL = 300
"""The age in seconds from which a message in the first poll with an imported token is passed over."""

_FINISHED = 2


class WeChat(Adapter):
    max_file_bytes = 100_000_000
    poll_seconds: float = 35
    backlog_seconds: float = 2
    """The time within which a poll is answered if any message waits."""
    seconds_between_sends: float = 1
    """WeChat refuses a third message within about a second."""

    def __init__(self, credentials: Credentials) -> None:
        self._api, self._windows = WeChatApi(credentials), ReplyWindows(credentials.folder)
        self._typing = TypingIndicator(self._api)
        self._earlier: Recent[tuple[str, tuple[Attachment, ...]]] = Recent()
        self._next_send = 0.0
        self._retry_login_at = 0.0
        """When to try a refused token again, or 0 if it has not been refused."""
        self.resources.push_async_callback(self._api.http.close)
        self.resources.push_async_callback(self._typing.close)

    def fits(self, text: Rich) -> bool:
        return utf16_length(to_markdown(text)) <= self.max_chars

    async def check(self) -> str:
        with nothing_sent(), suppress(Rejected, Restricted):  # Tencent's package goes on after those too
            await self._api.call("msg/notifystart")
        return f"ClawBot {self._api.saved.get('login', {}).get('bot') or ''}".strip()

    async def listen(self, host: Host) -> None:
        while True:
            if self._api.token and time.time() >= self._retry_login_at:
                try:
                    await self._receive(host)
                except LoginExpired as error:
                    if not self._retry_login_at:
                        host.report(Notice.of(error))
                    host.failed(error)
                    self._retry_login_at = time.time() + RETRY_LOGIN_SECONDS
            if await login.link(self._api, host):
                self._retry_login_at = 0

    async def _receive(self, host: Host) -> None:
        await self.check()
        no_backlog_timer = asyncio.get_running_loop().call_later(self.backlog_seconds, host.connected)
        try:
            while True:
                answer = await self._poll()
                host.accept(self._read(answer.get("msgs") or []))
                if cursor := answer.get("get_updates_buf"):  # the next poll, with this cursor, confirms them
                    self._api.saved.set("cursor", cursor)
                self._retry_login_at = 0
                host.connected()
        finally:
            no_backlog_timer.cancel()

    async def _poll(self) -> Json:
        try:
            async with asyncio.timeout(self.poll_seconds + 5):
                cursor = self._api.saved.get("cursor", "")
                answer = await self._api.call("getupdates", {"get_updates_buf": cursor}, timeout=None)
        except TimeoutError:  # WeChat may hold a poll for longer, or the network may be gone
            await self.check()
            return {}
        self.poll_seconds = (answer.get("longpolling_timeout_ms") or 0) / 1000 or self.poll_seconds
        return answer

    def _read(self, messages: list[Json]) -> list[Inbound]:
        """Read a poll's messages. With an imported token, the first poll may bring some that OpenClaw has had."""
        is_first = not (self._api.saved.get("cursor") or self._api.saved.get("login"))
        found = []
        for each in messages:
            with skipping_unreadable("WeChat"):
                message = events.inbound(each, self._earlier)
                at = int(each.get("create_time_ms") or 0) / 1000 or time.time()
                if each.get("context_token") and not (message.from_bot or message.in_group):
                    self._windows.open(message.sender, each["context_token"], at)
                if not is_first or at > time.time() - MAX_AGE_IN_FIRST_POLL:
                    found.append(message)
        return found

    def replies_left(self, chat: Address) -> int:
        return self._windows.replies_left(chat.chat)

    async def send(self, message: Outbound) -> str:
        person = message.to.chat
        if self._retry_login_at:
            raise ReplyWindowClosed(LOGIN_ENDED)
        self._windows.token(person)  # raises if the window is closed, so that nothing is uploaded in vain
        try:
            if message.file:
                item = await media.upload(self._api, message.file, person)
            else:
                item = {"type": events.TEXT, "text_item": {"text": to_markdown(message.text)}}
            sent = await self._post(person, item, message.key or str(uuid4()))
        except (Restricted, LoginExpired) as refusal:  # a stale context token can get either answer
            raise self._windows.after_refusal(person, RetryLater(Notice.of(refusal), PAUSE_AFTER_REFUSAL)) from None
        self._earlier[f"{person}:{sent}"] = message.file.name if message.file else message.text.plain().text, ()
        return sent

    async def _post(self, person: str, item: Json, key: str) -> str:
        now = time.monotonic()
        wait, self._next_send = self._next_send - now, max(now, self._next_send) + self.seconds_between_sends
        await asyncio.sleep(max(0, wait))
        token = self._windows.token(person)
        parties = {"from_user_id": "", "to_user_id": person, "client_id": f"yabby-{key}", "context_token": token}
        body = {**parties, "message_type": events.FROM_BOT, "message_state": _FINISHED, "item_list": [item]}
        try:
            answer = await self._api.call("sendmessage", {"msg": body})
        except OutcomeUnknown:
            self._windows.count(person, token)
            raise
        self._windows.count(person, token)
        if answer.get("message_id"):
            self._api.saved.set("gives_message_ids", True)
        elif self._api.saved.get("gives_message_ids"):  # then a missing id means that it has dropped the message
            unconfirmed = self._api.faults.no_clear_answer(Notice("it has not confirmed the message"))
            raise self._windows.after_refusal(person, unconfirmed)
        self._windows.note_success(person)
        return str(answer.get("message_id") or key)

    async def typing(self, chat: Address) -> None:
        await self._typing.show(chat.chat, self._windows.token(chat.chat))

    async def download(self, attachment: Attachment) -> bytes:
        return await media.download(self._api, attachment)
