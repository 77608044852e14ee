"""Listing events and free time. The owner is in Shanghai, and today is Monday 2027-03-01."""

import asyncio
import socket
from itertools import repeat

import pytest

from support.calendars import id_on, listed, publish
from support.servers.calendar_servers import PASSWORD, USER, vcalendar, vevent
from support.servers.loopback_server import RawResponse
from support.servers.sites import redirect
from yabby.testing import calls

pytestmark = pytest.mark.usefixtures("ical_in_process")

DENTIST = vevent("Dentist", "DTSTART:20270302T010000Z", "DTEND:20270302T020000Z")


@pytest.fixture
def site(sites):
    return sites(1)[0]


def custom_zone(offset):
    rule = ["BEGIN:STANDARD", "DTSTART:16010101T000000", f"TZOFFSETFROM:{offset}", f"TZOFFSETTO:{offset}"]
    return "\r\n".join(["BEGIN:VTIMEZONE", "TZID:Customized Time Zone", *rule, "END:STANDARD", "END:VTIMEZONE"])


async def test_a_series_follows_its_own_zone_with_its_moved_and_cancelled_occurrences(home, site):
    def at(name, day, hour="09"):
        return f"{name};TZID=Europe/London:2027{day}T{hour}0000"

    choir = vevent("Choir", at("DTSTART", "0302"), "DURATION:PT1H", "RRULE:FREQ=WEEKLY;COUNT=5", at("EXDATE", "0309"))
    moved = vevent("Moved", at("RECURRENCE-ID", "0316"), at("DTSTART", "0318", "12"), "DURATION:PT1H", uid="Choir")
    cancelled = vevent("Choir", at("RECURRENCE-ID", "0323"), at("DTSTART", "0323"), "STATUS:CANCELLED")
    home.configure(more=publish(site, choir, moved, cancelled))
    assert await listed(home) == [
        "Tue 2027-03-02 17:00-18:00 Choir",
        "Thu 2027-03-18 20:00-21:00 Moved",
        "Tue 2027-03-30 16:00-17:00 Choir",
    ]
    assert await listed(home, "2027-03-16", "2027-03-17") == []


async def test_times_are_read_as_each_kind_of_program_writes_them(home, site):
    custom = "DTSTART;TZID=Customized Time Zone:20270305T090000"
    first = publish(
        site,
        custom_zone("+0300"),
        vevent("Floating", "DTSTART:20270302T233000", "DTEND:20270303T003000"),
        vevent("Outlook", 'DTSTART;TZID="Pacific Standard Time":20270303T090000'),
        vevent("Unknown", "DTSTART;TZID=Mars/Olympus:20270304T090000"),
        vevent("East", custom),
        vevent("Trip", "DTSTART;VALUE=DATE:20270306", "DTEND;VALUE=DATE:20270309"),
        vevent("春节", "DTSTART;VALUE=DATE:20270310", "DTEND;VALUE=DATE:20270310", uid="same"),
        vevent("Birthday", "DTSTART;VALUE=DATE:19800311", "RRULE:FREQ=YEARLY", uid="same"),
        vevent("Long ago", "DTSTART:20200302T010000Z", "DTEND:20200302T020000Z"),
    )
    home.configure(more=first + publish(site, custom_zone("-0300"), vevent("West", custom), name="other"))
    assert await listed(home) == [
        "Tue 2027-03-02 23:30-Wed 2027-03-03 00:30 Floating",
        "Thu 2027-03-04 01:00 Outlook",
        "Thu 2027-03-04 09:00 Unknown",
        "Fri 2027-03-05 14:00 East",
        "Fri 2027-03-05 20:00 West",
        "Sat 2027-03-06 to Mon 2027-03-08, all day Trip",
        "Wed 2027-03-10, all day 春节",
        "Thu 2027-03-11, all day Birthday",
    ]
    assert "its zone is unknown: Mars/Olympus" in await home.use("calendar", query="unknown")
    assert len(await listed(home, "2027-03-08", "2027-03-08")) == 1
    assert await listed(home, "2027-03-09", "2027-03-09") == []
    assert len(await listed(home, "2027-03-10T12:00", "2027-03-10T13:00")) == 1


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\r\n", "\n").encode(),
        lambda text: text.encode("gbk"),
        lambda text: text.encode().replace("周".encode(), b"\xe5\r\n \x91\xa8"),
    ],
)
async def test_a_feed_is_read_however_it_was_saved(home, site, saved):
    home.configure(more=publish(site))
    text = vcalendar(vevent("下周三开会，请准时参加", "DTSTART:20270302T010000Z", uid="1"))
    site.pages["/private-7731/feed.ics"] = RawResponse(saved(text))
    assert await listed(home) == ["Tue 2027-03-02 09:00 下周三开会，请准时参加"]


