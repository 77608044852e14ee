"""From Slack's events to inbound messages."""

import asyncio
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from yabby.channels import CANNOT_READ, ChannelError, Inbound
from yabby.channels.slack.api import SlackApi, address_of
from yabby.channels.slack.markup import Json, as_typed, words_in
from yabby.core.messages import Attachment, FileKind

LOOK_UP_SECONDS = 2  # of the 3 in which Slack wants its acknowledgement

_PROBABLY_CUT = 3_500  # the apps cut a long paste at about 4,000
_SAID = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
_KINDS: dict[str, FileKind] = {"image": "photo", "audio": "audio", "video": "video"}
_UNREADABLE = (TypeError, LookupError, ValueError, AttributeError)

log = logging.getLogger(__name__)


class SlackEventReader:
    """It lasts for one connection, and so does what it remembers."""

    def __init__(self, api: SlackApi, me: str, slash: str) -> None:
        self._api, self._me, self._slash = api, me, slash
        self._names: dict[str, str] = {}
        self._introduced: set[tuple[str, str]] = set()

    async def read(self, kind: str, payload: Json) -> Inbound | None:
        """None for what nobody said, such as a new member or an edit."""
        try:
            if kind == "events_api":
                return await self._completed(self._message(payload["event"]), payload["event"].get("channel"))
            if kind == "slash_commands":
                return _command(payload)
            if payload.get("type") == "block_actions":
                return _press(payload)
        except _UNREADABLE:
            log.exception("An event from Slack cannot be read, and is passed over")
        return None

    def _message(self, event: Json) -> Inbound | None:
        if event.get("type", "message") not in ("message", "app_mention") or event.get("subtype") not in _SAID:
            return None
        channel, sender, raw = event["channel"], event.get("user") or event["bot_id"], event.get("text") or ""
        mention = rf"<@{self._me}(?:\|[^>]*)?>"
        text = as_typed(re.sub(rf"^\s*{mention}[\s,:，：]*|{mention}\s*$", "", raw)).strip()
        if text.partition(" ")[0] == self._slash:  # where Slack runs no slash command, it may come as text
            text = _as_command(text.removeprefix(self._slash))
        shared = [each for each in event.get("attachments") or () if _is_shared(each)]
        quoted = "\n\n".join(filter(None, [*map(_words, shared), *_tables(event)]))
        message = replace(
            _from(sender, channel, event["ts"], text),
            thread=_thread(event),
            mentioned=bool(re.search(mention, raw)) or event.get("parent_user_id") == self._me,
            from_bot=bool(event.get("bot_id")) or sender in (self._me, "USLACKBOT"),
            quoted=quoted,
            attachments=tuple(_files(event)),
            quoted_attachments=tuple(file for each in shared for file in _files(each)),
            continues=len(raw) >= _PROBABLY_CUT,
        )
        if text or message.attachments:
            return message
        if shared and (quoted or message.quoted_attachments):
            return replace(message, text=quoted, quoted="", forwarded_from=shared[0].get("author_name") or "someone")
        if quoted:
            return replace(message, text="(a pasted table)")
        return replace(message, text=as_typed(raw) or CANNOT_READ)

    async def _completed(self, message: Inbound | None, channel: str) -> Inbound | None:
        """An event names no one, and lacks the message that its thread hangs on. It can do without either."""
        if not message or message.from_bot or (message.in_group and not message.mentioned):
            return message
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOK_UP_SECONDS):
                with suppress(ChannelError, *_UNREADABLE):
                    message = await self._with_parent(message, channel)
                with suppress(ChannelError, *_UNREADABLE):
                    message = replace(message, sender_name=await self._name(message.sender))
        return message

    async def _with_parent(self, message: Inbound, channel: str) -> Inbound:
        """A thread is a conversation of its own, which is told once what it is about."""
        if not message.thread or (channel, message.thread) in self._introduced or message.text.startswith("/"):
            return message
        with self._api.explained():
            thread = await self._api.web.conversations_replies(channel=channel, ts=message.thread, limit=1)
        parent = thread["messages"][0]
        self._introduced.add((channel, message.thread))
        words = [(parent.get("bot_id") and words_in(parent.get("blocks"))) or as_typed(parent.get("text") or "")]
        words += map(_words, parent.get("attachments") or ())
        files = tuple(_files(parent))
        words += [f"({each.kind}: {each.name})" for each in files]
        return replace(
            message,
            quoted="\n".join(filter(None, [*words, message.quoted])),
            quoted_attachments=(*(files if parent.get("user") != self._me else ()), *message.quoted_attachments),
        )

    async def _name(self, person: str) -> str:
        if person not in self._names:
            with self._api.explained():
                user = (await self._api.web.users_info(user=person))["user"]
            self._names[person] = user.get("profile", {}).get("display_name") or user.get("real_name") or ""
        return self._names[person]


