"""`Telegram`: the adapter, which polls the Bot API, sends messages, and translates Telegram's errors."""

import asyncio
import logging
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial

import httpx
import socksio
import telegram
from telegram import Bot, InputFile, MessageEntity, User, error
from telegram.request import HTTPXRequest
from telegram.warnings import PTBUserWarning

from yabby.channels import ChannelError, Credentials, Host, Inbound, MarkupRefused, Outbound, Rejected, RetryLater, Rich
from yabby.channels.adapter import Adapter
from yabby.channels.common import Json, skipping_unreadable
from yabby.channels.faults import Faults, plain_file_if_refused
from yabby.channels.splitting import utf16_length
from yabby.channels.telegram.updates import inbound, parsed
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.values import Address
from yabby.net.http_clients import proxy_for

MAX_ENTITIES = 90  # of 100, since Telegram adds its own for the links and commands that it finds
MAX_PHOTO_BYTES = 10_000_000

_UPDATES = ["message", "edited_message", "callback_query"]
_ENTITIES = {"strike": "strikethrough", "block": "pre", "link": "text_link", "quote": "blockquote"}

_WEBHOOK_REMOVED = Notice("Another program had set a webhook for this bot. It was removed, so that yabby can poll.")
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, socksio.SOCKSError)

log = logging.getLogger(__name__)
warnings.filterwarnings("ignore", category=PTBUserWarning)  # meant for developers, not for the owner