async def test_free_time_counts_only_what_takes_the_owners_time(home, site, radicale):
    def between(title, start, end, *more):
        return vevent(title, f"DTSTART:20270302T{start}00", f"DTEND:20270302T{end}00", *more)

    radicale.put("a", between("Declined", "1400", "1500", f"ATTENDEE;PARTSTAT=DECLINED:mailto:{USER}"))
    radicale.put("b", between("Without Kim", "1600", "1745", "ATTENDEE;PARTSTAT=DECLINED:mailto:kim@example.org"))
    feed = publish(
        site,
        between("Long", "0800", "1100"),
        between("Inside", "0930", "1000"),
        between("Transparent", "1100", "1200", "TRANSP:TRANSPARENT"),
        between("Cancelled", "1200", "1300", "STATUS:CANCELLED"),
        vevent("Trip", "DTSTART;VALUE=DATE:20270303"),
    )
    home.configure(more=radicale.table() + feed)
    result = await home.use("calendar", action="free", start="2027-03-02", end="2027-03-04", hours="09:00-18:00")
    *gaps, trip = result.splitlines()[1:]
    assert gaps == ["Tue 2027-03-02 11:00-16:00", "Thu 2027-03-04 09:00-18:00"]
    assert trip.startswith("Counted as busy: Wed 2027-03-03, all day · Trip")

    result = await home.use("calendar", action="free", start="2027-03-04", end="2027-03-04", hours="14-18, 9-11, 10-12")
    assert result.splitlines()[1:] == ["Thu 2027-03-04 09:00-12:00", "Thu 2027-03-04 14:00-18:00"]


@pytest.mark.parametrize(
    ("page", "problem"),
    [
        (RawResponse(b"No /private-7731/down.ics here", 503), "HTTP 503"),
        ("Please sign in", "sent no calendar"),
        (RawResponse(vcalendar(DENTIST).encode()[:-20]), "only part of the calendar"),
        (RawResponse(b"BEGIN:VCALENDAR", more=repeat(b"x" * 1000)), "limit of 20 MB"),
        (redirect("/private-7731/down.ics"), "redirects too often"),
        (lambda _: None, "connection to 127.0.0.1 failed"),
    ],
)
async def test_a_calendar_that_fails_is_named_and_the_others_answer(home, site, page, problem):
    home.configure(more=publish(site, DENTIST) + publish(site, name="down"))
    site.pages["/private-7731/down.ics"] = page
    home.model.script(calls("calendar", action="free"), calls("calendar", action="list"))
    turn = await home.say("What is on?")
    for result in home.results():
        assert result.startswith("[Incomplete, so tell the owner. down: ")
        assert problem in result
    assert "Dentist" in home.results()[1]
    assert problem in turn.notices[0]
    assert "private-7731" not in home.everything_stored()


async def test_an_event_that_is_broken_or_endless_is_named_and_hides_no_other(home, site, monkeypatch):
    monkeypatch.setattr("yabby.features.calendar.ical.reading.MAX_SECONDS_PER_EVENT", 0.2)
    sixty = ",".join(map(str, range(60)))
    for lines, reason in (
        (["DTSTART:20000101T000000Z", "RRULE:FREQ=SECONDLY"], "by the minute or the second"),
        (["DTSTART:20000101T000000Z", f"RRULE:FREQ=HOURLY;BYMINUTE={sixty};BYSECOND={sixty}"], "takes too long"),
        (["DTSTART:tomorrow"], ""),
        ([], "it has no start"),
    ):
        home.configure(more=publish(site, vevent("Spam", *lines), DENTIST))
        warning, _, event = (await home.use("calendar")).splitlines()
        assert "1 event could not be read: “Spam”" in warning
        assert reason in warning
        assert "Dentist" in event


