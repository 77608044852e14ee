"""Styled text in no app's dialect, and how it is cut into messages. Any slice of it is valid markup."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator

from yabby.channels import Rich

_BREAKS = [re.compile(each) for each in (r"\n\n", r"\n", r"[。！？；]|[.!?] ", r"[ \t，、]")]
_STICKS_TO_THE_LAST = re.compile("[\u200d\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
_FLAG_HALVES = re.compile("[\U0001f1e6-\U0001f1ff]*$")


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split(whole: Rich, max_chars: int, fits: Callable[[Rich], bool]) -> Iterator[Rich]:
    """Parts that fit, cut at the best break in the second half of each. Only white space between parts is dropped."""
    at = 0
    while at < len(whole.text):
        window = whole.slice(at, at + max_chars)
        size = _longest(window, fits)
        if at + size < len(whole.text):
            size = _break(whole.text[at : at + size + 1], size)
        part = window.text[:size]
        if part.strip():
            yield window.slice(len(part) - len(part.lstrip("\n")), len(part.rstrip()))
        at += size


def _longest(window: Rich, fits: Callable[[Rich], bool]) -> int:
    if fits(window):
        return len(window.text)
    return max(1, bisect_left(range(1, len(window.text)), True, key=lambda size: not fits(window.slice(0, size))))


def _break(text: str, most: int) -> int:
    for pattern in _BREAKS:
        if ends := [each.end() for each in pattern.finditer(text, most // 2, most)]:
            return ends[-1]
    return next((at for at in range(most, max(0, most - 32), -1) if not _is_inside_a_character(text, at)), most)


def _is_inside_a_character(text: str, at: int) -> bool:
    """As readers count characters: an accent, a skin tone or the second half of a flag belongs to the one before."""
    halves = _FLAG_HALVES.search(text, max(0, at - 64), at)
    return bool(
        unicodedata.combining(text[at])
        or _STICKS_TO_THE_LAST.match(text[at])
        or text[at - 1] == "\u200d"
        or (halves and len(halves[0]) % 2)
    )
