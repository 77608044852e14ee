"""Reads journals a few events at a time, for display. No query costs more in a long session than in a short one."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from operator import attrgetter

from yabby.core.events import SUBAGENT_PREFIX, Event, MessageReceived, TurnEnded, Woke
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
    is_pinned: bool
    is_archived: bool

    @property
    def name(self) -> SessionName:
        return self.agent, self.key


@dataclass(frozen=True)
class TurnBoundary:
    """A message, a wake or the end of a turn. `place` orders those of all sessions."""

    place: int
    name: SessionName
    entry: JournalEntry


class EventReader:
    def __init__(self, database: Database) -> None:
        self._rows, self._select = database.rows, partial(select_entries, database)

    def sessions(self) -> list[SessionHeading]:
        """Return the sessions that have events, newest first. Those of sub-agents are left out."""
        return self._headings("key NOT GLOB ?", f"{SUBAGENT_PREFIX}*")

    def heading(self, name: SessionName) -> SessionHeading | None:
        """Return a session's heading, unless it has no events, or has had none since it was deleted."""
        return next(iter(self._headings("agent = ? AND key = ?", *name)), None)

    def _headings(self, condition: str, *arguments: object) -> list[SessionHeading]:
        newest = "SELECT at FROM events WHERE session = id AND seq > deleted_seq ORDER BY seq DESC LIMIT 1"
        rows = self._rows(
            f"SELECT agent, key, ({newest}) AS updated, public, is_pinned, is_archived FROM sessions "
            f"WHERE {condition} AND updated IS NOT NULL ORDER BY updated DESC, id DESC",
            *arguments,
        )
        return [SessionHeading(agent, key, time_of(at), *map(bool, flags)) for agent, key, at, *flags in rows]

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

    def turn_boundaries(self, before: int, limit: int) -> list[TurnBoundary]:
        """Return the starts and ends of all sessions' turns, newest first."""
        rows = self._rows(
            f"SELECT events.rowid, agent, key, {ENTRY_COLUMNS} FROM events NOT INDEXED CROSS JOIN sessions "
            "ON id = session WHERE events.rowid < ? AND kind IN (?, ?, ?) ORDER BY events.rowid DESC LIMIT ?",
            *(before, MessageReceived.kind, Woke.kind, TurnEnded.kind, limit),
        )
        return [
            TurnBoundary(place, (agent, key), JournalEntry(seq, time_of(at), decode(*row)))
            for place, agent, key, seq, at, *row in rows
        ]

    def _nearest(
        self, name: SessionName, order: str, seq: int, limit: int, kinds: Iterable[type[Event]]
    ) -> list[JournalEntry]:
        """Query each kind by itself, which lets the index do the work."""
        if not (wanted := [each.kind for each in kinds]):
            return self._select(name, f"{order} LIMIT ?", seq, limit)
        return [x for kind in wanted for x in self._select(name, f"kind = ? AND {order} LIMIT ?", kind, seq, limit)]