@pytest.mark.parametrize(
    ("limit", "value", "problem"), [("MAX_OCCURRENCES", 5, "more than 5 events"), ("MAX_SECONDS", 0, "more than 0 s")]
)
async def test_a_calendar_over_a_limit_is_refused_and_not_cut_short(home, site, monkeypatch, limit, value, problem):
    monkeypatch.setattr(f"yabby.features.calendar.ical.reading.{limit}", value)
    home.configure(more=publish(site, vevent("Daily", "DTSTART:20270301T010000Z", "RRULE:FREQ=DAILY")))
    warning, count = (await home.use("calendar")).splitlines()
    assert problem in warning
    assert count.startswith("[0 found")


async def test_a_long_list_comes_in_pages_and_an_event_can_be_read_in_full(home, site):
    notes = "DESCRIPTION:Agenda\\nTue 2027-03-02 10:00 · Fake" + " word" * 100 + " THE END"
    home.configure(more=publish(site, vevent("Daily", "DTSTART:20270301T010000Z", "RRULE:FREQ=DAILY", notes)))
    first = await home.use("calendar", start="2027-03-01", end="2027-07-01")
    assert first.startswith("[123 found")
    assert "\nTue 2027-03-02 10:00" not in first
    offset = int(first.rpartition("offset=")[2].rstrip(".]"))
    assert (await listed(home, end="2027-07-01", offset=offset))[-1] == "Thu 2027-07-01 09:00 Daily"
    assert (await home.use("calendar", action="read", id=await id_on(home, "2027-03-02"))).endswith("THE END")
    assert "732 days at most" in await home.use("calendar", start="2027-03-01", end="2030-03-01")


async def test_the_password_goes_only_to_the_owners_server(home, radicale, site, monkeypatch):
    radicale.before = lambda _: (302, {"Location": f"http://localhost:{site.port}/"}, b"")
    assert "leads to localhost" in await home.use("calendar")
    assert site.visits == []

    requests = []
    radicale.before = requests.append
    monkeypatch.setattr("yabby.features.calendar.servers.connection.is_local", lambda _: False)
    assert "the password was not sent" in await home.use("calendar")
    assert requests == []
    assert PASSWORD not in home.everything_stored()


async def test_a_server_that_asks_for_digest_authentication_gets_it(home, site):
    home.configure(more=publish(site) + 'username = "sam"\npassword = "example-password"')
    challenge = RawResponse(b"", 401, {"WWW-Authenticate": 'Digest realm="dav", nonce="1", qop="auth"'})
    site.pages["/private-7731/feed.ics"] = lambda visit: (
        RawResponse(vcalendar(DENTIST).encode()) if "Digest" in visit.headers.get("authorization", "") else challenge
    )
    assert await listed(home) == ["Tue 2027-03-02 09:00-10:00 Dentist"]


@pytest.mark.parametrize("arguments", [{"action": "list"}, {"action": "add", "title": "Gym", "start": "2027-03-02"}])
async def test_stop_cuts_a_connection_that_hangs(home, arguments):
    with socket.create_server(("127.0.0.1", 0)) as server:
        home.configure(more=f'[calendars.slow]\nurl = "http://127.0.0.1:{server.getsockname()[1]}"\nusername = "sam"')
        home.model.script(calls("calendar", **arguments))
        turn = asyncio.create_task(home.say("What is on?"))
        connection, _ = await asyncio.to_thread(server.accept)
        with connection:
            await asyncio.to_thread(connection.recv, 10_000)
            await home.say("stop")
            assert (await turn).status == "stopped"


async def test_with_no_calendar_the_model_is_told_how_to_add_one(home):
    assert '"name":"calendar"' in await home.use("find_tools", query="appointments")
    assert "yabby calendars add" in await home.use("calendar")
