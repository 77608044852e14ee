"""Finds a reply's promises to remind or to check again, and decides which wait or job keeps each. It does no I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Protocol

from yabby.core.events import Deferred, Event, ModelReplied, NoticeGiven
from yabby.core.journal.state import SessionState
from yabby.core.language.promises import Promise, is_about, schedule_named, sure_promises, time_asked_for
from yabby.core.notices import Notice
from yabby.core.schedules import Schedule
from yabby.core.second_look.replies import reply_sentences
from yabby.core.text import format_moment, one_line
from yabby.core.values import Label, short_id

MAX_FOLLOW_UPS = 3
MAX_PROMISES_PER_TURN = 5
MAX_PENDING_WAITS = 50
DEFAULT_DELAY = timedelta(minutes=3)
MAX_WAIT = timedelta(days=30)
MAX_WAIT_IN_SESSION = timedelta(hours=1)
"""The longest wait for a reminder. A later one becomes a job, so that /new or a stop does not cancel it."""
REMINDER_SIGN = "⏰"
"""The start of a promised reminder's text."""

JOB_TOOLS = ("cron", "remind")

_JOB_CREATING_VERBS = ("schedule", "edit", "resume")


@dataclass(frozen=True)
class UpcomingJob:
    at: datetime
    text: str
    recurs: bool


class ReminderJobs(Protocol):
    """The session's jobs, as far as keeping a promise and reading a request need them."""

    def upcoming(self) -> list[UpcomingJob]:
        """Return the jobs that this session has made."""

    def described(self) -> dict[str, str]:
        """Return the agent's jobs by id, each in words that are all the owner's."""

    def remind(self, text: str, label: Label, schedule: Schedule) -> Notice:
        """Make a job of a promise, and return a notice that says so. Raises `UsageError`."""


@dataclass(frozen=True)
class Reminder:
    """A promise that `keep_promise` wants made into a job."""

    text: str
    label: Label
    schedule: Schedule


@dataclass(frozen=True)
class FollowUpOptions:
    """What the session can use to keep a promise."""

    time: datetime
    zone: tzinfo
    can_wait: bool
    can_make_jobs: bool
    has_commands: bool
    """Whether the end of a background command that this turn started will wake the session."""
    jobs: Sequence[UpcomingJob] = ()
    """The jobs that the session has made."""


def open_promises(state: SessionState, now: datetime, zone: tzinfo, is_done: bool) -> list[tuple[Promise, Label]]:
    """Return the promises in the turn's replies that no job covers yet.

    A promise to check counts only in the closing reply, since an earlier one is followed by the check itself.
    """
    message = state.message.text if state.message and state.message.by_owner else ""
    found = {  # two sentences on one time are one promise
        promise.schedule: (promise, reply.label)
        for reply in state.turn.recent_replies
        for promise in reversed(list(_promises_in(reply, state, now, zone, "" if state.follow_ups else message)))
        if promise.kind == "reminder" or (is_done and reply is state.turn.recent_replies[-1])
    }
    promises = [each for schedule, each in found.items() if schedule][::-1] or list(found.values())
    # A job that the model has made accounts for a reminder, or for a look that is not at some single time.
    covered = [x for x in promises if x[0].kind == "reminder" or not x[0].schedule or x[0].schedule.recurs]
    return [x for x in promises if x not in covered or len(covered) > jobs_made(state)][:MAX_PROMISES_PER_TURN]


def _promises_in(
    reply: ModelReplied, state: SessionState, now: datetime, zone: tzinfo, asked: str
) -> Iterator[Promise]:
    if not ((read := state.turn.replies_read) and read.is_answered):
        yield from sure_promises(reply.text, now, zone, asked)
        return
    for each in (each for each in read.promises if each.sentence in reply_sentences(reply.visible_text)):
        schedule = schedule_named(each.when, now, zone) or (
            schedule_named(each.sentence, now, zone) if each.when else None
        )
        yield Promise(each.kind, each.sentence, schedule)


def jobs_made(state: SessionState) -> int:
    """Count the jobs that the turn has made since it last spoke to the owner, or whose calls are still to run.

    That includes a job whose card the owner has just approved, although an earlier reply called for it.
    """
    turn = state.turn
    fresh = {call.id for reply in turn.recent_replies for call in reply.calls} | turn.finished_calls.keys()
    done = [
        x for x in turn.finished_calls.values() if x.tool in JOB_TOOLS and x.action.verb.startswith(_JOB_CREATING_VERBS)
    ]
    queued = [
        x.call for x in state.open_calls.values() if x.call.name in JOB_TOOLS or '"cron"' in x.call.arguments[:30]
    ]
    return len(fresh & {*(each.call_id for each in done), *(each.id for each in queued)})


