"""Finds the days that a search query or a file's name refers to, in English or Chinese."""

import calendar
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from yabby.core.language.calendar_words import CHINESE_DIGITS, ENGLISH_NUMBERS, MONTHS, WEEKDAYS
from yabby.core.language.terms import fold

_COUNTS = {word: value for word, value in ENGLISH_NUMBERS.items() if value <= 12}
_COUNTS |= {"a couple of": 2, "a": 1, "an": 1, "两": 2}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12, "春": 3, "夏": 6, "秋": 9, "冬": 12}
_THIRDS = {"early": 0, "mid": 1, "late": 2, "初": 0, "上旬": 0, "中旬": 1, "下旬": 2, "底": 2, "末": 2}
_BACK = {"this": 0, "last": 1, "这": 0, "本": 0, "今": 0, "上": 1, "去": 1, "昨": 1, "前": 2, "上上": 2, "大前": 3}
_BACK["明"] = -1
_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}

_TO_DIGITS = str.maketrans(f"〇{CHINESE_DIGITS}", "00123456789")
_NUMBER = r"\d{1,2}|[一二两三四五六七八九十]{1,3}"
_MONTH = r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|"
_MONTH += r"nov(?:ember)?|dec(?:ember)?"
_YEAR = r"(?:19|20)\d\d"
_IN_YEAR = rf"(?:,? ?(?:of )?(?P<year>{_YEAR})\b| (?P<years>this|last) year)?"
_YEAR_OF = rf"(?:(?P<year>{_YEAR}) ?年|(?P<years>[明今去前])年)?的? ?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_DATE = re.compile(rf"(?<!\d)({_YEAR})(?:[-/._年](\d\d?)[-/._月](\d\d?)|(\d\d)(\d\d))(?!\d)")


@dataclass(frozen=True)
class Period:
    first: date
    last: date
    any_year: bool = False
    """Whether no year was named. The dates are then the latest such days, and earlier years' count too."""


def date_in(text: str) -> date | None:
    """Return a whole date that is written in digits, as in a daily note's name."""
    if found := _DATE.search(text):
        with suppress(ValueError):
            return date(*map(int, filter(None, found.groups())))
    return None


def periods(query: str, today: date) -> tuple[list[Period], str]:
    """Return the periods that a query names, and the rest of the query."""
    rest = re.sub(f"[〇{CHINESE_DIGITS}]{{4}}(?=年)", lambda each: each[0].translate(_TO_DIGITS), fold(query))
    found: list[Period] = []
    for pattern, read in _FORMS:
        for match in list(re.finditer(pattern, rest, re.A)):
            with suppress(ValueError, OverflowError):
                found += read(match.groupdict(), today)
                rest = rest.replace(match[0], " ", 1)
    return found, rest


def _number(text: str) -> int:
    if text.isdecimal() or text in _COUNTS:
        return _COUNTS.get(text) or int(text)
    tens, ten, ones = text.rpartition("十")
    return (CHINESE_DIGITS.index(tens or "一") * 10 if ten else 0) + CHINESE_DIGITS.index(ones or "零")


def _month(year: int, month: int, months: int = 1) -> tuple[date, date]:
    (first_year, first), (last_year, last) = (divmod(12 * year + month - 1 + each, 12) for each in (0, months - 1))
    return date(first_year, first + 1, 1), date(last_year, last + 1, calendar.monthrange(last_year, last + 1)[1])


def _third(first: date, last: date, which: str | None) -> tuple[date, date]:
    if not which:
        return first, last
    start = first + timedelta(10 * _THIRDS[which])
    return start, last if _THIRDS[which] == 2 else start + timedelta(9)


def _by_name(parts: dict[str, str], today: date) -> Iterator[Period]:
    """Read a day, a month, a season or a year of the calendar."""
    year = int(parts["year"]) if parts.get("year") else None
    if not year and parts.get("years"):
        year = today.year - _BACK[parts["years"]]

    def within(year: int) -> tuple[date, date]:
        if parts.get("season"):
            return _month(year, _SEASONS[parts["season"]], 3)
        if not (name := parts.get("month")):
            return _month(year, 1, 12)
        month = MONTHS.index(name[:3]) + 1 if name[:3] in MONTHS else _number(name)
        if parts.get("day"):
            return date(year, month, _number(parts["day"])), date(year, month, _number(parts.get("to") or parts["day"]))
        return _third(*_month(date(year, month, 1).year, month), parts.get("third"))

    if year:
        yield Period(within(year)[0], today if parts.get("since") else within(year)[1])
        return
    for candidate in range(today.year, today.year - 8, -1):  # 29 February may be some years back
        with suppress(ValueError):
            if within(candidate)[1 if parts.get("past") else 0] <= today:
                first, last = within(candidate)
                is_anchored = parts.get("past") or parts.get("since")
                yield Period(first, today if parts.get("since") else last, any_year=not is_anchored)
                return
    raise ValueError


def _ago(parts: dict[str, str], today: date) -> Iterator[Period]:
    """Read a number of days, weeks, months or years ago."""
    count = _number(parts["count"]) if parts.get("count") else _BACK[parts["back"]]
    match _UNITS.get(parts.get("unit") or "day", parts.get("unit") or "day"):
        case "day":
            first = last = today - timedelta(count)
        case "week":
            monday = today - timedelta(today.weekday() + 7 * count)
            first, last = monday + timedelta(5 if parts.get("end") else 0), monday + timedelta(6)
            if day := parts.get("weekday"):
                first = last = monday + timedelta(_day_of_week(day))
        case "month":
            first, last = _third(*_month(today.year, today.month - count), parts.get("third"))
            if parts.get("day"):
                first = last = first.replace(day=_number(parts["day"]))
        case _:
            first, last = _month(today.year - count, 1, 12)
    yield Period(first, today if parts.get("since") else last)


