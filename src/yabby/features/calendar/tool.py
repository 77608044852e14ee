"""The `calendar` tool: its arguments, and the calls that only read. `CalendarPlanner` handles those that write."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta, tzinfo
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from yabby.config.schema import zone_named
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.language.schedule_text import parse_active_hours
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.tool import ONE_OR_MANY, CallKey, Output, OutputBudget, Tool, ToolError, with_synonyms
from yabby.core.values import CALENDAR, Action, Effect, Label, Recovery, Text
from yabby.features.calendar.free_time import free_spans, takes_time
from yabby.features.calendar.model import EventEdit, Scope, TimeSpan, in_utc, parse_time
from yabby.features.calendar.planner import CalendarPlanner, PlannedWrite
from yabby.features.calendar.service import Calendars
from yabby.features.calendar.source import Agenda
from yabby.features.calendar.wording import in_full, list_line, when
from yabby.features.web.response_text import Page

MAX_DAYS, USUAL_DAYS = 732, 7
MAX_ATTENDEES, MAX_DELETED = 50, 25

_NOT_SET_UP = Notice("No calendar is set up. The settings tool adds one, as does: yabby calendars add NAME")
_CAN_BE_CLEARED = ("location", "notes", "repeat")
_OTHER_NAMES = {"create": "add", "update": "change", "edit": "change", "move": "change", "search": "list"}


def _checked_time(text: str) -> str:
    try:
        if 1900 <= parse_time(text).year <= 2200:
            return text
    except ValueError:
        pass
    raise ValueError("must be like 2027-03-01 or 2027-03-01T14:30, between the years 1900 and 2200")


def _checked_id(text: str) -> str:
    if not re.fullmatch(r"\d{8}-[0-9a-f]{8}", text):
        raise ValueError("must be an id that list has shown")
    _checked_time(text[:8])
    return text


def _checked_address(text: str) -> str:
    if not re.fullmatch(r"[\w.+=#&'-]+@[\w-]+(?:\.[\w-]+)+", text, re.A):
        raise ValueError("must be a bare address, such as sam@example.org")
    return text.lower()


def _checked_rule(text: str) -> str:
    rule = text.strip().upper().removeprefix("RRULE:")
    if not re.fullmatch(r"[A-Z0-9=;,+-]{0,300}", rule):
        raise ValueError("must be an RRULE, such as FREQ=WEEKLY;BYDAY=MO;COUNT=8")
    return f"FREQ={rule}" if rule.isalpha() else rule


def _without_controls(text: str) -> str:
    """Keep line ends and tabs. iCalendar has no way to write the other control characters."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", " ", "\n".join(text.splitlines())).strip()


Notes = Annotated[Text, Field(max_length=20_000), AfterValidator(_without_controls)]
Line = Annotated[Text, Field(max_length=300), AfterValidator(lambda text: " ".join(_without_controls(text).split()))]
Time = Annotated[str, AfterValidator(str.strip), AfterValidator(_checked_time)]
EventId = Annotated[str, AfterValidator(_checked_id)]
Attendees = Annotated[
    list[Annotated[str, AfterValidator(_checked_address)]], ONE_OR_MANY, Field(max_length=MAX_ATTENDEES)
]


