"""Chooses the waiting parts that go in the next request to a chat app, and joins or annotates them where needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from uuid import NAMESPACE_URL, uuid5

from yabby.channels import Channel, Outbound, Rejected, Rich
from yabby.gateway.delivery.formatting import as_a_repeat, joined
from yabby.store.outbox import OutboxRow
from yabby.translations import language


@dataclass(frozen=True)
class BatchItem:
    row: OutboxRow
    parts: int
    is_last: bool


@dataclass(frozen=True)
class Batch:
    """The messages for one request to a chat app: one part, or several if the app takes bundles."""

    items: Sequence[BatchItem]
    messages: Sequence[Outbound] = ()


def next_batch(
    channel: Channel,
    waiting: Sequence[OutboxRow],
    parts_of: Callable[[OutboxRow], Sequence[Outbound]],
    max_messages: int,
    max_unjoined: int,
) -> Batch:
    """Return the next batch. Messages that may have arrived stay apart from new ones, so a retry has the same keys.

    If more than `max_unjoined` messages wait, short ones are joined, or the newest would wait behind them.
    """
    alike = list(takewhile(lambda each: each.maybe_sent == waiting[0].maybe_sent, waiting))
    items: list[BatchItem] = []
    messages: list[Outbound] = []
    for row in alike:
        try:
            rest = parts_of(row)[row.sent :]
        except Rejected:
            if items:  # the rejected message is given up when it is first in line
                break
            raise
        count = 0
        for at, each in enumerate(rest, row.sent):
            part = replace(each, key=_key(row, at))
            both = joined(messages[-1], part) if messages and len(alike) > max_unjoined else None
            if both and fits(channel, both):
                messages[-1] = both
            elif len(messages) < max_messages:
                messages.append(part)
            else:
                break
            count += 1
        if count or not rest:
            items.append(BatchItem(row, count, count == len(rest)))
        if count < len(rest):
            break
    return Batch(items, messages)


def ending_with(batch: Batch, note: str, channel: Channel) -> Batch:
    """Return a batch of one message with a note at its end. If that leaves no room, the note goes in its place."""
    [message], row = batch.messages, batch.items[0].row
    noted = replace(message, text=message.text + Rich(f"\n\n{note}"))
    if not message.file and fits(channel, noted):
        return replace(batch, messages=[noted])
    alone = Outbound(message.to, Rich(note), key=_key(row, -1 - row.sent), language=message.language)
    return Batch([BatchItem(row, 0, False)], [alone])


def fits(channel: Channel, message: Outbound) -> bool:
    return channel.fits(as_a_repeat(message.text, language(message.language)))


def _key(row: OutboxRow, part: int) -> str:
    """Return a key that is unique across homes. With the row's id alone, a service could drop it as a repeat."""
    # The fields are fixed, so that a message which is retried after an upgrade keeps its key.
    content = row.message.model_dump_json(include={"kind", "text", "approval", "answers", "file", "quiet"})
    return str(uuid5(NAMESPACE_URL, f"yabby:{row.id}:{row.at}:{part}:{content}"))
