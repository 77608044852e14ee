"""Parses the usual spelling of `yabby agent` without Typer, whose parser takes longer to load than the turn."""

from collections.abc import Sequence
from typing import Any

_TAKE_A_VALUE = {
    "-m": "message",
    "--message": "message",
    "--session": "session",
    "--agent": "agent",
    "--model": "model",
}


def plain_turn(arguments: Sequence[str]) -> dict[str, Any] | None:
    """Return the options of `yabby agent`, or None if Typer has to parse the arguments."""
    rest, found = iter(arguments), dict[str, Any]()
    if next(rest, None) != "agent":
        return None
    for each in rest:
        if each == "--json":
            found["as_json"] = True
        elif each in _TAKE_A_VALUE and (value := next(rest, None)) is not None:
            found[_TAKE_A_VALUE[each]] = value
        else:
            return None
    return found if "message" in found else None
