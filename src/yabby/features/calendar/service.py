"""`Calendars`: reads all of the owner's calendars at once. One that fails is named, and the others still answer."""

import asyncio
from collections.abc import Sequence
from datetime import date, timedelta

from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.core.tool import ToolError
from yabby.features.calendar.ical.client import IcalWorker
from yabby.features.calendar.model import CalendarError, TimeSpan, in_utc
from yabby.features.calendar.servers.account import accounts_in
from yabby.features.calendar.source import Agenda, CalendarSource, FoundCalendar, ListedEvent


class Calendars:
    """It lasts for one turn, so a server is asked only once in a turn which calendars it has."""

    def __init__(self, config: ConfigSource, worker: IcalWorker) -> None:
        self.zone = config.current.timezone
        self._sources = [CalendarSource(each, worker, self.zone) for each in accounts_in(config.current)]
        self._found: dict[CalendarSource, list[FoundCalendar]] = {}

    async def named(self, name: str | None) -> tuple[list[FoundCalendar], list[str]]:
        """Return the calendars that go by `name`, or all, and the problems that may have hidden some."""
        account = (name or "").partition("/")[0].strip().lower()
        every, problems = await self._calendars(
            [x for x in self._sources if x.account.name == account] or self._sources
        )
        chosen = [each for each in every if not name or each.is_called(name)]
        if not (chosen or problems):
            raise ToolError(f"There is no calendar {name!r}, only: {', '.join(each.name for each in every)}.")
        return chosen, problems

    async def for_adding(self, name: str | None) -> FoundCalendar:
        """Return the calendar that a new event goes to. It is never guessed."""
        accounts = (each.account for each in self._sources if not name or name.casefold() == each.account.name)
        if account := next((each for each in accounts if each.default), None):
            name = f"{account.name}/{account.default}"
        chosen, problems = await self.named(name)
        writable = [each for each in chosen if each.is_writable]
        if problems:
            raise ToolError(f"Nothing was added. {' '.join(problems)}")
        if not writable:
            raise ToolError("Nothing was added: the calendar is read-only. Writing needs CalDAV or a Google sign-in.")
        if len(writable) > 1:
            names = ", ".join(each.name for each in writable)
            raise ToolError(
                f"Nothing was added. Give calendar as one of these, and ask the owner if in doubt: {names}."
            )
        return writable[0]

    async def agenda(self, span: TimeSpan, calendars: Sequence[FoundCalendar]) -> Agenda:
        async def read(calendar: FoundCalendar) -> Agenda:
            try:
                return await calendar.source.agenda(calendar, span)
            except CalendarError as error:
                return Agenda(problems=[Notice.of(error)])

        parts = await asyncio.gather(*map(read, calendars))
        events = [event for part in parts for event in part.events]
        return Agenda(
            sorted(events, key=lambda each: (each.occurrence.start, each.occurrence.end)),
            [_problem(each.name, x) for each, part in zip(calendars, parts, strict=True) for x in part.problems],
        )

    async def find(self, ids: Sequence[str]) -> list[ListedEvent]:
        """Return the events with these ids, as they are now. Feeds come last, since they are downloaded whole."""
        days = [date.fromisoformat(each[:8]) for each in ids]
        span = TimeSpan(start=in_utc(min(days), self.zone), end=in_utc(max(days) + timedelta(days=1), self.zone))
        found: dict[str, ListedEvent] = {}
        problems: list[str] = []
        for is_feed in (False, True):
            calendars, failures = await self._calendars([x for x in self._sources if x.account.is_feed == is_feed])
            agenda = await self.agenda(span, calendars)
            found |= {each.id: each for each in agenda.events}
            problems += [*failures, *agenda.problems]
            if not (missing := [each for each in ids if each not in found]):
                return [found[each] for each in ids]
        gaps = f" Or it is in what could not be read. {' '.join(problems)}" if problems else ""
        raise ToolError(f"Nothing was done: {missing[0]} has been changed or deleted since. List that day again.{gaps}")

    async def _calendars(self, sources: Sequence[CalendarSource]) -> tuple[list[FoundCalendar], list[str]]:
        problems: list[str] = []

        async def discover(source: CalendarSource) -> None:
            try:
                self._found[source] = await source.calendars()
            except CalendarError as error:
                problems.append(_problem(source.account.name, error))

        await asyncio.gather(*(discover(each) for each in sources if each not in self._found))
        return [calendar for each in sources for calendar in self._found.get(each, [])], problems


def _problem(calendar: str, why: object) -> Notice:
    return Notice("{name}: {why}", name=calendar, why=why)
