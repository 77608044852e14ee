"""Keeps the values of configured secrets out of the journal, and so out of prompts and output."""

import json
import re
from collections.abc import Mapping
from typing import TypeVar

from yabby.core.values import Value

SHORTEST_SECRET = 8  # anything shorter is a stand-in such as "none", and would match ordinary words

V = TypeVar("V", bound=Value)


class Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        """`values` maps the name of each secret to its value."""
        self._masks: dict[str, str] = {}
        for name, value in values.items():
            if len(value) >= SHORTEST_SECRET:
                for spelling in (value, json.dumps(value)[1:-1]):
                    self._masks.setdefault(spelling, f"[hidden secret {name}]")
        longest_first = sorted(self._masks, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def mask(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._masks[found[0]], text)

    def masked(self, value: V) -> V:
        """`value` with its `Text` fields masked, at any depth."""
        return type(value).model_validate(value.model_dump(), context={"mask": self.mask})

    def mask_in(self, text: str) -> str | None:
        """A mask that `text` holds in place of a secret, if any."""
        return next((mask for mask in self._masks.values() if mask in text), None)
