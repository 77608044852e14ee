"""Parses durations and future times as people write them, in English or Chinese.

Times are returned in UTC, since Python compares and subtracts two times of one zone by the wall clock.
"""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from unicodedata import normalize

from yabby.core.errors import UsageError
from yabby.core.language.calendar_words import CHINESE_DIGITS, ENGLISH_NUMBERS, MONTHS, WEEKDAYS
from yabby.core.notices import Notice

MAX_DURATION = timedelta(days=36_500)

_UNITS = {
    r"seconds?|secs?|s|秒[钟鐘]?": 1,
    r"minutes?|mins?|m|分[钟鐘]?": 60,
    r"刻[钟鐘]": 900,
    r"hours?|hrs?|h|小[时時]|[钟鐘][头頭]": 3600,
    r"days?|d|天": 86_400,
    r"weeks?|w|[周週]|星期|[礼禮]拜": 604_800,
}
_TENS = {
    word: 10 * at
    for at, word in enumerate(("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"), 2)
}
_DIGITS = dict(zip(f"{CHINESE_DIGITS}两兩", (*range(10), 2, 2), strict=True))
_UNIT = f"(?:{'|'.join(_UNITS)})(?![a-z])"
_AMOUNT = r"(?:\d{1,9}(?:\.\d+)? ?(?:-|–|~|to|or|到|至) ?)?(\d{1,9}(?:\.\d+)?) ?(?:more |[个個])?"
_DURATION = re.compile(rf"(?<![\d.:])(?:{_AMOUNT}({_UNIT})(?:,? (?:and )?(?=\d))?)+")
_PART = re.compile(rf"{_AMOUNT}({_UNIT})")
_MONTH = rf"\b({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
_DAY_WORDS = {
    r"大[后後]天": 3,
    r"(?:the )?day after tomorrow|[后後]天": 2,
    r"tomorrow|明[天日]|明(?=[早晚])": 1,
    r"today|this(?= (?:morning|afternoon|evening))|to(?=night)|今[天日]|今(?=[早晚])": 0,
}
_WEEKDAY = re.compile(
    r"(next |下[个個]?)?(?:this |[这這本][个個]?)?"
    rf"(?:\b({'|'.join(WEEKDAYS)})(?:(?:day|sday|nesday|rsday|urday)s?\b|(?:s|"
    rf"rs?)?\.?,?(?= (?:at )?\d\d?(?::\d\d| ?[ap]m)))|(?:[周週]|星期|[礼禮]拜)([1-7日天]))"
)
_PERIODS = {
    r"凌晨|半夜": 1,
    r"morning|[早清]晨|早上|上午|早": 9,
    r"afternoon|下午": 15,
    r"(?<!mid)night|evening|[傍夜]?晚上?|夜[里裡]": 20,
    r"noon|midday|中午": 12,
    r"midnight|午夜": 0,
}
_CLOCK = re.compile(
    r"(?<![\d.:])(\d{1,2})(?:(?:[:.](\d\d)(?::(\d\d))?)? ?([ap])\.?m\b\.?|:(\d\d)(?::(\d\d))?|"
    r" ?(?:[点點](?![点點儿兒])|[时時](?![间間])|o'clock)[钟鐘整]?(?:(半)|([13])刻|(\d{1,2})分?)?)|"
    r"(?<=\bat )(\d{1,2})(?:\.(\d\d))?(?![\d%/-])"
)
_FILLER = re.compile(r"\b(?:in|at|on|the|after|from now|later|every|each)\b|[之以]?[后後]|[的在过過每隔]|[\s,+]")


@dataclass(frozen=True)
class FoundTime:
    moment: datetime
    rest: str
    """The text without the words that named it."""
    has_hour: bool = True


