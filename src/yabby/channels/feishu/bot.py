"""`Feishu` and `Lark`: the adapter, which listens by socket or by webhook, and sends cards and files."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from lark_oapi import FEISHU_DOMAIN, LARK_DOMAIN
from lark_oapi.api.im import v1 as im

from yabby.channels import Credentials, File, Host, MarkupRefused, Outbound, Rejected, Rich
from yabby.channels.adapter import Adapter
from yabby.channels.audio import is_opus, seconds_of
from yabby.channels.common import Json, nothing_sent
from yabby.channels.faults import plain_file_if_refused
from yabby.channels.feishu import cards, connection, webhook
from yabby.channels.feishu.api import FeishuApi, Filtered, Recalled
from yabby.channels.feishu.events import FeishuEvents
from yabby.channels.feishu.redaction import redacted
from yabby.channels.saved_state import SavedState
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.text import compact_json
from yabby.core.values import Address
from yabby.translations import language

MAX_PHOTO_BYTES = 10_000_000

log = logging.getLogger(__name__)


class Feishu(Adapter):
    title, domain = "Feishu", FEISHU_DOMAIN
    max_chars = 10_000
    max_file_bytes = 30_000_000
    has_buttons = True

    def __init__(self, credentials: Credentials) -> None:
        if not (credentials.app_id and credentials.secret):
            raise Rejected(
                Notice(
                    "It needs an app_id and a secret, from the app's Credentials at {domain}/app.", domain=self.domain
                )
            )
        self._api = FeishuApi(self.title, (credentials.api_base or self.domain).rstrip("/"), credentials)
        self.resources.push_async_callback(self._api.http.close)
        self._direct_chats = SavedState(credentials.folder, "direct-chats.json")
        """The id of each person's direct chat, which Feishu reveals only in their own messages."""
        self._events = FeishuEvents(self._api, credentials.app_id, self._direct_chats)
        self._key = credentials.encrypt_key
        self._me = ""

    def fits(self, text: Rich) -> bool:
        return len(text.text) <= self.max_chars and cards.fits(text)

    async def check(self) -> str:
        bot = await self._api.bot()
        if not bot.get("open_id"):
            raise Rejected(Notice("The app has no bot. Add the Bot feature, and publish a version."))
        self._me = bot["open_id"]
        self._api.needs_check.clear()
        return str(bot.get("app_name") or self._me)

    async def listen(self, host: Host) -> None:
        """Run until cancelled. Calls count against a monthly quota, so Feishu is probed only after one has failed."""
        endpoint = {} if self._key else await self._api.endpoint()
        if not self._me or self._api.needs_check.is_set():
            await self.check()
        async with asyncio.TaskGroup() as tasks:
            if self._key:
                host.connected()
            else:
                handle = partial(self._events.handle, me=self._me, host=host)
                tasks.create_task(connection.receive(endpoint, self._api.faults, handle, host.connected))
            while True:
                await self._api.needs_check.wait()
                await self.check()

    async def webhook(self, headers: Mapping[str, str], body: bytes, host: Host) -> tuple[int, str]:
        if not self._key:
            return 404, json.dumps({"msg": "This account takes no webhooks."})
        if (challenge := webhook.challenge_in(body, self._key)) is not None:
            return 200, json.dumps({"challenge": challenge})
        if (event := webhook.event_in(headers, body, self._key)) is None:
            return 401, json.dumps({"msg": "It is not signed and encrypted with this account's Encrypt Key."})
        if webhook.is_stale(headers, event):
            log.warning("An event from over two days ago was refused. It is a replay, or this machine's clock is wrong")
            return 401, json.dumps({"msg": "It is too old."})
        if not self._me:
            await self.check()
        return 200, json.dumps(await self._events.handle(event, self._me, host))

    async def send(self, message: Outbound) -> str:
        if not message.file:
            return await _deliver_card(message, partial(self._post, message, "interactive"))
        with nothing_sent():
            kind, content = await self._upload(message.file)
        if message.text.text:  # a file has no caption
            await self.send(replace(message, file=None, key=message.key and f"{message.key}-text"))
        return await self._post(message, kind, compact_json(content))

    async def _post(self, message: Outbound, kind: str, content: str) -> str:
        to, fields = message.to, {"msg_type": kind, "content": content, "uuid": message.key or None}
        if to.thread and await self._is_thread_in_chat(to):
            body = im.ReplyMessageRequestBody({**fields, "reply_in_thread": True})
            request = im.ReplyMessageRequest.builder().message_id(to.thread).request_body(body)
            with suppress(Recalled):  # then it goes to the chat itself
                return str((await self._api.call(request.build())).get("message_id", ""))
        body = im.CreateMessageRequestBody({**fields, "receive_id": to.chat})
        request = im.CreateMessageRequest.builder().receive_id_type("chat_id" if to.chat[:3] == "oc_" else "open_id")
        return str((await self._api.call(request.request_body(body).build())).get("message_id", ""))

    async def _is_thread_in_chat(self, to: Address) -> bool:
        """Whether the thread is in the addressed chat. A job can name any thread, and a reply would go there."""
        chats = self._events.chats_of_threads
        if to.thread not in chats:
            with suppress(Rejected):
                found = await self._api.call(im.GetMessageRequest.builder().message_id(to.thread).build())
                chats[to.thread] = (found.get("items") or [{}])[0].get("chat_id", "")
        return chats.get(to.thread) == str(self._direct_chats.get(to.chat, to.chat))

    async def _upload(self, file: File) -> tuple[str, Json]:
        """Upload a file, and return the kind and the content of the message that shows it."""
        data = await asyncio.to_thread(file.path.read_bytes)
        if file.kind == "photo" and len(data) <= MAX_PHOTO_BYTES:
            request = im.CreateImageRequest.builder().request_body(im.CreateImageRequestBody({"image_type": "message"}))
            with plain_file_if_refused():  # such as a very tall picture
                return "image", {"image_key": (await self._api.call(request.build(), {"image": data}))["image_key"]}
        kind, fields = await asyncio.to_thread(_upload_fields, file)
        request = im.CreateFileRequest.builder().request_body(im.CreateFileRequestBody(fields))
        return kind, {"file_key": (await self._api.call(request.build(), {"file": data}))["file_key"]}

    async def edit(self, sent: str, message: Outbound) -> None:
        async def patch(card: str) -> str:
            body = im.PatchMessageRequestBody({"content": card})
            await self._api.call(im.PatchMessageRequest.builder().message_id(sent).request_body(body).build())
            return sent

        await _deliver_card(message, patch)

    async def delete(self, chat: Address, sent: str) -> None:
        with suppress(Recalled):
            await self._api.call(im.DeleteMessageRequest.builder().message_id(sent).build())

    async def download(self, attachment: Attachment) -> bytes:
        message_id, key = attachment.handle.split()
        request = im.GetMessageResourceRequest.builder().message_id(message_id).file_key(key)
        return await self._api.download(request.type("image" if attachment.kind == "photo" else "file").build())


