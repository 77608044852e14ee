"""Finds the occurrences in iCalendar text. An event that cannot be read is named, and does not hide the others."""

import re
import time
from collections import defaultdict
from datetime import timedelta

import recurring_ical_events
from icalendar import Calendar, Component

from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.features.calendar.ical.components import is_cancelled, occurrence_of, text_of, time_of, values_of, zone_of
from yabby.features.calendar.ical.cpu_limit import CpuLimitReached, cpu_limit
from yabby.features.calendar.model import CalendarError, CalendarOwner, Expansion, Occurrence, TimeSpan

MAX_OCCURRENCES, MAX_OCCURRENCES_PER_EVENT = 10_000, 2_000
MAX_SECONDS, MAX_SECONDS_PER_EVENT = 30, 2
TOO_FREQUENT = {"SECONDLY", "MINUTELY"}

_SLOWEST_CHARACTERS_PER_SECOND = 50_000
_MARGIN = timedelta(days=2)  # more than any two time zones differ by
_DAY = re.compile(r"^DT(START|END)[;:](?:.*:)?(\d{8})(?:T\d{6}Z?)?\r?$", re.M)
_RULE = re.compile(r"^RRULE:.*", re.M)  # Exchange has written rules with spaces, which the parser refuses
_MAY_BE_ELSEWHERE = re.compile(r"^(?:RRULE|RDATE|RECURRENCE-ID|DURATION)", re.M | re.I)


def expand(texts: list[str], span: TimeSpan, owner: CalendarOwner) -> Expansion:
    """Return the occurrences that overlap the span, without the cancelled ones."""
    found: list[tuple[int, Occurrence]] = []
    skipped: list[str] = []
    deadline = time.process_time() + MAX_SECONDS

    def check_limits() -> None:
        if time.process_time() > deadline:
            raise CalendarError(Notice("The calendar takes more than {n} s to read.", n=MAX_SECONDS))
        if len(found) > MAX_OCCURRENCES:
            raise CalendarError(Notice("It has more than {n} events in that time.", n=f"{MAX_OCCURRENCES:,}"))

    # The libraries raise errors of many kinds.
    for position, text in enumerate(texts):
        calendars: list[Component] = []
        try:
            with cpu_limit(min(MAX_SECONDS, MAX_SECONDS_PER_EVENT + len(text) / _SLOWEST_CHARACTERS_PER_SECOND)):
                nearby = _RULE.sub(lambda line: line[0].replace(" ", ""), _without_distant_events(text, span))
                calendars += Calendar.from_ical(nearby, multiple=True)
        except (Exception, CpuLimitReached) as error:
            if len(texts) == 1 and text.count("\nBEGIN:VEVENT") > 1:
                why = one_line(str(error), 100)
                raise CalendarError(Notice("The calendar's data could not be read: {why}", why=why)) from None
            skipped.append(f"({one_line(str(error), 100)})")
        check_limits()
        for calendar, series in ((each, series) for each in calendars for series in _series_in(each)):
            try:
                with cpu_limit(MAX_SECONDS_PER_EVENT):
                    found += [(position, each) for each in _occurrences(calendar, series, span, owner)]
            except (Exception, CpuLimitReached) as error:
                skipped.append(f"“{one_line(text_of(series[0], 'SUMMARY'), 80)}” ({one_line(str(error), 100)})")
            check_limits()
    return Expansion(occurrences=found, skipped=skipped)


def _without_distant_events(text: str, span: TimeSpan) -> str:
    """Drop the single events that are plainly outside the span. A feed holds years of them, and parsing is slow."""
    first, last = f"{span.start - _MARGIN:%Y%m%d}", f"{span.end + _MARGIN:%Y%m%d}"
    head, *pieces = text.split("\nBEGIN:VEVENT")
    kept = [head]
    for piece in pieces:
        event, has_end, rest = piece.partition("\nEND:VEVENT")
        days = dict(_DAY.findall(event)) if has_end and not _MAY_BE_ELSEWHERE.search(event) else {}
        is_distant = len(days) == 2 and (max(days.values()) < first or min(days.values()) > last)
        kept.append(rest.removeprefix("\r") if is_distant else f"\nBEGIN:VEVENT{piece}")
    return "".join(kept)


def _series_in(calendar: Component) -> list[list[Component]]:
    """Group the events by UID. Some feeds give unrelated events the same UID, or none, so those are kept apart."""
    by_uid: dict[str, list[Component]] = defaultdict(list)
    for event in calendar.walk("VEVENT"):
        by_uid[text_of(event, "UID")].append(event)
    series = []
    for uid, events in by_uid.items():
        belong_together = any("RECURRENCE-ID" in each for each in events)
        belong_together = belong_together or len({text_of(each, "SEQUENCE") for each in events}) == len(events)
        series += [events] if uid and belong_together else [[each] for each in events]
    return series


def _occurrences(
    calendar: Component, series: list[Component], span: TimeSpan, owner: CalendarOwner
) -> list[Occurrence]:
    for event in series:
        if "DTSTART" not in event:
            raise ValueError("it has no start")
        if any(TOO_FREQUENT.intersection(rule.get("FREQ", ())) for rule in values_of(event, "RRULE")):
            raise ValueError("it repeats by the minute or the second")
    alone, zone = calendar.copy(), zone_of(owner)
    alone.subcomponents = series
    events = recurring_ical_events.of(alone).between(
        (span.start - _MARGIN).astimezone(zone), (span.end + _MARGIN).astimezone(zone)
    )
    if len(events) > MAX_OCCURRENCES_PER_EVENT:
        raise ValueError(f"it occurs more than {MAX_OCCURRENCES_PER_EVENT:,} times")
    _restore_ends(events, series)
    found = (occurrence_of(each, series, owner) for each in events if not is_cancelled(each))
    return [each for each in found if each.overlaps(span)]


def _restore_ends(events: list[Component], series: list[Component]) -> None:
    """Give single events the ends that they state. The library moves an end in another zone if the clocks change."""
    single = (each for each in series if "RRULE" not in each and "RDATE" not in each and "DTEND" in each)
    ends = {time_of(x, "DTSTART"): x["DTEND"] for x in single if getattr(time_of(x, "DTEND"), "tzinfo", None)}
    for event in events:
        if end := ends.get(time_of(event, "DTSTART")):
            event["DTEND"] = end
