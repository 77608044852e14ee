"""Converts WeCom's message callbacks to `Inbound` messages."""

import json
import re
from contextlib import suppress

from aibot import MessageType

from yabby.channels import CANNOT_READ, Inbound, items
from yabby.channels.common import PARSE_ERRORS, Json, summary
from yabby.core.messages import Attachment
from yabby.core.values import FileKind

_FILES: dict[str, tuple[FileKind, str]] = {
    MessageType.Image: ("photo", "photo.jpg"),
    MessageType.File: ("file", "file"),
    "video": ("video", "video.mp4"),
}
_MENTION = re.compile(r"(?<![A-Za-z0-9._])@\S+")


def inbound(body: Json) -> Inbound:
    sender = str(body["from"]["userid"])  # only events name the sender's organisation too
    in_group, quote = body["chattype"] != "single", body.get("quote")
    text, attachments = _content(body)
    quoted, quoted_attachments = _content(quote or {})
    title = body.get("appmsg", {}).get("title")
    words = _without_mention(text) if in_group else text
    return Inbound(
        id=str(body["msgid"]),
        chat=str(body["chatid"]) if in_group else sender,
        sender=sender,
        text=words or ("" if attachments or title else text.strip() or CANNOT_READ),  # a bare mention stays
        in_group=in_group,
        mentioned=in_group,  # WeCom passes on nothing else from a group
        quoted=summary(quoted, quoted_attachments) or (CANNOT_READ if quote else ""),
        attachments=attachments,
        quoted_attachments=quoted_attachments,
        items=(items.card("a shared card", {"Title": title}),) if title else (),
    )


def _content(message: Json) -> tuple[str, tuple[Attachment, ...]]:
    """Return the text and the attachments of a message, of a quote or of one part of a mixed message."""
    with suppress(*PARSE_ERRORS):  # a quote or a part can come without its body
        kind = message.get("msgtype", MessageType.Text)
        if kind == MessageType.Text:
            return str(message[kind]["content"]), ()
        if kind == MessageType.Voice:
            return "", (Attachment(kind="voice", name="voice", handle="", transcript=message[kind].get("content", "")),)
        if kind == MessageType.Mixed:
            parts = [_content(each) for each in message[kind]["msg_item"]]
            return "\n".join(text for text, _ in parts if text), tuple(each for _, files in parts for each in files)
        holder = message[kind] if kind == "appmsg" else message
        return "", tuple(
            Attachment(kind=file_kind, name=name, handle=json.dumps([holder[key]["url"], holder[key].get("aeskey")]))
            for key, (file_kind, name) in _FILES.items()
            if key in holder
        )
    return "", ()


def _without_mention(text: str) -> str:
    """Remove the bot's mention from the start or the end. Mentions are mere text, so only a lone one is surely its."""
    found = _MENTION.findall(text)
    if len(found) != 1:
        return text
    return re.sub(rf"\A\s*{re.escape(found[0])}\s+|\s+{re.escape(found[0])}\s*\Z", "", text)
