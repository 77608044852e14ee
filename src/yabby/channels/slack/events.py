"""Converts Slack's events to `Inbound` messages."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from yabby.channels import CANNOT_READ, ChannelError, Inbound
from yabby.channels.common import PARSE_ERRORS, PROBABLY_SPLIT, Json, attachment_label, file_kind, skipping_unreadable
from yabby.channels.slack.api import SlackApi, address_of
from yabby.channels.slack.markup import as_typed, words_in
from yabby.core.messages import Attachment
from yabby.core.values import FileKind

LOOK_UP_SECONDS = 2  # of the 3 in which Slack wants its acknowledgement

_MESSAGE_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message", "bot_message")


class SlackEventReader:
    """The converter for one connection. Its caches last as long as that connection."""

    def __init__(self, api: SlackApi, me: str, slash: str) -> None:
        self._api, self._me, self._slash = api, me, slash
        self._names: dict[str, str] = {}
        self._quoted_threads: set[tuple[str, str]] = set()

    async def read(self, kind: str, payload: Json) -> Inbound | None:
        """Return None for an event that is no message, edit, command or press, such as a new member."""
        with skipping_unreadable("Slack"):
            if kind == "events_api" and payload["event"].get("subtype") == "message_changed":
                return await self._with_context(self._edit(payload["event"]), payload["event"]["channel"])
            if kind == "events_api":
                return await self._with_context(self._message(payload["event"]), payload["event"].get("channel"))
            if kind == "slash_commands":
                return _command(payload)
            if payload.get("type") == "block_actions":
                return _press(payload)
        return None

    def _edit(self, event: Json) -> Inbound | None:
        """Convert a change. A link's preview or a new reply is a change too, and does not set `edited`."""
        changed = event["message"]
        message = self._message({**changed, "channel": event["channel"]}) if changed.get("edited") else None
        return message and replace(message, edited_at=float(changed["edited"]["ts"]))

    def _message(self, event: Json) -> Inbound | None:
        is_message = event.get("type", "message") in ("message", "app_mention")
        if not is_message or event.get("subtype") not in _MESSAGE_SUBTYPES:
            return None
        channel, sender, raw = event["channel"], event.get("user") or event["bot_id"], event.get("text") or ""
        mention = rf"<@{self._me}(?:\|[^>]*)?>"
        text = as_typed(re.sub(rf"^\s*{mention}[\s,:，：]*|{mention}\s*$", "", raw)).strip()
        if text.partition(" ")[0] == self._slash:  # where Slack runs no slash command, it may come as text
            text = _as_command(text.removeprefix(self._slash))
        shared = [each for each in event.get("attachments") or () if _is_shared(each)]
        quoted = "\n\n".join(filter(None, [*map(_words, shared), *_tables(event)]))
        message = replace(
            _inbound(sender, channel, event["ts"], text),
            thread=_thread(event),
            mentioned=bool(re.search(mention, raw)) or event.get("parent_user_id") == self._me,
            from_bot=bool(event.get("bot_id")) or sender in (self._me, "USLACKBOT"),
            quoted=quoted,
            attachments=tuple(_files(event)),
            quoted_attachments=tuple(file for each in shared for file in _files(each)),
            continues=len(raw) >= PROBABLY_SPLIT,
        )
        if text or message.attachments:
            return message
        if shared and (quoted or message.quoted_attachments):
            return replace(message, text=quoted, quoted="", forwarded_from=shared[0].get("author_name") or "someone")
        if quoted:
            return replace(message, text="(a pasted table)")
        return replace(message, text=as_typed(raw) or CANNOT_READ)

    async def _with_context(self, message: Inbound | None, channel: str) -> Inbound | None:
        """Add the sender's name and the thread's first message, which an event lacks. Either look-up may fail."""
        if not message or message.from_bot or (message.in_group and not message.mentioned):
            return message
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOK_UP_SECONDS):
                with suppress(ChannelError, *PARSE_ERRORS):
                    message = message if message.edited_at else await self._with_parent(message, channel)
                with suppress(ChannelError, *PARSE_ERRORS):
                    message = replace(message, sender_name=await self._name(message.sender))
        return message

    async def _with_parent(self, message: Inbound, channel: str) -> Inbound:
        """Quote a thread's first message once, since each thread is a conversation of its own."""
        if not message.thread or (channel, message.thread) in self._quoted_threads or message.text.startswith("/"):
            return message
        thread = await self._api.call(self._api.web.conversations_replies, channel=channel, ts=message.thread, limit=1)
        parent = thread["messages"][0]
        self._quoted_threads.add((channel, message.thread))
        words = [(parent.get("bot_id") and words_in(parent.get("blocks"))) or as_typed(parent.get("text") or "")]
        words += map(_words, parent.get("attachments") or ())
        files = tuple(_files(parent))
        words += map(attachment_label, files)
        return replace(
            message,
            quoted="\n".join(filter(None, [*words, message.quoted])),
            quoted_attachments=(*(files if parent.get("user") != self._me else ()), *message.quoted_attachments),
        )

    async def _name(self, person: str) -> str:
        if person not in self._names:
            user = (await self._api.call(self._api.web.users_info, user=person))["user"]
            self._names[person] = user.get("profile", {}).get("display_name") or user.get("real_name") or ""
        return self._names[person]