def normalize_text(text: str) -> str:
    """Return the text in lower case, with numbers as digits."""
    text = " ".join(normalize("NFKC", text).lower().replace("’", "'").replace("*", "").split())
    text = re.sub(r"([周週]|星期|[礼禮]拜)([一二三四五六])", lambda x: f"{x[1]}{_DIGITS[x[2]]} ", text)
    text = re.sub(rf"[{''.join(_DIGITS)}十]+", _from_chinese, text)
    tens_and_ones = rf"\b({'|'.join(_TENS)})(?:[ -]({'|'.join(list(ENGLISH_NUMBERS)[:9])}))?\b"
    text = re.sub(tens_and_ones, lambda x: str(_TENS[x[1]] + ENGLISH_NUMBERS.get(x[2], 0)), text)
    text = re.sub(rf"\b(?:{'|'.join(ENGLISH_NUMBERS)})\b", lambda x: str(ENGLISH_NUMBERS[x[0]]), text)
    for pattern, digits in (
        (
            r"\b(?:a )?half(?: an?|-)? ?(?=(?:minute|hour|day)\b)|"
            r"(?<![\d点點个個])半(?=[个個]?(?:分|小[时時]|[钟鐘][头頭]|天))",
            "0.5 ",
        ),
        (r"\ba quarter (?:of an )?hour", "15 minutes"),
        (r"\bhalf past (\d\d?)", r"\1:30"),
        (r"\b(?:a )?quarter past (\d\d?)", r"\1:15"),
        (r"\ba couple (?:of )?", "2 "),
        (r"\b(?:a few|several) |好?[几幾](?=[个個]?[秒分小天])", "3 "),
        (r"\b(?:an?|another) (?=(?:second|minute|hour|day|week)\b)", "1 "),
        (r"(\d+)(?:[个個]半| and a half)", r"\1.5"),
        (r"(\d+) (minute|hour|day)s? and a half", r"\1.5 \2s"),
        (r"(\d+)分半[钟鐘]?", r"\1.5分"),
        (r"(minute|hour|day) or 2\b", r"\1"),
    ):
        text = re.sub(pattern, digits, text)
    return text


def _from_chinese(found: re.Match[str]) -> str:
    tens, ten, ones = found[0].rpartition("十")
    if ten:
        return str(10 * _DIGITS.get(tens[-1:], 1) + _DIGITS.get(ones[-1:], 0))
    if len(ones) == 2 and _DIGITS[ones[1]] == _DIGITS[ones[0]] + 1 > 1:  # "two or three"
        return str(_DIGITS[ones[1]])
    return "".join(str(_DIGITS[each]) for each in ones)


def durations_in(text: str) -> list[tuple[timedelta, re.Match[str]]]:
    """Find the durations in normalized text. A range counts as its upper end."""
    found = []
    for match in _DURATION.finditer(text):
        parts = [
            float(amount) * next(size for names, size in _UNITS.items() if re.fullmatch(names, unit))
            for amount, unit in _PART.findall(match[0])
        ]
        found.append((timedelta(seconds=min(sum(parts), 2 * MAX_DURATION.total_seconds())), match))
    return found


def parse_duration(text: str) -> timedelta:
    """Raises `UsageError`."""
    match durations_in(words := normalize_text(text)):
        case [(found, match)] if not _FILLER.sub("", words.replace(match[0], "", 1)):
            if found > MAX_DURATION:
                raise UsageError(Notice("{text} is more than a hundred years.", text=repr(text)))
            return found
    raise UsageError(Notice("{text} is no length of time. Write it like 90s, 10m, 1h30m or 2d.", text=repr(text)))


def parse_moment(text: str, now: datetime, zone: tzinfo, is_spoken: bool = False) -> datetime:
    """Parse a delay, or a date and time, which is in `zone` unless it has an offset. Raises `UsageError`."""
    words = normalize_text(text)
    if re.match(r"\d{4}-\d\d-\d\d[t ]\d\d:?\d\d", words):
        try:
            given = datetime.fromisoformat(re.sub(r" ?(?:utc|gmt)$", "z", words).upper())
            return given.replace(tzinfo=given.tzinfo or zone).astimezone(UTC)
        except (ValueError, OverflowError):
            pass
    words = re.sub(r"(?<=\d)t(?=\d)", " ", words)
    if re.search(r"(?<![\d/.-])\d{1,2}[/.-]\d{1,2}(?:[/.-]\d{2,4}|(?<=/\d)|(?<=/\d\d))", words):
        template = "In {text} the day and the month could be either way round. Write it like 2030-05-01 09:00."
        raise UsageError(Notice(template, text=repr(text)))
    if (delays := durations_in(words)) and not _FILLER.sub("", words.replace(delays[0][1][0], "", 1)):
        return now.astimezone(UTC) + parse_duration(text)
    if not (found := moment_in(words, now, zone, is_spoken)) or _FILLER.sub("", found.rest):
        template = "{text} is no time. Write it like 2030-05-01 09:00, tomorrow 9:00, 17:30 or 20m."
        raise UsageError(Notice(template, text=repr(text)))
    if not found.has_hour:
        raise UsageError(Notice("{text} has no time of day. Add one, such as 09:00.", text=repr(text)))
    return found.moment


