"""Splits styled text into messages. The text is in no app's markup yet, so any slice of it is valid."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator

from yabby.channels import Rich

_BREAKS = [re.compile(each) for each in (r"\n\n", r"\n", r"[。！？；]|[.!?] ", r"[ \t，、]")]
_MODIFIER = re.compile("[\u200d\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
_FLAG_HALVES = re.compile("[\U0001f1e6-\U0001f1ff]*$")


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split(whole: Rich, max_chars: int, fits: Callable[[Rich], bool]) -> Iterator[Rich]:
    """Yield parts that fit, each cut at the best break in its second half. Only white space between parts is lost."""
    at = 0
    while at < len(whole.text):
        window = whole.slice(at, at + max_chars)
        size = _longest_fitting(window, fits)
        if at + size < len(whole.text):
            size = _best_break(whole.text[at : at + size + 1], size)
        part = window.text[:size]
        if part.strip():
            yield window.slice(len(part) - len(part.lstrip("\n")), len(part.rstrip()))
        at += size


def _longest_fitting(window: Rich, fits: Callable[[Rich], bool]) -> int:
    if fits(window):
        return len(window.text)
    return max(1, bisect_left(range(1, len(window.text)), True, key=lambda size: not fits(window.slice(0, size))))


def _best_break(text: str, limit: int) -> int:
    for pattern in _BREAKS:
        if ends := [each.end() for each in pattern.finditer(text, limit // 2, limit)]:
            return ends[-1]
    return next((at for at in range(limit, max(0, limit - 32), -1) if not _is_inside_a_character(text, at)), limit)


def _is_inside_a_character(text: str, at: int) -> bool:
    """Whether a cut here would part an accent, a skin tone or half a flag from the character before it."""
    halves = _FLAG_HALVES.search(text, max(0, at - 64), at)
    is_joined = unicodedata.combining(text[at]) or _MODIFIER.match(text[at]) or text[at - 1] == "\u200d"
    return bool(is_joined or (halves and len(halves[0]) % 2))
