"""Reads what was said in an agent's sessions, without loading their journals."""

from collections.abc import Sequence
from datetime import datetime

from yabby.core.events import MessageReceived, ModelReplied, ToolFinished
from yabby.core.memory import TranscriptEntry
from yabby.store.codec import decode, time_of
from yabby.store.database import Database

MESSAGE_KINDS = (MessageReceived.kind, ModelReplied.kind)


class Transcripts:
    def __init__(self, database: Database, agent: str) -> None:
        self._rows, self._agent = database.rows, agent

    def lengths(self) -> dict[str, int]:
        """Return the newest sequence number of each session."""
        newest = "(SELECT coalesce(max(seq), 0) FROM events WHERE session = id)"
        return dict(self._rows(f"SELECT key, {newest} FROM sessions WHERE agent = ?", self._agent))

    def pruned(self) -> dict[str, int]:
        """Return the sequence number up to which each session's old events may have been deleted."""
        return dict(self._rows("SELECT key, pruned_seq FROM sessions WHERE agent = ?", self._agent))

    def between(self, key: str, first: int, last: int, kinds: tuple[str, ...] = MESSAGE_KINDS) -> list[TranscriptEntry]:
        return self._select("key = ? AND seq BETWEEN ? AND ?", kinds, key, first, last)

    def during(self, start: datetime, end: datetime, kinds: tuple[str, ...] = MESSAGE_KINDS) -> list[TranscriptEntry]:
        return self._select("at >= ? AND at < ?", kinds, start.timestamp(), end.timestamp())

    def mentions(self, kind: str, texts: Sequence[str], since: datetime) -> bool:
        """Whether an event of this kind, from that time on, has one of the texts in its stored JSON."""
        query = (
            "SELECT 1 FROM events JOIN sessions ON session = id WHERE kind = ? "
            f"AND agent = ? AND at >= ? AND ({' OR '.join(['instr(lower(payload), lower(?))'] * len(texts))}) LIMIT 1"
        )
        return bool(self._rows(query, kind, self._agent, since.timestamp(), *texts))

    def result_of(self, key: str, call: str) -> ToolFinished | None:
        found = self._select("key = ? AND instr(payload, ?) = 2", (ToolFinished.kind,), key, f'"call_id":"{call}"')
        return next((each.event for each in found if isinstance(each.event, ToolFinished)), None)

    def _select(self, condition: str, kinds: tuple[str, ...], *arguments: object) -> list[TranscriptEntry]:
        rows = self._rows(
            "SELECT key, seq, at, public, kind, version, label, payload "
            "FROM sessions CROSS JOIN events ON session = id "
            f"WHERE agent = ? AND {condition} AND +kind IN ({', '.join('?' * len(kinds))}) ORDER BY id, seq",
            *(self._agent, *arguments, *kinds),
        )
        return [
            TranscriptEntry(key, seq, time_of(at), decode(*row), bool(public)) for key, seq, at, public, *row in rows
        ]
