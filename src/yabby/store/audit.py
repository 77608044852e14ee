"""The audit log: what was done, for whom, and why it was allowed. It joins the gate's verdicts and the owner's acts."""

from dataclasses import dataclass
from datetime import UTC, datetime

from yabby.core.events import CallRefused, MessageReceived, ToolFinished, ToolStarted
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import fix_surrogates
from yabby.store.codec import decode
from yabby.store.database import Database

_EVENT = "SELECT kind, version, label, payload FROM events"


@dataclass(frozen=True)
class AuditRecord:
    at: datetime
    agent: str
    session: str
    action: str
    outcome: str
    reason: str
    tool: str | None = None
    message: str | None = None
    """The text of the message that it was done for."""
    sender: str = ""
    """Who wrote that message, unless it was plainly the owner."""


class Audit:
    BY_THE_OWNER = Notice("the owner did it")

    def __init__(self, database: Database, clock: Clock) -> None:
        self._rows, self._clock = database.rows, clock

    def record(self, agent: str, action: str, reason: str = BY_THE_OWNER, session: str = "") -> None:
        values = (self._clock.now().timestamp(), agent, session, fix_surrogates(action), Notice.of(reason).to_column())
        self._rows("INSERT INTO acts (at, agent, session, action, reason) VALUES (?, ?, ?, ?, ?)", *values)

    def latest(self, limit: int, agent: str | None = None, key: str | None = None) -> list[AuditRecord]:
        """Return the newest records, oldest first."""
        acts = self._rows(
            "SELECT at, agent, session, action, reason FROM acts "
            "WHERE agent = coalesce(?, agent) AND session = coalesce(?, session) ORDER BY rowid DESC LIMIT ?",
            *(agent, key, limit),
        )
        records = [
            AuditRecord(_time(at), agent_name, session_key, action, "ok", Notice.from_column(reason))
            for at, agent_name, session_key, action, reason in acts
        ]
        for at, agent_name, session_key, session, seq, *row in self._rows(
            "SELECT at, agent, key, session, seq, kind, version, label, payload "
            "FROM events JOIN sessions ON id = session "
            "WHERE kind IN (?, ?) AND agent = coalesce(?, agent) AND key = coalesce(?, key) "
            "ORDER BY events.rowid DESC LIMIT ?",
            *(ToolStarted.kind, CallRefused.kind, agent, key, limit),
        ):
            if isinstance(verdict := decode(*row), ToolStarted | CallRefused):
                outcome, message = self._outcome(verdict, session, seq), self._message(session, seq)
                fields = (str(verdict.action), outcome, verdict.reason, verdict.tool, message.text if message else None)
                records.append(
                    AuditRecord(_time(at), agent_name, session_key, *fields, sender=message.sender if message else "")
                )
        records.sort(key=lambda each: each.at, reverse=True)
        return records[:limit][::-1]

    def tool_use_counts(self, agent: str) -> dict[str, tuple[int, datetime | None]]:
        """Return how often each tool has been called, and when last."""
        rows = self._rows(
            "SELECT json_extract(payload, '$.tool') AS tool, count(*), max(at) "
            "FROM events JOIN sessions ON id = session "
            "WHERE kind = ? AND agent = ? AND json_valid(payload) GROUP BY tool",
            *(ToolStarted.kind, agent),
        )
        return {tool: (count, _time(at)) for tool, count, at in rows}

    def _outcome(self, verdict: ToolStarted | CallRefused, session: int, seq: int) -> str:
        if isinstance(verdict, CallRefused):
            return "refused"
        query = f"{_EVENT} WHERE kind = ? AND session = ? AND seq > ? AND instr(payload, ?) ORDER BY seq LIMIT 1"
        found = [decode(*row) for row in self._rows(query, ToolFinished.kind, session, seq, f'"{verdict.call_id}"')]
        return next((each.outcome for each in found if isinstance(each, ToolFinished)), "unfinished")

    def _message(self, session: int, seq: int) -> MessageReceived | None:
        query = f"{_EVENT} WHERE kind = ? AND session = ? AND seq < ? ORDER BY seq DESC LIMIT 1"
        found = [decode(*row) for row in self._rows(query, MessageReceived.kind, session, seq)]
        return next((each for each in found if isinstance(each, MessageReceived)), None)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
