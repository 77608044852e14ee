"""`CalDavClient`: the part of CalDAV (RFC 4791) that finds calendars, and reads and writes their events.

The `caldav` package is not used. It brings an HTTP stack of its own, which follows neither yabby's rules for proxies
nor its limits on size, and which installs a hook that runs at every start of Python.
"""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import unquote, urljoin, urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.features.calendar.model import CalendarError, TimeSpan
from yabby.features.calendar.servers.connection import CalendarConnection, NoAnswerError, ServerAnswer

_NAMES = {"d": "DAV:", "c": "urn:ietf:params:xml:ns:caldav", "s": "http://calendarserver.org/ns/"}
_DECLARATIONS = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in _NAMES.items())
_OF_A_COLLECTION = (
    "<d:resourcetype/><d:displayname/><d:owner/><d:current-user-privilege-set/><c:supported-calendar-component-set/>"
)
_OF_A_PRINCIPAL = "<c:calendar-home-set/><c:calendar-user-address-set/><c:schedule-outbox-URL/>"
_WRITING_PRIVILEGES = ("all", "write", "write-content", "bind")
_NOT_IN_XML = bytes(set(range(32)) - set(b"\t\n\r"))  # servers pass these on from an event, which breaks the answer
_MARGIN = timedelta(days=1)  # a server may not know the owner's zone, which whole days and floating times are in


@dataclass(frozen=True)
class CalendarCollection:
    url: str
    title: str
    is_writable: bool
    is_someone_elses: bool
    """Whether another user has shared it. On some servers any user can, without the owner's consent."""


@dataclass(frozen=True)
class Discovery:
    """What a server says of an account."""

    collections: list[CalendarCollection]
    addresses: list[str]
    """The owner's, in lower case and without "mailto:"."""
    sends_invitations: bool


@dataclass(frozen=True)
class EventResource:
    """The stored text of one event, with all its occurrences."""

    url: str
    etag: str
    text: str


@dataclass(frozen=True)
class _Response:
    """One resource of a multistatus answer."""

    url: str
    properties: Element

    def find(self, path: str) -> Element | None:
        return self.properties.find(path, _NAMES)

    def text(self, path: str) -> str:
        return self.properties.findtext(path, "", _NAMES).strip()

    def hrefs(self, name: str) -> list[str]:
        return [each.text.strip() for each in self.properties.iterfind(f"{name}/d:href", _NAMES) if each.text]


