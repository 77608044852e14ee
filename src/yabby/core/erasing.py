"""Takes a phrase out of text, together with the words around it, which would give it away."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from yabby.core.errors import UsageError
from yabby.core.text import sentences

GONE = "[forgotten]"


class Eraser:
    def __init__(self, phrase: str, fold: Callable[[str], str]) -> None:
        """`fold` evens out the differences that do not matter, such as letter case."""
        words = fold(phrase).split()
        if sum(2 if ord(each) > 0x2E7F else each.isalnum() for each in "".join(words)) < 3 or "\n" in phrase.strip():
            raise UsageError(
                "Give the words to forget on one line: at least three letters or digits, or two characters."
            )
        first, last = words[0][0], words[-1][-1]
        start = r"(?<![0-9])" if first.isdecimal() else r"(?<![a-z])" * first.isascii()
        end = r"(?![0-9])" if last.isdecimal() else r"(?![a-z])" * last.isascii()
        self._pattern = re.compile(start + r"[^\S\n]+".join(map(re.escape, words)) + end)
        self._fold, self._hint = fold, max(re.findall(r"\w+", " ".join(words)), key=len)

    def is_in(self, text: str) -> bool:
        return bool(self._pattern.search(self._fold(text)))

    def may_be_in(self, stored: str) -> bool:
        """A quick test on JSON, in which any character may be escaped."""
        return "\\u" in stored or self._hint in self._fold(stored)

    def file(self, data: bytes) -> bytes:
        """Without the lines that have it. Every other byte stays."""
        if not self.is_in(data.decode(errors="replace")):
            return data
        return b"".join(x for x in data.splitlines(keepends=True) if not self.is_in(x.decode(errors="replace")))

    def text(self, text: str) -> str:
        """With a mark in place of each sentence that has it. JSON, such as a call's arguments, stays valid."""
        if text.lstrip().startswith("{"):
            with suppress(ValueError, RecursionError):
                erased = self._within(value := json.loads(text, strict=False))
                return text if erased == value else json.dumps(erased, ensure_ascii=False)
        return "\n".join(map(self._line, text.split("\n"))) if self.is_in(text) else text

    def _line(self, line: str) -> str:
        if not self.is_in(line):
            return line
        erased = " ".join(GONE if self.is_in(each) else each for each in sentences(line))
        return erased if GONE in erased and not self.is_in(erased.replace(GONE, "\n")) else GONE

    def _within(self, value: Any) -> Any:
        match value:
            case dict():
                return {self.text(key): self._within(each) for key, each in value.items()}
            case list():
                return list(map(self._within, value))
            case str():
                return self.text(value)
        return GONE if self.is_in(str(value)) else value
