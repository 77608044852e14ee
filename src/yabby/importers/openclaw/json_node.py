"""`JsonNode`: a value in an OpenClaw document. It records what was read, so that the rest can be reported."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import isfinite
from typing import Any

from yabby.core.text import fix_surrogates

Keys = tuple[str, ...]

_FLAGS = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True, repr=False)
class JsonNode:
    """A JSON value. One that is missing or of the wrong type reads as empty, and a wrong one stays unread."""

    value: Any = None
    keys: Keys = ()
    expand: Callable[[str], str] = str
    seen: dict[Keys, bool] = field(default_factory=dict)
    """The keys that were visited: True for what was read whole, and False for what was only opened."""

    def __bool__(self) -> bool:
        return self.value is not None

    def __str__(self) -> str:
        return ".".join(self.keys)

    def __getitem__(self, key: str) -> "JsonNode":
        if not isinstance(self.value, dict):
            return self._inner(key, None)
        self.seen.setdefault(self.keys, False)
        return self._inner(key, self.value.get(key))

    def _inner(self, key: str, value: Any) -> "JsonNode":
        return JsonNode(value, (*self.keys, key), self.expand, self.seen)

    def items(self) -> list[tuple[str, "JsonNode"]]:
        return [(fix_surrogates(key), self[key]) for key in self.value] if isinstance(self.value, dict) else []

    def each(self) -> list["JsonNode"]:
        """Return a list's items. A single value counts as a list of one."""
        if not isinstance(self.value, list):
            return [self] if self else []
        self.seen.setdefault(self.keys, False)
        return [self._inner(str(at), each) for at, each in enumerate(self.value)]

    def mark_read(self) -> Any:
        self.seen[self.keys] = True
        return self.value

    def text(self) -> str:
        is_scalar = type(self.value) in (str, int, float)
        return fix_surrogates(self.expand(str(self.mark_read()))).strip() if is_scalar else ""

    def texts(self) -> list[str]:
        return [text for each in self.each() if (text := each.text())]

    def flag(self) -> bool | None:
        if (word := str(self.value).lower() if type(self.value) in (bool, str, int) else "") not in _FLAGS:
            return None
        self.mark_read()
        return _FLAGS[word]

    def number(self) -> float | None:
        try:
            number = float(self.expand(str(self.value))) if type(self.value) in (str, int, float) else None
        except ValueError:
            return None
        if number is None or not isfinite(number):
            return None
        self.mark_read()
        return number

    def time(self) -> datetime | None:
        """Read milliseconds or ISO 8601, in UTC unless the text says otherwise."""
        try:
            if (number := self.number()) is not None:
                moment = datetime.fromtimestamp(number / 1000, UTC)
            else:
                moment = datetime.fromisoformat(self.text().upper())
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError, OSError):
            return None
        return moment if 1970 <= moment.year < 9999 else None

    def unread(self) -> Iterator["JsonNode"]:
        if self.value in (None, {}, []) or self.seen.get(self.keys):
            return
        if self.keys not in self.seen:
            yield self
            return
        for inner in self.each() if isinstance(self.value, list) else [x for _, x in self.items()]:
            yield from inner.unread()


def first(*nodes: JsonNode) -> JsonNode:
    """Return the first node that is present. The others are overridden, and so count as read."""
    present = [each for each in nodes if each]
    for each in present[1:]:
        each.mark_read()
    return present[0] if present else nodes[0]
