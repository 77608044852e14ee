"""Finds the gaps between events."""

from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta, tzinfo

from yabby.core.schedules import ActiveHours, DailySpan
from yabby.features.calendar.model import Occurrence, TimeSpan, in_utc


def takes_time(event: Occurrence) -> bool:
    return event.is_busy and not event.is_declined and event.end > event.start


def free_spans(
    events: Iterable[Occurrence], span: TimeSpan, hours: ActiveHours | None, shortest: timedelta, zone: tzinfo
) -> Iterator[TimeSpan]:
    """Yield the parts of the span, within each day's `hours`, that no event takes up."""
    busy = sorted(filter(takes_time, events), key=lambda each: each.start)
    for window in _windows(span, hours, zone) if hours else [span]:
        start = window.start
        for event in (each for each in busy if each.overlaps(window)):
            if event.start - start >= shortest:
                yield TimeSpan(start=start, end=event.start)
            start = max(start, event.end)
        if window.end - start >= shortest:
            yield TimeSpan(start=start, end=window.end)


def _windows(span: TimeSpan, hours: ActiveHours, zone: tzinfo) -> list[TimeSpan]:
    """Return the parts of the span that are within the hours, in order. Ranges that overlap give one part."""
    windows: list[TimeSpan] = []
    for each in sorted((x for daily in hours.spans for x in _daily_windows(span, daily, zone)), key=lambda x: x.start):
        if windows and each.start < windows[-1].end:
            windows[-1] = TimeSpan(start=windows[-1].start, end=max(each.end, windows[-1].end))
        else:
            windows.append(each)
    return windows


def _daily_windows(span: TimeSpan, hours: DailySpan, zone: tzinfo) -> Iterator[TimeSpan]:
    first, last = hours.start, hours.end + (24 * 60 if hours.end <= hours.start else 0)  # they may span midnight
    midnight = datetime.combine(span.start.astimezone(zone).date() - timedelta(days=1), time())
    while in_utc(midnight, zone) < span.end:
        start, end = (in_utc(midnight + timedelta(minutes=each), zone) for each in (first, last))
        if start < span.end and end > span.start:
            yield TimeSpan(start=max(start, span.start), end=min(end, span.end))
        midnight += timedelta(days=1)
