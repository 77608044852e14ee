"""Turns QQ's message events into `Inbound` messages.

It uses the SDK's `parse_message`, but not its `EventParser`, which strips a leading mention of anybody, and ignores
the messages of a group that lets the bot read everything.
"""

import json
import re
from base64 import b64decode
from contextlib import suppress
from dataclasses import replace

from qqbot_agent_sdk import dto

from yabby.channels import CANNOT_READ, Inbound, Item, items
from yabby.channels.common import PARSE_ERRORS, Json, file_kind, summary
from yabby.core.language.service_words import QQ_HISTORY_HEADING
from yabby.core.messages import Attachment

MESSAGE_EVENTS = (dto.EventType.C2C_MESSAGE_CREATE, dto.EventType.GROUP_AT_MESSAGE_CREATE, "GROUP_MESSAGE_CREATE")

_TEXT, _CARD, _SEVERAL_MESSAGES, _CHAT_HISTORY = 0, 3, 101, 102
_FACE = re.compile(r'<faceType=(\d+),faceId="[^"]*",ext="([^"]*)">')
_BUILT_IN_FACES = ("1", "3")
_QUOTE_IS_MISSING = "(a message whose text QQ did not pass on)"
_CARD_KINDS = {"map": "a location", "contact_card": "a contact"}
_CARD_FIELDS = {"title": "Title", "nickname": "Name", "desc": "Description", "address": "Address", "jump_url": "Link"}


def inbound_from(event: str, data: Json) -> Inbound:
    message, in_group = dto.parse_message(data), event != dto.EventType.C2C_MESSAGE_CREATE
    sender = message.author.member_openid if in_group else message.author.user_openid
    chat = message.group_openid if in_group else sender
    if not (message.id and sender and chat):
        raise ValueError("The message has no id, sender or chat.")
    own_mentions = [each for each in data.get("mentions") or () if each.get("is_you") and each.get("scope") != "all"]
    text = message.content
    for each in own_mentions:
        text = re.sub(f"<@!?{re.escape(each.get('member_openid') or each.get('id', ''))}>", "", text)
    inbound = Inbound(
        message.id,
        chat,
        sender,
        sender_name=message.author.username,
        in_group=in_group,
        mentioned=event == dto.EventType.GROUP_AT_MESSAGE_CREATE or bool(own_mentions),
        from_bot=message.author.bot,
        attachments=tuple(map(_attachment, message.attachments)),
    )
    if message.message_type == _CARD or data.get("ark_data"):  # its content is a summary of the card
        return replace(inbound, items=(_card(data),))
    if message.message_type in (_SEVERAL_MESSAGES, _CHAT_HISTORY) or QQ_HISTORY_HEADING.search(text):
        history = f"{_with_faces_named(text)}\n{_nested_text(data)}".strip()
        return replace(inbound, text=history or CANNOT_READ, forwarded_from="a chat history")
    if message.message_type not in (_TEXT, dto.MSG_TYPE_QUOTE):
        return replace(inbound, text=CANNOT_READ)
    stickers = tuple(items.sticker(name=_face_name(x)) for x in _FACE.finditer(text) if x[1] not in _BUILT_IN_FACES)
    text = _FACE.sub(lambda face: _with_faces_named(face[0]) if face[1] in _BUILT_IN_FACES else "", text).strip()
    quoted = tuple(_attachment(each) for element in message.msg_elements for each in element.attachments)
    is_quote = message.message_type == dto.MSG_TYPE_QUOTE or "ref_msg_idx=" in str(data.get("message_scene"))
    is_empty = not (text or stickers or inbound.attachments or inbound.mentioned or message.msg_elements or is_quote)
    return replace(
        inbound,
        text=CANNOT_READ if is_empty else text,
        items=stickers,
        quoted=summary(_nested_text(data), quoted) or (_QUOTE_IS_MISSING if is_quote else ""),
        quoted_attachments=quoted,
    )


def _attachment(file: dto.MessageAttachment) -> Attachment:
    if file.content_type != "voice":
        name = file.filename or file.content_type.replace("/", ".") or "file"
        return Attachment(kind=file_kind(file.content_type), name=name, handle=file.resolved_url, size=file.size)
    wav = replace(file, url=file.voice_wav_url).resolved_url  # the original is SILK, which little else can read
    name = "voice.wav" if wav else "voice.silk"
    return Attachment(kind="voice", name=name, handle=wav or file.resolved_url, transcript=file.asr_refer_text.strip())


def _card(data: Json) -> Item:
    card = data.get("ark_data")
    card = card if isinstance(card, dict) else {}
    fields = {label: (card.get("fields") or {}).get(name) for name, label in _CARD_FIELDS.items()}
    kind = _CARD_KINDS.get(card.get("ark_type", ""), "a shared card")
    return items.card(kind, {"Summary": card.get("prompt") or data.get("content"), **fields})


def _nested_text(data: Json) -> str:
    """Return the text of the messages inside this one, which can be nested in turn."""
    lines = []
    for each in data.get("msg_elements") or ():
        lines += [_card(each).text if each.get("ark_data") else each.get("content"), _nested_text(each)]
    return _with_faces_named("\n".join(filter(None, lines)))


def _with_faces_named(text: str) -> str:
    return _FACE.sub(lambda face: f"[{_face_name(face) or 'emoji'}]", text)


def _face_name(face: re.Match[str]) -> str:
    with suppress(*PARSE_ERRORS):
        return str(json.loads(b64decode(face[2]))["text"]).strip("[]")
    return ""
