"""Indexes of what each session waits for, so that the next time and the open approvals are known without a journal."""

from datetime import UTC, datetime

from yabby.core import events
from yabby.core.journal.state import DAILY_CAP_WAIT, SessionState
from yabby.store.database import SESSION_ID, Database


class Timers:
    """One row for each pending wait. A sub-agent's row has no time."""

    def __init__(self, database: Database) -> None:
        self._rows = database.rows

    def track(self, session: tuple[str, str], at: datetime, state: SessionState, event: events.Event) -> None:
        """Update both indexes for an event that is being appended."""
        match event:
            case events.ApprovalRequested():
                query = f"INSERT OR REPLACE INTO approvals VALUES ({SESSION_ID}, ?, ?)"
                self._rows(query, *session, event.call_id, at.timestamp())
            case events.ApprovalAnswered() | events.ToolFinished():
                query = f"DELETE FROM approvals WHERE session = {SESSION_ID} AND call_id = ?"
                self._rows(query, *session, event.call_id)
            case events.ConversationStarted():
                self._rows(f"DELETE FROM approvals WHERE session = {SESSION_ID}", *session)
        match event:
            case events.Deferred():
                query = f"INSERT OR REPLACE INTO timers VALUES ({SESSION_ID}, ?, ?)"
                self._rows(query, *session, event.id, event.until and event.until.timestamp())
            case events.Woke() | events.CalledOff():
                self.drop(session, *event.ids)
            case events.ToolFinished() if event.call_id in state.waits:
                self.drop(session, event.call_id)
            case events.ModelAsked() if state.is_paused:
                self.drop(session, DAILY_CAP_WAIT)
            case events.ConversationStarted() | events.TurnEnded(status=events.Status.STOPPED):
                self._rows(f"DELETE FROM timers WHERE session = {SESSION_ID}", *session)

    def drop(self, session: tuple[str, str], *ids: str) -> None:
        for key in ids:
            self._rows(f"DELETE FROM timers WHERE session = {SESSION_ID} AND id = ?", *session, key)

    def ids(self, session: tuple[str, str]) -> list[str]:
        return [key for (key,) in self._rows(f"SELECT id FROM timers WHERE session = {SESSION_ID}", *session)]

    def sessions(self) -> list[tuple[str, str]]:
        """Return the agent and key of each session that waits for anything."""
        return self._sessions("1")

    def due(self, now: datetime) -> list[tuple[str, str]]:
        return self._sessions("at <= ?", now.timestamp())

    def without_a_time(self) -> list[tuple[str, str]]:
        """Return the sessions that a sub-agent's end, or a higher daily cap, would wake."""
        return self._sessions("at IS NULL OR id = ?", DAILY_CAP_WAIT)

    def next_time(self, now: datetime) -> datetime | None:
        [(at,)] = self._rows("SELECT min(at) FROM timers WHERE at > ?", now.timestamp())
        return at and datetime.fromtimestamp(at, UTC)

    def _sessions(self, condition: str, *arguments: object) -> list[tuple[str, str]]:
        waiting = f"SELECT session FROM timers WHERE {condition}"
        return self._rows(f"SELECT agent, key FROM sessions WHERE id IN ({waiting}) ORDER BY id", *arguments)
