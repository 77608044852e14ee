"""`Journal`: one session's append-only list of events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from hashlib import sha256

from yabby.core.errors import YabbyError
from yabby.core.events import (
    ApprovalAnswered,
    ApprovalRequested,
    Compacted,
    ConversationStarted,
    Event,
    Forgot,
    HoldEnded,
    Status,
    ToolFinished,
    TurnEnded,
    WorkHeld,
)
from yabby.core.journal.state import SessionState, state_of
from yabby.core.messages import outbox_messages
from yabby.core.notices import Notice
from yabby.store.codec import decode, encode, time_of
from yabby.store.database import SESSION_ID, Database
from yabby.store.inbox import Inbox
from yabby.store.outbox import Outbox
from yabby.store.spending import Spending
from yabby.store.timers import Timers

ENTRY_COLUMNS = "seq, at, kind, version, label, payload"
INSERT_EVENT = f"INSERT INTO events (session, {ENTRY_COLUMNS}) VALUES ({SESSION_ID}, ?, ?, ?, ?, ?, ?)"


@dataclass(frozen=True)
class JournalEntry:
    seq: int
    at: datetime
    event: Event


@dataclass(frozen=True)
class SessionInfo:
    agent: str
    key: str
    updated: datetime
    messages: int


def select_entries(database: Database, name: tuple[str, str], condition: str, *arguments: object) -> list[JournalEntry]:
    query = f"SELECT {ENTRY_COLUMNS} FROM events WHERE session = {SESSION_ID} AND {condition}"
    return [JournalEntry(seq, time_of(at), decode(*rest)) for seq, at, *rest in database.rows(query, *name, *arguments)]


class Journal:
    """A session's events, and the state that they add up to. The session comes to exist with its first event."""

    def __init__(
        self,
        database: Database,
        agent: str,
        key: str,
        boxes: tuple[Inbox, Outbox] | None = None,
        listeners: Sequence[Callable[[], None]] = (),
        until: int | None = None,
    ) -> None:
        """A journal with `until` is as it stood after that event, and is only for reading."""
        self.agent, self.key, self._boxes, self._listeners, self._until = agent, key, boxes, listeners, until
        self.public = False
        """Whether people other than the owner read its replies. If so it gets nothing private, whoever speaks."""
        self.events: list[Event] = []
        """The current conversation: everything since the last /new, or what the last compaction still needs."""
        self.state = SessionState()
        """The state after `events`, updated with each one, so that a step costs the same in a long conversation."""
        self.seq = 0
        """The sequence number of the newest event."""
        self._database, self._timers, self._spending = database, Timers(database), Spending(database)
        self._load()

    def _load(self) -> None:
        self.events, self.state = [], SessionState()
        condition = "AND kind = ? AND seq <= coalesce(?, seq)"
        self.seq = self._newest(condition, ConversationStarted.kind, self._until)
        if (last := self._newest(condition, Compacted.kind, self._until)) > self.seq:
            compacted = self.entries(last - 1, last)[0].event
            self.seq = last - 1 - compacted.reach if isinstance(compacted, Compacted) else self.seq
        self._apply_entries(self.entries(self.seq, self._until))

    @cached_property
    def digest(self) -> str:
        """A name for the session where its key cannot go, as in a file's name or a request to a provider."""
        return sha256(repr((self.agent, self.key)).encode()).hexdigest()[:32]

    @property
    def is_new(self) -> bool:
        return not self.seq

    @property
    def turn_key(self) -> str:
        """A name for the current turn within the session: the sequence number of its first event."""
        return str(self.seq - len(self.events) + 1 + self.state.turn.began_at)

    @property
    def budget_id(self) -> str:
        """A name for the current turn's budget, which its sub-agents share."""
        return f"{self.digest[:12]}:{self.turn_key}"

    def refresh(self) -> None:
        """Load the events that other processes have appended."""
        entries = self.entries(after=self.seq)
        if any(isinstance(each.event, Forgot) for each in entries):
            self._load()
        else:
            self._apply_entries(entries)

    def _apply_entries(self, entries: list[JournalEntry]) -> None:
        query = "SELECT 1 FROM sessions WHERE agent = ? AND key = ? AND public"
        self.public = bool(self._database.rows(query, self.agent, self.key))
        for entry in entries:
            self._apply(entry.event)
            self.seq = entry.seq

    def entries(self, after: int = 0, until: int | None = None) -> list[JournalEntry]:
        """Read from the whole journal, earlier conversations included."""
        condition = "seq > ? AND seq <= coalesce(?, seq) ORDER BY seq"
        return select_entries(self._database, (self.agent, self.key), condition, after, until)

    async def until_writable(self) -> None:
        """Wait for the write lock. The gateway does so before an append whose events could not be produced again."""
        await self._database.until_writable()

    def append(self, at: datetime, *events: Event, inbox_rows: Sequence[int] = ()) -> None:
        """Commit `events`, queue the messages that they cause, and mark the `inbox_rows` handled: all or nothing.

        A writer that has missed an event is refused, so two loops on one session can never both start a call.
        """
        with self._database.transaction():
            if self._newest() != self.seq:
                raise YabbyError(
                    Notice("Another process has written to session {key} meanwhile. Try again.", key=repr(self.key))
                )
            if not self.seq:
                self._database.rows("INSERT OR IGNORE INTO sessions (agent, key) VALUES (?, ?)", self.agent, self.key)
            for seq, event in enumerate(events, self.seq + 1):
                self._database.rows(INSERT_EVENT, self.agent, self.key, seq, at.timestamp(), *encode(event))
                self._track_approvals(at, event)
                self._timers.track((self.agent, self.key), self.state, event)
                self._spending.track(at, self.agent, self.budget_id, self.state, event)
            if self._boxes:
                inbox, outbox = self._boxes
                inbox.mark_handled(*inbox_rows)
                for chat, message in outbox_messages(self.state, events, self.public):
                    outbox.add(self.agent, chat, message.model_copy(update={"session": self.key}))
        self.seq += len(events)
        for event in events:
            self._apply(event)
        if Forgot() in events:
            self._load()
        for listener in self._listeners:
            listener()

    def make_public(self, at: datetime) -> None:
        """Make the session public for good. Whatever was said in private under this key leaves the prompt first."""
        self.refresh()
        if not self.public:
            self.append(at, *([ConversationStarted()] if self.events else []))
            self._database.rows("UPDATE sessions SET public = 1 WHERE agent = ? AND key = ?", self.agent, self.key)
            self.public = True

    def _track_approvals(self, at: datetime, event: Event) -> None:
        """Update the index of open approvals, so that listing them loads no other journal."""
        rows, session = self._database.rows, (self.agent, self.key)
        match event:
            case ApprovalRequested(call_id=card) | WorkHeld(id=card):
                query = f"INSERT OR REPLACE INTO approvals VALUES ({SESSION_ID}, ?, ?)"
                rows(query, *session, card, at.timestamp())
            case ApprovalAnswered() | ToolFinished():
                rows(f"DELETE FROM approvals WHERE session = {SESSION_ID} AND call_id = ?", *session, event.call_id)
            case HoldEnded() | TurnEnded(status=Status.STOPPED) if held := self.state.held:
                rows(f"DELETE FROM approvals WHERE session = {SESSION_ID} AND call_id = ?", *session, held.id)
            case ConversationStarted():
                rows(f"DELETE FROM approvals WHERE session = {SESSION_ID}", *session)

    def _apply(self, event: Event) -> None:
        if isinstance(event, ConversationStarted):
            self.events, self.state = [], SessionState()
        elif isinstance(event, Compacted):
            self.events = [*self.events[max(0, len(self.events) - event.reach) :], event]
            self.state = state_of(self.events)
        else:
            self.events.append(event)
            self.state.apply(event)

    def _newest(self, condition: str = "", *arguments: object) -> int:
        query = f"SELECT coalesce(max(seq), 0) FROM events WHERE session = {SESSION_ID} {condition}"
        return int(self._database.rows(query, self.agent, self.key, *arguments)[0][0])
