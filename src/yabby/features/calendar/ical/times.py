"""Computes the times and the recurrence rule of an event that is being written."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from dateutil.rrule import rrulestr
from icalendar import Component, vRecur

from yabby.features.calendar.ical.components import end_of, time_of, values_of, zone_of
from yabby.features.calendar.model import CalendarOwner, EventEdit, in_utc, parse_time

USUAL_LENGTH = timedelta(hours=1)

_DAY = timedelta(days=1)
_FREQUENCIES = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")


class EditError(Exception):
    """An edit cannot be made. The message tells the model what to do instead."""


def new_times(edit: EventEdit, event: Component | None, owner: CalendarOwner) -> tuple[date, date]:
    """Return the start and the exclusive end that the edit gives to `event`, or to a new event.

    An event that is moved keeps its length and its own time zone, by whose daylight saving a series repeats.
    """
    given_zone = ZoneInfo(edit.timezone) if edit.timezone else zone_of(owner)
    old = (time_of(event, "DTSTART"), end_of(event)) if event else None
    if edit.start:
        start = _moment(edit.start, given_zone)
    elif old:
        start = old[0]
    else:
        raise EditError("A new event needs start.")
    is_timed = isinstance(start, datetime)
    if old and isinstance(old[0], datetime) != is_timed:
        old = None
    if edit.end:
        end = _moment(edit.end, given_zone)
        if isinstance(end, datetime) != is_timed:
            raise EditError("Give start and end both as dates, for whole days, or both with times.")
        end += timedelta() if is_timed else _DAY
    elif is_timed:
        length = in_utc(old[1], zone_of(owner)) - in_utc(old[0], zone_of(owner)) if old else USUAL_LENGTH
        end = in_utc(start, zone_of(owner)) + length
    else:
        end = start + (old[1] - old[0] if old else _DAY)
    if in_utc(end, zone_of(owner)) < in_utc(start, zone_of(owner)) + (timedelta() if is_timed else timedelta(hours=1)):
        raise EditError("The end is before the start.")
    named_zone = given_zone if edit.timezone or owner.zone else UTC
    like = old[0] if old and not edit.timezone else datetime.min.replace(tzinfo=named_zone) if is_timed else start
    return written_like(start, like, owner), written_like(end, like, owner)


def _moment(text: str, zone: tzinfo) -> date:
    value = parse_time(text)
    if not isinstance(value, datetime) or value.tzinfo:
        return value
    if in_utc(value, zone).astimezone(zone).replace(tzinfo=None) != value:
        raise EditError(f"There is no {text} in {zone}, since the clocks go forward then.")
    return value.replace(tzinfo=zone)


def written_like(value: date, like: date, owner: CalendarOwner) -> date:
    """Return `value` in the form that `like` has: a date, a time in its zone, or a time with no zone."""
    if not isinstance(like, datetime):
        return value.date() if isinstance(value, datetime) else value
    if not isinstance(value, datetime):
        return datetime.combine(value, like.timetz())
    if like.tzinfo:
        return value.astimezone(like.tzinfo) if value.tzinfo else value.replace(tzinfo=like.tzinfo)
    return value.astimezone(zone_of(owner)).replace(tzinfo=None) if value.tzinfo else value


def on_the_clock(value: date) -> datetime:
    """Return what a clock in the value's own zone shows."""
    return value.replace(tzinfo=None) if isinstance(value, datetime) else datetime.combine(value, time())


def from_the_clock(shown: datetime, like: date) -> date:
    """Return the time that a clock shows as a value in the form and the zone of `like`."""
    return shown.replace(tzinfo=like.tzinfo) if isinstance(like, datetime) else shown.date()


def set_times(event: Component, start: date, end: date) -> None:
    # When the clocks go back an hour repeats, and iCalendar can name its second pass only in UTC.
    start, end = (x.astimezone(UTC) if isinstance(x, datetime) and x.tzinfo and x.fold else x for x in (start, end))
    for name in ("DTSTART", "DTEND", "DURATION", "X-MICROSOFT-CDO-ALLDAYEVENT"):
        event.pop(name, None)
    event.add("DTSTART", start)
    if end != start:
        event.add("DTEND", end)


