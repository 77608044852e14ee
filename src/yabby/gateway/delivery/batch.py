"""Picks the outbox messages for one request to a chat app: one part, or several if the app takes bundles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from uuid import NAMESPACE_URL, uuid5

from yabby.channels import Outbound, Rejected, Rich
from yabby.gateway.delivery.formatting import REPEAT
from yabby.store.outbox import OutboxRow


@dataclass(frozen=True)
class BatchItem:
    row: OutboxRow
    parts: int
    is_last: bool


@dataclass(frozen=True)
class Batch:
    items: Sequence[BatchItem]
    messages: Sequence[Outbound] = ()


def next_batch(
    waiting: Sequence[OutboxRow],
    parts_of: Callable[[OutboxRow], Sequence[Outbound]],
    max_messages: int,
    fits: Callable[[Rich], bool],
) -> Batch:
    """Return the next batch. Messages that may have arrived stay apart from new ones, so a retry has the same keys.

    If more messages wait than one request takes, short ones are joined, or the newest would wait behind them.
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
            both = _joined(messages[-1], part) if messages and len(alike) > max_messages else None
            if both and fits(REPEAT + both.text):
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


def _joined(first: Outbound, second: Outbound) -> Outbound | None:
    if any(each.file or each.verbatim for each in (first, second)):
        return None
    key = str(uuid5(NAMESPACE_URL, first.key + second.key))
    return replace(first, text=first.text + Rich("\n\n") + second.text, quiet=first.quiet and second.quiet, key=key)


def _key(row: OutboxRow, part: int) -> str:
    """Return a key that is unique across homes. With the row's id alone, a service could drop it as a repeat."""
    # The fields are fixed, so that a message which is retried after an upgrade keeps its key.
    content = row.message.model_dump_json(include={"kind", "text", "approval", "answers", "file", "quiet"})
    return str(uuid5(NAMESPACE_URL, f"yabby:{row.id}:{row.at}:{part}:{content}"))
