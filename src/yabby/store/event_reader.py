"""Reads journals a few events at a time, for display. No query costs more in a long session than in a short one."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from operator import attrgetter

from yabby.core.events import SUBAGENT_PREFIX, Event, MessageReceived, Woke
from yabby.store.codec import decode, time_of
from yabby.store.database import Database
from yabby.store.journal import ENTRY_COLUMNS, JournalEntry, select_entries

END = 2**62
"""A position beyond every event."""

SessionName = tuple[str, str]
"""A session's agent and key."""

_by_seq = attrgetter("seq")


@dataclass(frozen=True)
class SessionHeading:
    agent: str
    key: str
    updated: datetime
    public: bool


@dataclass(frozen=True)
class TurnStart:
    """A message or a wake. `place` orders the starts of all sessions."""

    place: int
    name: SessionName
    entry: JournalEntry


class EventReader:
    def __init__(self, database: Database) -> None:
        self._rows, self._select = database.rows, partial(select_entries, database)

    def sessions(self, limit: int, offset: int = 0, children: bool = True) -> list[SessionHeading]:
        """Return the sessions that have events, newest first."""
        rows = self._rows(
            "SELECT agent, key, (SELECT at FROM events WHERE session = id ORDER BY seq DESC LIMIT 1) AS updated, "
            "public FROM sessions WHERE (? OR substr(key, 1, ?) != ?) AND updated IS NOT NULL "
            "ORDER BY updated DESC, id DESC LIMIT ? OFFSET ?",
            *(children, len(SUBAGENT_PREFIX), SUBAGENT_PREFIX, limit, offset),
        )
        return [SessionHeading(agent, key, time_of(at), bool(public)) for agent, key, at, public in rows]

    def is_public(self, name: SessionName) -> bool:
        return bool(self._rows("SELECT 1 FROM sessions WHERE agent = ? AND key = ? AND public", *name))

    def before(self, name: SessionName, seq: int, limit: int, kinds: Iterable[type[Event]] = ()) -> list[JournalEntry]:
        """Return the last few events before `seq`, oldest first."""
        return sorted(self._nearest(name, "seq < ? ORDER BY seq DESC", seq, limit, kinds), key=_by_seq)[-limit:]

    def after(self, name: SessionName, seq: int, limit: int, kinds: Iterable[type[Event]] = ()) -> list[JournalEntry]:
        return sorted(self._nearest(name, "seq > ? ORDER BY seq", seq, limit, kinds), key=_by_seq)[:limit]

    def at(self, name: SessionName, seq: int) -> JournalEntry | None:
        return next(iter(self._select(name, "seq = ?", seq)), None)

    def within(self, name: SessionName, after: int, before: int, kinds: Iterable[type[Event]]) -> list[JournalEntry]:
        condition = "kind = ? AND seq > ? AND seq < ?"
        found = (x for each in kinds for x in self._select(name, condition, each.kind, after, before))
        return sorted(found, key=_by_seq)

    def about_call(self, name: SessionName, call: str, after: int, kinds: Iterable[type[Event]]) -> list[JournalEntry]:
        """Return the first event of each kind that follows the position `after` and is about this call."""
        condition = "kind = ? AND seq > ? AND instr(substr(payload, 1, 80), ?) ORDER BY seq LIMIT 1"
        found = (x for each in kinds for x in self._select(name, condition, each.kind, after, f'id":"{call}"'))
        return sorted(found, key=_by_seq)

    def turn_starts(self, before: int, limit: int) -> list[TurnStart]:
        """Return the turn starts of all sessions, newest first."""
        rows = self._rows(
            f"SELECT events.rowid, agent, key, {ENTRY_COLUMNS} FROM events NOT INDEXED CROSS JOIN sessions "
            "ON id = session WHERE events.rowid < ? AND kind IN (?, ?) ORDER BY events.rowid DESC LIMIT ?",
            *(before, MessageReceived.kind, Woke.kind, limit),
        )
        return [
            TurnStart(place, (agent, key), JournalEntry(seq, time_of(at), decode(*row)))
            for place, agent, key, seq, at, *row in rows
        ]

    def _nearest(
        self, name: SessionName, order: str, seq: int, limit: int, kinds: Iterable[type[Event]]
    ) -> list[JournalEntry]:
        """Query each kind by itself, which lets the index do the work."""
        if not (wanted := [each.kind for each in kinds]):
            return self._select(name, f"{order} LIMIT ?", seq, limit)
        return [x for kind in wanted for x in self._select(name, f"kind = ? AND {order} LIMIT ?", kind, seq, limit)]
