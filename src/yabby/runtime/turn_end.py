"""Ends a turn: schedules the waits and jobs that `core.journal.follow_ups` chooses for the reply's promises."""

from dataclasses import replace
from datetime import datetime

from yabby.core.errors import UsageError
from yabby.core.events import Deferred, Event, NoticeGiven, Status, TurnEnded
from yabby.core.journal import follow_ups
from yabby.core.journal.follow_ups import ReminderJobs
from yabby.core.journal.state import SessionState
from yabby.core.notices import Notice
from yabby.runtime.agent import Agent


def conclude(agent: Agent, state: SessionState, now: datetime, status: Status) -> list[Event]:
    def may(tool: str) -> bool:
        return tool in agent.toolbox.tools and {tool, "*"}.isdisjoint(agent.always_ask)

    # Waking only asks the model, whose calls then meet the gate. So `always_ask` does not forbid a wait.
    can_wait = agent.public or "wait" in agent.toolbox.tools
    can_make_jobs = may("cron") and not (agent.public and not (state.message and state.message.by_owner))
    has_commands = agent.background.will_wake() and any(each.action.lingers for each in state.successful_calls())
    options = follow_ups.FollowUpOptions(now, agent.timezone, can_wait, can_make_jobs, has_commands)
    events: list[Event] = []
    if promises := follow_ups.open_promises(state, now, agent.timezone, status is Status.DONE):
        options = replace(options, jobs=agent.reminder_jobs.upcoming())
        planned = [x for promise, label in promises for x in follow_ups.keep_promise(promise, label, state, options)]
        events = [_schedule(agent.reminder_jobs, x) if isinstance(x, follow_ups.Reminder) else x for x in planned]
    if status is Status.DONE:
        is_waiting = any(isinstance(each, Deferred) for each in events)
        # A job's background commands end with its run, so the run stays open for them.
        may_linger = state.task and not (is_waiting or state.waits)
        if may_linger and (lingering := follow_ups.background_command_check(state, options)):
            events, is_waiting = [*events, lingering], True
        status = Status.WAITING if is_waiting else status
    return [*events, TurnEnded(status=status)]


def _schedule(jobs: ReminderJobs, reminder: follow_ups.Reminder) -> NoticeGiven:
    try:
        notice = jobs.remind(reminder.text, reminder.label, reminder.schedule)
    except UsageError as error:
        notice = Notice("It said that it would remind you, but nothing is scheduled. {why}", why=error)
    return NoticeGiven(text=notice, public=True)
