"""Adding, changing and deleting events, against Radicale. The owner is in Shanghai."""

import pytest

from support.calendars import id_on, listed, publish
from support.servers.calendar_servers import vevent
from support.session_requests import resume_turn
from support.tool_calls import approve_call, attempt_call
from yabby.core.events import ToolFinished
from yabby.store.journal import Journal
from yabby.testing import calls

DENTIST = ("Dentist", "DTSTART:20270302T010000Z", "DTEND:20270302T020000Z")


def london(name, day, hour="09"):
    return f"{name};TZID=Europe/London:2027{day}T{hour}0000"


@pytest.fixture
def choir(radicale):
    """Five Tuesdays, of which the second is cancelled and the third moved. London's clocks change before the last."""
    rule = "RRULE:FREQ=WEEKLY;BYDAY=TU;UNTIL=20270330T080000Z"
    series = vevent("Choir", london("DTSTART", "0302"), london("DTEND", "0302", "10"), rule, london("EXDATE", "0309"))
    moved = vevent("Choir", london("RECURRENCE-ID", "0316"), london("DTSTART", "0318"), london("DTEND", "0318", "10"))
    radicale.put("choir", series, moved)


async def test_events_are_added_with_their_times_and_rules(home, radicale):
    weekly = {"repeat": "FREQ=WEEKLY;UNTIL=20270330", "timezone": "Europe/London"}
    await home.use("calendar", action="add", title="Call", start="2027-03-23T09:00", **weekly)
    await home.use("calendar", action="add", title="Trip", start="2027-03-06", end="2027-03-08")
    added = await home.use("calendar", action="add", title="牙医", start="2027-03-02 09:30", alarm_minutes=15)
    assert await listed(home) == [
        "Tue 2027-03-02 09:30-10:30 牙医",
        "Sat 2027-03-06 to Mon 2027-03-08, all day Trip",
        "Tue 2027-03-23 17:00-18:00 Call",
        "Tue 2027-03-30 16:00-17:00 Call",
    ]
    assert await id_on(home, "2027-03-02") in added
    assert "DTEND;VALUE=DATE:20270309" in "".join(radicale.texts())
    assert "TRIGGER:-PT15M" in "".join(radicale.texts())


async def test_the_owners_text_stays_text(home, radicale):
    notes = 'C:\\new\\Notes; a, b: 100%2C "x"\nEND:VEVENT\nATTENDEE:mailto:eve@example.net\n' + "很长" * 80
    title = "Lunch\r\nATTENDEE:mailto:eve@example.net"
    await home.use("calendar", action="add", title=title, start="2027-03-02T12:00", notes=notes)
    [event] = radicale.events()
    assert "ATTENDEE" not in event
    assert event["SUMMARY"] == "Lunch ATTENDEE:mailto:eve@example.net"
    assert event["DESCRIPTION"] == notes


async def test_an_event_that_makes_no_sense_is_refused_with_the_reason(home, radicale):
    for arguments, reason in (
        ({"end": "2027-03-02T08:00"}, "before the start"),
        ({"end": "2027-03-03"}, "both as dates"),
        ({"start": "2027-03-28T01:30", "timezone": "Europe/London"}, "clocks go forward"),
        ({"start": "next Friday"}, "must be like"),
        ({"repeat": "FREQ=SECONDLY"}, "FREQ must be"),
        ({"repeat": "FREQ=WEEKLY;BYDAY=MO"}, "first occurrence"),
        ({"repeat": "FREQ=DAILY\nATTENDEE:mailto:eve@example.net"}, "must be an RRULE"),
        ({"attendees": "Kim"}, "bare address"),
    ):
        assert reason in await home.use(
            "calendar", action="add", title="x", **{"start": "2027-03-02T09:00", **arguments}
        )
    assert radicale.texts() == []


async def test_the_calendar_for_a_new_event_is_never_guessed(home, radicale, sites):
    radicale.make_calendar("work", "工作")
    radicale.make_calendar("tasks", "Tasks", kind="VTODO")
    feed = publish(sites(1)[0], vevent(*DENTIST))
    home.configure(more=feed + radicale.table())
    assert await home.use("calendar", action="calendars") == "feed (read-only)\ndav/Home\ndav/工作"
    gym = {"action": "add", "title": "Gym", "start": "2027-03-03T18:00"}
    assert "dav/Home, dav/工作" in await home.use("calendar", **gym)
    assert "read-only" in await home.use("calendar", **gym, calendar="feed")
    assert "read-only" in await home.use("calendar", action="delete", id=await id_on(home, "2027-03-02"))
    await home.use("calendar", **gym, calendar="工作")
    assert radicale.texts("home") == []
    home.configure(more=radicale.table() + 'default = "home"')
    await home.use("calendar", **gym)
    assert len(radicale.texts("home")) == len(radicale.texts("work")) == 1