def _weekday(parts: dict[str, str], today: date) -> Iterator[Period]:
    """Read the latest such weekday. On a Friday "last Tuesday" may mean this week's or last week's, so both count."""
    wanted = _day_of_week(parts["weekday"])
    day = today - timedelta((today.weekday() - wanted) % 7 or (7 if parts.get("past") else 0))
    yield Period(day, day)
    if parts.get("past") and wanted < today.weekday():
        yield Period(day - timedelta(7), day - timedelta(7))


def _day_of_week(name: str) -> int:
    return WEEKDAYS.index(name[:3]) if name[:3] in WEEKDAYS else 6 if name in "日天" else _number(name) - 1


def _either_order(parts: dict[str, str], today: date) -> Iterator[Period]:
    """Read 3/4/2026 as both possible days, since a search loses little by that."""
    for month, day in {(parts["one"], parts["other"]), (parts["other"], parts["one"])}:
        with suppress(ValueError):
            yield Period(found := date(int(parts["year"]), int(month), int(day)), found)


def _last_days(parts: dict[str, str], today: date) -> Iterator[Period]:
    yield Period(today - timedelta(7), today)


def _days_ago(count: int) -> Callable[[dict[str, str], date], Iterator[Period]]:
    return lambda _, today: _ago({"count": str(count)}, today)


_WEEK = "(?P<unit>周|星期|礼拜)"
_THIRD = "(?P<third>初|上旬|中旬|下旬|底|末)"
_FORMS: list[tuple[str, Callable[[dict[str, str], date], Iterator[Period]]]] = [
    (rf"(?<!\d)(?P<year>{_YEAR})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?!\d)", _by_name),
    (rf"(?<!\d)(?P<year>{_YEAR})[-/](?P<month>\d\d?)(?!\d)", _by_name),
    (rf"(?<!\d)(?P<one>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>{_YEAR})(?!\d)", _either_order),
    (rf"(?<![基成资版根马])(?P<back>上上|[上这本])个?(?P<unit>月)份?(?:{_THIRD}|(?P<day>{_NUMBER})[日号])?", _ago),
    (rf"(?<!\d){_YEAR_OF}(?P<month>{_NUMBER}) ?月份?的? ?"
     rf"(?:(?P<day>{_NUMBER}) ?[日号](?:[至到~-](?P<to>{_NUMBER})[日号])?|{_THIRD})?", _by_name),
    (rf"{_YEAR_OF}(?P<season>[春夏秋冬])[天季]", _by_name),
    (rf"\b{_DAY} (?:of )?(?P<month>{_MONTH})\b{_IN_YEAR}", _by_name),
    (rf"\b(?P<month>{_MONTH})\.? (?:the )?{_DAY}{_IN_YEAR}", _by_name),
    # "May" and "march" are also verbs, and some months are names, so a month needs a word before it or a year after.
    (rf"\b(?:(?P<third>early|mid|late)[ -]|(?P<past>last) |(?P<since>since) |(?:in|of|during|this|from|and) |"
     rf"(?=\w+,? {_YEAR}))"
     rf"(?P<month>{_MONTH})\b{_IN_YEAR}", _by_name),
    (rf"\b(?:(?P<past>last) |(?:in|during|this|over) (?:the )?|(?=\w+ (?:of )?{_YEAR}))"
     rf"(?P<season>spring|summer|autumn|fall|winter)\b{_IN_YEAR}", _by_name),
    (
        rf"(?:\b(?:in|of|during) |(?={_YEAR}年))(?<!\d)(?P<year>{_YEAR})(?!\d| (?:word|line|char|step|ms)s?\b)年?",
        _by_name,
    ),
    (r"\bday before yesterday\b", _days_ago(2)),
    (r"\b(?:a few|some|several) days ago\b|\bthe other day\b|\b(?:the )?past week\b|前几天|几天前", _last_days),
    (r"\b(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day),? (?P<back>this|last) (?P<unit>week)\b", _ago),
    (r"\b(?:yesterday|last night)\b", _days_ago(1)),
    (r"\b(?:today|tonight|this (?:morning|afternoon|evening))\b", _days_ago(0)),
    (r"(?<![之以提目当])(?P<back>大前|[前昨今])(?:[天日晚早]|(?P<unit>年))", _ago),
    (r"(?<![过失])(?P<back>去)(?P<unit>年)", _ago),
    (rf"\b(?P<count>\d+|{'|'.join(_COUNTS)}) (?P<unit>day|week|month|year)s? ago\b", _ago),
    (rf"\b(?P<since>last|past) (?P<count>\d+|{'|'.join(_COUNTS)}) (?P<unit>day|week|month|year)s\b", _ago),
    (rf"(?<!\d)(?P<count>{_NUMBER}) ?个?(?P<unit>天|周|星期|礼拜|月|年)[以之]?前", _ago),
    (rf"(?P<since>最近|过去)(?P<count>{_NUMBER})个?(?P<unit>天|周|星期|礼拜|月|年)", _ago),
    (r"\b(?P<back>this|last) (?P<unit>week|month|year)(?P<end>end)?\b(?! of)", _ago),
    (rf"(?<![晚早马路])(?P<back>上上|[上这本])个?{_WEEK}(?![围边])"
     rf"(?:(?P<weekday>[一二三四五六日天1-7])(?![起气直共次])|(?P<end>末))?", _ago),
    (r"\b(?<!next )(?<!every )(?:(?P<past>last) )?(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b", _weekday),
    (r"(?<![下每个一])(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天])(?![起气直共次])", _weekday),
]  # fmt: skip