def keep_promise(
    promise: Promise, label: Label, state: SessionState, options: FollowUpOptions
) -> Iterator[Reminder | Event]:
    """Yield the events or the job that keep a promise, or a notice that it cannot be kept."""
    now, is_reminder = options.time, promise.kind == "reminder"
    owner_message = state.message.text if state.message and state.message.by_owner else ""
    is_first = is_reminder and not state.follow_ups  # after that, the time that was asked for has been used
    schedule = promise.schedule or (time_asked_for(owner_message, now, options.zone) if is_first else None)
    echoed = [each for each in state.turn.woken_for_reminders if is_reminder and is_about(promise.sentence, each, 0.6)]
    if echoed and not promise.says_again:  # it promises what it was woken to do
        if len(state.turn.woken_for_reminders) == 1:
            yield reminder_notice(echoed[0])
    elif _is_kept_already(promise, owner_message, schedule, state, options):
        return
    elif schedule:
        text = one_line(promise.sentence, 300)
        text = f"{one_line(owner_message, 300)} → {text}" if is_reminder and owner_message else text
        yield from _schedule_promise(promise, Reminder(text, label, schedule), bool(owner_message), state, options)
    elif is_reminder:
        yield _broken_promise_notice(promise, Notice("it named no time that can be read"))
    elif options.has_commands:
        yield from filter(None, [background_command_check(state, options)])
    else:
        default = Reminder(one_line(promise.sentence, 300), label, Schedule(at=now + DEFAULT_DELAY))
        yield from _schedule_promise(promise, default, bool(owner_message), state, options)


def _schedule_promise(
    promise: Promise, reminder: Reminder, is_asked: bool, state: SessionState, options: FollowUpOptions
) -> Iterator[Reminder | Event]:
    now, is_reminder, recurs = options.time, promise.kind == "reminder", reminder.schedule.recurs
    when = reminder.schedule.after(now, options.zone) or now
    if state.follow_ups >= MAX_FOLLOW_UPS:
        cause = Notice("it has put this off {n} times. Ask again when you like", n=MAX_FOLLOW_UPS)
        yield _broken_promise_notice(promise, cause)
    elif is_reminder and recurs and not (is_asked and options.can_make_jobs):
        cause = Notice("one that repeats is made only when the owner asks, with the cron tool allowed")
        yield _broken_promise_notice(promise, cause)
    elif is_reminder and (recurs or when > _latest_wait_in_session(state, now)) and options.can_make_jobs:
        yield reminder
    elif when - now > MAX_WAIT:
        yield _broken_promise_notice(promise, Notice("that is over {n} days away", n=MAX_WAIT.days))
    elif not options.can_wait:
        yield _broken_promise_notice(promise, Notice("the settings do not let it wait unasked"))
    elif sum(bool(each.event.until) for each in state.waits.values()) >= MAX_PENDING_WAITS:
        yield _broken_promise_notice(promise, Notice("this chat waits for {n} things already", n=MAX_PENDING_WAITS))
    else:
        until = when.astimezone(options.zone)
        yield Deferred(id=short_id(), reason=promise.kind, what=reminder.text, until=until, label=reminder.label)
        if not state.task:
            template = "Scheduled that reminder for {time}." if is_reminder else "Scheduled that check for {time}."
            yield NoticeGiven(text=Notice(template, time=format_moment(when, now, options.zone)), public=True)


def _latest_wait_in_session(state: SessionState, now: datetime) -> datetime:
    return min(now + MAX_WAIT_IN_SESSION, (state.task and state.task.next_run) or now + MAX_WAIT_IN_SESSION)


def _is_kept_already(
    promise: Promise, owner_message: str, schedule: Schedule | None, state: SessionState, options: FollowUpOptions
) -> bool:
    """Whether a wait or a job covers the promise. Unsure means no: an extra reminder beats a missing one."""
    when = schedule.after(options.time, options.zone) if schedule else None
    slack = min((when - options.time) / 4, timedelta(minutes=2)) if when else timedelta()

    def is_near(other: datetime | None) -> bool:
        return not when or bool(other and abs(other - when) <= slack)

    waits = [each.event for each in state.waits.values()]
    own_waits = [each.event for each in state.waits.values() if each.turn is state.turn]
    if jobs_made(state) and any(is_near(each.at) for each in options.jobs):
        return True
    if promise.kind == "check":
        next_run = state.task.next_run if state.task else None
        sooner = [each for each in own_waits if not when or (each.until or when) <= when + slack]
        others = [each for each in waits if each.reason != "reminder" and is_near(each.until)]
        return bool((next_run and (not when or when >= next_run)) or sooner or others)
    if any(each.reason == "wait" and is_near(each.until) for each in own_waits):
        return True
    upcoming = [*options.jobs, *(UpcomingJob(x.until, x.what, False) for x in waits if x.until)]
    upcoming = [each for each in upcoming if is_near(each.at) and (each.recurs or not (schedule and schedule.recurs))]
    # Run after run comes upon the same thing, and words it differently.
    words = f"{owner_message[:500]} {promise.sentence}"
    return any(is_about(words, each.text, 0.3 if state.task else 1) for each in upcoming)


def background_command_check(state: SessionState, options: FollowUpOptions) -> Deferred | None:
    """Return a deferral that checks on the turn's background commands, in case their end never wakes the session."""
    until = _latest_wait_in_session(state, options.time)
    if not options.has_commands or state.follow_ups >= MAX_FOLLOW_UPS or until <= options.time:
        return None
    return Deferred(id=short_id(), reason="command", until=until.astimezone(options.zone), label=Label.OWNER)


def _broken_promise_notice(promise: Promise, cause: Notice) -> NoticeGiven:
    if promise.kind == "reminder":
        notice = Notice("It said that it would remind you, but nothing is scheduled: {cause}.", cause=cause)
    else:
        notice = Notice("It said that it would look again, but nothing is scheduled: {cause}.", cause=cause)
    return NoticeGiven(text=notice, public=True)


def reminder_notice(text: str) -> NoticeGiven:
    """Return the event that gives a reminder in the model's place."""
    return NoticeGiven(text=Notice.of(f"{REMINDER_SIGN} {text}"), public=True, reminder=True)