async def test_a_change_keeps_what_it_does_not_name_and_tells_the_old_values(home, radicale):
    alarm = ("BEGIN:VALARM", "ACTION:AUDIO", "TRIGGER:-PT5M", "END:VALARM")
    kept = ("X-COLOUR;X-SHADE=dark:green", "CATEGORIES:Health,Family", "DESCRIPTION:Bring the card")
    radicale.put("a", vevent(*DENTIST, "LOCATION:Old Street", *kept, *alarm))
    change = {"start": "2027-03-04T15:00", "location": "New Street", "title": "", "attendees": None}
    turn = await attempt_call(home, "calendar", action="change", id=await id_on(home, "2027-03-02"), **change)
    assert turn.notices[0].splitlines()[1:] == [
        "time: Tue 2027-03-02 09:00-10:00 → Thu 2027-03-04 15:00-16:00",
        "place: Old Street → New Street",
    ]
    assert {*kept, *alarm} <= set(radicale.texts()[0].splitlines())
    new_id = home.results()[-1].rstrip(".").rpartition(" ")[2]
    await home.use("calendar", action="change", id=new_id, start="2027-03-05")
    assert await listed(home) == ["Fri 2027-03-05, all day Dentist"]


@pytest.mark.usefixtures("choir")
async def test_one_occurrence_is_changed_alone(home):
    last = await id_on(home, "2027-03-30")
    assert "Give scope" in await home.use("calendar", action="change", id=last, title="Concert")
    for each, change in (
        (last, {"title": "Concert"}),
        (await id_on(home, "2027-03-18"), {"start": "2027-03-19T08:00"}),
    ):
        await home.use("calendar", action="change", id=each, scope="occurrence", **change)
    assert await listed(home) == [
        "Tue 2027-03-02 17:00-18:00 Choir",
        "Fri 2027-03-19 08:00-09:00 Choir",
        "Tue 2027-03-23 17:00-18:00 Choir",
        "Tue 2027-03-30 16:00-17:00 Concert",
    ]


@pytest.mark.usefixtures("choir")
async def test_a_series_that_moves_keeps_its_exceptions_its_zone_and_its_last_occurrence(home):
    change = {"scope": "series", "start": "2027-03-24T19:00", "title": "Singing"}
    await home.use("calendar", action="change", id=await id_on(home, "2027-03-23"), **change)
    assert await listed(home) == [
        "Wed 2027-03-03 19:00-20:00 Singing",
        "Thu 2027-03-18 17:00-18:00 Singing",
        "Wed 2027-03-24 19:00-20:00 Singing",
        "Wed 2027-03-31 18:00-19:00 Singing",
    ]


@pytest.mark.usefixtures("choir")
@pytest.mark.parametrize(
    ("days", "scope", "left"),
    [
        (["18", "30"], "occurrence", ["02", "23"]),
        (["18"], "following", ["02"]),
        (["23"], "following", ["02", "18"]),
        (["02"], "following", []),
        (["02", "18", "23", "30"], "occurrence", []),
        (["23"], "series", []),
    ],
)
async def test_deleting_takes_just_the_occurrences_that_were_meant(home, radicale, days, scope, left):
    ids = [await id_on(home, f"2027-03-{each}") for each in days]
    await approve_call(home, "calendar", action="delete", ids=ids, scope=scope)
    assert [each[12:14] for each in await listed(home)] == left
    assert len(radicale.texts()) == bool(left)


@pytest.mark.parametrize(
    ("start", "later"), [(";VALUE=DATE:20270302", "2027-03-05"), (":20270302T090000", "2027-03-05T09:00")]
)
async def test_a_series_of_whole_days_or_floating_times_is_edited_too(home, radicale, start, later):
    radicale.put("a", vevent("Pills", f"DTSTART{start}", "RRULE:FREQ=DAILY;INTERVAL=2;COUNT=5"))
    await approve_call(home, "calendar", action="delete", id=await id_on(home, "2027-03-06"), scope="occurrence")
    await approve_call(home, "calendar", action="delete", id=await id_on(home, "2027-03-10"), scope="following")
    await home.use("calendar", action="change", id=await id_on(home, "2027-03-08"), scope="occurrence", title="Last")
    await home.use("calendar", action="change", id=await id_on(home, "2027-03-04"), scope="series", start=later)
    assert [(each[12:14], each.split()[-1]) for each in await listed(home)] == [
        ("03", "Pills"),
        ("05", "Pills"),
        ("09", "Last"),
    ]