class Telegram(Adapter):
    max_chars = 4096
    max_file_bytes = 50_000_000
    max_download_bytes = 20_000_000
    has_buttons = True
    poll_seconds = 10
    timeout_seconds: float = 10
    """Seconds of silence after which a request counts as hung."""

    def __init__(self, credentials: Credentials) -> None:
        if not re.fullmatch(r"\d+:[\w-]+", credentials.token or "", re.A):
            raise Rejected(Notice("It needs a token from @BotFather, which looks like 123456:ABC-DEF."))
        base = (credentials.api_base or "https://api.telegram.org").rstrip("/")
        options = {"timeout": self.timeout_seconds, "trust_env": False, "verify": httpx.create_ssl_context()}
        options["event_hooks"] = {"request": [self._limit_socks_handshake]}
        self._http = HTTPXRequest(proxy=proxy_for(base), httpx_kwargs=options, media_write_timeout=300)
        self._bot = Bot(credentials.token or "", f"{base}/bot", f"{base}/file/bot", self._http, self._http)
        self.resources.push_async_callback(self._http.shutdown)
        self._faults = Faults("Telegram", lambda: [credentials.token])
        self._me: User | None = None
        self._menu: Mapping[str, str] = {}

    async def _limit_socks_handshake(self, request: httpx.Request) -> None:
        """httpx applies no timeout to it, and would wait for ever for a proxy that has fallen silent."""

        async def trace(event: str, details: Json) -> None:
            if event == "socks.setup_socks5_connection.started":
                details["stream"].read = partial(details["stream"].read, timeout=self.timeout_seconds)

        request.extensions["trace"] = trace

    def fits(self, text: Rich) -> bool:
        return utf16_length(text.plain().text) <= self.max_chars and len(text.spans) <= MAX_ENTITIES

    async def check(self) -> str:
        with self._translate_errors():
            self._me = await self._bot.get_me()
        return self._me.name

    async def listen(self, host: Host) -> None:
        if not self._me:
            await self.check()
        menu = self._menu
        offset, seconds = None, 0  # with no offset, Telegram starts at the first update that is not confirmed
        async with asyncio.TaskGroup() as tasks:
            while True:
                updates = await self._poll(offset, seconds, host)
                self._accept(updates, host, tasks)
                # After a quiet week the ids start afresh, perhaps lower, so an offset is kept only while it confirms.
                offset = updates[-1]["update_id"] + 1 if updates else None
                if seconds or len(updates) < 100:
                    seconds = self.poll_seconds
                    host.connected()
                if (commands := host.commands) != menu:  # at first, and when the owner's language has changed
                    tasks.create_task(self._set_menu(menu := commands))

    async def _poll(self, offset: int | None, seconds: int, host: Host) -> list[Json]:
        """Return raw updates, so that one which the library cannot parse does not block all the others for ever."""
        wanted = {"offset": offset, "timeout": seconds, "allowed_updates": _UPDATES}
        with self._translate_errors():
            try:
                timeout = seconds + self.timeout_seconds
                return list(await self._bot.do_api_request("getUpdates", wanted, read_timeout=timeout))
            except error.Conflict as conflict:
                if "webhook" in conflict.message:
                    await self._bot.delete_webhook()
                    host.report(_WEBHOOK_REMOVED)
                raise

    def _accept(self, updates: list[Json], host: Host, tasks: asyncio.TaskGroup) -> None:
        assert self._me
        messages, presses = [], []
        for raw in updates:
            with skipping_unreadable("Telegram"):
                update = parsed(raw, self._bot)
                if message := inbound(update, self._me, host.commands):
                    messages.append(message)
                if update.message and update.message.migrate_to_chat_id:
                    host.moved(str(update.message.chat.id), str(update.message.migrate_to_chat_id))
                if update.callback_query:
                    presses.append(update.callback_query)
        host.accept(messages)
        for each in presses:
            tasks.create_task(self._remove_buttons(each))

    async def _remove_buttons(self, press: telegram.CallbackQuery) -> None:
        with suppress(error.TelegramError):  # this is cosmetic, and fails for a press that is a few minutes old
            await press.answer()
        with suppress(error.TelegramError, TypeError):
            await press.edit_message_reply_markup()

    async def _set_menu(self, commands: Mapping[str, str]) -> None:
        try:
            await self._bot.set_my_commands([(name, text[:256]) for name, text in commands.items()])
            self._menu = commands
        except error.TelegramError as fault:
            log.warning("The command menu could not be set: %s", fault)

    async def send(self, message: Outbound) -> str:
        is_media = bool(message.file and message.file.kind != "file")
        with plain_file_if_refused(is_media), self._translate_errors():
            try:
                return await self._send(message, message.to.chat)
            except error.ChatMigrated as moved:
                return await self._send(message, str(moved.new_chat_id))

    async def _send(self, message: Outbound, chat: str) -> str:
        thread, quiet = _thread(message.to), message.quiet or None
        where: Json = {"chat_id": chat, "message_thread_id": thread, "disable_notification": quiet}
        if not (file := message.file):
            return str((await self._bot.send_message(**where, **_content(message))).message_id)
        data = await asyncio.to_thread(file.path.read_bytes)
        is_too_large = file.kind == "photo" and len(data) > MAX_PHOTO_BYTES
        kind = "document" if file.kind == "file" or is_too_large else file.kind
        where |= {kind: InputFile(data, file.name), "caption": message.text.text or None, "read_timeout": 120}
        return str((await getattr(self._bot, f"send_{kind}")(**where)).message_id)

    async def edit(self, sent: str, message: Outbound) -> None:
        with self._translate_errors(harmless="not modified"):
            await self._bot.edit_message_text(chat_id=message.to.chat, message_id=int(sent), **_content(message))

    async def delete(self, chat: Address, sent: str) -> None:
        with self._translate_errors(harmless="not found"):
            await self._bot.delete_message(chat.chat, int(sent))

    async def delete_inbound(self, message: Inbound) -> None:
        """In a group, the bot must be an administrator."""
        with self._translate_errors(harmless="not found"):
            await self._bot.delete_message(message.chat, int(message.id.rpartition(":")[2]))

    async def typing(self, chat: Address) -> None:
        with self._translate_errors():
            await self._bot.send_chat_action(chat.chat, "typing", _thread(chat))

    async def download(self, attachment: Attachment) -> bytes:
        with self._translate_errors():
            return bytes(await (await self._bot.get_file(attachment.handle)).download_as_bytearray(read_timeout=60))

    @contextmanager
    def _translate_errors(self, harmless: str | None = None) -> Iterator[None]:
        try:
            yield
        except error.TelegramError as fault:
            if not (isinstance(fault, error.BadRequest) and harmless and harmless in fault.message):
                raise self._channel_error(fault) from None  # the library's errors can hold the token

    def _channel_error(self, fault: error.TelegramError) -> ChannelError:
        detail = self._faults.detail(fault.message)
        match fault:
            case error.RetryAfter(retry_after=wait):
                return self._faults.wait(wait.total_seconds() if isinstance(wait, timedelta) else wait)
            case error.InvalidToken() | error.EndPointNotFound():
                return RetryLater(Notice("Telegram refuses the token. Get a new one from @BotFather."))
            case error.Conflict():
                return RetryLater(
                    Notice("Another program uses this bot (409): stop it, or use another token. {why}", why=detail)
                )
            case error.BadRequest() if re.search(r"entit|url", detail, re.I):
                return MarkupRefused(self._faults.refusal(detail))
            case error.BadRequest() | error.Forbidden() | error.ChatMigrated():
                return Rejected(self._faults.refusal(detail))
        if isinstance(fault.__cause__, _NOT_SENT):
            return self._faults.unreachable(detail)
        return self._faults.no_clear_answer(detail)


def _thread(chat: Address) -> int | None:
    return int(chat.thread) if chat.thread else None


def _content(message: Outbound) -> Json:
    buttons = [telegram.InlineKeyboardButton(each.label, callback_data=each.command) for each in message.buttons]
    rows = [row for row in (buttons[:2], buttons[2:]) if row]
    return {
        "text": message.text.text,
        "entities": _entities(message.text) or None,
        "disable_web_page_preview": True,  # a preview would call the link's address, and so send what is in it
        "reply_markup": telegram.InlineKeyboardMarkup(rows) if rows else None,
    }


def _entities(rich: Rich) -> list[MessageEntity]:
    """Convert styles to entities, which need no escaping. Telegram allows code inside nothing but a quote."""
    entities = []
    for span in rich.spans:
        around = (x for x in rich.spans if x is not span and x.start <= span.start and span.end <= x.end)
        if span.style != "code" or all(each.style == "quote" for each in around):
            start, length = utf16_length(rich.text[: span.start]), utf16_length(rich.text[span.start : span.end])
            url = span.value if span.style == "link" else None
            language = span.value or None if span.style == "block" else None
            entities.append(MessageEntity(_ENTITIES.get(span.style, span.style), start, length, url, language=language))
    return entities
