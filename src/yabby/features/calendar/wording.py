"""Puts events and their changes into words: notices for the owner, and lines of text for the model."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, tzinfo

from yabby.core.notices import Notice
from yabby.core.text import SHORT_WEEKDAYS, one_line, quote
from yabby.features.calendar.model import Occurrence, Scope, TimeSpan
from yabby.features.calendar.source import ListedEvent

LONGEST_SHOWN = 300
"""The characters of a title, a place or notes that a notice or a card shows."""

_ATTENDEES_LISTED = 5


def when(span: TimeSpan, zone: tzinfo) -> Notice:
    """Say when something is. Whole days are given by the first and the last."""
    start, end = span.start.astimezone(zone), span.end.astimezone(zone)
    if isinstance(span, Occurrence) and span.is_all_day:
        last = end - timedelta(days=1)
        if last.date() <= start.date():
            return Notice("{day}, all day", day=_day(start))
        return Notice("{first} to {last}, all day", first=_day(start), last=_day(last))
    first = Notice.sentences(_day(start), f"{start:%H:%M}")
    if span.end == span.start:
        return first
    last_part = f"{end:%H:%M}" if end.date() == start.date() else Notice.sentences(_day(end), f"{end:%H:%M}")
    return Notice("{start}-{end}", start=first, end=last_part)


def _day(moment: datetime) -> Notice:
    return Notice.sentences(SHORT_WEEKDAYS[moment.weekday()], moment.date().isoformat())


def described(event: Occurrence, calendar: str, zone: tzinfo, scope: Scope = "occurrence") -> Notice:
    """Name an event for the owner, and say how much of a series is meant."""
    title = one_line(event.title, LONGEST_SHOWN)
    what = Notice("“{title}”, {when}, in {calendar}", title=title, when=when(event, zone), calendar=calendar)
    if not event.recurrence_id:
        return what
    return {
        "occurrence": Notice("{event} (only this occurrence)", event=what),
        "following": Notice("{event} (this and all later occurrences)", event=what),
        "series": Notice("{event} (every occurrence, past and future)", event=what),
    }[scope]


def differences(before: Occurrence, after: Occurrence, zone: tzinfo) -> Iterator[Notice]:
    """Yield a line for each field that differs, with its old value and its new one."""
    for (name, old), (_, new) in zip(_fields(before, zone), _fields(after, zone), strict=True):
        if old != new:
            old, new = (one_line(each, LONGEST_SHOWN) or Notice("(none)") for each in (old, new))
            yield Notice("{name}: {old} → {new}", name=name, old=old, new=new)


def _fields(event: Occurrence, zone: tzinfo) -> list[tuple[Notice, str]]:
    return [
        (Notice.in_context("calendar", "title"), event.title),
        (Notice.in_context("calendar", "time"), when(event, zone)),
        (Notice.in_context("calendar", "place"), event.location),
        (Notice.in_context("calendar", "notes"), event.notes),
        (Notice.in_context("calendar", "repeats"), event.repeat),
        (Notice.in_context("calendar", "attendees"), ", ".join(event.attendees)),
        (
            Notice.in_context("calendar", "shown as"),
            Notice.in_context("calendar", "busy") if event.is_busy else Notice.in_context("calendar", "free"),
        ),
    ]


def list_line(event: ListedEvent, zone: tzinfo) -> str:
    """Return an event on one line, so that its text cannot pass for another event."""
    found = event.occurrence
    more = len(found.attendees) - _ATTENDEES_LISTED
    people = ", ".join(found.attendees[:_ATTENDEES_LISTED]) + (f" and {more} more" if more > 0 else "")
    parts = [
        when(found, zone),
        found.title or "(no title)",
        found.location and f"at {found.location}",
        found.recurrence_id and f"repeats {found.repeat}",
        found.organizer and f"invited by {found.organizer}",
        people and f"with {people}",
        "declined" if found.is_declined else "" if found.is_busy else "shown as free",
        found.unknown_zone and f"the time may be wrong, since its zone is unknown: {found.unknown_zone}",
        found.notes and f"notes: {found.notes}",
        event.calendar.name + ("" if event.calendar.is_writable else " (read-only)"),
        f"id {event.id}",
    ]
    return " · ".join(one_line(str(each), 200) for each in parts if each)


def in_full(event: ListedEvent, zone: tzinfo) -> str:
    found = event.occurrence
    texts = {
        "Title": found.title,
        "Place": found.location,
        "Attendees": ", ".join(found.attendees),
        "Notes": found.notes,
    }
    return "\n".join([list_line(event, zone), *(f"{name}:\n{quote(text)}" for name, text in texts.items() if text)])


def who_is_told(people: Sequence[str]) -> Notice:
    return Notice("This goes out to {people}.", people=Notice.joined(", ", (one_line(each, 100) for each in people)))
