"""`DailyBudget`: the daily cap on what an agent spends while nobody is asking."""

from dataclasses import dataclass
from datetime import datetime

from yabby.config.source import ConfigSource
from yabby.core.language.times import span_of_days
from yabby.core.notices import Notice
from yabby.core.values import Usage
from yabby.runtime.streaming_replies import StreamingReplies
from yabby.shared.notifier import Notifier
from yabby.store.store import Store

CAP_REACHED = Notice("The day's cap on unattended work was reached.")


@dataclass
class DailyBudget:
    _config: ConfigSource
    _store: Store
    _streaming: StreamingReplies
    _notifier: Notifier

    def spent_today(self, agent: str) -> Usage:
        return self._store.spending.unattended(agent, self._today()[0]) + self._streaming.unattended(agent)

    def reached(self, agent: str) -> str | None:
        """Return the limit that today's unattended work has reached, if any."""
        if not (table := self._config.current.agents.get(agent)):
            return None
        spent = self.spent_today(agent)
        if (spent.cost or 0) >= table.daily_cost:
            return f"${table.daily_cost:.2f} (agents.{agent}.daily_cost)"
        if spent.uncached_tokens >= table.daily_tokens:
            return Notice(
                "{limit} uncached tokens (agents.{agent}.daily_tokens)",
                limit=f"{table.daily_tokens:,}",
                agent=agent,
            )
        return None

    def paused_until(self, agent: str) -> datetime | None:
        """Return the coming midnight if the cap is reached."""
        return self._today()[1] if self.reached(agent) else None

    def must_pause(self, agent: str) -> bool:
        """Whether the cap is reached. If so the owner is told, once for each day and limit."""
        if (limit := self.reached(agent)) and not self._store.outbox.has(key := f"cap {self._config.today()} {limit}"):
            notice = Notice(
                "Unattended work has reached today's cap of {limit}. Jobs, heartbeats and waits that need the model "
                "are paused until midnight, or until you raise it. You can still chat. "
                "`yabby usage` shows where it went.",
                limit=limit,
            )
            self._notifier.report(notice, agent, key=key)
        return bool(limit)

    def _today(self) -> tuple[datetime, datetime]:
        today = self._config.today()
        return span_of_days(today, today, self._config.current.timezone)