def chat_of(payload: Json) -> str:
    """Return what `Inbound.chat` will be, without converting the event."""
    match payload:
        case {"event": {"channel": str(channel)} as event}:
            sender = event.get("user") or (event.get("message") or {}).get("user")  # an edit has its message inside
            return str(sender) if channel.startswith("D") else channel
    return ""


def _inbound(sender: str, channel: str, key: str, text: str) -> Inbound:
    in_group = not channel.startswith("D")
    return Inbound(f"{channel}:{key}", channel if in_group else sender, sender, text, in_group=in_group, mentioned=True)


def _command(payload: Json) -> Inbound:
    """Convert a slash command. One that is typed in a direct chat with anyone is answered in the bot's direct chat."""
    text = _as_command(as_typed(payload.get("text") or ""))
    message = _inbound(payload["user_id"], payload["channel_id"], f"command:{payload['trigger_id']}", text)
    return replace(message, sender_name=payload.get("user_name") or "")


def _as_command(words: str) -> str:
    """Put a slash before the words, unless they cannot be a command's name, as with 停."""
    words = words.strip() or "help"
    return f"/{words}" if re.match(r"[A-Za-z]", words) else words


def _press(payload: Json) -> Inbound:
    action = payload["actions"][0]
    press = _inbound(payload["user"]["id"], payload["channel"]["id"], f"press:{action['action_ts']}", action["value"])
    return replace(press, thread=_thread(payload.get("message") or {}))


def _thread(message: Json) -> str:
    """Return the id of the thread that a message replies in. In the history, a first message has thread_ts too."""
    thread: str = message.get("thread_ts") or ""
    return "" if thread == message.get("ts") else thread


def _is_shared(attachment: Json) -> bool:
    return bool(attachment.get("is_share") or attachment.get("is_msg_unfurl"))


def _words(attachment: Json) -> str:
    """Return an attachment's text. Its `text` field repeats its rich_text blocks, but not its other blocks."""
    text = as_typed(attachment.get("text") or "").strip()
    holders = [attachment, *(each.get("message") or {} for each in attachment.get("message_blocks") or ())]
    blocks = [x for each in holders for x in each.get("blocks") or () if not text or x.get("type") != "rich_text"]
    words = dict.fromkeys([text, *map(words_in, blocks), *map(_words, attachment.get("attachments") or ())])
    return "\n".join(filter(None, words)) or as_typed(attachment.get("fallback") or "")


def _tables(message: Json) -> list[str]:
    """Return the tables that were pasted from a spreadsheet, which are not part of the message's text."""
    holders = [message, *(each for each in message.get("attachments") or () if not _is_shared(each))]
    return [words_in(x) for each in holders for x in each.get("blocks") or () if x.get("type") == "table"]


def _files(message: Json) -> Iterator[Attachment]:
    for file in message.get("files") or ():
        kind: FileKind = "voice" if file.get("subtype") == "slack_audio" else file_kind(file.get("mimetype"))
        handle = address_of(file) or file["id"]
        yield Attachment(kind=kind, name=file.get("name") or kind, handle=handle, size=file.get("size"))
