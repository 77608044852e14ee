"""The cost of each model call, written with its event. It holds no text, and outlasts the journals."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from yabby.core.events import REFLECTION_PURPOSES, Event, ModelConsulted, ModelFailed, ModelReplied
from yabby.core.journal.state import SessionState
from yabby.core.values import Usage
from yabby.store.codec import time_of
from yabby.store.database import Database

_SUMS = (
    "coalesce(sum(input_tokens), 0), coalesce(sum(cached_tokens), 0), coalesce(sum(cache_write_tokens), 0), "
    "coalesce(sum(output_tokens), 0), sum(cost)"
)
_GROUPS = "GROUP BY agent, job, model, unattended, cost IS NULL"
_UNMERGED = "job != '' AND purse != ''"


@dataclass(frozen=True)
class SpendingTotal:
    agent: str
    job: str
    model: str
    unattended: bool
    calls: int
    usage: Usage


class Spending:
    def __init__(self, database: Database) -> None:
        self._rows = database.rows

    def track(self, at: datetime, agent: str, budget_id: str, state: SessionState, event: Event) -> None:
        """Record what an event that is being appended has cost. `budget_id` names its turn."""
        if not isinstance(event, ModelReplied | ModelFailed | ModelConsulted) or not event.model:
            return
        if isinstance(event, ModelFailed) and event.usage == Usage():
            return
        task, job, unattended = state.task, state.task.job if state.task else "", state.turn.unattended
        if isinstance(event, ModelConsulted) and event.purpose in REFLECTION_PURPOSES:
            job, unattended = f"reflection:{agent}", True
        self.add(at, agent, event.model, event.usage, unattended, job, (task and task.budget_id) or budget_id)

    def add(
        self, at: datetime, agent: str, model: str, usage: Usage, unattended: bool, job: str = "", budget_id: str = ""
    ) -> None:
        values = (at.timestamp(), agent, job, model, unattended, budget_id, *usage.model_dump().values())
        self._rows("INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1)", *values)

    def first_unmerged(self, since: datetime | None) -> datetime | None:
        """Return the time of the oldest call of a job that still has a row of its own."""
        query = f"SELECT at FROM spending WHERE at >= ? AND {_UNMERGED} ORDER BY at LIMIT 1"
        return next((time_of(at) for (at,) in self._rows(query, since.timestamp() if since else 0)), None)

    def merge(self, start: datetime, end: datetime) -> None:
        """Replace the rows of the jobs' calls in that time with their totals, which belong to no turn's budget."""
        rows, span = f"FROM spending WHERE at >= ? AND at < ? AND {_UNMERGED}", (start.timestamp(), end.timestamp())
        totals = f"SELECT min(at), agent, job, model, unattended, '', {_SUMS}, sum(calls) {rows} {_GROUPS}"
        self._rows(f"INSERT INTO spending {totals}", *span)
        self._rows(f"DELETE {rows}", *span)

    def of_budget(self, budget_id: str) -> Usage:
        return _usage(self._rows(f"SELECT {_SUMS} FROM spending WHERE purse = ?", budget_id)[0])

    def unattended(self, agent: str, since: datetime) -> Usage:
        query = f"SELECT {_SUMS} FROM spending WHERE agent = ? AND unattended AND at >= ?"
        return _usage(self._rows(query, agent, since.timestamp())[0])

    def between(self, start: datetime, end: datetime) -> list[SpendingTotal]:
        """Return the totals of that time. Calls without a price have totals of their own."""
        rows = self._rows(
            f"SELECT agent, job, model, unattended, sum(calls), {_SUMS} FROM spending "
            f"WHERE at >= ? AND at < ? {_GROUPS}",
            *(start.timestamp(), end.timestamp()),
        )
        return [
            SpendingTotal(agent, job, model, bool(unattended), calls, _usage(sums))
            for agent, job, model, unattended, calls, *sums in rows
        ]


def _usage(sums: Sequence[object]) -> Usage:
    return Usage.model_validate(dict(zip(Usage.model_fields, sums, strict=True)))
