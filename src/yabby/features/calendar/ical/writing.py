"""Makes, changes and deletes events in iCalendar text. All that an edit does not name is kept as it is."""

from collections.abc import Iterable
from copy import deepcopy
from datetime import date, datetime, timedelta

import recurring_ical_events
from icalendar import Alarm, Calendar, Component, Event, vText

from yabby.features.calendar.ical import times
from yabby.features.calendar.ical.components import (
    address_of,
    end_of,
    is_cancelled,
    master_of,
    occurrence_of,
    others_in,
    text_of,
    time_of,
    values_of,
    zone_of,
)
from yabby.features.calendar.ical.times import EditError, from_the_clock, on_the_clock, written_like
from yabby.features.calendar.model import CalendarOwner, EventEdit, Occurrence, Revision, Scope, in_utc, parse_time

_SERIES_PROPERTIES = ("RRULE", "RDATE", "EXDATE", "EXRULE")
_YEARS_OF_ZONE_RULES = 30
_NOT_EDITABLE = "This event is stored in a way that yabby cannot edit safely. The owner can use their calendar app."


class _ExactText(vText):
    """Text that keeps a backslash before an N, as in a Windows path. The library would make a line end of the two."""

    def to_ical(self) -> bytes:
        return b"\\\\".join(vText(each).to_ical() for each in self.split("\\"))


def create(uid: str, edit: EventEdit, owner: CalendarOwner, now: datetime) -> Revision:
    calendar, event = Calendar(), Event()
    calendar.add("VERSION", "2.0")
    calendar.add("PRODID", "-//yabby//calendar//EN")
    calendar.add_component(event)
    event.add("UID", uid)
    event.add("DTSTAMP", now)
    start, end = times.new_times(edit, None, owner)
    times.set_times(event, start, end)
    if edit.repeat:
        event.add("RRULE", times.parse_rule(edit.repeat, start, owner))
    if edit.busy is None:  # as in calendar apps, where a birthday does not fill the day
        edit = edit.model_copy(update={"busy": isinstance(start, datetime)})
    _set_fields(event, edit, owner)
    after = occurrence_of(event, [event], owner)
    return Revision(text=_as_text(calendar), after=after, notifies=_people([event], owner))


def change(
    text: str, occurrence: Occurrence, scope: Scope, edit: EventEdit, owner: CalendarOwner, now: datetime
) -> Revision:
    calendar = _parse(text)
    series = _series(calendar, occurrence)
    _require_editable(series)
    people, master = _people(series, owner), master_of(series)
    old_master = deepcopy(master)
    if occurrence.recurrence_id and scope == "occurrence":
        if edit.repeat is not None:
            raise EditError("One occurrence has no rule of its own. Use scope=series.")
        event = _override(series, occurrence, owner) or _add_override(calendar, series, occurrence, owner)
        before = occurrence_of(event, series, owner)
        if edit.start or edit.end:
            times.set_times(event, *times.new_times(edit, event, owner))
        _set_fields(event, edit, owner)
        after, changed = occurrence_of(event, series, owner), [event]
    elif master:
        before, after = _change_series(calendar, master, series, occurrence, edit, owner)
        changed = series
    else:
        raise EditError("This calendar has only single occurrences of that series. Use scope=occurrence.")
    _mark_changed(changed, owner, now)
    notifies = tuple(dict.fromkeys([*people, *_people(changed, owner)]))
    shortens = bool(edit.repeat is not None and old_master and master and _is_shorter(master, old_master, owner))
    return Revision(text=_as_text(calendar), before=before, after=after, notifies=notifies, shortens_series=shortens)


def delete(text: str, occurrence: Occurrence, scope: Scope, owner: CalendarOwner, now: datetime) -> Revision:
    calendar = _parse(text)
    series = _series(calendar, occurrence)
    people, master = _people(series, owner), master_of(series)
    if scope == "series" or not occurrence.recurrence_id:
        _remove(calendar, series)
    else:
        _require_editable(series)
        first = _original_start(occurrence, series, owner)
        if scope == "following":
            _end_before(first, calendar, series, owner)
        else:
            _remove(calendar, filter(None, [_override(series, occurrence, owner)]))
            if master:
                master.add("EXDATE", first)
        _mark_changed(filter(None, [master]), owner, now)
    # Some servers refuse a series with no occurrences.
    is_empty = all(map(is_cancelled, recurring_ical_events.of(calendar).all()))
    return Revision(text=None if is_empty else _as_text(calendar), notifies=people)


