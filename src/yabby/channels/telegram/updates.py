"""Converts Telegram's updates to `Inbound` messages."""

import re
from collections.abc import Collection, Iterator
from mimetypes import guess_extension

import telegram
from telegram import Bot, ExternalReplyInfo, Message, Update, User

from yabby.channels import CANNOT_READ, Inbound, Item, items
from yabby.channels.common import PARSE_ERRORS, PROBABLY_SPLIT, Json, summary
from yabby.channels.splitting import utf16_length
from yabby.channels.telegram import rich_messages
from yabby.core.messages import Attachment
from yabby.core.values import FileKind

GENERAL_TOPIC = 1  # Telegram reports it, and refuses it in a send

_FILES: dict[str, tuple[FileKind, str]] = {
    "photo": ("photo", ".jpg"),
    "voice": ("voice", ".ogg"),
    "voice_note": ("voice", ".ogg"),
    "audio": ("audio", ".mp3"),
    "video": ("video", ".mp4"),
    "video_note": ("video", ".mp4"),
    "document": ("file", ""),
}
"""The kind and the extension of a file, by the field of a message or a block that holds it."""
_COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(?=\s|$)", re.A)


def parsed(raw: Json, bot: Bot) -> Update:
    try:
        return Update.de_json(raw, bot)
    except PARSE_ERRORS:
        pass
    # Some part has changed in the Bot API. The others can still be used.
    kind = "edited_message" if "edited_message" in raw else "message"
    message = {name: raw[kind][name] for name in ("message_id", "date", "chat", "from")}
    for name, part in raw[kind].items():
        try:
            Message.de_json({**message, name: part}, bot)
            message[name] = part
        except PARSE_ERRORS:
            message["forward_date" if name.startswith(("forward", "via_bot")) else "unreadable"] = 1
    return Update.de_json({"update_id": raw["update_id"], kind: message}, bot)


def inbound(update: Update, me: User, commands: Collection[str]) -> Inbound | None:
    """Return None for a service message, such as a new member or a pin, and for another bot's command."""
    press = update.callback_query
    if press and press.message and press.data:
        return Inbound(
            id=f"{me.id}:press:{press.id}",
            chat=str(press.message.chat.id),
            thread=_thread(press.message) if isinstance(press.message, Message) else "",
            sender=str(press.from_user.id),
            text=press.data,
            in_group=press.message.chat.type != "private",
            mentioned=True,
        )
    if not (message := update.message or update.edited_message) or not message.from_user:
        return None
    if update.edited_message and message.location:  # a live location reports each move as an edit
        return None
    text, attachments, found = _text(message), tuple(_attachments(message)), tuple(_items(message))
    if not (text or attachments or found):
        has_content = message.effective_attachment or message.api_kwargs
        if not has_content or message.chat.type != "private":
            return None
        text = CANNOT_READ
    author, replied = _author(message), message.reply_to_message
    replied = None if replied and replied.forum_topic_created else replied  # every message in a topic has one
    mentioned = bool(replied and replied.from_user == me)
    mentioned |= any(each.user == me for each in (*message.entities, *message.caption_entities))
    mentioned |= any(each.get("id") == me.id for each in rich_messages.parts_of(_blocks(message)))
    if author is None:
        if command := _COMMAND.match(text):
            if command[2] and command[2].casefold() != (me.username or "").casefold():
                return None
            mentioned |= bool(command[2]) or command[1] in commands
            text = "/start" if command[1] == "start" else f"/{command[1]}{text[command.end() :]}"
        mention = rf"(?<![\w@])@{me.username}(?!\w)"
        mentioned |= bool(re.search(mention, text, re.I | re.A))
        text = re.sub(rf"^{mention}[\s,:，：]*|\s*{mention}\s*$", "", text, flags=re.I | re.A) or text
    return Inbound(
        id=f"{me.id}:{message.chat.id}:{message.message_id}",
        chat=str(message.chat.id),
        thread=_thread(message),
        sender=str(message.from_user.id),
        sender_name=message.from_user.full_name,
        text=text,
        in_group=message.chat.type != "private",
        mentioned=mentioned,
        from_bot=message.from_user.is_bot or message.from_user == me,
        forwarded_from=author,
        quoted=_quoted(message, replied),
        attachments=attachments,
        quoted_attachments=tuple(_attachments(replied)) if replied and replied.from_user != me else (),
        continues=utf16_length(message.text or "") >= PROBABLY_SPLIT or bool(message.media_group_id),
        items=found,
        edited_at=(message.edit_date or message.date).timestamp() if update.edited_message else None,
    )


