"""Reads the properties of iCalendar components, as programs of all kinds write them."""

from datetime import date, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from icalendar import Component
from recurring_ical_events import EventAdapter
from tzlocal import get_localzone

from yabby.features.calendar.model import CalendarOwner, Occurrence, in_utc


def zone_of(owner: CalendarOwner) -> tzinfo:
    return ZoneInfo(owner.zone) if owner.zone else get_localzone()


def values_of(event: Component, name: str) -> list[Any]:
    """Return the values of a property, which can be missing or appear several times."""
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


def text_of(event: Component, name: str) -> str:
    return "\n".join(map(str, values_of(event, name))).strip()


def time_of(event: Component, name: str) -> date:
    value: date = values_of(event, name)[0].dt
    return value


def address_of(person: Any) -> str:
    """Return an attendee's or organizer's address. Apple's servers give an id, with the address as a parameter."""
    value = str(person).strip().lower()
    return value.removeprefix("mailto:") if value.startswith("mailto:") else person.params.get("EMAIL", value).lower()


def others_in(event: Component, name: str, owner: CalendarOwner) -> list[str]:
    """Return the addresses in ATTENDEE or ORGANIZER, other than the owner's."""
    return [x for x in dict.fromkeys(map(address_of, values_of(event, name))) if x and x not in owner.addresses]


def master_of(events: list[Component]) -> Component | None:
    """Return the component that defines a series. One who is invited to single occurrences does not get it."""
    return next((each for each in events if "RECURRENCE-ID" not in each), None)


def repeats(events: list[Component]) -> bool:
    return any(name in each for each in events for name in ("RRULE", "RDATE", "RECURRENCE-ID"))


def is_cancelled(event: Component) -> bool:
    return text_of(event, "STATUS").upper() == "CANCELLED"


def occurrence_of(event: Component, series: list[Component], owner: CalendarOwner) -> Occurrence:
    """Describe `event`, which is a component of `series` or an occurrence that was computed from it."""
    zone, master = zone_of(owner), master_of(series)
    start = time_of(event, "DTSTART")
    own_answers = [
        x.params.get("PARTSTAT", "") for x in values_of(event, "ATTENDEE") if address_of(x) in owner.addresses
    ]
    is_free = text_of(event, "TRANSP").upper() == "TRANSPARENT"
    is_free = is_free or text_of(event, "X-MICROSOFT-CDO-BUSYSTATUS").upper() == "FREE"
    recurrence_id = time_of(event, "RECURRENCE-ID") if "RECURRENCE-ID" in event else start
    return Occurrence(
        uid=text_of(event, "UID"),
        recurrence_id=recurrence_id.isoformat() if repeats(series) else None,
        start=in_utc(start, zone),
        end=in_utc(end_of(event), zone),
        is_all_day=not isinstance(start, datetime),
        title=text_of(event, "SUMMARY"),
        location=text_of(event, "LOCATION"),
        notes=text_of(event, "DESCRIPTION"),
        repeat=" ".join(each.to_ical().decode() for each in values_of(master, "RRULE")) if master else "",
        organizer=next(iter(others_in(event, "ORGANIZER", owner)), ""),
        attendees=tuple(sorted(others_in(event, "ATTENDEE", owner))),
        is_busy=not is_free,
        is_declined="DECLINED" in map(str.upper, own_answers),
        unknown_zone=next(filter(None, map(_unknown_zone, series)), ""),
    )


def end_of(event: Component) -> date:
    """Return the event's end. A whole day that ends when it starts, as some feeds have it, lasts for that day."""
    adapter = EventAdapter(event)
    end: date = adapter.end
    return end if isinstance(end, datetime) else max(end, adapter.start + timedelta(days=1))


def _unknown_zone(event: Component) -> str:
    start = time_of(event, "DTSTART")
    return str(event["DTSTART"].params.get("TZID", "")) if isinstance(start, datetime) and not start.tzinfo else ""