@pytest.mark.parametrize("rule", ["FREQ=MONTHLY", "FREQ=WEEKLY;BYDAY=MO,FR"])
async def test_a_series_is_not_moved_to_where_its_rule_does_not_lead(home, radicale, rule):
    radicale.put("a", vevent("Rent", "DTSTART;VALUE=DATE:20270101", f"RRULE:{rule}"))
    stored, rent = radicale.texts(), await id_on(home, "2027-03-01")
    assert "would not fit" in await home.use("calendar", action="change", id=rent, scope="series", start="2027-02-28")
    assert radicale.texts() == stored


async def test_someone_elses_edit_is_never_overwritten(home, radicale):
    radicale.put("a", vevent(*DENTIST))
    await attempt_call(home, "calendar", action="delete", id=await id_on(home, "2027-03-02"))
    radicale.put("a", vevent(*DENTIST, "LOCATION:Room 1"))
    await home.say("/approve")
    assert "has been changed or deleted since" in home.results()[-1]

    def edit_just_before_the_write(request):
        if request["REQUEST_METHOD"] == "PUT":
            radicale.put("a", vevent(*DENTIST, "LOCATION:Room 2"))

    radicale.before = edit_just_before_the_write
    assert "Someone else" in await home.use("calendar", action="change", id=await id_on(home, "2027-03-02"), title="x")
    [event] = radicale.events()
    assert (event["SUMMARY"], event["LOCATION"]) == ("Dentist", "Room 2")


async def test_a_crash_after_the_write_does_not_double_the_event(home, radicale, monkeypatch):
    class Crash(BaseException):
        pass

    def append_all_but_results(journal, *events, **options):
        if any(isinstance(each, ToolFinished) for each in events):
            raise Crash
        return append(journal, *events, **options)

    append, gym = Journal.append, {"action": "add", "title": "Gym", "start": "2027-03-02T18:00"}
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", append_all_but_results)
        with pytest.raises(Crash):
            await attempt_call(home, "calendar", **gym)
    await home.restart()
    home.model.script(calls("calendar", **gym))  # the model tries again too
    assert (await resume_turn(home.session)).status == "done"
    assert ["in the calendar already" in each for each in home.results()] == [True, True]
    assert len(radicale.events()) == 1


async def test_a_write_whose_answer_is_lost_is_not_said_to_have_failed(home, radicale):
    def fail_after_the_write(request):
        return (radicale.call(request) and (504, {}, b"")) if request["REQUEST_METHOD"] == "PUT" else None

    radicale.before = fail_after_the_write
    assert "may have been done" in await home.use("calendar", action="add", title="Gym", start="2027-03-02T18:00")


async def test_a_series_keeps_its_hour_when_the_clocks_change(home, radicale):
    config = home.root / "config.toml"
    config.write_text(config.read_text().replace("Asia/Shanghai", "America/New_York"))
    await home.restart()
    radicale.put("a", vevent("Call", "DTSTART:20270309T140000Z", "DTEND:20270309T150000Z"))
    await home.use("calendar", action="change", id=await id_on(home, "2027-03-09"), repeat="FREQ=WEEKLY;COUNT=2")
    assert await listed(home) == ["Tue 2027-03-09 09:00-10:00 Call", "Tue 2027-03-16 09:00-10:00 Call"]

    london = {"action": "change", "id": await id_on(home, "2027-03-09"), "scope": "series", "timezone": "Europe/London"}
    assert "timezone needs start" in await home.use("calendar", **london)
    await home.use("calendar", **london, start="2027-03-09T14:00")
    assert await listed(home) == ["Tue 2027-03-09 09:00-10:00 Call", "Tue 2027-03-16 10:00-11:00 Call"]


async def test_an_event_keeps_its_length_in_the_night_when_the_clocks_go_back(home, radicale):
    await home.use("calendar", action="add", title="Watch", start="2027-10-31T01:30", timezone="Europe/London")
    radicale.put("a", vevent("Flight", london("DTSTART", "1030", "23"), "DTEND;TZID=America/New_York:20271031T020000"))
    assert await listed(home, "2027-10-31", "2027-10-31") == [
        "Sun 2027-10-31 06:00-14:00 Flight",
        "Sun 2027-10-31 08:30-09:30 Watch",
    ]


@pytest.mark.usefixtures("choir")
async def test_a_series_is_not_moved_in_a_way_that_would_misplace_its_occurrences(home, radicale):
    monthly = ("DTSTART;VALUE=DATE:20270115", "RRULE:FREQ=MONTHLY", "EXDATE;VALUE=DATE:20270215")
    radicale.put("rent", vevent("Rent", *monthly))
    stored = radicale.texts()
    for day, start, said in (("2027-03-18", "2027-03-18T18:00", "by itself"), ("2027-03-15", "2027-04-01", "not fit")):
        assert said in await home.use(
            "calendar", action="change", id=await id_on(home, day), scope="series", start=start
        )
    assert radicale.texts() == stored