def _quoted(message: Message, replied: Message | None) -> str:
    if message.quote:
        return message.quote.text
    if replied:
        return summary(_text(replied), _attachments(replied), _items(replied))
    return summary("", (), _items(message.external_reply)) if message.external_reply else ""  # from another chat


def _thread(message: Message) -> str:
    thread = message.message_thread_id  # a plain reply in a group has one too
    return str(thread) if message.is_topic_message and thread not in (None, GENERAL_TOPIC) else ""


def _author(message: Message) -> str | None:
    """Return who wrote the text, if that is not its sender."""
    match message.forward_origin:
        case telegram.MessageOriginUser(sender_user=user):
            return user.full_name
        case telegram.MessageOriginHiddenUser(sender_user_name=name):
            return name
        case telegram.MessageOriginChat(sender_chat=chat) | telegram.MessageOriginChannel(chat=chat):
            return chat.effective_name or "a chat"
    if message.via_bot:
        return message.via_bot.name
    if message.forward_origin or "forward_date" in message.api_kwargs:  # as older Bot API servers mark a forward
        return "someone"
    return None


def _blocks(message: Message) -> list[Json]:
    match message.to_dict().get("rich_message"):
        case {"blocks": list(blocks)}:
            return blocks
    return []


def _text(message: Message) -> str:
    links = [each.url for each in (*message.entities, *message.caption_entities) if each.url]
    text = rich_messages.text_of(_blocks(message)) or message.text or message.caption or ""
    return "\n".join([text, *links]).strip()


def _items(message: Message | ExternalReplyInfo) -> Iterator[Item]:
    if venue := message.venue:  # its message has a location too
        yield items.location(venue.location.latitude, venue.location.longitude, venue.title, venue.address)
    elif place := message.location:
        yield items.location(place.latitude, place.longitude, is_live="live_period" in place.to_dict())
    if contact := message.contact:
        name = " ".join(filter(None, (contact.first_name, contact.last_name)))
        yield items.contact(name, contact.phone_number, contact.vcard)
    if poll := message.poll:
        yield items.poll(poll.question, (each.text for each in poll.options), poll.description)
    if checklist := message.checklist:
        tasks = ((x.text, bool(x.completed_by_user or x.completed_by_chat)) for x in checklist.tasks)
        yield items.checklist(checklist.title, tasks)
    if message.sticker:
        yield items.sticker(message.sticker.emoji, pack=message.sticker.set_name)
    if message.dice:
        yield items.dice(message.dice.emoji, message.dice.value)
    if message.story:
        yield items.card("a story, which a bot cannot open", {"From": message.story.chat.effective_name})
    for kind, offer in (("a game", message.game), ("an invoice", message.invoice)):
        if offer:
            yield items.card(kind, {"Title": offer.title, "Description": offer.description})


def _attachments(message: Message) -> Iterator[Attachment]:
    yield from _files(message.to_dict())
    for block in rich_messages.parts_of(_blocks(message)):
        # A message repeats its animation as a document, and a block does not.
        yield from _files({"video": block["animation"]} if "animation" in block else block)
    if (sticker := message.sticker) and not (sticker.is_animated or sticker.is_video):
        yield Attachment(kind="photo", name="sticker.webp", handle=sticker.file_id, size=sticker.file_size)


def _files(holder: Json) -> Iterator[Attachment]:
    for field, (kind, extension) in _FILES.items():
        file = holder.get(field)
        file = file[-1] if file and isinstance(file, list) else file  # a photo's sizes come smallest first
        if isinstance(file, dict) and "file_id" in file:
            name = file.get("file_name") or f"{kind}{extension or guess_extension(file.get('mime_type', '')) or ''}"
            yield Attachment(kind=kind, name=name, handle=file["file_id"], size=file.get("file_size"))