def leave_utc(event: Component, owner: CalendarOwner) -> None:
    """Move an event from UTC to the owner's zone, so that as a series it keeps to their daylight saving."""
    start = time_of(event, "DTSTART")
    if owner.zone and isinstance(start, datetime) and start.tzname() == "UTC":
        like = start.astimezone(zone_of(owner))
        set_times(event, like, written_like(end_of(event), like, owner))


def listed_times(event: Component, name: str) -> list[Any]:
    """Return the values of EXDATE or RDATE. One of RDATE can be a period, as a tuple."""
    return [each.dt for line in values_of(event, name) for each in line.dts]


def as_until(last: date, start: date, owner: CalendarOwner) -> date:
    """Return a rule's last moment in the form that RFC 5545 requires for a series with this start."""
    if isinstance(start, datetime) and not isinstance(last, datetime):
        last = datetime.combine(last, time(23, 59, 59))
    until = written_like(last, start, owner)
    return until.astimezone(UTC) if isinstance(until, datetime) and until.tzinfo else until


def parse_rule(text: str, start: date, owner: CalendarOwner) -> vRecur:
    """Parse the rule that the model has given for a series with this start."""
    try:
        rule = vRecur(vRecur.from_ical(text))
        if rule.get("FREQ", [""])[0] not in _FREQUENCIES:
            raise ValueError(f"FREQ must be one of {', '.join(_FREQUENCIES)}")
        if "COUNT" in rule and "UNTIL" in rule:
            raise ValueError("it cannot have both COUNT and UNTIL")
        if min([*rule.get("COUNT", [1]), *rule.get("INTERVAL", [1])]) < 1:
            raise ValueError("COUNT and INTERVAL must be 1 or more")
        if "UNTIL" in rule:
            rule["UNTIL"] = [as_until(rule["UNTIL"][0], start, owner)]
        if next(iter(_expanded(rule, start, owner)), None) != _as_datetime(start):
            raise ValueError("start must be its first occurrence")
    except (ValueError, TypeError) as error:
        raise EditError(f"repeat must be an RRULE, such as FREQ=WEEKLY;BYDAY=MO;COUNT=8: {error}.") from None
    return rule


def reaches(rule: vRecur, start: date, moment: date, owner: CalendarOwner) -> bool:
    """Whether the rule has an occurrence at or after `moment`."""
    return _expanded(rule, start, owner).after(_as_datetime(moment), inc=True) is not None


def outnumbers(rule: vRecur, start: date, count: int, owner: CalendarOwner) -> bool:
    """Whether the rule has more than `count` occurrences."""
    return any(islice(_expanded(rule, start, owner), count, None))


def count_of(rule: vRecur, start: date, owner: CalendarOwner) -> int | None:
    """Return how many occurrences the rule has, or None if it never ends."""
    return _expanded(rule, start, owner).count() if "COUNT" in rule or "UNTIL" in rule else None


def _expanded(rule: vRecur, start: date, owner: CalendarOwner) -> Any:
    until = {"UNTIL": [as_until(rule["UNTIL"][0], start, owner)]} if "UNTIL" in rule else {}
    return rrulestr(vRecur({**rule, **until}).to_ical().decode(), dtstart=_as_datetime(start))


def _as_datetime(value: date) -> datetime:
    return value if isinstance(value, datetime) else on_the_clock(value)


def has_occurrence(rule: vRecur, start: date, moment: date, owner: CalendarOwner) -> bool:
    return _as_datetime(moment) in _expanded(rule, start, owner)


def move_rule(rule: vRecur, old_start: date, new_start: date) -> bool:
    """Make a rule fit a series whose start has moved. Returns False if it is unclear how."""
    old, new = on_the_clock(old_start), on_the_clock(new_start)
    fixed = {name for name in rule if name.startswith("BY")}
    of_the_time = fixed & {"BYHOUR", "BYMINUTE", "BYSECOND"}
    if fixed == {"BYDAY"} and rule["BYDAY"] == [_WEEKDAYS[old.weekday()]]:
        rule["BYDAY"] = [_WEEKDAYS[new.weekday()]]
        return True
    return (old.date() == new.date() or fixed == of_the_time) and (old.time() == new.time() or not of_the_time)