def moment_in(text: str, now: datetime, zone: tzinfo, is_spoken: bool = False) -> FoundTime | None:
    """Find the day, the time of day, or both, in normalized text. With no day, it is the next such time.

    If the text `is_spoken`, 5:45 can be in the afternoon. Otherwise it is by the 24-hour clock.
    """
    today = now.astimezone(zone).date()
    try:
        days, text = _days(text, today)
        clocks, has_hour, text = _clocks(text, is_spoken)
    except (ValueError, OverflowError):  # as for 30 February
        return None
    if not (days or clocks):
        return None
    is_small_hours = bool(days and clocks) and clocks[0][1]
    moments = [
        datetime.combine(day + timedelta(is_small_hours), clock, zone).astimezone(UTC)
        for day in days or (today, today + timedelta(1))
        for clock, _ in ((clocks[:1] if days and days != [today] else clocks) or [(time(9), False)])
    ]
    return FoundTime(min((each for each in moments if each > now), default=max(moments)), text, has_hour)


def time_of_day_in(text: str) -> tuple[time, bool, str] | None:
    """Return the time of day in spoken, normalized text, whether it is past the named day's midnight, and the rest."""
    try:
        clocks, has_hour, rest = _clocks(_WEEKDAY.sub(" ", text), is_spoken=True)
    except ValueError:
        return None
    return (*clocks[0], rest) if has_hour else None


def weekdays_in(text: str) -> list[int]:
    """Return the weekdays that are named, with Monday as 0."""
    return sorted({_weekday(each) for each in _WEEKDAY.finditer(text)})


def without_the_hour(text: str) -> str:
    """Remove times of day and durations from normalized text. An am or a pm is kept, as a word."""
    return _DURATION.sub(" ", _CLOCK.sub(lambda found: {"a": " morning ", "p": " afternoon "}.get(found[4], " "), text))


def names_a_day(text: str) -> bool:
    return bool(_WEEKDAY.search(text) or re.search("|".join(_DAY_WORDS), text))


def _weekday(found: re.Match[str]) -> int:
    return WEEKDAYS.index(found[2]) if found[2] else int(found[3]) - 1 if found[3].isdigit() else 6


def _without(text: str, found: re.Match[str]) -> str:
    return f"{text[: found.start()]} {text[found.end() :]}"


