"""What a reply promised to do later, and what it takes to keep that. No model takes part."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from yabby.core import times
from yabby.core.events import Deferred, Event, NoticeGiven
from yabby.core.follow_up_language import Promise, is_about, promises_in, time_asked_for, writes_for_others
from yabby.core.schedules import Schedule
from yabby.core.text import one_line
from yabby.core.turn import Standing
from yabby.core.values import Label, short_id

MOST_IN_A_ROW = 3
MOST_AT_ONCE = 5
USUAL_DELAY = timedelta(minutes=3)
LONGEST_WAIT = timedelta(days=30)
LONGEST_IN_SESSION = timedelta(hours=1)
"""A later reminder becomes a job, so that a /new or a stop in between does not take it along."""

_MAKES_JOBS = ("schedule", "edit", "resume")


@dataclass(frozen=True)
class Reminder:
    """To be made into a job."""

    text: str
    label: Label
    schedule: Schedule


@dataclass(frozen=True)
class Means:
    """What there is to keep a promise with."""

    time: datetime
    zone: tzinfo
    can_wait: bool
    can_make_jobs: bool
    has_commands: bool
    """A background command's end will wake the session."""
    jobs: Sequence[tuple[datetime, str]] = ()
    """The next run and the text of each that the session has made."""


def promised(now: Standing, time: datetime, zone: tzinfo, is_done: bool) -> list[tuple[Promise, Label]]:
    """To look again counts only in the closing words, since earlier ones are followed by the look itself."""
    replies, message = now.turn.fresh_replies, now.message
    if message and message.by_owner and writes_for_others(message.text):
        return []
    fresh = {call.id for reply in replies for call in reply.calls}
    calls = [each for each in now.done_so_far() if each.tool == "cron" and each.call_id in fresh]
    if any(each.action.verb.startswith(_MAKES_JOBS) for each in calls):
        return []
    found = {
        each.schedule: (each, reply.label)  # two sentences on one time are one promise
        for reply in replies
        for each in reversed(list(promises_in(reply.text, time, zone)))
        if each.kind == "reminder" or (is_done and reply is replies[-1])
    }
    timed = [each for schedule, each in found.items() if schedule]
    return (timed[::-1] or list(found.values()))[:MOST_AT_ONCE]


def keeping(promise: Promise, label: Label, now: Standing, means: Means) -> Iterator[Reminder | Event]:
    time, is_reminder = means.time, promise.kind == "reminder"
    asked = now.message.text if now.message and now.message.by_owner and not now.wakes else ""
    schedule = promise.schedule or (time_asked_for(asked, time, means.zone) if is_reminder else None)
    when = schedule.after(time, means.zone) if schedule else None
    echoed = [each for each in now.turn.woke_to_remind if is_reminder and is_about(promise.sentence, each)]
    if echoed and not re.search("again|another|再|又", promise.sentence):  # it promises what it was woken to do
        yield NoticeGiven(text=f"⏰ {echoed[0]}", public=True)
        return
    if _is_kept_already(promise, asked, when, now, means):
        return
    if not (schedule and when):
        if is_reminder:
            yield _broken(promise, "it named no time that can be read")
            return
        schedule = Schedule(at=(when := time + USUAL_DELAY))
    said = one_line(promise.sentence, 300)
    said = f"{one_line(asked, 300)} → {said}" if is_reminder and asked else said
    every = timedelta(seconds=now.task.every) if now.task and now.task.every else LONGEST_WAIT
    is_far = schedule.recurs or when - time > min(LONGEST_IN_SESSION, every)
    if now.follow_ups >= MOST_IN_A_ROW:
        yield _broken(promise, f"it has put this off {MOST_IN_A_ROW} times. Ask again when you like")
    elif is_reminder and schedule.recurs and not (asked and means.can_make_jobs):
        yield _broken(promise, "one that repeats is made only when the owner asks, with the cron tool allowed")
    elif is_reminder and is_far and means.can_make_jobs:
        yield Reminder(said, label, schedule)
    elif when - time > LONGEST_WAIT:
        yield _broken(promise, f"that is over {LONGEST_WAIT.days} days away")
    elif not means.can_wait:
        yield _broken(promise, "the settings do not let it wait unasked")
    else:
        yield Deferred(id=short_id(), reason=promise.kind, what=said, until=when.astimezone(means.zone), label=label)
        yield NoticeGiven(text=f"Scheduled that {promise.kind} for {times.shown(when, time, means.zone)}.", public=True)


def _is_kept_already(promise: Promise, asked: str, when: datetime | None, now: Standing, means: Means) -> bool:
    """In doubt it is not: a reminder too many does less harm than one too few."""
    slack = min((when - means.time) / 4, timedelta(minutes=2)) if when else timedelta()

    def is_near(other: datetime | None) -> bool:
        return not when or bool(other and abs(other - when) <= slack)

    own = [each.event for each in now.later.values() if each.turn is now.turn]
    if promise.kind == "check":
        every = now.task and now.task.every
        is_for_the_next_run = every and (not when or (when - means.time).total_seconds() >= every)
        sooner = [each for each in own if not when or (each.until or when) <= when + slack]
        others = [each for each in now.later.values() if each.event.reason != "reminder" and is_near(each.event.until)]
        return bool(is_for_the_next_run or sooner or others or (means.has_commands and not when))
    if any(each.reason == "wait" and is_near(each.until) for each in own):
        return True
    coming = [*means.jobs, *((x.event.until, x.event.what) for x in now.later.values() if x.event.until)]
    return any(is_near(at) and is_about(f"{asked[:500]} {promise.sentence}", text) for at, text in coming)


def lingering(now: Standing, means: Means) -> Deferred | None:
    """A run's background commands end with it, so it stays open for them."""
    if not (now.task and means.has_commands) or now.later or now.follow_ups >= MOST_IN_A_ROW:
        return None
    longest = min(LONGEST_IN_SESSION, timedelta(seconds=now.task.every or LONGEST_WAIT.total_seconds()))
    return Deferred(
        id=short_id(), reason="command", until=(means.time + longest).astimezone(means.zone), label=Label.OWNER
    )


def _broken(promise: Promise, cause: str) -> NoticeGiven:
    what = "remind you" if promise.kind == "reminder" else "look again"
    return NoticeGiven(text=f"It said that it would {what}, but nothing is scheduled: {cause}.", public=True)
