"""Converts an outbox message to the parts that a chat app is sent: styled, split to fit, and with any buttons."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from functools import partial
from pathlib import Path
from uuid import NAMESPACE_URL, uuid5

from yabby.channels import Button, Channel, File, Outbound, Rejected, Rich
from yabby.channels.specs import app_or_account
from yabby.channels.splitting import split
from yabby.core.cards import DETAIL_MARK
from yabby.core.events import Answer
from yabby.core.messages import OutboxMessage
from yabby.core.notices import Notice
from yabby.core.text import format_moment
from yabby.core.values import Address
from yabby.gateway.delivery.blocked_chats import LATE_AFTER
from yabby.store.outbox import OutboxRow
from yabby.translations import Language

REPEAT = Notice("↻ This may be a repeat.")
NOTICE = "⚙️ "

_ROOM_FOR_A_HEADING = 160
_WIDE_CHARACTER = "…"  # three bytes, since some apps count those
_BUTTONS = {
    Answer.ONCE: (Notice("Allow once"), "/approve {}"),
    Answer.NO: (Notice.in_context("button", "No"), "/deny {}"),
    Answer.TASK: (Notice("For this task"), "/approve task {}"),
    Answer.ALWAYS: (Notice("Always"), "/approve always {}"),
    Answer.CONTINUE: (Notice("Continue"), "/continue"),
    Answer.STOP: (Notice("Stop"), "/stop"),
}


def styled_for(channel: Channel, markdown: str) -> Rich:
    from yabby.channels.markdown import WIDEST_TABLE, styled  # a gateway with no chat app never loads the parser

    return styled(markdown, WIDEST_TABLE if getattr(channel, "has_fixed_width", True) else 0)


def as_a_repeat(text: Rich, language: Language) -> Rich:
    return Rich(f"{language.translate(REPEAT)}\n") + text


def plain(message: Outbound) -> Outbound:
    """Return the message without styles, and with its picture or recording as a mere file."""
    return replace(message, text=message.text.plain(), file=message.file and replace(message.file, kind="file"))


def delay_heading(row: OutboxRow, chat: Address, now: datetime, zone: tzinfo) -> Notice | None:
    """Return the lines that go above a reminder or the like which is late, or was meant for another chat app."""
    message, due, lines = row.message, datetime.fromtimestamp(row.at, UTC), []
    if message.is_unexpected and (message.is_held or now - due >= LATE_AFTER):
        late = Notice("⏳ This is late: it has waited since {time}.", time=format_moment(due, now, zone))
        repeats = Notice("It came due {n} times.", n=message.times_due) if message.times_due > 1 else None
        lines.append(Notice.sentences(late, repeats))
    if message.refused_in and message.refused_in.channel != chat.channel:
        app = app_or_account(message.refused_in, beside=chat)
        lines.append(Notice("↪ {app} would not take this, so it comes here.", app=app))
    return Notice.lines(lines) if lines else None


def cut(text: Rich, channel: Channel, language: Language, room: int = 0) -> list[Rich]:
    """Split the text into parts, each of which leaves space for the mark of a repeat, and `room` more characters."""
    filler = Rich(_WIDE_CHARACTER * room)
    return list(split(text, channel.max_chars, lambda part: channel.fits(as_a_repeat(filler + part, language))))


def parts_of(
    message: OutboxMessage,
    chat: Address,
    channel: Channel,
    folder: Path,
    language: Language,
    heading: str | None = None,
) -> list[Outbound]:
    """Return the message's parts, or raise `Rejected`. `folder` has the copies of the files that wait to be sent.

    The `heading` moves no cut, since it can appear when some of the parts have been sent.
    """
    room = min(_ROOM_FOR_A_HEADING, channel.max_chars // 10) if message.is_unexpected else 0
    parts = _parts(message, chat, channel, folder, language, room)
    if heading and parts and not message.file:
        text = Rich(f"{language.translate(heading)}\n") + parts[0].text
        if channel.fits(as_a_repeat(text, language)):
            parts[0] = replace(parts[0], text=text)
    return parts


def _parts(
    message: OutboxMessage, chat: Address, channel: Channel, folder: Path, language: Language, room: int
) -> list[Outbound]:
    if message.file:
        path = folder / message.file.handle
        if not path.is_file():
            raise Rejected(Notice("Its copy in the outbox is gone."))
        if not 0 < path.stat().st_size <= channel.max_file_bytes:
            raise Rejected(
                Notice("This chat takes files of 1 byte to {limit} MB.", limit=channel.max_file_bytes // 1000000)
            )
        return [Outbound(chat, file=File(path, message.file.name, message.file.kind))]
    text, outbound = language.translate(message.text), partial(Outbound, chat, language=language.code)
    if message.kind == "reply":
        return [outbound(each) for each in cut(styled_for(channel, text), channel, language, room)]
    if message.kind == "text":
        return [outbound(each) for each in cut(Rich(text), channel, language, room)]
    buttons = tuple(
        Button(language.translate(label), command.format(message.approval))
        for key, (label, command) in _BUTTONS.items()
        if key in message.answers
    )
    typed = language.translate(_typed(buttons)) if buttons and not channel.has_buttons else ""
    texts = _cut_notice(f"{NOTICE}{text}{typed}", channel, language, room)
    *first, last = (outbound(each, quiet=message.quiet, verbatim=bool(buttons)) for each in texts)
    return [*first, replace(last, buttons=buttons if channel.has_buttons else ())]


def _cut_notice(text: str, channel: Channel, language: Language, room: int) -> list[Rich]:
    """Split a notice. The rest of a cut line of details is marked too, or it could pass for the card's own words."""
    if f"\n{DETAIL_MARK}" not in text:
        return cut(Rich(text), channel, language, room)
    mark, parts, end = Rich(f"{DETAIL_MARK}… "), list[Rich](), 0
    for part in cut(Rich(text), channel, language, room + len(mark.text)):
        start = text.index(part.text, end)
        line_so_far, end = text[:start].rpartition("\n")[2], start + len(part.text)
        parts.append(mark + part if line_so_far.startswith(DETAIL_MARK) else part)
    return parts


def _typed(buttons: Sequence[Button]) -> Notice:
    wider = [Notice("{label}: {command}", label=each.label, command=each.command) for each in buttons[2:]]
    usual = Notice("Answer {commands}", commands=Notice.joined(" or ", [each.command for each in buttons[:2]]))
    return Notice.lines(["", *wider, usual])


def joined(first: Outbound, second: Outbound) -> Outbound | None:
    if any(each.file or each.verbatim for each in (first, second)):
        return None
    key = str(uuid5(NAMESPACE_URL, first.key + second.key))
    return replace(first, text=first.text + Rich("\n\n") + second.text, quiet=first.quiet and second.quiet, key=key)