def _days(text: str, today: date) -> tuple[list[date], str]:
    """Return the days that the text may mean, earliest first, and the rest of the text."""
    year = month = day = None
    in_digits = re.search(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})", text)
    if found := in_digits or re.search(r"(?:(\d{4}) ?年 ?)?(\d{1,2}) ?月 ?(\d{1,2}) ?[日号號]?", text):
        year, month, day = found[1], int(found[2]), found[3]
    elif found := re.search(rf"(?<![\d:])(\d{{1,2}})(?:st|nd|rd|th)? (?:of )?{_MONTH}(?:,? (\d{{4}}))?", text):
        year, month, day = found[3], MONTHS.index(found[2]) + 1, found[1]
    elif found := re.search(rf"{_MONTH} (\d{{1,2}})(?:st|nd|rd|th)?\b(?!:)(?:,? (\d{{4}}))?", text):
        year, month, day = found[3], MONTHS.index(found[1]) + 1, found[2]
    if found and month and day:
        years = [int(year)] if year else [today.year + ((month, int(day)) < (today.month, today.day))]
        return [date(each, month, int(day)) for each in years], _WEEKDAY.sub(" ", _without(text, found))
    if found := re.search(
        r"([下本这這][个個]?月 ?)?(?<!\d)(?<!\d月)(\d{1,2}) ?[号號]|(下[个個]?月 ?|"
        r"每[个個]?月 ?)(\d{1,2}) ?[日号號]|\bthe (\d{1,2})(?:st|nd|rd|th)\b",
        text,
    ):
        number, ahead = int(found[2] or found[4] or found[5]), int(found[0].startswith("下") or "next month" in text)
        months = [divmod(today.year * 12 + today.month - 1 + ahead + n, 12) for n in range(3)]
        days = [date(year, month + 1, number) for year, month in months if number <= monthrange(year, month + 1)[1]]
        rest = re.sub(r"(?:of )?next month", " ", _without(text, found))
        return [each for each in days if each >= today][:2] or [date(1, 1, number)], rest
    for words, ahead in _DAY_WORDS.items():
        if found := re.search(rf"(?<![a-z])(?:{words})", text):
            return [today + timedelta(ahead)], _without(text, found)
    if found := _WEEKDAY.search(text):
        weekday = _weekday(found)
        ahead = (weekday - today.weekday()) % 7
        if found[1]:
            ahead = (ahead or 7) if found[2] else weekday - today.weekday() + 7
        return [today + timedelta(ahead), today + timedelta(ahead + 7)], _without(text, found)
    return [], text


def _clocks(text: str, is_spoken: bool) -> tuple[list[tuple[time, bool]], bool, str]:
    """Return the times of day that the text may mean, whether it gives an hour, and the rest of the text.

    Each time comes with whether it falls after the end of the named day.
    """
    period = None
    for words, default_hour in _PERIODS.items():
        not_after = "a-z稍" if default_hour == 20 else "a-z"  # 稍晚 means "a little later"
        if named := re.search(rf"(?<![{not_after}])(?:{words})(?![a-z点點些])", text):
            period, text = default_hour, _without(text, named)
            break
    if not (found := _CLOCK.search(text)):
        return ([] if period is None else [(time(period), period == 0)]), period in (0, 12), text
    hour, half = int(found[1] or found[10]), found[4]
    minute = int(found[2] or found[5] or found[9] or found[11] or 0) + (30 if found[7] else 0) + 15 * int(found[8] or 0)
    second, rest = int(found[3] or found[6] or 0), _without(text, found)
    if half and not 0 < hour <= 12:
        raise ValueError
    if half:
        hours = [hour % 12 + (12 if half == "p" else 0)]
    elif period in (0, 20) and (hour % 12 < 4):
        return [(time(hour % 12 if hour <= 12 else hour % 24, minute, second), hour <= 12 or hour == 24)], True, rest
    elif period is not None:
        is_pm = hour < 12 and (period > 12 or (period == 12 and hour < 4))
        hours = [hour % 12 if period == 1 else hour + 12 if is_pm else hour]
    elif (found[5] and (not is_spoken or found[1].startswith("0"))) or not 0 < hour < 12:
        hours = [hour]
    else:  # nobody who says "at 3" means the night
        hours = [hour + 12] if hour < 6 else [hour, hour + 12]
    return [(time(each % 24 if each == 24 else each, minute, second), each == 24) for each in hours], True, rest


def minute_of_day(text: str) -> int | None:
    if not (found := re.fullmatch(r"(\d{1,2})(?:[:.]([0-5]\d))?(?::00)? ?(?:([ap])m|[点點])?", text.strip().lower())):
        return None
    hour = int(found[1]) % 12 + (12 if found[3] == "p" else 0) if found[3] else int(found[1])
    return minute if (minute := hour * 60 + int(found[2] or 0)) <= 1440 else None


def span_of_days(first: date, last: date, zone: tzinfo) -> tuple[datetime, datetime]:
    return datetime.combine(first, time(), zone), datetime.combine(last + timedelta(1), time(), zone)
