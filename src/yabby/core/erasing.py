"""Removes a phrase from text, along with the words around it that would give it away."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

from yabby.core.errors import UsageError
from yabby.core.language.sentences import sentences
from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates
from yabby.core.text_file import decode_any

ERASED_MARK = "[forgotten]"

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')


def _boundary(word: str, side: str, character: str) -> str:
    """Return a lookaround that keeps "Al" from matching in "also", or 451 in 14512. A long number matches anywhere."""
    if character.isdecimal():
        return "" if len(word) > 6 else f"(?{side}![0-9])"
    after_an_escape = r"|(?<=\\[nrt])" if side else ""
    return f"(?:(?{side}![a-z]){after_an_escape})" if character.isascii() else ""


def _unescaped(text: str) -> str:
    """Decode Unicode escapes, since prose may quote JSON."""
    return re.sub(r"(?:\\u[0-9a-fA-F]{4})+", lambda found: json.loads(f'"{found[0]}"'), text)


def _in_own_encoding(data: bytes, change: Callable[[str], str]) -> bytes:
    file = decode_any(data)
    return data if (text := change(file.text)) == file.text else file.encode(text)


class Eraser:
    def __init__(self, phrase: str, fold: Callable[[str], str]) -> None:
        """`fold` evens out the differences that do not matter, such as letter case."""
        pieces = re.findall(r"[\u2e80-\U0003ffff]|\s+|[^\s\u2e80-\U0003ffff]+", folded := fold(phrase).strip())
        if sum(2 if ord(each) > 0x2E7F else 1 for each in folded if each.isalnum()) < 3:
            raise UsageError(Notice("Give the words to forget: at least three letters or digits, or two characters."))
        # Emphasis and line ends may stand between words, and a space beside a Chinese character.
        words = [each for each in pieces if not each.isspace()]
        body = r"[\s*_`~]{0,40}".join(map(re.escape, words))
        start, end = _boundary(words[0], "<", words[0][0]), _boundary(words[-1], "", words[-1][-1])
        self._pattern = re.compile(start + body + end, re.I)
        self._fold: Callable[[str], str] = lambda text: fold(_unescaped(text))
        self._phrase = " ".join(folded.split())
        self._hint = max(re.findall(r"\w+", " ".join(words)), key=len)
        self.max_span_bytes = 2_000 + 200 * len(folded)
        """More bytes than the phrase can span in a file, with escapes and the widest gaps between its words."""

    def is_in(self, text: str) -> bool:
        """Whether the text has the phrase, or ends in a start of it that yabby cut short."""
        folded = self._fold(text)
        starts = tuple(f"{self._phrase[:size].rstrip()}..." for size in range(4, len(self._phrase)))
        return bool(self._pattern.search(folded)) or (text.endswith("…") and folded.endswith(starts))

    def may_be_in(self, stored: str) -> bool:
        """Whether stored JSON may hold the phrase. This is a quick test that errs toward yes."""
        return "\\u" in stored or "…" in stored or self._hint in self._fold(stored)

    def lines_with(self, lines: Sequence[str]) -> set[int]:
        """Return the indexes of the lines that hold the phrase. A wrapped phrase gives two."""
        folded = [self._fold(each).rstrip("\r\n") + "\n" for each in lines]
        ends = list(accumulate(map(len, folded)))
        spans = (each.span() for each in self._pattern.finditer("".join(folded)))
        return {at for start, end in spans for at in range(bisect_right(ends, start), bisect_right(ends, end - 1) + 1)}

    def from_note(self, data: bytes) -> bytes:
        """Remove the lines that have the phrase. Every other line stays as it is."""
        return _in_own_encoding(data, self._without_lines)

    def from_prose(self, data: bytes) -> bytes:
        """Remove only the sentences that have the phrase, since another on the same line may be a rule."""
        return _in_own_encoding(data, lambda text: self._without_lines(self.text(text)))

    def from_data(self, data: bytes) -> bytes:
        """Remove only the phrase, since one line may hold a whole table."""
        return _in_own_encoding(
            data, lambda text: self._without_lines(_QUOTED.sub(self._quoted, self._pattern.sub(ERASED_MARK, text)))
        )

    def _without_lines(self, text: str) -> str:
        lines = _LINE.findall(text)
        gone = self.lines_with(list(map(fix_surrogates, lines)))
        return "".join(line for at, line in enumerate(lines) if at not in gone)

    def _quoted(self, found: re.Match[str]) -> str:
        """Erase a JSON string that has the phrase escaped, or in the other Chinese script."""
        return f'"{ERASED_MARK}"' if self.is_in(found[0]) else found[0]

    def text(self, text: str) -> str:
        """Replace each sentence that has the phrase with a mark. JSON, such as a call's arguments, stays valid."""
        if text.lstrip().startswith("{"):
            with suppress(ValueError, RecursionError):
                erased = self._from_json(value := json.loads(text, strict=False))
                return text if erased == value else json.dumps(erased, ensure_ascii=False)
        if not self.is_in(text):
            return text
        lines = list(map(self._line, text.split("\n")))
        wrapped = self.lines_with(lines) if ERASED_MARK.strip("[]") not in self._phrase else set()
        return "\n".join(ERASED_MARK if at in wrapped else line for at, line in enumerate(lines))

    def _line(self, line: str) -> str:
        if not self.is_in(line):
            return line
        erased = " ".join(ERASED_MARK if self.is_in(each) else each for each in sentences(line))
        return erased if ERASED_MARK in erased and not self.is_in(erased.replace(ERASED_MARK, "\n")) else ERASED_MARK

    def _from_json(self, value: Any) -> Any:
        match value:
            case dict():
                return {self.text(key): self._from_json(each) for key, each in value.items()}
            case list():
                return list(map(self._from_json, value))
            case str():
                return self.text(value)
        return ERASED_MARK if self.is_in(str(value)) else value
