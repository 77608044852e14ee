"""Measures, shortens, cleans and formats text."""

import json
import re
from collections.abc import Iterable
from datetime import datetime, timedelta, tzinfo
from fnmatch import fnmatchcase

from yabby.core.notices import Notice

SHORT_WEEKDAYS = (
    Notice("Mon"),
    Notice("Tue"),
    Notice("Wed"),
    Notice("Thu"),
    Notice("Fri"),
    Notice("Sat"),
    Notice("Sun"),
)
SHORT_MONTHS = (
    *(Notice("Jan"), Notice("Feb"), Notice("Mar"), Notice("Apr"), Notice.in_context("month", "May"), Notice("Jun")),
    *(Notice("Jul"), Notice("Aug"), Notice("Sep"), Notice("Oct"), Notice("Nov"), Notice("Dec")),
)

_WIDE = re.compile(r"[^\x00-\u2e7f]+")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def estimate_tokens(text: str) -> int:
    """Count one token for a Chinese, Japanese or Korean character or an emoji, and one for four other bytes."""
    narrow = text if text.isascii() else _WIDE.sub("", text)
    return len(text) - len(narrow) + (len(narrow.encode(errors="replace")) + 3) // 4


def cut_middle(text: str, tokens: int) -> tuple[str, int, str]:
    """Keep the start and the end of `text` within `tokens`. Returns them, around the number of characters left out."""
    if estimate_tokens(text) <= tokens:
        return text, 0, ""
    head = _fitting(text[: tokens * 3], tokens * 3 // 4)
    tail = _fitting(text[: -tokens - 1 : -1], tokens // 4)[::-1]
    return head, len(text) - len(head) - len(tail), tail


def _fitting(text: str, tokens: int) -> str:
    while (size := estimate_tokens(text)) > tokens:
        text = text[: len(text) * tokens // size]
    return text


def one_line(text: str, width: int) -> str:
    """Return the text on one line of at most `width`. A `Notice` stays one if it can."""
    line = " ".join(text.split())
    if len(line) > width:
        line = line[: width - 1] + "…"
    return text.shortened_to(line) if isinstance(text, Notice) else line


def quote(text: str) -> str:
    """Mark every line as quoted, so that none can pass for the program's or the owner's."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def fix_surrogates(text: str) -> str:
    """Join the halves of surrogate pairs, and replace any half that stands alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def escape_controls(text: str) -> str:
    """Escape control characters, and the characters that reverse the direction of text."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], fix_surrogates(text).replace("\r\n", "\n"))


def file_name(given: str) -> str:
    """Return a safe file name. A long one keeps its end, for the sake of the extension."""
    name = re.sub(r"[^\w.()+,@= -]", "_", given).strip()
    return name.encode()[-150:].decode(errors="ignore") or "file"


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    """Whether a lower-case name fits one of the settings' patterns, such as "web_*"."""
    return any(fnmatchcase(name, each.lower()) for each in patterns)


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def counted(n: int, noun: str) -> str:
    """Return "1 byte" or "1,024 bytes", for the model. For the owner, use `Notice.plural`."""
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def format_duration(span: timedelta) -> Notice:
    """Format a length of time, in English as briefly as "1h30m"."""
    minutes, seconds = divmod(round(span.total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [
        (days, Notice.in_context("duration", "{n}d", n=days)),
        (hours, Notice.in_context("duration", "{n}h", n=hours)),
        (minutes, Notice.in_context("duration", "{n}m", n=minutes)),
        (seconds or not (days or hours or minutes), Notice.in_context("duration", "{n}s", n=seconds)),
    ]
    return Notice.joined("", [words for is_shown, words in parts if is_shown])


def format_moment(moment: datetime, now: datetime, zone: tzinfo) -> Notice:
    """Format a time as briefly as is unambiguous."""
    there, here = moment.astimezone(zone), now.astimezone(zone)
    clock = f"{there:%H:%M:%S}" if there.second and abs(moment - now) < timedelta(minutes=2) else f"{there:%H:%M}"
    if there.date() == here.date():
        return Notice.of(clock)
    weekday = SHORT_WEEKDAYS[there.weekday()]
    return Notice.in_context("moment", "{weekday} {date} {time}", weekday=weekday, date=there.date(), time=clock)