class CalendarTool(Tool):
    """The owner's calendar: list events, meetings and appointments, find free time, and add, change or delete events.
    read shows one event in full, and calendars lists their names. Times are in the owner's zone. Take ids from list.
    The owner is asked when that is needed, so do not ask in words first."""

    name: ClassVar[str] = CALENDAR
    overridable: ClassVar[bool] = True
    recovery: ClassVar[Recovery] = Recovery.KEYED
    changes_files: ClassVar[bool] = False
    reports_live_state: ClassVar[bool] = False

    do: Annotated[
        Literal["list", "free", "read", "add", "change", "delete", "calendars"],
        with_synonyms(_OTHER_NAMES),
    ] = Field(default="list", alias="action")
    start: Time | None = Field(default=None, description="2027-03-01T14:30, or a date for whole days")
    end: Time | None = Field(default=None, description="A date is the last day, and is included")
    calendar: Line | None = None
    query: Line | None = Field(default=None, description="list: words in the event")
    offset: int = Field(default=0, ge=0)
    minutes: int = Field(default=30, gt=0, le=100_000, description="free: the shortest gap")
    hours: Annotated[str, AfterValidator(lambda text: parse_active_hours(text) and text)] | None = Field(
        default=None, description="free: of each day, such as 09:00-18:00"
    )
    id: EventId | None = None
    ids: Annotated[list[EventId], ONE_OR_MANY] = Field(
        default=[], max_length=MAX_DELETED, description="To delete several"
    )
    scope: Scope | None = Field(
        default=None, description="For a repeating event. With series, all move as this one does"
    )
    title: Line | None = None
    location: Line | None = None
    notes: Notes | None = None
    repeat: Annotated[str, AfterValidator(_checked_rule)] | None = Field(default=None, description="An RRULE")
    timezone: Annotated[str, AfterValidator(zone_named)] | None = Field(
        default=None, description="add, change: the zone of start and end, if not the owner's"
    )
    busy: bool | None = None
    alarm_minutes: int | None = Field(default=None, ge=0, le=100_000, description="Before the start")
    attendees: Attendees = Field(default=[], description="Mail addresses to invite")
    remove_attendees: Attendees = Field(default=[])

    _planned: PlannedWrite | None = PrivateAttr(default=None)
    """The write that the gate was asked about, which is the only one that `run` makes."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, object]) -> dict[str, object]:
        """Some models fill in every argument. An empty one means something only where it can clear a field."""
        return {name: x for name, x in given.items() if x is not None and (x != "" or name in _CAN_BE_CLEARED)}

    @classmethod
    def check_setup(cls, config: ConfigSource) -> None:
        if not config.current.settings.calendars:
            raise YabbyError(_NOT_SET_UP)

    async def action(self, config: ConfigSource, planner: CalendarPlanner) -> Action:
        if not config.current.settings.calendars:
            raise ToolError(_NOT_SET_UP, Label.OWNER)
        needs = {"read": ("id",), "add": ("title", "start"), "change": ("id",), "delete": () if self.ids else ("id",)}
        if missing := [each for each in needs.get(self.do, ()) if not getattr(self, each)]:
            raise ToolError(f"Not run: {self.do} needs {missing[0]}.", Label.OWNER)
        if self.do == "change" and self.timezone and not (self.start or self.end):
            raise ToolError("Not run: timezone needs start, as a time in that zone.", Label.OWNER)
        edit = EventEdit.model_validate(self.model_dump(include=set(EventEdit.model_fields)))
        match self.do:
            case "add":
                self._planned = await planner.add(self.calendar, edit)
            case "change":
                self._planned = await planner.change(self.id or "", self.scope, edit)
            case "delete":
                self._planned = await planner.delete([*filter(None, [self.id]), *self.ids], self.scope)
            case _:
                verb = "search" if self.query else "read"
                return Action(effect=Effect.LOOK, account=CALENDAR, verb=verb, target=Notice("the calendar"))
        return self._planned.action

    async def run(self, calendars: Calendars, clock: Clock, key: CallKey, budget: OutputBudget) -> Output:
        if self._planned:
            return await self._planned.perform(key)
        zone = calendars.zone
        if self.do == "read":
            [event] = await calendars.find([self.id or ""])
            return self._page([in_full(event, zone)], [], budget)
        chosen, problems = await calendars.named(self.calendar)
        if self.do == "calendars":
            return self._page([x.name + ("" if x.is_writable else " (read-only)") for x in chosen], problems, budget)
        span = self._span(clock.now().astimezone(zone).date(), zone)
        agenda = await calendars.agenda(span, chosen)
        problems += agenda.problems
        lines = self._free_time(agenda, span, zone) if self.do == "free" else self._events(agenda, span, zone)
        return self._page(lines, problems, budget)

    def _span(self, today: date, zone: tzinfo) -> TimeSpan:
        """Return the time that is asked about: by default the day of `start`, or with no start a week from today."""
        start = parse_time(self.start) if self.start else today
        first_day = in_utc(start, zone).astimezone(zone).date()
        end = parse_time(self.end) if self.end else first_day + timedelta(days=0 if self.start else USUAL_DAYS - 1)
        end += timedelta(days=0 if isinstance(end, datetime) else 1)
        span = TimeSpan(start=in_utc(start, zone), end=in_utc(end, zone))
        if not timedelta() < span.end - span.start <= timedelta(days=MAX_DAYS):
            raise ToolError(f"Not run: end must be after start, by {MAX_DAYS} days at most.", Label.OWNER)
        return span

    def _events(self, agenda: Agenda, span: TimeSpan, zone: tzinfo) -> list[str]:
        words, lines = (self.query or "").casefold().split(), []
        for event in agenda.events:
            found = event.occurrence
            text = " ".join([found.title, found.location, found.notes, found.organizer, *found.attendees]).casefold()
            if all(each in text for each in words):
                lines.append(list_line(event, zone))
        return [f"[{len(lines):,} found for {when(span, zone)}, {zone}.]", *lines]

    def _free_time(self, agenda: Agenda, span: TimeSpan, zone: tzinfo) -> list[str]:
        events, hours = [x.occurrence for x in agenda.events], parse_active_hours(self.hours) if self.hours else None
        gaps: list[str] = [
            when(each, zone) for each in free_spans(events, span, hours, timedelta(minutes=self.minutes), zone)
        ]
        lines = [f"[Free for {self.minutes} minutes or more, {zone}:]", *(gaps or ["Never, in that time."])]
        for event in agenda.events:  # a holiday may fill a day and a trip may not, so the model should see both
            if event.occurrence.is_all_day or event.occurrence.unknown_zone:
                lines.append(
                    f"Counted as {'busy' if takes_time(event.occurrence) else 'free'}: {list_line(event, zone)}"
                )
        return lines

    def _page(self, lines: Sequence[str], problems: Sequence[str], budget: int) -> Output:
        """Return one page of a result. The problems head each page, so that none can pass for complete."""
        from yabby.net.html_to_markdown import strip_invisible

        warning = "".join(f"[Incomplete, so tell the owner. {each}]\n" for each in problems)
        room = max(budget - len(warning.encode()), budget // 2)
        page = Page(strip_invisible("\n".join(lines))).part(self.offset, room, finds_links=False)
        notice = Notice("This answer may lack events. {why}", why=Notice.sentences(*problems)) if problems else None
        return Output(warning + page.text, notice=notice)