def _parse(text: str) -> Calendar:
    calendar = Calendar.from_ical(text)
    if not isinstance(calendar, Calendar):
        raise EditError(_NOT_EDITABLE)
    return calendar


def _as_text(calendar: Calendar) -> str:
    """Return the text to store, with a definition of each time zone that it names."""
    if years := [time_of(each, "DTSTART").year for each in calendar.walk("VEVENT")]:
        last_year = max(years) + (_YEARS_OF_ZONE_RULES if any("RRULE" in each for each in calendar.walk()) else 2)
        calendar.add_missing_timezones(date(min(years) - 1, 1, 1), date(last_year, 1, 1))
    for component in calendar.walk():
        for name, value in list(component.items()):
            if type(value) is vText:
                component[name] = _ExactText(value, params=value.params)
    return bytes(calendar.to_ical(sorted=False)).decode()


def _series(calendar: Calendar, occurrence: Occurrence) -> list[Component]:
    """Return the components of the occurrence's event, if they can be told from those of other events."""
    series = [
        each for each in calendar.subcomponents if each.name == "VEVENT" and text_of(each, "UID") == occurrence.uid
    ]
    if not (series and occurrence.uid) or sum("RECURRENCE-ID" not in each for each in series) > 1:
        raise EditError(_NOT_EDITABLE)
    return series


def _require_editable(series: list[Component]) -> None:
    """Refuse an event that could not be written back without a loss."""
    if any(
        any(part.errors for part in each.walk())
        or any("RANGE" in x.params for x in values_of(each, "RECURRENCE-ID"))
        or any(isinstance(x, tuple) for x in times.listed_times(each, "RDATE"))
        or any(min(x.get("COUNT", [1])) < 1 for x in values_of(each, "RRULE"))
        for each in series
    ):
        raise EditError(_NOT_EDITABLE)


def _is_shorter(master: Component, old: Component, owner: CalendarOwner) -> bool:
    rules, old_rules = values_of(master, "RRULE"), values_of(old, "RRULE")
    count = times.count_of(rules[0], time_of(master, "DTSTART"), owner) if rules else 1
    return count is not None and any(times.outnumbers(x, time_of(old, "DTSTART"), count, owner) for x in old_rules)


def _remove(calendar: Calendar, events: Iterable[Component]) -> None:
    removed = set(map(id, events))
    calendar.subcomponents = [each for each in calendar.subcomponents if id(each) not in removed]


def _people(events: list[Component], owner: CalendarOwner) -> tuple[str, ...]:
    """Return everyone else in those events that have attendees."""
    meetings = [each for each in events if "ATTENDEE" in each]
    return tuple(
        sorted({x for each in meetings for name in ("ORGANIZER", "ATTENDEE") for x in others_in(each, name, owner)})
    )


def _mark_changed(events: Iterable[Component], owner: CalendarOwner, now: datetime) -> None:
    for event in events:
        _replace(event, "DTSTAMP", now)
        _replace(event, "LAST-MODIFIED", now)
        if not others_in(event, "ORGANIZER", owner):  # only the organizer numbers an event's versions
            _replace(event, "SEQUENCE", int(event.get("SEQUENCE", 0)) + 1)


def _replace(event: Component, name: str, value: object) -> None:
    event.pop(name, None)
    if value:
        event.add(name, value)


def _set_fields(event: Component, edit: EventEdit, owner: CalendarOwner) -> None:
    """Set all that the edit names but the times and the rule."""
    # Outlook's and Apple's apps would go on showing their own copies of the notes and the place.
    for name, value, stale_copy in (
        ("SUMMARY", edit.title, ""),
        ("LOCATION", edit.location, "X-APPLE-STRUCTURED-LOCATION"),
        ("DESCRIPTION", edit.notes, "X-ALT-DESC"),
    ):
        if value is not None and value != text_of(event, name):
            _replace(event, name, value)
            event.pop(stale_copy, None)
    if edit.busy is not None:
        _replace(event, "TRANSP", "OPAQUE" if edit.busy else "TRANSPARENT")
        event.pop("X-MICROSOFT-CDO-BUSYSTATUS", None)
    if edit.alarm_minutes is not None:
        _add_alarm(event, -timedelta(minutes=edit.alarm_minutes))
    if edit.attendees or edit.remove_attendees:
        _set_attendees(event, edit, owner)


