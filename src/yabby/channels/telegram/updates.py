"""Converts Telegram's updates to `Inbound` messages."""

import re
from collections.abc import Collection, Iterator
from mimetypes import guess_extension

import telegram
from telegram import Bot, Message, Update, User

from yabby.channels import CANNOT_READ, Inbound
from yabby.channels.common import PARSE_ERRORS, PROBABLY_SPLIT, Json, summary
from yabby.channels.splitting import utf16_length
from yabby.core.messages import Attachment
from yabby.core.values import FileKind

GENERAL_TOPIC = 1  # Telegram reports it, and refuses it in a send

_COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(?=\s|$)", re.A)


def parsed(raw: Json, bot: Bot) -> Update:
    try:
        return Update.de_json(raw, bot)
    except PARSE_ERRORS:
        pass
    # Some part has changed in the Bot API. The others can still be used.
    message = {name: raw["message"][name] for name in ("message_id", "date", "chat", "from")}
    for name, part in raw["message"].items():
        try:
            Message.de_json({**message, name: part}, bot)
            message[name] = part
        except PARSE_ERRORS:
            message["forward_date" if name.startswith(("forward", "via_bot")) else "unreadable"] = 1
    return Update.de_json({"update_id": raw["update_id"], "message": message}, bot)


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
    if not (message := update.message) or not message.from_user:
        return None
    text, attachments = _text(message), tuple(_attachments(message))
    if not text and not attachments:
        has_content = message.effective_attachment or message.checklist or message.api_kwargs
        if not has_content or message.chat.type != "private":
            return None
        text = CANNOT_READ
    author, replied = _author(message), message.reply_to_message
    replied = None if replied and replied.forum_topic_created else replied  # every message in a topic has one
    mentioned = bool(replied and replied.from_user == me)
    mentioned |= any(each.user == me for each in (*message.entities, *message.caption_entities))
    if author is None:
        if command := _COMMAND.match(text):
            if command[2] and command[2].casefold() != (me.username or "").casefold():
                return None
            mentioned |= bool(command[2]) or command[1] in commands
            text = "/start" if command[1] == "start" else f"/{command[1]}{text[command.end() :]}"
        mention = rf"(?<![\w@])@{me.username}(?!\w)"
        mentioned |= bool(re.search(mention, text, re.I | re.A))
        text = re.sub(rf"^{mention}[\s,:，：]*|\s*{mention}\s*$", "", text, flags=re.I | re.A) or text
    replied_text = summary(_text(replied), _attachments(replied)) if replied and not message.quote else ""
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
        quoted=message.quote.text if message.quote else replied_text,
        attachments=attachments,
        quoted_attachments=tuple(_attachments(replied)) if replied and replied.from_user != me else (),
        continues=utf16_length(message.text or "") >= PROBABLY_SPLIT or bool(message.media_group_id),
    )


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
    return "a card" if message.contact or message.venue or message.poll else None


def _text(message: Message) -> str:
    if message.venue:
        return f"{message.venue.title}, {message.venue.address}"
    if message.location:
        return f"(My location: {message.location.latitude}, {message.location.longitude})"
    if contact := message.contact:
        return " ".join(filter(None, (contact.first_name, contact.last_name, contact.phone_number)))
    if message.poll:
        return "\n".join([message.poll.question, *(f"- {each.text}" for each in message.poll.options)])
    if picture := message.sticker or message.dice:
        return picture.emoji or "(a sticker)"
    links = [each.url for each in (*message.entities, *message.caption_entities) if each.url]
    return "\n".join([message.text or message.caption or "", *links]).strip()


def _attachments(message: Message) -> Iterator[Attachment]:
    kinds: dict[FileKind, tuple[telegram.TelegramObject | None, str]] = {
        "photo": (message.photo[-1] if message.photo else None, ".jpg"),  # the sizes come smallest first
        "voice": (message.voice, ".ogg"),
        "audio": (message.audio, ".mp3"),
        "video": (message.video or message.video_note, ".mp4"),
        "file": (message.document, guess_extension((message.document and message.document.mime_type) or "") or ""),
    }
    for kind, (file, extension) in kinds.items():
        if file:
            fields = file.to_dict()
            name = fields.get("file_name") or f"{kind}{extension}"
            yield Attachment(kind=kind, name=name, handle=fields["file_id"], size=fields.get("file_size"))