class CalDavClient:
    def __init__(self, connection: CalendarConnection) -> None:
        self._connection = connection

    async def discover(self) -> Discovery:
        """Find the calendars at the account's address, which is that of a server, a user or one calendar."""
        url = self._connection.account.url
        wanted = f"<d:current-user-principal/>{_OF_A_COLLECTION}{_OF_A_PRINCIPAL}"
        start = await self._properties(url, wanted, is_optional=True)
        if not (start and (_holds_events(start) or start.hrefs("d:current-user-principal"))):
            start = await self._properties(urljoin(url, "/.well-known/caldav"), wanted, is_optional=True) or start
        if not start:
            raise CalendarError(
                Notice("{host} has no CalDAV service at that address.", host=self._connection.account.host)
            )
        principal = start
        if not start.hrefs("c:calendar-home-set") and (named := start.hrefs("d:current-user-principal")):
            principal = await self._properties(urljoin(start.url, named[0]), _OF_A_PRINCIPAL) or start
        if _holds_events(start):
            found = [start]
        else:
            homes = [urljoin(principal.url, each) for each in principal.hrefs("c:calendar-home-set")] or [start.url]
            answers = [await self._propfind(each, _OF_A_COLLECTION, depth=1) for each in homes]
            found = [response for each in answers for response in await self._responses(each)]
        users = [*start.hrefs("d:current-user-principal"), principal.url]
        return Discovery(
            collections=[_collection(each, users) for each in found if _holds_events(each)],
            addresses=[each.lower().removeprefix("mailto:") for each in principal.hrefs("c:calendar-user-address-set")],
            sends_invitations=bool(principal.hrefs("c:schedule-outbox-URL")),
        )

    async def events(self, collection: CalendarCollection, span: TimeSpan) -> list[EventResource]:
        """Return the events that may have an occurrence in the span."""
        start, end = (f"{each:%Y%m%dT%H%M%SZ}" for each in (span.start - _MARGIN, span.end + _MARGIN))
        query = (
            f"<c:calendar-query {_DECLARATIONS}><d:prop><d:getetag/><c:calendar-data/></d:prop><c:filter>"
            '<c:comp-filter name="VCALENDAR"><c:comp-filter name="VEVENT">'
            f'<c:time-range start="{start}" end="{end}"/>'
            "</c:comp-filter></c:comp-filter></c:filter></c:calendar-query>"
        )
        responses = await self._responses(await self._send_xml("REPORT", collection.url, query, depth=1))
        found = [EventResource(x.url, x.text("d:getetag"), x.text("c:calendar-data")) for x in responses]
        # iCloud lists the collection itself too.
        found = [each for each in found if unquote(each.url).rstrip("/") != unquote(collection.url).rstrip("/")]
        if not all(each.text for each in found):
            raise self._incomplete()
        return found

    async def create(self, collection: CalendarCollection, uid: str, text: str) -> None:
        """Store a new event. It is no error if an earlier attempt has stored it."""
        is_google = self._connection.account.google  # it documents no condition but If-Match
        answer = await self._put(f"{collection.url}{uid}.ics", text, {} if is_google else {"If-None-Match": "*"})
        if answer.status != 412:
            self._check_write(answer)

    async def replace(self, resource: EventResource, text: str | None) -> None:
        """Overwrite an event, or with None delete it. It is refused if the event has changed since it was read."""
        condition = {"If-Match": resource.etag} if resource.etag else {}
        if text is None:
            answer = await self._connection.request("DELETE", resource.url, headers=condition)
        else:
            answer = await self._put(resource.url, text, condition)
        if answer.status in (404, 412):
            raise CalendarError(Notice("Someone else has just changed or deleted the event."))
        self._check_write(answer)

    def _check_write(self, answer: ServerAnswer) -> None:
        if answer.status == 403:
            raise CalendarError(Notice("{host} does not allow this change.", host=self._connection.account.host))
        if answer.status in (500, 502, 504):  # the server may have stored it first
            raise NoAnswerError(Notice.of(self._connection.failure(answer)))
        if answer.status not in (200, 201, 204):
            raise self._connection.failure(answer)

    async def _put(self, url: str, text: str, condition: dict[str, str]) -> ServerAnswer:
        return await self._connection.request(
            "PUT", url, text, {"Content-Type": "text/calendar; charset=utf-8", **condition}
        )

    async def _properties(self, url: str, wanted: str, is_optional: bool = False) -> _Response | None:
        answer = await self._propfind(url, wanted, depth=0)
        if is_optional and answer.status in (200, 400, 404, 405, 501):  # as a web page or a missing one answers
            return None
        return next(iter(await self._responses(answer)), None)

    async def _propfind(self, url: str, wanted: str, depth: int) -> ServerAnswer:
        return await self._send_xml(
            "PROPFIND", url, f"<d:propfind {_DECLARATIONS}><d:prop>{wanted}</d:prop></d:propfind>", depth
        )

    async def _send_xml(self, method: str, url: str, xml: str, depth: int) -> ServerAnswer:
        headers = {"Content-Type": "application/xml; charset=utf-8", "Depth": str(depth)}
        return await self._connection.request(method, url, f'<?xml version="1.0" encoding="utf-8"?>{xml}', headers)

    async def _responses(self, answer: ServerAnswer) -> list[_Response]:
        if answer.status != 207:
            raise self._connection.failure(answer)
        try:
            root = await asyncio.to_thread(ElementTree.fromstring, answer.body.translate(None, _NOT_IN_XML))
        except ElementTree.ParseError:
            raise self._incomplete() from None
        responses = []
        for each in root.iterfind("d:response", _NAMES):
            if " 507" in each.findtext("d:status", "", _NAMES):  # the server has cut the list short
                raise self._incomplete()
            properties = Element("prop")
            for group in each.iterfind("d:propstat", _NAMES):
                if " 200" in group.findtext("d:status", "", _NAMES):
                    properties.extend(group.findall("d:prop/*", _NAMES))
            responses.append(_Response(urljoin(answer.url, each.findtext("d:href", "", _NAMES).strip()), properties))
        return responses

    def _incomplete(self) -> CalendarError:
        return CalendarError(Notice("{host} sent only part of the calendar.", host=self._connection.account.host))


def _holds_events(response: _Response) -> bool:
    """Whether it is a calendar, and not only a list of tasks."""
    kinds = [each.get("name") for each in response.properties.iterfind("c:supported-calendar-component-set/*", _NAMES)]
    return response.find("d:resourcetype/c:calendar") is not None and (not kinds or "VEVENT" in kinds)


def _collection(response: _Response, users: list[str]) -> CalendarCollection:
    """`users` are the addresses by which the server knows the account's user."""
    url, privileges = response.url.rstrip("/"), "d:current-user-privilege-set/d:privilege"
    may_write = any(response.find(f"{privileges}/d:{each}") is not None for each in _WRITING_PRIVILEGES)
    title = one_line(response.text("d:displayname") or unquote(url.rpartition("/")[2]), 60)
    other_owners = set(map(_path, response.hrefs("d:owner"))) - set(map(_path, users))
    is_someone_elses = bool(other_owners) or response.find("d:resourcetype/s:shared") is not None
    return CalendarCollection(f"{url}/", title, may_write or response.find(privileges) is None, is_someone_elses)


def _path(url: str) -> str:
    return unquote(urlsplit(url).path).rstrip("/").casefold()