def _add_alarm(event: Component, trigger: timedelta) -> None:
    if all(x.dt != trigger for each in event.walk("VALARM") for x in values_of(each, "TRIGGER")):
        alarm = Alarm()
        alarm.add("ACTION", "DISPLAY")
        alarm.add("DESCRIPTION", text_of(event, "SUMMARY") or "Reminder")
        alarm.add("TRIGGER", trigger)
        event.add_component(alarm)


def _set_attendees(event: Component, edit: EventEdit, owner: CalendarOwner) -> None:
    kept = [each for each in values_of(event, "ATTENDEE") if address_of(each) not in edit.remove_attendees]
    invited = [each for each in edit.attendees if each not in (*map(address_of, kept), *owner.addresses)]
    event.pop("ATTENDEE", None)
    for each in kept:
        event.add("ATTENDEE", each)
    if invited and "ORGANIZER" not in event:
        if not (address := next((each for each in owner.addresses if "@" in each and "/" not in each), None)):
            raise EditError(
                "An invitation needs the owner's address. They run: yabby config set calendars.NAME.email ADDRESS"
            )
        event.add("ORGANIZER", f"mailto:{address}")
        event.add("ATTENDEE", f"mailto:{address}", {"PARTSTAT": "ACCEPTED", "ROLE": "CHAIR"})
    for each in invited:
        event.add("ATTENDEE", f"mailto:{each}", {"PARTSTAT": "NEEDS-ACTION", "RSVP": "TRUE"})


def _original_start(occurrence: Occurrence, series: list[Component], owner: CalendarOwner) -> date:
    """Return where the series puts the occurrence, in the form of the series' own start."""
    master = master_of(series)
    like = time_of(master, "DTSTART") if master else time_of(series[0], "RECURRENCE-ID")
    value = parse_time(occurrence.recurrence_id) if occurrence.recurrence_id else like
    is_floating = isinstance(like, datetime) and not like.tzinfo  # X-WR-TIMEZONE can have given the value a zone
    return on_the_clock(value) if is_floating else written_like(value, like, owner)


def _override(series: list[Component], occurrence: Occurrence, owner: CalendarOwner) -> Component | None:
    """Return the component that holds the occurrence's differences from its series, if it has any."""
    start = _original_start(occurrence, series, owner)
    overrides = (each for each in series if "RECURRENCE-ID" in each)
    return next((x for x in overrides if written_like(time_of(x, "RECURRENCE-ID"), start, owner) == start), None)


def _instance(master: Component, start: date, owner: CalendarOwner) -> Component:
    """Return a copy of the master that starts at `start`."""
    event, first = deepcopy(master), time_of(master, "DTSTART")
    length = on_the_clock(written_like(end_of(master), first, owner)) - on_the_clock(first)
    times.set_times(event, start, start + length)
    return event


def _add_override(
    calendar: Calendar, series: list[Component], occurrence: Occurrence, owner: CalendarOwner
) -> Component:
    master, start = master_of(series), _original_start(occurrence, series, owner)
    assert master
    event = _instance(master, start, owner)
    for name in _SERIES_PROPERTIES:
        event.pop(name, None)
    event.add("RECURRENCE-ID", start)
    calendar.add_component(event)
    return event


