"""Events to rows and back. A row keeps the version that it was written with, and is upgraded as it is read."""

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
"""By kind and version: turns that version's payload into the next one's."""


def encode(event: Event) -> tuple[str, int, str, str]:
    return event.kind, event.version, event.label.value, stored_json(event, exclude={"label"})


def decode(kind: str, version: int, label: str, payload: str) -> Event:
    """A kind or version that this yabby does not know is damage, since a newer yabby raises the database's format
    when it adds one, and that is refused as a whole."""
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
    """An event's time. One that is damaged is taken to be long ago."""
    try:
        return datetime.fromtimestamp(seconds, UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        return datetime(2000, 1, 1, tzinfo=UTC)
