"""What a reply promised to do later, and what it takes to keep that. No model takes part."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from yabby.core import times
from yabby.core.events import Deferred, Event, NoticeGiven
from yabby.core.follow_up_language import Kind, promise_in, schedule_in, writes_for_others
from yabby.core.schedules import Schedule
from yabby.core.text import one_line
from yabby.core.turn import Standing
from yabby.core.values import Effect, Label, short_id

MOST_IN_A_ROW = 3
USUAL_DELAY = timedelta(minutes=3)
LONGEST_WAIT = timedelta(days=30)
LONGEST_IN_SESSION = timedelta(hours=1)
"""A later reminder becomes a job, so that a /new or a stop in between does not take it along."""


@dataclass(frozen=True)
class Promise:
    kind: Kind
    sentence: str
    label: Label


@dataclass(frozen=True)
class Reminder:
    """To be made into a job."""

    text: str
    label: Label
    schedule: Schedule


def promised(now: Standing, time: datetime, zone: tzinfo) -> Promise | None:
    """To look again counts only in the closing words, since earlier ones are followed by the look itself."""
    replies = now.turn.fresh_replies
    if now.message and now.message.by_owner and writes_for_others(now.message.text):
        return None
    for reply in reversed(replies):
        if (found := promise_in(reply.text, time, zone)) and (found[0] == "reminder" or reply is replies[-1]):
            return Promise(*found, reply.label)
    return None


def keeping(
    promise: Promise, now: Standing, time: datetime, zone: tzinfo, jobs: Sequence[datetime], has_background: bool
) -> Reminder | list[Event]:
    """`jobs` are the next runs of those that this session has made."""
    is_reminder, asked = promise.kind == "reminder", now.message.text if now.message and not now.wakes else ""
    schedule = schedule_in(promise.sentence, time, zone) or (
        schedule_in(asked[:500], time, zone) if is_reminder else None
    )
    when = schedule and schedule.after(time, zone)
    coming = [each.event.until or time for each in now.later.values()]
    fresh = {call.id for reply in now.turn.fresh_replies for call in reply.calls}
    if any(x.tool == "cron" and x.action.effect is not Effect.LOOK and x.call_id in fresh for x in now.done_so_far()):
        return []
    if not (schedule and when):
        if coming or (jobs if is_reminder else has_background):
            return []
        if is_reminder:
            return [
                _notice("It said that it would remind you, but named no time that can be read. Nothing is scheduled.")
            ]
        schedule = Schedule(at=(when := time + USUAL_DELAY))
    slack = min((when - time) / 4, timedelta(minutes=2))
    if any(abs(each - when) <= slack for each in (*jobs, *coming)) and is_reminder:
        return []
    if not is_reminder and any(
        each.event.reason != "reminder" and (each.event.until or time) <= when + slack for each in now.later.values()
    ):
        return []
    if now.follow_ups >= MOST_IN_A_ROW:
        return [
            _notice(
                f"It has put this off {MOST_IN_A_ROW} times, so no further "
                f"{promise.kind} is scheduled. Ask again when you like."
            )
        ]
    said = one_line(promise.sentence, 300)
    if is_reminder and asked and not now.task:
        said = f"You asked: “{one_line(asked, 300)}” I said: “{said}”"
    if is_reminder and (schedule.recurs or when - time > LONGEST_IN_SESSION):
        return Reminder(said, promise.label, schedule)
    if when - time > LONGEST_WAIT:
        return [
            _notice(
                f"It said that it would look again, but that is over "
                f"{LONGEST_WAIT.days} days away. Nothing is scheduled."
            )
        ]
    later = Deferred(id=short_id(), reason=promise.kind, what=said, until=when.astimezone(zone), label=promise.label)
    return [later, _notice(f"Scheduled that {promise.kind} for {times.shown(when, time, zone)}.")]


def _notice(text: str) -> NoticeGiven:
    return NoticeGiven(text=text, public=True)
