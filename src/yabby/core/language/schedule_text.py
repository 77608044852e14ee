"""Parses schedules and active hours as the owner or the model types them."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import Literal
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
_REPEATS = re.compile(
    r"\b(?:every|each|daily|weekly|monthly|hourly|yearly|(?:\w+day|weekend)s)\b|everyday|每|天天|工作日"
)
_CRON_FIELDS = re.compile(r"@\w+|[\d*][\d*/,-]* +[\d*][\d*/,-]* +[\d*?L][\w*/,-]*(?: +[\w*?/,#-]+){2,3}")
_DAY_GROUPS = {r"\b(?:week|work(?:ing)? ?)days?\b|工作日": range(5), r"\bweekends?\b|[周週]末": (5, 6)}
_WEEK = "(?:[周週]|星期|[礼禮]拜)"
_RUN_OF_DAYS = re.compile(rf"{_WEEK}([一二三四五六日](?:[、,，和]?[一二三四五六日])+)(?![点點时時十])")
_RANGE_OF_DAYS = re.compile(rf"(\b\w+day|{_WEEK}[1-7日天]) ?(?:to|through|[-–到至]) ?(\w+day\b|{_WEEK}[1-7日天])")
_DAY_OF_THE_MONTH = re.compile(r"\b(\d\d?)(?:st|nd|rd|th)\b|(\d\d?) ?[日号號]")
_MONTHLY = re.compile(r"\bmonth(?:ly)?\b|月")
_PLAIN_WORDS = re.compile(
    r"\b(?:every(?:day)?|each|daily|weekly|day|week|at|on|in|of|the|and)\b|每日|[每天个個的和,、&.]|\s"
)


def kind_of_schedule(words: str) -> Literal["schedule", "every", "at"]:
    """Return how to read words such as "every Monday at 7", "every 2 hours" or "in 20 minutes"."""
    text = times.normalize_text(words)
    if _CRON_FIELDS.fullmatch(words.strip()):
        return "schedule"
    if not _REPEATS.search(text):
        return "at"
    with suppress(UsageError):
        times.parse_duration(words)
        return "every"
    return "schedule"


def _cron_in_words(words: str) -> str:
    """Return the cron expression for words such as "every weekday at 8:30". No word may be left unexplained."""
    text = times.normalize_text(_RUN_OF_DAYS.sub(lambda x: re.sub(r"[、,，和]?(.)", r"周\1", x[1]), words))
    if re.fullmatch(r"hourly|(?:every|each) hour|每个?小[时時]", text):
        return "0 * * * *"
    weekdays, text = _weekdays_in(text)
    day = None
    if _MONTHLY.search(text) and (date := _DAY_OF_THE_MONTH.search(text)):
        text, day = _MONTHLY.sub(" ", text.replace(date[0], " ", 1)), int(date[1] or date[2])
    if (found := times.time_of_day_in(text)) and not _PLAIN_WORDS.sub("", found[2]):
        clock, is_next_day, rest = found
        numbers = sorted({(each + is_next_day + 1) % 7 for each in weekdays})  # cron's Sunday is 0
        on = "1-5" if numbers == [1, 2, 3, 4, 5] else ",".join(map(str, numbers))
        if day is None and (on or not re.search(r"\bweek(?:ly)?\b", rest)):
            return f"{clock.minute} {clock.hour} * * {on or '*'}"
        if day and not on and day + is_next_day <= 28:  # a later day would be skipped in some months
            return f"{clock.minute} {clock.hour} {day + is_next_day} * *"
    template = (
        "{text} is not clear as a schedule. Write it like every day at 12:00, or as a cron expression: 0 9 * * 1-5."
    )
    raise UsageError(Notice(template, text=repr(words)))


def _weekdays_in(text: str) -> tuple[list[int], str]:
    """Return the weekdays that are named singly, as a range or as a group, and the text without ranges and groups."""
    days: list[int] = []
    if (span := _RANGE_OF_DAYS.search(text)) and all(ends := [times.weekdays_in(each) for each in span.groups()]):
        first, last = ends[0][0], ends[1][0]
        days, text = [(first + each) % 7 for each in range((last - first) % 7 + 1)], text.replace(span[0], " ")
    for pattern, group in _DAY_GROUPS.items():
        text, count = re.subn(pattern, " ", text)
        days += group if count else ()
    return [*days, *times.weekdays_in(text)], text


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
    if _REPEATS.search(words.lower()) and not words.startswith("@"):
        words = _cron_in_words(words)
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