def chat_of(payload: Json) -> str:
    """As `Inbound.chat` will have it, without reading the event."""
    match payload:
        case {"event": {"channel": str(channel)} as event}:
            return str(event.get("user")) if channel.startswith("D") else channel
    return ""


def _from(sender: str, channel: str, key: str, text: str) -> Inbound:
    in_group = not channel.startswith("D")
    return Inbound(f"{channel}:{key}", channel if in_group else sender, sender, text, in_group=in_group, mentioned=True)


def _command(payload: Json) -> Inbound:
    """It can be typed in a direct chat with anyone, and is then answered in that with the bot."""
    text = _as_command(as_typed(payload.get("text") or ""))
    message = _from(payload["user_id"], payload["channel_id"], f"command:{payload['trigger_id']}", text)
    return replace(message, sender_name=payload.get("user_name") or "")


def _as_command(words: str) -> str:
    """What cannot be a command's name, such as 停, stays as it is."""
    words = words.strip() or "help"
    return f"/{words}" if re.match(r"[A-Za-z]", words) else words


def _press(payload: Json) -> Inbound:
    action = payload["actions"][0]
    press = _from(payload["user"]["id"], payload["channel"]["id"], f"press:{action['action_ts']}", action["value"])
    return replace(press, thread=_thread(payload.get("message") or {}))


def _thread(message: Json) -> str:
    """In the history, the message that a thread hangs on has a thread_ts too."""
    thread: str = message.get("thread_ts") or ""
    return "" if thread == message.get("ts") else thread


def _is_shared(attachment: Json) -> bool:
    return bool(attachment.get("is_share") or attachment.get("is_msg_unfurl"))


def _words(attachment: Json) -> str:
    """Its text, if it has one, stands for its rich_text blocks but not for the others."""
    text = as_typed(attachment.get("text") or "").strip()
    holders = [attachment, *(each.get("message") or {} for each in attachment.get("message_blocks") or ())]
    blocks = [x for each in holders for x in each.get("blocks") or () if not text or x.get("type") != "rich_text"]
    words = dict.fromkeys([text, *map(words_in, blocks), *map(_words, attachment.get("attachments") or ())])
    return "\n".join(filter(None, words)) or as_typed(attachment.get("fallback") or "")


def _tables(message: Json) -> list[str]:
    """Cells that are pasted from a spreadsheet are no part of the text."""
    holders = [message, *(each for each in message.get("attachments") or () if not _is_shared(each))]
    return [words_in(x) for each in holders for x in each.get("blocks") or () if x.get("type") == "table"]


def _files(message: Json) -> Iterator[Attachment]:
    for file in message.get("files") or ():
        family = (file.get("mimetype") or "").partition("/")[0]
        kind = "voice" if file.get("subtype") == "slack_audio" else _KINDS.get(family, "file")
        handle = address_of(file) or file["id"]
        yield Attachment(kind=kind, name=file.get("name") or kind, handle=handle, size=file.get("size"))
