"""Converts an outbox message to the parts that a chat app is sent: styled, split to fit, and with any buttons."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from uuid import NAMESPACE_URL, uuid5

from yabby.channels import Button, Channel, File, Outbound, Rejected, Rich
from yabby.channels.splitting import split
from yabby.core.events import Answer
from yabby.core.messages import OutboxMessage
from yabby.core.values import Address

REPEAT = Rich("↻ This may be a repeat.\n")
NOTICE = "⚙️ "

_BUTTONS = {
    Answer.ONCE: ("Allow once", "/approve {}"),
    Answer.NO: ("No", "/deny {}"),
    Answer.TASK: ("For this task", "/approve task {}"),
    Answer.ALWAYS: ("Always", "/approve always {}"),
}


def styled_for(channel: Channel, markdown: str) -> Rich:
    from yabby.channels.markdown import WIDEST_TABLE, styled  # a gateway with no chat app never loads the parser

    return styled(markdown, WIDEST_TABLE if getattr(channel, "has_fixed_width", True) else 0)


def cut(text: Rich, channel: Channel) -> list[Rich]:
    """Split the text into parts, each of which leaves space for the mark of a repeat."""
    return list(split(text, channel.max_chars, lambda part: channel.fits(REPEAT + part)))


def parts_of(message: OutboxMessage, chat: Address, channel: Channel, folder: Path) -> list[Outbound]:
    """Return the message's parts, or raise `Rejected`. `folder` has the copies of the files that wait to be sent."""
    if message.file:
        path = folder / message.file.handle
        if not path.is_file():
            raise Rejected("Its copy in the outbox is gone.")
        if not 0 < path.stat().st_size <= channel.max_file_bytes:
            raise Rejected(f"This chat takes files of 1 byte to {channel.max_file_bytes // 1_000_000} MB.")
        return [Outbound(chat, file=File(path, message.file.name, message.file.kind))]
    if message.kind == "reply":
        return [Outbound(chat, each) for each in cut(styled_for(channel, message.text), channel)]
    if message.kind == "text":
        return [Outbound(chat, each) for each in cut(Rich(message.text), channel)]
    buttons = tuple(
        Button(label, command.format(message.approval))
        for key, (label, command) in _BUTTONS.items()
        if key in message.answers
    )
    typed = _typed(buttons) if buttons and not channel.has_buttons else ""
    texts = cut(Rich(f"{NOTICE}{message.text}{typed}"), channel)
    *first, last = (Outbound(chat, each, quiet=message.quiet, verbatim=bool(buttons)) for each in texts)
    return [*first, replace(last, buttons=buttons if channel.has_buttons else ())]


def _typed(buttons: Sequence[Button]) -> str:
    wider = "".join(f"{each.label}: {each.command}\n" for each in buttons[2:])
    return f"\n{wider}Answer {' or '.join(each.command for each in buttons[:2])}"


def joined(first: Outbound, second: Outbound) -> Outbound | None:
    if any(each.file or each.verbatim for each in (first, second)):
        return None
    key = str(uuid5(NAMESPACE_URL, first.key + second.key))
    return replace(first, text=first.text + Rich("\n\n") + second.text, quiet=first.quiet and second.quiet, key=key)
