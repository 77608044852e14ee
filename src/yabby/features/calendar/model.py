"""The values that the parts of the calendar feature exchange."""

from datetime import UTC, date, datetime, time, tzinfo
from typing import Literal

from yabby.core.errors import YabbyError
from yabby.core.values import Text, Value

Scope = Literal["occurrence", "following", "series"]
"""How much of a repeating event a change or a deletion is for."""


class CalendarError(YabbyError):
    """A calendar could not be read or written. The message never holds a password or a feed's address."""


class TimeSpan(Value):
    start: datetime
    end: datetime
    """The first moment that is not part of it."""

    def overlaps(self, other: "TimeSpan") -> bool:
        """Whether the two share some time. A span of no length overlaps the span that it falls in."""
        return self.start < other.end and (self.end > other.start or self.start == other.start)


class CalendarOwner(Value):
    """The person for whom events are read and written."""

    zone: str | None
    """The name of their time zone, or None for a computer's zone that has no name."""
    addresses: tuple[str, ...] = ()
    """The addresses by which they appear in events, in lower case."""


class Occurrence(TimeSpan):
    """An event, or one occurrence of a repeating one. Times are in UTC, and whole days are those of the owner."""

    uid: Text
    recurrence_id: str | None
    """Where the series puts it before any move, in ISO 8601. None if the event does not repeat."""
    is_all_day: bool
    title: Text
    location: Text
    notes: Text
    repeat: Text
    """The series' RRULE."""
    organizer: Text
    """Empty if it is the owner, or nobody."""
    attendees: tuple[Text, ...]
    """Everyone but the owner."""
    is_busy: bool
    is_declined: bool
    unknown_zone: Text = ""
    """A time zone that it names and does not define. Its times are then taken to be the owner's."""


class Expansion(Value):
    """What some iCalendar texts hold for a span of time."""

    occurrences: list[tuple[int, Occurrence]]
    """Each with the position of its text."""
    skipped: list[Text]
    """The title of each event that could not be read, with the reason."""


class EventEdit(Value):
    """The fields to set in an event. None leaves a field as it is."""

    title: str | None = None
    start: str | None = None
    end: str | None = None
    """In ISO 8601, as `start` is. A date is the event's last day."""
    timezone: str | None = None
    location: str | None = None
    notes: str | None = None
    repeat: str | None = None
    busy: bool | None = None
    alarm_minutes: int | None = None
    attendees: tuple[str, ...] = ()
    remove_attendees: tuple[str, ...] = ()


class Revision(Value):
    """The outcome of editing an event's text."""

    text: str | None
    """None if nothing is left of the event."""
    before: Occurrence | None = None
    after: Occurrence | None = None
    notifies: tuple[Text, ...] = ()
    """The people to whom a server may send it."""
    shortens_series: bool = False
    """Whether a new rule leaves the series with fewer occurrences."""


def parse_time(text: str) -> date:
    """Parse a date, or a date with a time, in ISO 8601. Raises `ValueError`."""
    return date.fromisoformat(text) if len(text) <= len("2027-03-01") else datetime.fromisoformat(text)


def in_utc(value: date, zone: tzinfo) -> datetime:
    """Return a moment in UTC. A date stands for its midnight in `zone`, and a time with no zone is in `zone`."""
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
