"""The end of a turn whose reply may have promised to look again or to remind."""

from datetime import datetime

from yabby.core import follow_ups
from yabby.core.errors import UsageError
from yabby.core.events import Deferred, Event, NoticeGiven, Status, TurnEnded
from yabby.core.turn import Standing
from yabby.runtime.agent import Agent


def conclude(agent: Agent, now: Standing, time: datetime) -> list[Event]:
    events = _kept(agent, now, time)
    return [*events, TurnEnded(status=Status.WAITING if any(isinstance(x, Deferred) for x in events) else Status.DONE)]


def _kept(agent: Agent, now: Standing, time: datetime) -> list[Event]:
    if not agent.planner or not (promise := follow_ups.promised(now, time, agent.timezone)):
        return []
    kept = follow_ups.keeping(promise, now, time, agent.timezone, agent.planner.coming(), bool(agent.has_background()))
    if not isinstance(kept, follow_ups.Reminder):
        return kept
    try:
        return [NoticeGiven(text=agent.planner.remind(kept.text, kept.label, kept.schedule), public=True)]
    except UsageError as error:
        return [NoticeGiven(text=f"It said that it would remind you, but nothing is scheduled. {error}", public=True)]
