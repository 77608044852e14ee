"""Puts a schedule into words for the owner, such as "weekdays at 09:00", which translate as whole phrases.

cron-descriptor does this too, but its Chinese follows the English word for word.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise

from cronsim import CronSim, CronSimError

from yabby.core.notices import Notice
from yabby.core.schedules import Schedule
from yabby.core.text import SHORT_MONTHS

WEEKDAYS = (
    *(Notice("Sunday"), Notice("Monday"), Notice("Tuesday"), Notice("Wednesday"), Notice("Thursday")),
    *(Notice("Friday"), Notice("Saturday")),
)
_WEEKS = {
    1: Notice.in_context("week of a month", "first"),
    2: Notice.in_context("week of a month", "second"),
    3: Notice.in_context("week of a month", "third"),
    4: Notice.in_context("week of a month", "fourth"),
    5: Notice.in_context("week of a month", "fifth"),
    CronSim.LAST: Notice.in_context("week of a month", "last"),
}
_MAX_LISTED_TIMES = 6
_A_DAY = 86_400
_EVERY_ONE = {
    1: Notice("every second"),
    60: Notice("every minute"),
    3600: Notice("every hour"),
    _A_DAY: Notice("daily"),
}


def schedule_in_words(schedule: Schedule) -> Notice:
    if schedule.every:
        return _every(schedule.every)
    if not schedule.cron:
        return Notice("once")
    try:
        cron = CronSim(schedule.cron, datetime(2000, 1, 1, tzinfo=UTC))
    except CronSimError:
        return Notice.of(schedule.cron)
    days, (times, names_the_clock) = _days(cron), _times(cron)
    if names_the_clock:
        return Notice.in_context("schedule", "{days} at {times}", days=days or Notice("daily"), times=times)
    return Notice.in_context("schedule", "{times}, {days}", times=times, days=days) if days else times


def _every(interval: timedelta) -> Notice:
    """Word an interval in the largest unit that it is a whole number of."""
    seconds = round(interval.total_seconds())
    if words := _EVERY_ONE.get(seconds):
        return words
    if seconds % 60:
        return Notice.plural("every {n} second", "every {n} seconds", seconds)
    if seconds % 3600:
        return Notice.plural("every {n} minute", "every {n} minutes", seconds // 60)
    if seconds % _A_DAY:
        return Notice.plural("every {n} hour", "every {n} hours", seconds // 3600)
    return Notice.plural("every {n} day", "every {n} days", seconds // _A_DAY)


def _times(cron: CronSim) -> tuple[Notice, bool]:
    """Return the words for the times of day, and whether they are a plain list of them."""
    hours, minutes, seconds = sorted(cron.hours), sorted(cron.minutes), sorted(cron.seconds)
    times = [3600 * hour + 60 * minute + second for hour in hours for minute in minutes for second in seconds]
    gaps = {later - earlier for earlier, later in pairwise(times)}
    if len(times) > 3 and len(gaps) == 1:
        every = _every(timedelta(seconds=(gap := gaps.pop())))
        if times[0] == 0 and times[-1] + gap == _A_DAY:
            return every, False
        if len(hours) < 24:
            first, last = _clock(times[0]), _clock(times[-1])
            return Notice("{every} from {first} to {last}", every=every, first=first, last=last), False
    if len(times) <= _MAX_LISTED_TIMES:
        return _listed(map(_clock, times)), True
    if len(hours) == 24:
        words = Notice("at minute {minutes} of every hour", minutes=_numbers(minutes))
    else:
        words = Notice("at minute {minutes} of hour {hours}", minutes=_numbers(minutes), hours=_numbers(hours))
    if seconds != [0]:
        words = Notice("{times}, second {seconds}", times=words, seconds=_numbers(seconds))
    return words, False


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}" + (f":{seconds % 60:02}" if seconds % 60 else "")


def _days(cron: CronSim) -> Notice | None:
    """Return the words for the days, or None for every day."""
    months = _listed(SHORT_MONTHS[each - 1] for each in sorted(cron.months)) if len(cron.months) < 12 else None
    weekdays = {each % 7 for each in cron.weekdays if isinstance(each, int)}
    in_weeks = sorted(each for each in cron.weekdays if isinstance(each, tuple))
    has_all_dates, has_all_weekdays = cron.days >= set(range(1, 32)), len(weekdays) == 7
    if (all if cron.day_and else any)((has_all_dates, has_all_weekdays)):
        return months and Notice("daily in {months}", months=months)
    by_date = _of_months(_dates(cron.days), months)
    if has_all_weekdays:
        if months and len(cron.months) == len(cron.days) == 1 and (day := min(cron.days)) > 0:
            return Notice("yearly on {day} {month}", day=day, month=months)
        return by_date
    parts = [_weekly(weekdays)] if weekdays else []
    parts = [Notice("{weekdays} in {months}", weekdays=each, months=months) if months else each for each in parts]
    if named := [Notice("the {nth} {weekday}", nth=_WEEKS[nth], weekday=WEEKDAYS[day % 7]) for day, nth in in_weeks]:
        parts.append(_of_months(_listed(named), months))
    if has_all_dates:
        return _listed(parts)
    if cron.day_and:
        return Notice("{dates}, but only {weekdays}", dates=by_date, weekdays=_listed(parts))
    return Notice.joined(" and ", [by_date, *parts])


def _of_months(days: Notice, months: Notice | None) -> Notice:
    if months:
        return Notice("on {days} of {months}", days=days, months=months)
    return Notice("monthly on {days}", days=days)


def _dates(days: Collection[int]) -> Notice:
    numbers = sorted(each for each in days if each > 0)
    parts = [Notice.in_context("of a month", "day {numbers}", numbers=_numbers(numbers))] if numbers else []
    parts += [Notice("the last day")] if CronSim.LAST in days else []
    parts += [Notice("the last weekday")] if CronSim.LAST_WEEKDAY in days else []
    return _listed(parts)


def _weekly(weekdays: set[int]) -> Notice:
    if weekdays == {1, 2, 3, 4, 5}:
        return Notice("weekdays")
    from_monday = sorted(weekdays, key=lambda each: (each - 1) % 7)
    return Notice("every {weekdays}", weekdays=_listed(WEEKDAYS[each] for each in from_monday))


def _numbers(numbers: Sequence[int]) -> Notice:
    """List numbers, with three or more in a row as a range."""
    runs = ([x for _, x in run] for _, run in groupby(enumerate(numbers), key=lambda each: each[1] - each[0]))
    return _listed(x for run in runs for x in ([f"{run[0]}–{run[-1]}"] if len(run) > 2 else map(str, run)))


def _listed(parts: Iterable[str]) -> Notice:
    return Notice.joined(", ", parts)
