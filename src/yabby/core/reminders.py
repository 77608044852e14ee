"""Promised reminders that wait inside a conversation, and the jobs that they become so as to outlast it."""

from yabby.core.jobs import Job, Listed
from yabby.core.schedules import Schedule
from yabby.core.text import one_line
from yabby.core.turn import Later, Standing

SIGN = "⏰"
"""What the text of a promised reminder begins with."""


def promised(now: Standing, agent: str, session: str) -> list[Listed]:
    """Each as the job that would keep it."""
    return [_as_job(each, each.reminder, agent, session) for each in now.later.values() if each.reminder]


def _as_job(later: Later, text: str, agent: str, session: str) -> Listed:
    event = later.event
    job = Job(
        id=event.id,
        name=one_line(text, 40),
        agent=agent,
        schedule=Schedule(at=event.until),
        label=event.label,
        say=f"{SIGN} {text}",
        chat=later.chat if later.chat and later.chat.channel else None,
        session=session,
    )
    return Listed(job, "active", event.until, "")


def is_reminder(listed: Listed) -> bool:
    """Whether it sends a fixed text, once."""
    return bool(listed.job.say) and not listed.job.schedule.recurs
