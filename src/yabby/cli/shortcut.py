"""Reads the usual spelling of `yabby agent`. Typer would load pydantic for it, which takes longer than the turn."""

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
    """The command's options, or None for anything that is not plainly that."""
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
