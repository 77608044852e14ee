"""`Line`: the adapter, which receives by webhook, and sends a chat's waiting messages together."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import NAMESPACE_URL, uuid4, uuid5

from linebot.v3.messaging import ShowLoadingAnimationRequest
from linebot.v3.webhook import SignatureValidator

from yabby.channels import ChannelError, Credentials, File, Host, Inbound, Outbound, QuotaSpent, Rejected, Rich
from yabby.channels.adapter import Adapter
from yabby.channels.common import Json, Recent, nothing_sent, skipping_unreadable
from yabby.channels.line import bubbles, events
from yabby.channels.line.api import LineApi, NotFoundError, ThrottledError
from yabby.channels.line.file_host import FileHost
from yabby.channels.line.webhook_check import WebhookCheck
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.values import Address

NAME_LOOKUP_SECONDS = 0.5  # the webhook's answer waits for this look-up


class Line(Adapter):
    max_chars = bubbles.MAX_UNITS
    max_file_bytes = 200_000_000
    max_bundle = 5
    has_buttons = True
    has_fixed_width = False
    test_every: float = 900
    retest_after: float = 120
    """Seconds between tests of a failing webhook. LINE allows 60 tests an hour."""

    def __init__(self, credentials: Credentials) -> None:
        token, secret = credentials.token or "", credentials.secret or ""
        if not re.fullmatch(r"[!-~]+", token) or not secret:
            raise Rejected(
                Notice("It needs the channel's access token and its secret, from the LINE Developers Console.")
            )
        self._api, self._signatures = LineApi(token, credentials.api_base, self.resources), SignatureValidator(secret)
        self._file_host = credentials.folder and FileHost(credentials.folder / "files", secret)
        self._quotable: Recent[events.QuotableMessage] = Recent()
        self._names: Recent[str] = Recent()
        self._send_failures: asyncio.Queue[ChannelError] = asyncio.Queue()
        self._webhook_check = WebhookCheck(self._api)

    def fits(self, text: Rich) -> bool:
        return bubbles.fits(text)

    async def check(self) -> str:
        me = await self._api.result(self._api.messaging.get_bot_info())
        return f"{me.display_name} ({me.basic_id})" if me else Notice("the bot")

    async def listen(self, host: Host) -> None:
        """Run until cancelled. LINE has no connection to watch, so the state follows the last call and webhook test."""
        self._send_failures = asyncio.Queue()
        while True:
            with suppress(NotFoundError):  # a relay that passes on only messages
                await self.check()
            fault = await self._webhook_check.test(self.retest_after)
            host.failed(ChannelError(fault)) if fault else host.connected()
            if self._file_host:
                await asyncio.to_thread(self._file_host.delete_expired)
            with suppress(TimeoutError):
                raise await asyncio.wait_for(self._send_failures.get(), self.retest_after if fault else self.test_every)

    async def webhook(self, headers: Mapping[str, str], body: bytes, host: Host) -> tuple[int, str]:
        if not self._signatures.validate(body.decode(errors="replace"), headers.get("x-line-signature", "")):
            return 401, '{"message": "The signature is wrong."}'
        try:
            batch = list(json.loads(body)["events"])
        except (ValueError, KeyError, TypeError):
            return 400, '{"message": "It has no events."}'
        messages: list[Inbound] = []
        for event in batch:
            with skipping_unreadable("LINE"):
                self._api.keep_token(events.chat_of(event), event.get("replyToken"))
                messages += filter(None, [events.inbound(event, self._quotable, host.commands)])
        host.accept(await asyncio.gather(*(self._with_sender_name(each, host) for each in messages)))
        if self._webhook_check.fault and batch:
            self._webhook_check.fault = None
            host.connected()
        return 200, "{}"

    async def _with_sender_name(self, message: Inbound, host: Host) -> Inbound:
        chat, sender, api = message.chat, message.sender, self._api.messaging
        is_for_the_agent = not message.in_group or (message.mentioned and chat in host.groups)
        if is_for_the_agent and sender not in host.people and sender not in self._names:
            member = api.get_group_member_profile if chat.startswith("C") else api.get_room_member_profile
            with suppress(ChannelError):
                call = member(chat, sender) if message.in_group else api.get_profile(sender)
                profile = await self._api.result(call, NAME_LOOKUP_SECONDS)
                self._names[sender] = profile.display_name if profile else ""
        return replace(message, sender_name=self._names.get(sender, ""))

    async def send(self, message: Outbound) -> str:
        await self.send_bundle([message])
        return message.key

    async def send_bundle(self, messages: Sequence[Outbound]) -> None:
        try:
            try:
                sent = await self._deliver(messages, with_links=True)
            except Rejected as error:
                if "uri" not in str(error).lower():
                    raise
                sent = await self._deliver(messages, with_links=False)
        except (Rejected, ThrottledError, QuotaSpent):
            raise
        except ChannelError as error:
            self._send_failures.put_nowait(error)
            raise
        for each, message in zip(sent.sent_messages if sent else (), messages, strict=False):
            text = message.file.name if message.file else message.text.text
            self._quotable[each.id] = events.QuotableMessage(text, is_own=True)

    async def _deliver(self, messages: Sequence[Outbound], with_links: bool) -> Any:
        key = str(uuid5(NAMESPACE_URL, "".join(each.key or uuid4().hex for each in messages)))
        body = {
            "messages": [await self._content(each, with_links) for each in messages],
            "notificationDisabled": all(each.quiet for each in messages),
        }
        return await self._api.send(messages[0].to.chat, body, key)

    async def _content(self, message: Outbound, with_links: bool) -> Json:
        if not message.file:
            return bubbles.message(message.text.plain().text, message.buttons, with_links)
        hook = None
        with suppress(NotFoundError), nothing_sent():
            hook = await self._api.result(self._api.messaging.get_webhook_endpoint())
        if not (hook and self._file_host):
            raise Rejected(Notice("LINE fetches files from the webhook's address, and none is set."))
        return await asyncio.to_thread(self._file_host.message, message.file, message.key or uuid4().hex, hook.endpoint)

    def served(self, key: str) -> File | None:
        return self._file_host.find(key) if self._file_host else None

    async def typing(self, chat: Address) -> None:
        if chat.chat.startswith("U"):  # groups have no typing indicator
            request = ShowLoadingAnimationRequest(chatId=chat.chat, loadingSeconds=5)
            await self._api.result(self._api.messaging.show_loading_animation(request))

    async def download(self, attachment: Attachment) -> bytes:
        return await self._api.download(attachment.handle)
