"""Prepares text for speech synthesis, and checks that a transcription of the result matches it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from difflib import SequenceMatcher
from textwrap import wrap

from yabby.core.language import times
from yabby.core.language.sentences import sentences

MIN_SIMILARITY = 0.9
MAX_MISMATCH_LETTERS = 9
"""The longest run of wrong letters. A longer one is a missing or wrong word, however long the rest is."""

_HAN = "\u3400-\u9fff"
_SCRIPTS = {
    "en": "[A-Za-z]+",
    "zh": f"[{_HAN}]",
    "ja": "[\u3041-\u30fa]",
    "ko": "[\uac00-\ud7af]",
    "ru": "[\u0400-\u04ff]+",
    "ar": "[\u0600-\u06ff]+",
    "hi": "[\u0900-\u097f]+",
    "el": "[\u0370-\u03ff]+",
}
_NAMES = {"english": "en", "chinese": "zh", "mandarin": "zh", "cn": "zh", "中文": "zh", "英文": "en", "英语": "en"}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_SIGNS = {
    r"(?<=\d),(?=\d{3})": "",
    r"(?<=\d)(?: point |[点點:])(?=\d)": ".",
    r"\b[aA] (?=hundred|thousand|million|billion)": "1 ",
    r"百分之([\d.]+)": r"\1 percent",
    "%": " percent",
    "&": " and ",
    r"\$([\d.]*\d(?: [mb]illion)?)": r"\1 dollars",
    r"\bcan(?:not|'t)\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b": " not",
    **{rf"(?<=\d)0[ -]{word}\b": str(at) for at, word in enumerate(_ORDINALS[:9], 1)},
    **{rf"\b{word}\b": str(at) for at, word in enumerate(_ORDINALS, 1)},
    r"(?<=\d)(?:st|nd|rd|th)\b": "",
}
_POWERS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9}
_POWERS |= {"百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
_AMOUNT, _POWER = r"\d{1,15}(?:\.\d{1,9})?", "|".join(_POWERS)
_SPELLED = re.compile(rf"(?<![\d.])(?:{_AMOUNT}(?: ?(?:{_POWER})){{1,2}}(?:(?: and)? ?(?=\d))?){{1,6}}(?:{_AMOUNT})?")
_NEGATION = re.compile(r"\b(?:not|never|bu|mei|bie)\b")


def language_of(text: str) -> str:
    """Guess the language by the main script, so Latin letters count as English. A character weighs as a word."""
    counts = {code: len(re.findall(script, text)) for code, script in _SCRIPTS.items()}
    if 5 * counts["ja"] > counts["zh"]:
        counts["ja"] += counts["zh"]
    return max(counts, key=counts.__getitem__)


def language_code(name: str) -> str:
    """Return a language's code, such as zh for zh-TW, zh_CN or Chinese."""
    name = name.strip().lower()
    if not (found := re.fullmatch(r"([a-z]{2,3})(?:[-_]\w+)*", _NAMES.get(name, name))):
        raise ValueError("must be a language's code, such as en or zh")
    return found[1]


def split_for_speech(text: str, longest: int) -> Iterator[str]:
    """Split text into pieces without Markdown, at the ends of sentences where possible."""
    text = re.sub(r"\[([^\[\]]*)\]\([^()]*\)", r"\1", re.sub(r"(?m)^ *(?:#+|[-*>]) +|\*\*|`", "", text))
    piece = ""
    for sentence in sentences(text):
        for part in (
            wrap(sentence + ("." if sentence[-1].isalnum() else ""), longest) if any(map(str.isalnum, sentence)) else ()
        ):
            if len(piece) + len(part) >= longest and piece:
                yield piece
                piece = ""
            piece = f"{piece} {part}".lstrip()
    if piece:
        yield piece


@dataclass(frozen=True, order=True)
class Match:
    is_good: bool
    likeness: float


def compare_speech(meant: str, heard: str) -> Match:
    """Compare by sound, since a transcriber writes numbers its own way and cannot tell homophones apart."""
    plain = _normalize(meant), _normalize(heard)
    first, second = map(_letters, plain)
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    mismatches = [(first[a:b], second[c:d]) for kind, a, b, c, d in matcher.get_opcodes() if kind != "equal"]
    is_far_off = any(max(map(len, each)) > MAX_MISMATCH_LETTERS for each in mismatches)
    has_another_number = any(all(not side or re.search(r"[\d.]", side) for side in each) for each in mismatches)
    is_negated = len({len(_NEGATION.findall(each)) for each in plain}) > 1
    is_alike = matcher.ratio() >= MIN_SIMILARITY
    return Match(is_alike and not (is_far_off or has_another_number or is_negated), matcher.ratio())


def _normalize(text: str) -> str:
    """Write numbers as digits, and Chinese as pinyin."""
    text = times.normalize_text(text)
    for sign, words in _SIGNS.items():
        text = re.sub(sign, words, text)
    text = _SPELLED.sub(_as_digits, text)
    if re.search(f"[{_HAN}]", text):
        from pypinyin import lazy_pinyin

        return " ".join(lazy_pinyin(text))
    return text


def _as_digits(found: re.Match[str]) -> str:
    """Convert a spelled-out number. A power multiplies the smaller parts before it: "two hundred fifty thousand"."""
    parts: list[Decimal] = []
    for word in re.findall(f"{_AMOUNT}|{_POWER}", found[0]):
        if word in _POWERS:
            power, taken = 10 ** _POWERS[word], parts.pop()
            while parts and parts[-1] < power:
                taken += parts.pop()
            parts.append(taken * power)
        else:
            parts.append(Decimal(word))
    return f"{sum(parts, Decimal()).normalize():f}"


def _letters(text: str) -> str:
    return "".join(re.findall(r"[^\W_]|(?<=\d)\.(?=\d)", text))
