"""The audit log: what was done, for whom, and why it was allowed. It joins the gate's verdicts and the owner's acts."""

from dataclasses import dataclass
from datetime import datetime

from yabby.core.events import CallRefused, MessageReceived, ToolFinished, ToolStarted
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import fix_surrogates
from yabby.store.codec import decode, time_of
from yabby.store.database import Database
from yabby.store.event_reader import EventReader, SessionName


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
        self._rows, self._clock, self._reader = database.rows, clock, EventReader(database)

    def record(self, agent: str, action: str, reason: str = BY_THE_OWNER, session: str = "") -> None:
        stored = Notice.of(action).map(fix_surrogates).to_column()
        values = (self._clock.now().timestamp(), agent, session, stored, Notice.of(reason).to_column())
        self._rows("INSERT INTO acts (at, agent, session, action, reason) VALUES (?, ?, ?, ?, ?)", *values)

    def first_since(self, moment: datetime, *actions: Notice) -> Notice | None:
        """Return whichever of these actions was recorded first after that time."""
        by_column = {each.to_column(): each for each in actions}
        query = (
            f"SELECT action FROM acts WHERE at > ? AND action IN ({', '.join('?' * len(actions))}) ORDER BY at LIMIT 1"
        )
        return next((by_column[each] for (each,) in self._rows(query, moment.timestamp(), *by_column)), None)

    def latest(self, limit: int, agent: str | None = None, key: str | None = None) -> list[AuditRecord]:
        """Return the newest records, oldest first."""
        acts = self._rows(
            "SELECT at, agent, session, action, reason FROM acts "
            "WHERE agent = coalesce(?, agent) AND session = coalesce(?, session) ORDER BY rowid DESC LIMIT ?",
            *(agent, key, limit),
        )
        records = [
            AuditRecord(
                time_of(at), agent_name, session_key, Notice.from_column(action), "ok", Notice.from_column(reason)
            )
            for at, agent_name, session_key, action, reason in acts
        ]
        for at, agent_name, session_key, seq, *row in self._rows(
            "SELECT at, agent, key, seq, kind, version, label, payload FROM events JOIN sessions ON id = session "
            "WHERE kind IN (?, ?) AND agent = coalesce(?, agent) AND key = coalesce(?, key) "
            "ORDER BY events.rowid DESC LIMIT ?",
            *(ToolStarted.kind, CallRefused.kind, agent, key, limit),
        ):
            if isinstance(verdict := decode(*row), ToolStarted | CallRefused):
                records.append(self._record_of(verdict, (agent_name, session_key), seq, time_of(at)))
        records.sort(key=lambda each: each.at, reverse=True)
        return records[:limit][::-1]

    def tool_use_counts(self, agent: str) -> dict[str, tuple[int, datetime | None]]:
        """Return how often each tool has been called, and when last."""
        rows = self._rows(
            "SELECT json_extract(payload, '$.tool') AS tool, count(*), max(at) FROM events "
            "JOIN sessions ON id = session WHERE kind = ? AND agent = ? AND json_valid(payload) GROUP BY tool",
            *(ToolStarted.kind, agent),
        )
        return {tool: (count, time_of(at)) for tool, count, at in rows}

    def _record_of(self, verdict: ToolStarted | CallRefused, name: SessionName, seq: int, at: datetime) -> AuditRecord:
        """Join a verdict with its call's outcome, and with the message that led to it."""
        outcome = "refused"
        if isinstance(verdict, ToolStarted):
            later = (each.event for each in self._reader.about_call(name, verdict.call_id, seq, [ToolFinished]))
            outcome = next((each.shown_outcome for each in later if isinstance(each, ToolFinished)), "unfinished")
        earlier = (each.event for each in self._reader.before(name, seq, 1, [MessageReceived]))
        text, sender = next(((x.text, x.sender) for x in earlier if isinstance(x, MessageReceived)), (None, ""))
        return AuditRecord(at, *name, str(verdict.action), outcome, verdict.reason, verdict.tool, text, sender)
