"""Times and schedules as people write them, and across changes of the clocks."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from yabby.core.errors import UsageError
from yabby.core.language import times
from yabby.core.language.schedule_text import parse_active_hours, parse_schedule

TAIPEI, BERLIN = ZoneInfo("Asia/Taipei"), ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 3, 1, 9, 0, tzinfo=UTC)  # a Monday, 17:00 in Taipei


@pytest.mark.parametrize(
    ("seconds", "spellings"),
    [
        (1200, ["20m", "in 20m", "+20m", "20 min", "20 Minutes", "２０ｍ", "twenty minutes", "20分钟后", "二十分鐘後"]),
        (5400, ["1h30m", "1h 30m", "90m", "1.5h", "an hour and a half", "1 hour and 30 minutes", "一个半小时"]),
        (1800, ["half an hour", "半小时后", "半個小時"]),
        (172_800, ["2d", "two days", "两天后"]),
        (3, ["3s", "3 sec", "3秒"]),
    ],
)
def test_a_delay(seconds, spellings):
    assert {times.parse_moment(each, NOW, TAIPEI) - NOW for each in spellings} == {timedelta(seconds=seconds)}


@pytest.mark.parametrize(
    ("local", "spellings"),
    [
        (
            "2030-05-01 09:00",
            [
                *("2030-05-01T09:00", "2030-05-01 09:00:00", "2030/5/1 9:00", "2030.05.01 9am", "2030-5-1T9:00"),
                *("2030-05-01T01:00Z", "2030-05-01T03:00+02:00", "2030-05-01 01:00 UTC", " ２０３０-05-01　09：00 "),
                *("1 May 2030 9:00", "May 1st, 2030 at 9 a.m.", "2030年5月1日 上午九点", "2030年5月1号早上9點"),
            ],
        ),
        (
            "2027-03-02 09:00",
            ["9:00", "09:00", "9am", "tomorrow 9:00", "Tomorrow at 9", "明天早上9点", "明早九点", "Tuesday 9am"],
        ),
        (
            "2027-03-01 20:30",
            ["20:30", "8:30pm", "8.30 PM", "tonight at 8:30", "今晚八点半", "晚上8:30", "today 20:30"],
        ),
        ("2027-03-02 12:00", ["noon", "tomorrow at noon", "明天中午", "中午12点", "12pm"]),
        ("2027-03-02 00:00", ["midnight", "12am", "今晚12点", "24:00"]),
        ("2027-03-08 15:00", ["monday 3pm", "next Monday at 3", "下周一下午三点", "下星期一 15:00", "3月8日下午3点"]),
    ],
)
def test_fault_17_a_time_is_the_owners_unless_it_has_an_offset(local, spellings):
    wanted = datetime.fromisoformat(local).replace(tzinfo=TAIPEI)
    assert {each: times.parse_moment(each, NOW, TAIPEI) for each in spellings} == dict.fromkeys(spellings, wanted)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"at": "05/01/2030 9:00"}, "either way round"),
        ({"at": "2030-05-01"}, "no time of day"),
        ({"at": "2030-02-30 09:00"}, "is no time"),
        ({"at": "25:00"}, "is no time"),
        ({"at": "9am EST"}, "is no time"),
        ({"at": "20"}, "is no time"),
        ({"at": "-5m"}, "is no time"),
        ({"at": ""}, "is no time"),
        ({"at": "999999999w"}, "hundred years"),
        ({"at": "2020-01-01T09:00"}, "has passed"),
        ({"at": "today 9:00"}, "has passed"),
        ({"at": "0s"}, "has passed"),
        ({"every": "0m"}, "at least one second"),
        ({"every": "10"}, "no length of time"),
        ({"every": "1 month"}, "no length of time"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 9 * *"}, "wrong number of fields"),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"cron": "0 9 * * *", "every": "1h"}, "one of these"),
        ({}, "one of these"),
    ],
)
def test_fault_17_a_bad_or_past_time_is_refused(given, cause):
    with pytest.raises(UsageError, match=cause):
        parse_schedule(**{"cron": None, "every": None, "at": None, **given}, now=NOW, zone=TAIPEI)


def slots(cron, start, count, zone=BERLIN):
    start = datetime.fromisoformat(start).astimezone(UTC)
    schedule = parse_schedule(cron, None, None, start, zone)
    return [f"{each.astimezone(zone):%m-%d %H:%M%z}"[:14] for each in islice(schedule.slots(start, zone), count)]


@pytest.mark.parametrize("cron", ["0 9 * * *", " 0  9 * * ? ", "0 0 9 * * *", "０ ９ ＊ ＊ ＊", "'0 9 * * sun-sat'"])
def test_fault_17_a_cron_expression_is_in_the_owners_time(cron):
    assert parse_schedule(cron, None, None, NOW, TAIPEI).after(NOW, TAIPEI) == datetime(2027, 3, 2, 1, 0, tzinfo=UTC)


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * *"])
def test_fault_18_a_time_that_is_left_out_or_repeated_runs_once(cron):
    assert slots(cron, "2027-03-27T00:00Z", 3) == ["03-27 02:30+01", "03-28 03:00+02", "03-29 02:30+02"]
    assert slots(cron, "2027-10-30T12:00Z", 2) == ["10-31 02:30+02", "11-01 02:30+01"]
    assert slots(cron, "2027-10-31T02:10+01:00", 1) == ["11-01 02:30+01"]


def test_fault_18_a_quarter_hour_keeps_its_pace_and_a_month_its_first_day():
    assert slots("*/15 * * * *", "2027-10-31T02:40+02:00", 3) == ["10-31 02:45+02", "10-31 02:00+01", "10-31 02:15+01"]
    assert slots("*/15 * * * *", "2027-03-28T01:40+01:00", 2) == ["03-28 01:45+01", "03-28 03:00+02"]
    assert slots("@monthly", "2027-03-02T00:00Z", 2) == ["04-01 00:00+02", "05-01 00:00+02"]


@pytest.mark.parametrize(
    ("hours", "opens"),
    [
        ("00:00-24:00", "01 17:00"),
        ("8-17", "02 08:00"),
        ("22:00 – 06:00", "01 22:00"),
        ("9am to 6pm", "01 17:00"),
        ("16:00～02:00", "01 17:00"),
        ("08:00-12:00, 19:00-22:00", "01 19:00"),
        ("19:00 - 22:00 08:00 - 12:00", "01 19:00"),
        ("9am to 11 am and 2pm to 6pm", "01 17:00"),
        ("８：００～１２：００；１３点到１６点。", "02 08:00"),
        ("6點至7點、23:00-01:00", "01 23:00"),
        ("[“8-12”，“18-20”]", "01 18:00"),
    ],
)
def test_active_hours(hours, opens):
    assert f"{parse_active_hours(hours).first_from(NOW, TAIPEI).astimezone(TAIPEI):%d %H:%M}" == opens


@pytest.mark.parametrize("hours", ["", ",", "8-12, 14", "8-12-14", "8-12, 14-25", "8 12"])
def test_active_hours_that_are_not_whole_ranges_are_refused(hours):
    with pytest.raises(ValueError, match="two times of day"):
        parse_active_hours(hours)
