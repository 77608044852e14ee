"""Promised reminders that wait inside a conversation, and the jobs that they become so as to outlast it."""

import re

from yabby.core.jobs import Job, Listed
from yabby.core.schedules import Schedule
from yabby.core.text import one_line
from yabby.core.turn import Later, Standing

SIGN = "⏰"
"""What the text of a promised reminder begins with."""

_REMINDS = re.compile(r"\bremind|\b(?:ping|wake|nudge|alert) me\b|提醒|[叫喊]醒?我", re.I)


def promised(now: Standing, agent: str, session: str) -> list[Listed]:
    """Each as the job that would keep it. A `wait` counts if the model has used it to remind."""
    return [_as_job(each, text, agent, session) for each in now.later.values() if (text := _text(each))]


def _text(later: Later) -> str:
    event, message = later.event, later.message
    if event.reason == "reminder":
        return event.what
    if event.reason != "wait" or not (message and message.by_owner):
        return ""
    is_a_reminder = _REMINDS.search(f"{message.text[:2_000]} {event.what}")
    return " → ".join(filter(None, [one_line(message.text, 300), event.what])) if is_a_reminder else ""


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
