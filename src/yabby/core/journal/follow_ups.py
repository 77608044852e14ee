"""What a reply promised to do later, and what it takes to keep that. No model takes part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Protocol

from yabby.core.events import Deferred, Event, NoticeGiven
from yabby.core.journal.state import SessionState
from yabby.core.language.promises import Promise, is_about, promises_in, time_asked_for, writes_for_others
from yabby.core.notices import Notice
from yabby.core.schedules import Schedule
from yabby.core.text import format_moment, one_line
from yabby.core.values import Label, short_id

MAX_FOLLOW_UPS = 3
MAX_PROMISES_PER_TURN = 5
MAX_PENDING_WAITS = 50
DEFAULT_DELAY = timedelta(minutes=3)
MAX_WAIT = timedelta(days=30)
MAX_WAIT_IN_SESSION = timedelta(hours=1)
"""A later reminder becomes a job, so that a /new or a stop in between does not take it along."""

_MAKES_JOBS = ("schedule", "edit", "resume")


REMINDER_SIGN = "⏰"
"""What the text of a promised reminder begins with."""


@dataclass(frozen=True)
class UpcomingJob:
    at: datetime
    text: str
    recurs: bool


class ReminderJobs(Protocol):
    """The session's jobs, as far as keeping a promise needs them."""

    def upcoming(self) -> list[UpcomingJob]:
        """Return the jobs that this session has made."""

    def remind(self, text: str, label: Label, schedule: Schedule) -> Notice:
        """Make a job of a promise, and return a notice that says so. Raises `UsageError`."""


@dataclass(frozen=True)
class Reminder:
    """What `keeping` gives if it is to be made into a job."""

    text: str
    label: Label
    schedule: Schedule


@dataclass(frozen=True)
class FollowUpOptions:
    """What there is to keep a promise with."""

    time: datetime
    zone: tzinfo
    can_wait: bool
    can_make_jobs: bool
    has_commands: bool
    """The end of a background command that this turn started will wake the session."""
    jobs: Sequence[UpcomingJob] = ()
    """Those that the session has made."""


def open_promises(now: SessionState, time: datetime, zone: tzinfo, is_done: bool) -> list[tuple[Promise, Label]]:
    """To look again counts only in the closing words, since earlier ones are followed by the look itself."""
    replies, message = now.turn.fresh_replies, now.message
    if message and message.by_owner and writes_for_others(message.text):
        return []
    asked = message.text if message and message.by_owner and not now.follow_ups else ""
    found = {
        each.schedule: (each, reply.label)  # two sentences on one time are one promise
        for reply in replies
        for each in reversed(list(promises_in(reply.text, time, zone, asked)))
        if each.kind == "reminder" or (is_done and reply is replies[-1])
    }
    promises = [each for schedule, each in found.items() if schedule][::-1] or list(found.values())
    # A job that the model has made accounts for a reminder, or for a look that is not at some single time.
    covered = [x for x in promises if x[0].kind == "reminder" or not x[0].schedule or x[0].schedule.recurs]
    return [x for x in promises if x not in covered or len(covered) > _jobs_made(now)][:MAX_PROMISES_PER_TURN]


def _jobs_made(now: SessionState) -> int:
    """Also those whose call is still to run."""
    fresh = {call.id for reply in now.turn.fresh_replies for call in reply.calls}
    done = [x for x in now.successful_calls() if x.tool == "cron" and x.action.verb.startswith(_MAKES_JOBS)]
    queued = [x.call for x in now.open_calls.values() if x.call.name == "cron" or '"cron"' in x.call.arguments[:30]]
    return len(fresh & {*(each.call_id for each in done), *(each.id for each in queued)})


def keep_promise(
    promise: Promise, label: Label, now: SessionState, means: FollowUpOptions
) -> Iterator[Reminder | Event]:
    time, is_reminder = means.time, promise.kind == "reminder"
    asked = now.message.text if now.message and now.message.by_owner else ""
    is_first = is_reminder and not now.follow_ups  # after that, the time that was asked for has been used
    schedule = promise.schedule or (time_asked_for(asked, time, means.zone) if is_first else None)
    echoed = [each for each in now.turn.woke_to_remind if is_reminder and is_about(promise.sentence, each, 0.6)]
    if echoed and not promise.says_again:  # it promises what it was woken to do
        if len(now.turn.woke_to_remind) == 1:
            yield reminder_notice(echoed[0])
    elif _is_kept_already(promise, asked, schedule, now, means):
        return
    elif schedule:
        said = one_line(promise.sentence, 300)
        said = f"{one_line(asked, 300)} → {said}" if is_reminder and asked else said
        yield from _scheduling(promise, Reminder(said, label, schedule), bool(asked), now, means)
    elif is_reminder:
        yield _broken(promise, "it named no time that can be read")
    elif means.has_commands:
        yield from filter(None, [background_command_check(now, means)])
    else:
        usual = Reminder(one_line(promise.sentence, 300), label, Schedule(at=time + DEFAULT_DELAY))
        yield from _scheduling(promise, usual, bool(asked), now, means)


