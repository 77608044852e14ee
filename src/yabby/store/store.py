"""`Store`: opens state.db, gives access to its tables, and answers the questions that span sessions."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path

from yabby.core.erasing import Eraser
from yabby.core.events import (
    ApprovalAnswered,
    ConversationStarted,
    MessageReceived,
    ModelFailed,
    Retried,
    TurnEnded,
    Woke,
)
from yabby.core.journal.retries import MAX_COOLDOWN_SECONDS
from yabby.core.protocols import Clock
from yabby.store.approved_files import ApprovedFiles
from yabby.store.audit import Audit
from yabby.store.codec import decode, time_of
from yabby.store.conversations import Conversations
from yabby.store.database import Database
from yabby.store.erasure import Erasure
from yabby.store.event_reader import EventReader
from yabby.store.inbox import Inbox
from yabby.store.journal import Journal, SessionInfo
from yabby.store.migrations import MIGRATIONS
from yabby.store.old_events import OldEvents
from yabby.store.outbox import Outbox
from yabby.store.pairings import Pairings
from yabby.store.policy import Grants, Rules, SecretBindings
from yabby.store.secret_questions import SecretQuestions
from yabby.store.spending import Spending
from yabby.store.timers import Timers
from yabby.store.transcripts import Transcripts
from yabby.store.unread import UnreadMessages


class Store:
    def __init__(self, path: Path, clock: Clock) -> None:
        self.database, self._clock = Database(path, MIGRATIONS), clock
        self.audit = Audit(self.database, clock)
        self.grants = Grants(self.database, clock)
        self.bindings = SecretBindings(self.database, clock)
        self.unread, self.conversations = UnreadMessages(self.database, clock), Conversations(self.database)
        self.inbox, self.outbox = Inbox(self.database, clock), Outbox(self.database, clock, self.unread)
        self.approved_files = ApprovedFiles(self.database)
        self.pairings = Pairings(self.database, clock)
        self.secret_questions = SecretQuestions(self.database, clock)
        self.timers, self.old_events = Timers(self.database), OldEvents(self.database)
        self.spending, self.event_reader = Spending(self.database), EventReader(self.database)
        self.append_listeners: list[Callable[[], None]] = []
        """Functions that are called when this process has added to a session's journal."""

    def transaction(self) -> AbstractContextManager[None]:
        """Group several writes. A journal's append is a transaction already, and cannot go inside."""
        return self.database.transaction()

    def close(self) -> None:
        self.approved_files.flush()
        self.database.close()

    def journal(self, agent: str, key: str) -> Journal:
        return Journal(self.database, agent, key, (self.inbox, self.outbox), self.append_listeners)

    def journal_until(self, agent: str, key: str, seq: int) -> Journal:
        return Journal(self.database, agent, key, until=seq)

    def transcripts(self, agent: str) -> Transcripts:
        return Transcripts(self.database, agent)

    def erasure(self, eraser: Eraser) -> Erasure:
        return Erasure(self.database, eraser)

    def rules(self, agent: str) -> Rules:
        return Rules(self.database, self._clock, agent)

    def sessions(self) -> list[SessionInfo]:
        """Return all sessions, newest first."""
        rows = self.database.rows(
            """SELECT agent, key,
                (SELECT at FROM events WHERE session = id AND seq > deleted_seq ORDER BY seq DESC LIMIT 1) AS updated,
                (SELECT count(*) FROM events WHERE kind = ? AND session = id)
            FROM sessions WHERE updated IS NOT NULL ORDER BY updated DESC, id DESC""",
            MessageReceived.kind,
        )
        return [SessionInfo(agent, key, time_of(at), count) for agent, key, at, count in rows]

    def sessions_awaiting_approval(self, before: datetime | None = None) -> list[tuple[str, str]]:
        """Return the agent and key of each session with an open approval, or with one from `before` a time."""
        asking = "SELECT session FROM approvals WHERE at <= coalesce(?, at)"
        query = f"SELECT agent, key FROM sessions WHERE id IN ({asking}) ORDER BY id"
        return self.database.rows(query, before and before.timestamp())

    def oldest_approval_time(self, after: datetime) -> datetime | None:
        """Return when the oldest open approval since `after` was requested."""
        [(at,)] = self.database.rows("SELECT min(at) FROM approvals WHERE at > ?", after.timestamp())
        return at and datetime.fromtimestamp(at, UTC)

    def unfinished_sessions(self) -> list[tuple[str, str]]:
        """Return the sessions with a turn that has begun and not ended."""
        newest = "(SELECT coalesce(max(seq), 0) FROM events WHERE kind = ? AND session = id)"
        return self.database.rows(
            f"SELECT agent, key FROM sessions WHERE max({', '.join([newest] * 4)}) > max({newest}, {newest}) "
            "ORDER BY id",
            *(x.kind for x in (MessageReceived, ApprovalAnswered, Woke, Retried, TurnEnded, ConversationStarted)),
        )

    def sessions_under_way(self) -> set[tuple[str, str]]:
        """Return the sessions that are in a turn, have asked the owner, or will wake."""
        return {*self.unfinished_sessions(), *self.sessions_awaiting_approval(), *self.timers.sessions()}

    def models_in_cooldown(self, now: datetime) -> set[str]:
        rows = self.database.rows(
            "SELECT at, kind, version, label, payload FROM events INDEXED BY model_failures "
            "WHERE kind = 'model_failed' AND at > ?",
            now.timestamp() - MAX_COOLDOWN_SECONDS,
        )
        failures = [(at, event) for at, *rest in rows if isinstance(event := decode(*rest), ModelFailed)]
        return {each.model for at, each in failures if each.rest_seconds and at + each.rest_seconds > now.timestamp()}

    def was_done(self, name: str) -> bool:
        """Whether something that happens only once in a home has happened."""
        return bool(self.database.rows("SELECT 1 FROM done_once WHERE name = ?", name))

    def mark_done(self, name: str) -> None:
        self.database.rows("INSERT OR IGNORE INTO done_once (name) VALUES (?)", name)

    def done_starting_with(self, prefix: str) -> list[str]:
        return [name for (name,) in self.database.rows("SELECT name FROM done_once WHERE instr(name, ?) = 1", prefix)]

    def unmark_done_starting_with(self, prefix: str) -> None:
        self.database.rows("DELETE FROM done_once WHERE instr(name, ?) = 1", prefix)
