"""`CalendarSource`: finds the calendars of one account, and reads their events."""

from dataclasses import dataclass, field
from datetime import tzinfo
from hashlib import sha256

from yabby.core.notices import Notice
from yabby.features.calendar.ical.client import IcalWorker
from yabby.features.calendar.model import CalendarError, CalendarOwner, Occurrence, TimeSpan
from yabby.features.calendar.servers.account import CalendarAccount
from yabby.features.calendar.servers.caldav import CalDavClient, CalendarCollection, EventResource
from yabby.features.calendar.servers.connection import CalendarConnection
from yabby.features.calendar.servers.feed import download_feed


@dataclass(frozen=True)
class FoundCalendar:
    name: str
    """The account's name and, if that has several calendars, this one's title: "icloud/Family"."""
    source: "CalendarSource"
    owner: CalendarOwner
    collection: CalendarCollection | None = None
    """None for a feed."""
    sends_invitations: bool = False

    @property
    def is_writable(self) -> bool:
        return bool(self.collection and self.collection.is_writable)

    def is_called(self, name: str) -> bool:
        own, title = self.source.account.name, self.collection.title if self.collection else ""
        return name.strip().casefold() in map(str.casefold, (self.name, own, title, f"{own}/{title}"))


@dataclass(frozen=True)
class ListedEvent:
    calendar: FoundCalendar
    occurrence: Occurrence
    resource: EventResource | None
    """None in a feed."""

    @property
    def id(self) -> str:
        """Its day, by which it is found again, and a digest of it. So an id never stands for a changed event."""
        calendar = self.calendar
        place = calendar.collection.url if calendar.collection else calendar.name
        digest = sha256(f"{place} {self.occurrence.model_dump_json()}".encode()).hexdigest()
        return f"{self.occurrence.start.astimezone(calendar.source.zone):%Y%m%d}-{digest[:8]}"


@dataclass
class Agenda:
    """The events of a span of time, and what is missing from them."""

    events: list[ListedEvent] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class CalendarSource:
    def __init__(self, account: CalendarAccount, worker: IcalWorker, zone: tzinfo) -> None:
        self.account, self.zone, self._worker = account, zone, worker
        self._connection = CalendarConnection(account)
        self.caldav = CalDavClient(self._connection)

    async def calendars(self) -> list[FoundCalendar]:
        """Return the account's calendars. Raises `CalendarError`."""
        account = self.account
        if not account.url:
            raise CalendarError(Notice("Its address is missing from .env."))
        key = getattr(self.zone, "key", None)
        zone = None if key == "local" else key  # tzlocal's word for a zone whose name it could not find
        if account.is_feed:
            return [FoundCalendar(account.name, self, CalendarOwner(zone=zone, addresses=account.addresses))]
        found = await self.caldav.discover()
        if not found.collections:
            raise CalendarError(Notice("{host} has no calendar for this account.", host=account.host))
        owner = CalendarOwner(zone=zone, addresses=(*found.addresses, *account.addresses))
        calendars: dict[str, FoundCalendar] = {}
        for each in sorted(found.collections, key=lambda each: each.url):
            name = account.name if len(found.collections) == 1 else f"{account.name}/{each.title}"
            name += f" ({len(calendars) + 1})" if name.casefold() in calendars else ""
            calendars[name.casefold()] = FoundCalendar(name, self, owner, each, found.sends_invitations)
        return list(calendars.values())

    async def agenda(self, calendar: FoundCalendar, span: TimeSpan) -> Agenda:
        """Return the events of one calendar. Raises `CalendarError`."""
        resources = await self.caldav.events(calendar.collection, span) if calendar.collection else []
        texts = [each.text for each in resources] if calendar.collection else [await download_feed(self._connection)]
        if not texts:
            return Agenda()
        found = await self._worker.expand(texts, span, calendar.owner)
        events = [ListedEvent(calendar, each, resources[at] if resources else None) for at, each in found.occurrences]
        if not found.skipped:
            return Agenda(events)
        problem = Notice.plural(
            "{n} event could not be read: {first}",
            "{n} events could not be read, such as {first}",
            len(found.skipped),
            first=found.skipped[0],
        )
        return Agenda(events, [problem])
