"""An index of what will wake each session, so that the next time is known without loading any journal."""

from datetime import UTC, datetime

from yabby.core.events import (
    CalledOff,
    ConversationStarted,
    Deferred,
    Event,
    ModelAsked,
    Status,
    ToolFinished,
    TurnEnded,
    Woke,
)
from yabby.core.journal.state import DAILY_CAP_WAIT, SessionState
from yabby.store.database import SESSION_ID, Database


class Timers:
    """One row for each pending wait. A sub-agent's row has no time."""

    def __init__(self, database: Database) -> None:
        self._rows = database.rows

    def track(self, session: tuple[str, str], state: SessionState, event: Event) -> None:
        """Update the index for an event that is being appended."""
        match event:
            case Deferred():
                query = f"INSERT OR REPLACE INTO timers VALUES ({SESSION_ID}, ?, ?)"
                self._rows(query, *session, event.id, event.until and event.until.timestamp())
            case Woke() | CalledOff():
                self.drop(session, *event.ids)
            case ToolFinished() if event.call_id in state.waits:
                self.drop(session, event.call_id)
            case ModelAsked() if state.is_paused:
                self.drop(session, DAILY_CAP_WAIT)
            case ConversationStarted() | TurnEnded(status=Status.STOPPED):
                self._rows(f"DELETE FROM timers WHERE session = {SESSION_ID}", *session)

    def drop(self, session: tuple[str, str], *ids: str) -> None:
        for key in ids:
            self._rows(f"DELETE FROM timers WHERE session = {SESSION_ID} AND id = ?", *session, key)

    def ids(self, session: tuple[str, str]) -> list[str]:
        return [key for (key,) in self._rows(f"SELECT id FROM timers WHERE session = {SESSION_ID}", *session)]

    def has_a_time(self, session: tuple[str, str]) -> bool:
        """Whether the session waits for a time, and not only for sub-agents."""
        return bool(self._rows(f"SELECT 1 FROM timers WHERE session = {SESSION_ID} AND at IS NOT NULL", *session))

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
        query = (
            f"SELECT agent, key FROM sessions WHERE id IN (SELECT session FROM timers WHERE {condition}) ORDER BY id"
        )
        return self._rows(query, *arguments)