def _scheduling(
    promise: Promise, what: Reminder, is_asked: bool, now: SessionState, means: FollowUpOptions
) -> Iterator[Reminder | Event]:
    time, is_reminder, recurs = means.time, promise.kind == "reminder", what.schedule.recurs
    when = what.schedule.after(time, means.zone) or time
    if now.follow_ups >= MAX_FOLLOW_UPS:
        yield _broken(promise, f"it has put this off {MAX_FOLLOW_UPS} times. Ask again when you like")
    elif is_reminder and recurs and not (is_asked and means.can_make_jobs):
        yield _broken(promise, "one that repeats is made only when the owner asks, with the cron tool allowed")
    elif is_reminder and (recurs or when > _longest_stay(now, time)) and means.can_make_jobs:
        yield what
    elif when - time > MAX_WAIT:
        yield _broken(promise, f"that is over {MAX_WAIT.days} days away")
    elif not means.can_wait:
        yield _broken(promise, "the settings do not let it wait unasked")
    elif sum(bool(each.event.until) for each in now.waits.values()) >= MAX_PENDING_WAITS:
        yield _broken(promise, f"this chat waits for {MAX_PENDING_WAITS} things already")
    else:
        until = when.astimezone(means.zone)
        yield Deferred(id=short_id(), reason=promise.kind, what=what.text, until=until, label=what.label)
        if not now.task:
            template = (
                "Scheduled that check for {time}." if promise.kind == "check" else "Scheduled that reminder for {time}."
            )
            yield NoticeGiven(text=Notice(template, time=format_moment(when, time, means.zone)), public=True)


def _longest_stay(now: SessionState, time: datetime) -> datetime:
    return min(time + MAX_WAIT_IN_SESSION, (now.task and now.task.next_run) or time + MAX_WAIT_IN_SESSION)


def _is_kept_already(
    promise: Promise, asked: str, schedule: Schedule | None, now: SessionState, means: FollowUpOptions
) -> bool:
    """In doubt it is not: a reminder too many does less harm than one too few."""
    when = schedule.after(means.time, means.zone) if schedule else None
    slack = min((when - means.time) / 4, timedelta(minutes=2)) if when else timedelta()

    def is_near(other: datetime | None) -> bool:
        return not when or bool(other and abs(other - when) <= slack)

    own = [each.event for each in now.waits.values() if each.turn is now.turn]
    if _jobs_made(now) and any(is_near(each.at) for each in means.jobs):
        return True
    if promise.kind == "check":
        next_run = now.task.next_run if now.task else None
        sooner = [each for each in own if not when or (each.until or when) <= when + slack]
        others = [each for each in now.waits.values() if each.event.reason != "reminder" and is_near(each.event.until)]
        return bool((next_run and (not when or when >= next_run)) or sooner or others)
    if any(each.reason == "wait" and is_near(each.until) for each in own):
        return True
    coming = [
        *means.jobs,
        *(UpcomingJob(x.event.until, x.event.what, False) for x in now.waits.values() if x.event.until),
    ]
    coming = [each for each in coming if is_near(each.at) and (each.recurs or not (schedule and schedule.recurs))]
    # Run after run comes upon the same thing, and words it differently.
    return any(is_about(f"{asked[:500]} {promise.sentence}", each.text, 0.3 if now.task else 1) for each in coming)


def background_command_check(now: SessionState, means: FollowUpOptions) -> Deferred | None:
    """A look at the turn's background commands, in case their end does not come or a restart takes it away."""
    until = _longest_stay(now, means.time)
    if not means.has_commands or now.follow_ups >= MAX_FOLLOW_UPS or until <= means.time:
        return None
    return Deferred(id=short_id(), reason="command", until=until.astimezone(means.zone), label=Label.OWNER)


def _broken(promise: Promise, cause: str) -> NoticeGiven:
    what = "remind you" if promise.kind == "reminder" else "look again"
    return NoticeGiven(
        text=Notice("It said that it would {what}, but nothing is scheduled: {cause}.", what=what, cause=cause),
        public=True,
    )


def reminder_notice(text: str) -> NoticeGiven:
    """Return the event that gives a reminder in the model's place."""
    return NoticeGiven(text=Notice.of(f"{REMINDER_SIGN} {text}"), public=True, reminder=True)
