"""Keeps the values of configured secrets out of the journal, and so out of prompts and output."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar, overload
from urllib.parse import quote

from yabby.core.notices import Notice
from yabby.core.values import Value

MIN_SECRET_LENGTH = 8  # anything shorter is a stand-in such as "none", and would match ordinary words

MASK = re.compile(r"\[hidden secret ([\w.-]+)\]")
"""What stands in a text for a secret, with the secret's name."""

V = TypeVar("V", bound=Value)


def mask_of(name: str) -> str:
    return f"[hidden secret {name}]"


@dataclass(frozen=True)
class Binding:
    """Where a secret may be sent, and how: in the named header or query parameter, else as a bearer token."""

    sites: tuple[str, ...]
    header: str | None = None
    query: str | None = None


class Secrets:
    def __init__(self, values: Iterable[tuple[str, str]]) -> None:
        """`values` are pairs of a name and a secret. One name can have several secrets."""
        self._masks: dict[str, str] = {}
        for name, value in values:
            if len(value) >= MIN_SECRET_LENGTH:
                for spelling in (value, json.dumps(value)[1:-1], quote(value, safe="")):
                    self._masks.setdefault(spelling, mask_of(name))
        longest_first = sorted(self._masks, key=len, reverse=True)
        self.longest = max(map(len, longest_first), default=0)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @overload
    def mask(self, text: Notice) -> Notice: ...
    @overload
    def mask(self, text: str) -> str: ...
    def mask(self, text: str) -> str:
        if isinstance(text, Notice):
            return text.map(self.mask)
        return self._pattern.sub(lambda found: self._masks[found[0]], text)

    def mask_stream(self, text: str) -> tuple[str, str]:
        """Split streaming text into the masked part that is safe to show, and the end that may begin a secret."""
        text = self.mask(text)
        for start in range(max(0, len(text) - self.longest), len(text)):
            if any(each.startswith(text[start:]) for each in self._masks):
                return text[:start], text[start:]
        return text, ""

    def masked(self, value: V) -> V:
        """Return `value` with its `Text` fields masked, at any depth."""
        return type(value).model_validate(value.model_dump(), context={"mask": self.mask})

    def mask_in(self, text: str) -> str | None:
        """Return a mask that `text` holds in place of a secret, if any."""
        return next((mask for mask in self._masks.values() if mask in text), None)
