"""Reads a message that DingTalk has pushed. The SDK parses its envelope, but knows no files, voice notes or quotes."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from dingtalk_stream import ChatbotMessage

from yabby.channels import CANNOT_READ, Inbound, Item, items
from yabby.channels.common import PARSE_ERRORS, Json, summary
from yabby.core.messages import Attachment
from yabby.core.values import FileKind

_GROUP = "2"
_FILES: dict[str, tuple[FileKind, str]] = {
    "picture": ("photo", "photo.jpg"),
    "audio": ("voice", "voice.amr"),
    "video": ("video", "video.mp4"),
    "file": ("file", "file"),
}


@dataclass(frozen=True)
class _Content:
    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    items: tuple[Item, ...] = ()


def read_message(data: Json) -> Inbound | None:
    """Return None for a direct message without a user id, since the bot can write to a person only by that."""
    envelope = ChatbotMessage.from_dict(data | {"msgtype": None})
    in_group, user_id = str(envelope.conversation_type) == _GROUP, _user_id(envelope)
    if not (in_group or user_id):
        return None
    only_bot_is_mentioned = [each.dingtalk_id for each in envelope.at_users] == [envelope.chatbot_user_id]
    body = _object(data.get("content")) | _object(data.get("text"))
    own = _content(data.get("msgtype"), body, in_group and only_bot_is_mentioned)
    is_reply = body.get("isReplyMsg") or body.get("repliedMsg")
    quoted = _quote(_object(body.get("repliedMsg"))) if is_reply else _Content()
    return Inbound(
        id=data["msgId"],
        chat=data["conversationId"] if in_group else user_id,
        # The service's own id for an outsider has colons, which part a chat from its thread in yabby.
        sender=user_id or f"~{sha256(envelope.sender_id.encode()).hexdigest()[:20]}",
        sender_name=envelope.sender_nick or "",
        text=own.text,
        attachments=own.attachments,
        items=own.items,
        in_group=in_group,
        mentioned=in_group and envelope.is_in_at_list is not False,
        quoted=summary(quoted.text, quoted.attachments, quoted.items),
        quoted_attachments=quoted.attachments,
    )


def _user_id(envelope: ChatbotMessage) -> str:
    """Return the sender's id in the bot's organisation, or "". Another organisation can give out the same ids."""
    theirs, ours = envelope.sender_corp_id, envelope.chatbot_corp_id  # either can be missing
    return "" if theirs and ours and theirs != ours else envelope.sender_staff_id or ""


def _quote(replied: Json) -> _Content:
    """Read a quoted message, which can come without its kind or its content."""
    body = _object(replied.get("content")) or {"text": replied.get("content")}
    quoted = _content(replied.get("msgType") or ("richText" if "richText" in body else "text"), body)
    return quoted if any(body.values()) and quoted != _Content() else _Content(CANNOT_READ)


def _content(kind: object, body: Json, has_own_mention: bool = False) -> _Content:
    with suppress(*PARSE_ERRORS):
        match kind:
            case "text" | "reply":  # DingTalk has taken the bot's mention out
                return _Content(_words(body).strip())
            case "richText":
                return _rich_text(body["richText"], has_own_mention)
            case "picture" | "audio" | "video" | "file" if body.get("downloadCode") or body.get("recognition"):
                return _Content(attachments=(_attachment(str(kind), body),))
            case "chatRecord":
                return _Content(items=(_chat_history(body),))
            case "markdown" | "actionCard" | "interactiveCard":  # only programs write these
                fields = {"Title": body.get("title"), "Text": _words(body), "Link": body.get("biz_custom_action_url")}
                return _Content(items=(items.card("a card", fields),))
    return _Content(CANNOT_READ)


def _rich_text(parts: list[Json], has_own_mention: bool) -> _Content:
    """Read text with pictures. Here the bot's mention stays, as a part of its own, and its name is not known."""
    texts = [f"@{each['atName']}" if each.get("atName") else _words(each) for each in parts]
    mentions = [each for each in texts if re.fullmatch(r"@\S+ ?", each)]
    if has_own_mention and len(mentions) == 1:
        texts.remove(mentions[0])
    files = (_attachment(each.get("type", "picture"), each) for each in parts if each.get("downloadCode"))
    return _Content("".join(texts).strip(), tuple(files))


def _attachment(kind: str, body: Json) -> Attachment:
    file_kind, name = _FILES.get(kind, _FILES["file"])
    handle, transcript = body.get("downloadCode") or "", body.get("recognition") or ""
    return Attachment(kind=file_kind, name=body.get("fileName") or name, handle=handle, transcript=transcript)


def _chat_history(body: Json) -> Item:
    records = _decoded(body.get("chatRecord")) or []
    lines = [f"{each.get('senderName') or each.get('senderNick') or '?'}: {_words(each)}" for each in records]
    fields = {"Title": body.get("title"), "Summary": None if lines else body.get("summary")}
    return items.card("a forwarded chat history", fields, lines)


def _words(body: Json) -> str:
    """Return a text, which is `content` in some messages, `text` in others, and a tree of elements in a card."""
    words = body.get("content") or body.get("text") or _card_text(body.get("cardContent"))
    return _words(words) if isinstance(words, dict) else str(words)


def _card_text(node: object) -> str:
    if isinstance(node, list):
        return "\n".join(filter(None, map(_card_text, node)))
    if isinstance(node, dict):
        return _card_text([node.get("value"), node.get("children")])
    return node if isinstance(node, str) else ""


def _object(value: object) -> Json:
    return found if isinstance(found := _decoded(value), dict) else {}


def _decoded(value: object) -> Any:
    """Some clients send a nested value as JSON in a string."""
    with suppress(ValueError):
        return json.loads(value) if isinstance(value, str) else value
    return None
