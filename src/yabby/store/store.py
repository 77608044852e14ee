"""What can be asked of state.db across sessions."""

from datetime import UTC, datetime
from pathlib import Path

from yabby.core.events import ApprovalRequested, MessageReceived, ModelFailed
from yabby.core.protocols import Clock
from yabby.core.retries import LONGEST_REST
from yabby.store.audit import Audit
from yabby.store.codec import decode
from yabby.store.database import Database
from yabby.store.journal import Journal, SessionInfo
from yabby.store.migrations import MIGRATIONS
from yabby.store.policy import Bindings, Grants, Rules


class Store:
    def __init__(self, path: Path, clock: Clock) -> None:
        self._database, self._clock = Database(path, MIGRATIONS), clock
        self.audit = Audit(self._database, clock)
        self.grants = Grants(self._database, clock)
        self.bindings = Bindings(self._database, clock)

    def close(self) -> None:
        self._database.close()

    def journal(self, agent: str, key: str) -> Journal:
        return Journal(self._database, agent, key)

    def rules(self, agent: str) -> Rules:
        return Rules(self._database, self._clock, agent)

    def sessions(self) -> list[SessionInfo]:
        """Newest first."""
        rows = self._database.rows(
            """SELECT agent, key,
                (SELECT at FROM events WHERE session = id ORDER BY seq DESC LIMIT 1) AS updated,
                (SELECT count(*) FROM events WHERE kind = ? AND session = id)
            FROM sessions WHERE updated IS NOT NULL ORDER BY updated DESC, id DESC""",
            MessageReceived.kind,
        )
        return [SessionInfo(agent, key, datetime.fromtimestamp(at, UTC), count) for agent, key, at, count in rows]

    def sessions_that_asked(self) -> list[tuple[str, str]]:
        """The agent and key of each session that has ever asked for an approval, and so may hold an open one."""
        return self._database.rows(
            "SELECT agent, key FROM sessions WHERE id IN (SELECT session FROM events WHERE kind = ?) ORDER BY id",
            ApprovalRequested.kind,
        )

    def resting_models(self, now: datetime) -> set[str]:
        rows = self._database.rows(
            "SELECT at, kind, version, label, payload FROM events INDEXED BY model_failures "
            "WHERE kind = 'model_failed' AND at > ?",
            now.timestamp() - LONGEST_REST,
        )
        failures = [(at, decode(*rest)) for at, *rest in rows]
        return {
            failure.model
            for at, failure in failures
            if isinstance(failure, ModelFailed) and failure.rest_seconds and at + failure.rest_seconds > now.timestamp()
        }

    def was_done(self, name: str) -> bool:
        """Whether something that happens only once in a home has happened."""
        return bool(self._database.rows("SELECT 1 FROM done_once WHERE name = ?", name))

    def mark_done(self, name: str) -> None:
        self._database.rows("INSERT OR IGNORE INTO done_once (name) VALUES (?)", name)
