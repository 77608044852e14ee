"""Tells which of yabby's languages suits someone: from what they write, or else from their locale.

It goes by scripts and by the shape of the text. Where a text shows nothing, the answer is None, so that a
short "ok", a link or a pasted log leaves the language as it is.
"""

import re
from collections.abc import Mapping
from functools import cache

from yabby.translations import ENGLISH, SIMPLIFIED, TRADITIONAL

CHINESE = "zh"
"""Chinese in characters that both scripts share."""

_HAN = r"[\u3400-\u9fff]"
_KANA_OR_HANGUL = r"[\u3041-\u30fa\uac00-\ud7a3]"
_NOT_THEIR_WORDS = r"(?ms)```.*?(?:```|\Z)|`[^`\n]*`|^>[^\n]*|(?:https?://|www\.)\S+"
_WORD = r"[^\W\d_]+(?:['’-][^\W\d_]+)*"
# Text that a program wrote: a label such as "Error:", a level such as "WARN", an option, or a sign that prose lacks.
_MACHINE_MADE = r"^\W*\w+:|^\W*[A-Z]{3,}\b|(?:^|\s)--?[a-z]|[=\[\]{}<>|\\_]|\d:\d\d:\d|^\s*[$#]"
_MIN_WORDS, _MIN_HAN, _MIN_UNSPACED = 4, 2, 10
_MAX_TYPED_CHARACTERS, _MAX_TYPED_LINES = 300, 3
_MAX_READ = 4_000
_TRADITIONAL_PLACES = {"hant", "tw", "hk", "mo"}
_TRADITIONAL_ZONES = {"Asia/Taipei", "Asia/Hong_Kong", "Asia/Macau", "Asia/Macao", "Hongkong", "ROC"}


def written_in(message: str) -> str | None:
    """Return the language for whoever wrote this, or `CHINESE`. Any language that yabby lacks gets English."""
    if re.match(r"\s*[/／][A-Za-z]+(?:\s|$)", message):
        return None
    if len(message) > _MAX_READ:
        message = f"{message[: _MAX_READ // 2]}\n{message[-_MAX_READ // 2 :]}"
    text = re.sub(_NOT_THEIR_WORDS, " ", message).strip()
    han, kana_or_hangul = _count(_HAN, text), _count(_KANA_OR_HANGUL, text)
    if han >= _MIN_HAN and (own := _chinese_part(text)):
        return _script_of(own)
    if kana_or_hangul > max(2, han / 3):
        return ENGLISH if _is_typed(text) else None
    return ENGLISH if han < _MIN_HAN and _is_typed(text) and _is_prose(text) else None


def speaks_in_person(message: str) -> bool:
    """Whether an English message is in the first person, or asks a favour, as a pasted error or heading is not."""
    return bool(re.search(r"\b(?:i|me|my|us|let['’]s|(?:can|could|would|will) you)\b", message[:_MAX_READ], re.I))


def _chinese_part(text: str) -> str | None:
    """Return the writer's own words, if those are Chinese. They stand before or after anything that was pasted."""
    lines = [line for line in text.splitlines() if line.strip()]
    opening = re.split(r"[:：](?!\d)", lines[0])[0]
    if _is_chinese(opening):
        return opening if _script_of(opening) != CHINESE or len(lines) > 1 else lines[0]
    if re.fullmatch(rf"{_WORD}(?:,? {_WORD})+[.?!]?", opening.strip()) and len(opening.split()) < 10:
        return None  # such as "Translate this: ..."
    return lines[-1] if _is_chinese(lines[-1]) else None


def _is_chinese(line: str) -> bool:
    han, others = _count(_HAN, line), _count(r"[A-Za-z]{2,}", line)
    is_japanese = _count(_KANA_OR_HANGUL, re.sub("「.*?」|《.*?》|“.*?”", "", line)) > han / 5
    return han >= _MIN_HAN and not is_japanese and han > (others / 2 if re.match(_HAN, line) else others)


def _is_typed(text: str) -> bool:
    return len(text) <= _MAX_TYPED_CHARACTERS and len(text.splitlines()) <= _MAX_TYPED_LINES


def _is_prose(text: str) -> bool:
    tokens = [each.strip(".,;:!?¿¡\"'“”‘’()…") for each in text.split()]
    words = sum(bool(re.fullmatch(_WORD, each)) for each in tokens)
    if _count(r"[\u0370-\u1cff]", text) >= _MIN_UNSPACED:  # other scripts, of which some have no spaces
        return True
    return words >= max(_MIN_WORDS, 0.7 * len(tokens)) and not re.search(_MACHINE_MADE, text, re.M)


def _script_of(text: str) -> str:
    characters, (simplified, traditional) = set(text), _characters_of_one_script()
    votes = len(characters & simplified) - len(characters & traditional)
    return SIMPLIFIED if votes > 0 else TRADITIONAL if votes < 0 else CHINESE


@cache
def _characters_of_one_script() -> tuple[set[str], set[str]]:
    """Return the characters that only simplified Chinese has, and those that only traditional Chinese has.

    They come from simplifying Big5's common characters, since OpenCC's tables for the other direction take 45 MB. A
    character that both scripts use, such as 后 or 台, is itself among those, or is in the mainland's GB 2312.
    """
    from opencc import OpenCC

    codes = (bytes([first, second]) for first in range(0xA4, 0xC7) for second in range(0x40, 0xFF))
    common = re.findall(_HAN, b" ".join(codes).decode("big5", "ignore"))
    pairs = list(zip(common, OpenCC("tw2s").convert(" ".join(common)).split(" "), strict=True))
    simplified = {short for _, short in pairs} - set(common)
    return simplified, {full for full, short in pairs if full != short and not full.encode("gb2312", "ignore")}


def _count(pattern: str, text: str) -> int:
    return len(re.findall(pattern, text))


def preferred(locales: str) -> str | None:
    """Return the first language that yabby has in a list such as a browser's, or in a locale such as zh_TW.UTF-8."""
    for tag in re.findall(r"(?:^|[,:])\s*([a-z_-]+)", locales.lower()):
        first, *rest = re.split("[_-]", tag)
        if first == "zh":
            return TRADITIONAL if "hans" not in rest and _TRADITIONAL_PLACES.intersection(rest) else SIMPLIFIED
        if first == "en":
            return ENGLISH
    return None


def of_the_system(environment: Mapping[str, str]) -> str | None:
    """Return the language of the system's messages, from the variables that gettext reads, in its order."""
    names = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
    return preferred(next(filter(None, map(environment.get, names)), ""))


def likely_script(zone: str, environment: Mapping[str, str]) -> str:
    """Guess the script of someone whose Chinese has not shown it yet."""
    if (system := of_the_system(environment)) in (SIMPLIFIED, TRADITIONAL):
        return system
    return TRADITIONAL if zone in _TRADITIONAL_ZONES else SIMPLIFIED
