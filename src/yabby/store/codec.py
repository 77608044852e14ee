"""Events to rows and back. A row keeps the version that it was written with, and is upgraded as it is read."""

import json
from collections.abc import Callable
from typing import Any

from yabby.core import events
from yabby.core.errors import YabbyError
from yabby.core.events import Event, Unreadable

Payload = dict[str, Any]

EVENT_TYPES: dict[str, type[Event]] = {
    each.kind: each
    for each in vars(events).values()
    if isinstance(each, type) and issubclass(each, Event) and hasattr(each, "kind")
}
UPGRADES: dict[tuple[str, int], Callable[[Payload], Payload]] = {}
"""By kind and version: turns that version's payload into the next one's."""


def encode(event: Event) -> tuple[str, int, str, str]:
    return event.kind, event.version, event.label.value, event.model_dump_json(exclude={"label"})


def decode(kind: str, version: int, label: str, payload: str) -> Event:
    event_type = EVENT_TYPES.get(kind)
    if event_type is None or version > event_type.version:
        raise YabbyError(f"This session was written by a newer yabby ({kind}, version {version}). Upgrade yabby.")
    try:
        fields = json.loads(payload)
        for older in range(version, event_type.version):
            fields = UPGRADES[kind, older](fields)
        return event_type.model_validate({**fields, "label": label})
    except (ValueError, TypeError):
        return Unreadable(was=kind)