class Lark(Feishu):
    title, domain = "Lark", LARK_DOMAIN


async def _deliver_card(message: Outbound, deliver: Callable[[str], Awaitable[str]]) -> str:
    try:
        return await _deliver_unredacted(message, deliver)
    except Filtered:
        rest = redacted(message.text, language(message.language))
        if message.verbatim or not rest:  # no one may approve what they cannot see
            raise
    return await deliver(cards.card(replace(message, text=rest), in_markdown=False))


async def _deliver_unredacted(message: Outbound, deliver: Callable[[str], Awaitable[str]]) -> str:
    if cards.needs_markdown(message):
        try:
            return await deliver(cards.card(message, in_markdown=True))
        except MarkupRefused:
            if message.text.spans:  # without spans, the links are this adapter's, so it must drop them itself
                raise
    return await deliver(cards.card(message, in_markdown=False))


def _upload_fields(file: File) -> tuple[str, Json]:
    """Return the kind of message and the upload's fields. The kind must match the file type of the upload."""
    if file.kind == "voice" and is_opus(file.path):
        kind, file_type = "audio", "opus"
    elif file.kind == "video" and file.name.lower().endswith(".mp4"):
        kind, file_type = "media", "mp4"
    else:
        return "file", {"file_type": "stream", "file_name": file.name}
    seconds = seconds_of(file.path)
    return kind, {"file_type": file_type, "file_name": file.name, "duration": seconds and round(seconds * 1000)}
