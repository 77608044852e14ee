"""Converts events to rows and back. A row keeps the version that it was written with, and is upgraded when read."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from yabby.core import events
from yabby.core.events import Event, Unreadable
from yabby.core.notices import stored_json

Payload = dict[str, Any]

EVENT_TYPES: dict[str, type[Event]] = {
    each.kind: each
    for each in vars(events).values()
    if isinstance(each, type) and issubclass(each, Event) and hasattr(each, "kind")
}
UPGRADES: dict[tuple[str, int], Callable[[Payload], Payload]] = {}
"""The function that turns a payload into the next version's, by kind and version."""


def encode(event: Event) -> tuple[str, int, str, str]:
    return event.kind, event.version, event.label.value, stored_json(event, exclude={"label"})


def decode(kind: str, version: int, label: str, payload: str) -> Event:
    """Return a row's event, or `Unreadable`.

    An unknown kind or version is damage too: a newer yabby that adds one also raises the database's format, and such a
    database is refused as a whole.
    """
    event_type = EVENT_TYPES.get(kind)
    if event_type is None or not isinstance(version, int) or not 1 <= version <= event_type.version:
        return Unreadable(was=str(kind))
    try:
        fields = json.loads(payload)
        for older in range(version, event_type.version):
            fields = UPGRADES[kind, older](fields)
        return event_type.model_validate({**fields, "label": label})
    except (ValueError, TypeError, KeyError, RecursionError):
        return Unreadable(was=kind)


def time_of(seconds: float) -> datetime:
    """Return an event's time. A damaged one is taken to be long ago."""
    try:
        return datetime.fromtimestamp(seconds, UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        return datetime(2000, 1, 1, tzinfo=UTC)