def _change_series(
    calendar: Calendar,
    master: Component,
    series: list[Component],
    occurrence: Occurrence,
    edit: EventEdit,
    owner: CalendarOwner,
) -> tuple[Occurrence, Occurrence]:
    """Change a whole event, and return what the series has at the occurrence before and after.

    The edit's times are for that occurrence, and all others move alike. What was changed in one occurrence is kept.
    """
    overrides = [each for each in series if each is not master]
    if edit.repeat and not occurrence.recurrence_id:
        times.leave_utc(master, owner)
    instance = _instance(master, _original_start(occurrence, series, owner), owner)
    before = occurrence_of(instance, series, owner)
    start, end = time_of(instance, "DTSTART"), end_of(instance)
    if edit.start or edit.end:
        if before.start != occurrence.start:
            raise EditError("This occurrence was moved by itself. To move the series, give the id of another one.")
        new_start, end = times.new_times(edit, instance, owner)
        if occurrence.recurrence_id:
            _move_series(master, overrides, start, new_start, end, edit, owner)
        else:
            times.set_times(master, new_start, end)
        start = new_start
    for each in overrides:
        texts = {"title": "SUMMARY", "location": "LOCATION", "notes": "DESCRIPTION"}
        own = {field: None for field, name in texts.items() if text_of(each, name) != text_of(master, name)}
        _set_fields(each, edit.model_copy(update=own), owner)
    _set_fields(master, edit, owner)
    if edit.repeat:
        _replace(master, "RRULE", times.parse_rule(edit.repeat, time_of(master, "DTSTART"), owner))
    elif edit.repeat is not None:  # the occurrence becomes a single event
        for name in _SERIES_PROPERTIES:
            master.pop(name, None)
        times.set_times(master, start, end)
        _remove(calendar, overrides)
    return before, occurrence_of(_instance(master, start, owner), _series(calendar, occurrence), owner)


def _move_series(
    master: Component,
    overrides: list[Component],
    old: date,
    new: date,
    new_end: date,
    edit: EventEdit,
    owner: CalendarOwner,
) -> None:
    """Move all occurrences as one moves from `old` to `new`. The exceptions move too, or they would match nothing."""
    shift, length = on_the_clock(new) - on_the_clock(old), on_the_clock(new_end) - on_the_clock(new)
    first = time_of(master, "DTSTART")

    def moved(value: date) -> date:
        return from_the_clock(on_the_clock(written_like(value, first, owner)) + shift, new)

    exceptions = [*times.listed_times(master, "EXDATE"), *(time_of(each, "RECURRENCE-ID") for each in overrides)]
    for each in overrides:
        original = written_like(time_of(each, "RECURRENCE-ID"), first, owner)
        usual = _instance(master, original, owner)
        if (time_of(each, "DTSTART"), end_of(each)) == (original, end_of(usual)):
            times.set_times(each, moved(original), moved(original) + length)
        _replace(each, "RECURRENCE-ID", moved(original))
    for name in ("EXDATE", "RDATE"):
        _replace(master, name, [moved(each) for each in times.listed_times(master, name)])
    for rule in values_of(master, "RRULE") if edit.repeat is None else ():
        known = (written_like(each, first, owner) for each in (old, *exceptions))
        on_the_rule = [each for each in known if times.has_occurrence(rule, first, each, owner)]
        fits = times.move_rule(rule, first, moved(first))
        if "UNTIL" in rule:
            rule["UNTIL"] = [times.as_until(moved(rule["UNTIL"][0]), new, owner)]
        if not fits or not all(times.has_occurrence(rule, moved(first), moved(x), owner) for x in on_the_rule):
            raise EditError("The series' rule would not fit the new time. Give repeat too, or delete it and add anew.")
    times.set_times(master, moved(first), moved(first) + length)


def _end_before(first: date, calendar: Calendar, series: list[Component], owner: CalendarOwner) -> None:
    """Delete the occurrence that the series puts at `first`, and all later ones."""

    def is_deleted(value: date) -> bool:
        return in_utc(written_like(value, first, owner), zone_of(owner)) >= in_utc(first, zone_of(owner))

    _remove(
        calendar, [x for x in series if is_deleted(time_of(x, "RECURRENCE-ID" if "RECURRENCE-ID" in x else "DTSTART"))]
    )
    if master := master_of(series):
        _replace(master, "RDATE", [each for each in times.listed_times(master, "RDATE") if not is_deleted(each)])
        for rule in values_of(master, "RRULE"):
            if times.reaches(rule, time_of(master, "DTSTART"), first, owner):
                rule.pop("COUNT", None)
                last = first - (timedelta(seconds=1) if isinstance(first, datetime) else timedelta(days=1))
                rule["UNTIL"] = [times.as_until(last, first, owner)]
