"""`OldEvents`: reads, shortens and deletes the old part of a job's journal, which no session loads any more."""

from collections.abc import Collection
from datetime import datetime
from itertools import pairwise
from json import dumps

from yabby.core.events import ConversationStarted, PromptFrozen
from yabby.store.codec import time_of
from yabby.store.database import SESSION_ID, Database
from yabby.store.event_reader import SessionName
from yabby.store.journal import JournalEntry, select_entries

_GIVEN = f"session = {SESSION_ID} AND seq IN (SELECT value FROM json_each(?))"


class OldEvents:
    def __init__(self, database: Database) -> None:
        self._database, self._rows = database, database.rows

    def unpruned(self, name: SessionName, until: int, before: datetime, limit: int) -> list[list[JournalEntry]]:
        """Return the oldest conversations that are still to be pruned, without their prompts.

        Each began `before` that time, and ends at or before the sequence number `until`. The newest is never one.
        """
        starts = self._rows(
            "SELECT seq, at FROM sessions CROSS JOIN events ON session = id WHERE agent = ? AND key = ? "
            "AND kind = ? AND seq > pruned_seq AND seq <= ? ORDER BY seq LIMIT ?",
            *(*name, ConversationStarted.kind, until + 1, limit + 1),
        )
        condition = "seq >= ? AND seq < ? AND +kind != ? ORDER BY seq"
        return [
            select_entries(self._database, name, condition, start, end, PromptFrozen.kind)
            for (start, at), (end, _) in pairwise(starts)
            if time_of(at) < before
        ]

    def delete(self, name: SessionName, seqs: Collection[int]) -> None:
        self._rows(f"DELETE FROM events WHERE {_GIVEN}", *name, dumps(list(seqs)))

    def delete_prompts(self, name: SessionName, first: int, last: int) -> None:
        query = f"DELETE FROM events WHERE session = {SESSION_ID} AND kind = ? AND seq BETWEEN ? AND ?"
        self._rows(query, *name, PromptFrozen.kind, first, last)

    def shorten(self, name: SessionName, seqs: Collection[int], characters: int) -> None:
        """Cut the events' texts, and drop their pictures and links.

        The stored text is cut, not one that was read earlier, since a phrase may have been forgotten meanwhile. By the
        "…" at its end, forgetting finds a phrase that was cut in two.
        """
        text = "json_extract(payload, '$.text')"
        cut = f"iif(length({text}) > ?1, substr({text}, 1, ?1) || '…', {text})"
        self._rows(
            f"UPDATE events SET payload = json_remove(json_set(payload, '$.text', {cut}), '$.images', '$.links') "
            f"WHERE {_GIVEN} AND json_valid(payload)",
            *(characters, *name, dumps(list(seqs))),
        )

    def mark_pruned(self, name: SessionName, until: int) -> None:
        self._rows("UPDATE sessions SET pruned_seq = ? WHERE agent = ? AND key = ?", until, *name)
