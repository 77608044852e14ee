"""The daily cap on what an agent spends while nobody is asking."""

from datetime import datetime
from typing import TYPE_CHECKING

from yabby.app.past import between
from yabby.core.messages import OWNER, Letter
from yabby.core.values import Usage
from yabby.runtime.budget import unattended_so_far

if TYPE_CHECKING:
    from yabby.app.app import App

CAUSE = "The day's cap on unattended work was reached."


def spent_today(app: "App", agent: str) -> Usage:
    today = app.library.today()
    recorded = app.store.spending.unattended(agent, between(today, today, app.config.timezone)[0])
    return recorded + unattended_so_far(app.clerk, agent)


def reached(app: "App", agent: str) -> str | None:
    """The limit that today's unattended work has reached, if any."""
    if not (table := app.config.agents.get(agent)):
        return None
    spent = spent_today(app, agent)
    if (spent.cost or 0) >= table.daily_cost:
        return f"${table.daily_cost:.2f} (agents.{agent}.daily_cost)"
    if spent.uncached_tokens >= table.daily_tokens:
        return f"{table.daily_tokens:,} uncached tokens (agents.{agent}.daily_tokens)"
    return None


def paused_until(app: "App", agent: str) -> datetime | None:
    """Midnight, if the cap is reached."""
    today = app.library.today()
    return between(today, today, app.config.timezone)[1] if reached(app, agent) else None


def holds_back(app: "App", agent: str) -> bool:
    """Whether some work must pause. The owner is then told, once for each day and limit."""
    if (limit := reached(app, agent)) and not app.store.outbox.has(key := f"cap {app.library.today()} {limit}"):
        text = (
            f"Unattended work has reached today's cap of {limit}. Jobs, heartbeats and waits that need the model are "
            "paused until midnight, or until you raise it. You can still chat. `yabby usage` shows where it went."
        )
        app.store.outbox.post(agent, OWNER, Letter.notice(text), key)
    return bool(limit)
