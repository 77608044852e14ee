"""Parses schedules and active hours as the owner or the model types them."""

import re
from datetime import datetime, timedelta, tzinfo
from unicodedata import normalize

from cronsim import CronSimError

from yabby.core.errors import UsageError
from yabby.core.language import times
from yabby.core.language.times import minute_of_day
from yabby.core.notices import Notice
from yabby.core.schedules import ActiveHours, DailySpan, Schedule

_UNTIL = r"[-–—~〜至到]+|\bto\b"
_NICKNAMES = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}


def parse_schedule(cron: str | None, every: str | None, at: str | None, now: datetime, zone: tzinfo) -> Schedule:
    """Parse the one argument that is given. Raises `UsageError`, also for a schedule that would never be due."""
    if sum(each is not None for each in (cron, every, at)) != 1:
        raise UsageError(Notice("Give one of these: a cron expression, an interval (every), or a time (at)."))
    if every is not None:
        if (interval := times.parse_duration(every)) < timedelta(seconds=1):
            raise UsageError(Notice("An interval is at least one second."))
        return Schedule(at=now + interval, every=interval)
    if at is not None:
        if (moment := times.parse_moment(at, now, zone)) <= now:
            raise UsageError(
                Notice(
                    "{moment} in {zone} has passed already.",
                    moment=f"{moment.astimezone(zone):%Y-%m-%d %H:%M}",
                    zone=zone,
                )
            )
        return Schedule(at=moment)
    words = " ".join(normalize("NFKC", cron or "").strip("\"' ").split())
    schedule = Schedule(cron=_NICKNAMES.get(words.lower(), words.replace("?", "*")))
    try:
        if schedule.after(now, zone):
            return schedule
        cause: str = Notice("it names no day that ever comes")
    except CronSimError as error:
        cause = Notice.in_context("cron", str(error).lower())
    fields = Notice("Its fields are minute, hour, day, month and weekday, as in '0 9 * * 1-5'.")
    raise UsageError(Notice("{cron} is no cron expression: {why}. {fields}", cron=repr(cron), why=cause, fields=fields))


def parse_active_hours(text: str) -> ActiveHours:
    """Parse one range of times, or several. Raises ValueError."""
    text = normalize("NFKC", text).lower().strip("[] 。")
    text = re.sub(rf"\s*({_UNTIL})\s*", "-", re.sub("[\"'“”]", "", text))
    ranges = [each for each in re.split(r"[,;、&+/\n和及与與]|\band\b|(?<=[\dm点點])\s+(?=\d)", text) if each.strip()]
    return ActiveHours(tuple(map(_daily_span, ranges or [""])))


def _daily_span(text: str) -> DailySpan:
    ends = text.split("-")
    if len(ends) != 2 or None in (minutes := [minute_of_day(each) for each in ends]):
        raise ValueError(Notice('must be two times of day, such as "08:00-22:00", or several such ranges with commas'))
    return DailySpan(*(each or 0 for each in minutes))
